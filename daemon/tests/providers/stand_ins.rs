//! The strict stand-ins really refuse, so passing them means something.

use hermes_test_support::{Provider, ScriptedModel, Step, http_client};
use serde_json::{Value, json};

use super::WIDE_IMAGE;

#[tokio::test]
async fn each_rule_refuses_a_request_that_breaks_it() {
    use Provider::*;
    let user = json!({"role": "user", "content": "hi"});
    let tool = |property: Value, name: &str| {
        let schema = json!({"type": "object", "properties": {name: property}, "required": []});
        json!({"input_schema": schema, "function": {"name": "f", "parameters": schema}})
    };
    let schema = |property| json!({"tools": [tool(property, "a")]});
    let text = json!({"type": "string"});
    let too_many = json!({"tools": vec![tool(text.clone(), "a"); 129]});
    let block = |block| json!({"messages": [{"role": "user", "content": [block]}]});
    let image = block(json!({"type": "image_url"}));
    let called = |reasoning: &str| {
        let calls = json!([{"id": "a", "function": {"arguments": "{}"}}]);
        let call =
            json!({"role": "assistant", "reasoning_content": reasoning, "tool_calls": calls});
        json!({"messages": [user, call, {"role": "tool", "tool_call_id": "a"}]})
    };
    let thinking = json!([{"type": "thinking", "signature": "stale"}]);
    let stale = json!({"messages": [user, {"role": "assistant", "content": thinking}, user]});
    let cases = [
        (Anthropic, json!({"tools": [tool(text.clone(), "a[]")]}), "Property keys"),
        (Anthropic, schema(json!({"additionalProperties": "string"})), "is not of type"),
        (Anthropic, stale, "bound to a different"),
        (Anthropic, block(json!({"type": "image", "source": {"data": WIDE_IMAGE}})), "8000 pixels"),
        (Anthropic, block(json!({"type": "text", "text": " "})), "non-whitespace"),
        (OpenAi, too_many.clone(), "array too long"),
        (OpenAi, json!({"max_tokens": 9}), "max_completion_tokens"),
        (OpenAi, json!({"tools": [tool(text, "a")], "reasoning_effort": "low"}), "/v1/responses"),
        (OpenAi, schema(json!({"type": "array"})), "missing items"),
        (OpenAi, schema(json!({"$ref": "#/anyOf/0"})), "reference not found"),
        (Gemini, schema(json!({"type": "integer", "enum": [1]})), "TYPE_STRING"),
        (Gemini, schema(json!({"type": "array", "items": [{}]})), "is not of type"),
        (Gemini, called("hm"), "thought_signature"),
        (Groq, too_many, "128"),
        (Groq, image.clone(), "must be a string"),
        (Groq, called("hm"), "'reasoning_content' is unsupported"),
        (DeepSeek, image, "image_url"),
        (DeepSeek, called(""), "passed back"),
        (Kimi, schema(json!({})), "type is not defined"),
        (Kimi, schema(json!({"type": "string", "anyOf": []})), "instead of the parent"),
        (Kimi, called(""), "reasoning_content is missing"),
    ];
    let client = http_client();
    for provider in Provider::ALL {
        let model = ScriptedModel::always(Step::text("ok")).imitating(provider);
        let (path, sound) = match provider {
            Anthropic => ("messages", json!({"messages": [user], "max_tokens": 9})),
            _ => ("chat/completions", json!({"messages": [user]})),
        };
        let post = |body: &Value| client.post(format!("{}/{path}", model.url())).json(body).send();
        assert_eq!(post(&sound).await.unwrap().status(), 200);
        for (_, change, words) in cases.iter().filter(|case| case.0 == provider) {
            let mut body = sound.clone();
            body.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
            let response = post(&body).await.unwrap();
            assert_eq!(response.status(), 400, "{provider:?}: {words}");
            let text = response.text().await.unwrap();
            assert!(text.contains(words), "{provider:?}: {text}");
        }
    }
}
