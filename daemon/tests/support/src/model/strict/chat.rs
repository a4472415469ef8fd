//! The providers of OpenAI's two protocols.

use serde_json::Value;

use super::super::history::list;
use super::schema;
use super::verdict::{Verdict, refuse_if};

const MAX_TOOLS: usize = 128;

pub(super) fn openai(body: &Value) -> Verdict {
    let tools = list(&body["tools"]).len();
    refuse_if(
        tools > MAX_TOOLS,
        format!(
            "Invalid 'tools': array too long. Expected an array with maximum length 128, but got an array with length {tools} instead."
        ),
    )?;
    refuse_if(
        body.get("max_tokens").is_some(),
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
    )?;
    refuse_if(
        tools > 0 && body["reasoning_effort"].as_str().is_some_and(|effort| effort != "none"),
        "Function tools with reasoning_effort are not supported for this model in /v1/chat/completions. Please use /v1/responses instead.",
    )?;
    each_function(body, schema::openai, |_, name| format!("Invalid schema for function '{name}'"))?;
    each_message(body, |at, message| {
        let id = message["tool_call_id"].as_str().unwrap_or_default();
        refuse_if(
            id.len() > 40,
            format!("Invalid 'messages[{at}].tool_call_id': string too long."),
        )?;
        refuse_if(
            message["role"] != "user" && has_image(message),
            "Image URLs are only allowed for messages with role 'user'.",
        )
    })
}

pub(super) fn openai_responses(body: &Value) -> Verdict {
    each_function(body, schema::openai, |_, name| format!("Invalid schema for function '{name}'"))?;
    let input = list(&body["input"]);
    input.iter().enumerate().filter(|(_, item)| item["type"] == "reasoning").try_for_each(
        |(at, item)| {
            refuse_if(
                body["store"] == false && item["encrypted_content"].is_null(),
                "Item not found. Items are not persisted when `store` is set to false.",
            )?;
            refuse_if(
                input.get(at + 1).is_none_or(|next| next["role"] == "user"),
                "Item of type 'reasoning' was provided without its required following item.",
            )
        },
    )
}

pub(super) fn gemini(body: &Value) -> Verdict {
    each_function(body, schema::gemini, |at, _| {
        format!(
            "Invalid JSON payload received at 'tools[0].function_declarations[{at}].parameters'"
        )
    })?;
    // Only the calls since the user's last message are checked.
    let turn = list(&body["messages"]).iter().rev().take_while(|message| message["role"] != "user");
    turn.filter_map(|message| message["tool_calls"].get(0)).try_for_each(|call| {
        refuse_if(
            !call["extra_content"]["google"]["thought_signature"].is_string(),
            "Function call is missing a thought_signature in functionCall parts.",
        )
    })
}

/// With one of its text-only models.
pub(super) fn groq(body: &Value) -> Verdict {
    refuse_if(list(&body["tools"]).len() > MAX_TOOLS, "'tools' : maximum number of items is 128")?;
    each_function(body, schema::valid, |at, name| {
        format!("invalid JSON schema for tool {name}, tools[{at}].function.parameters")
    })?;
    let known = ["role", "content", "name", "reasoning", "tool_calls", "tool_call_id"];
    each_message(body, |at, message| {
        let mut fields = message.as_object().into_iter().flat_map(|fields| fields.keys());
        if let Some(field) = fields.find(|field| !known.contains(&field.as_str())) {
            return Err(format!("'messages.{at}' : property '{field}' is unsupported"));
        }
        refuse_if(message["content"].is_array(), format!("messages[{at}].content must be a string"))
    })
}

pub(super) fn deepseek(body: &Value) -> Verdict {
    each_function(body, schema::valid, |_, name| format!("Invalid schema for function '{name}'"))?;
    each_message(body, |at, message| {
        refuse_if(
            has_image(message),
            format!("messages[{at}]: unknown variant `image_url`, expected `text`"),
        )?;
        refuse_if(
            lacks_reasoning(body, message),
            "The `reasoning_content` in the thinking mode must be passed back to the API.",
        )
    })
}

pub(super) fn kimi(body: &Value) -> Verdict {
    each_function(body, schema::kimi, |_, _| {
        "tools.function.parameters is not a valid moonshot flavored json schema, details".into()
    })?;
    each_message(body, |at, message| {
        refuse_if(
            lacks_reasoning(body, message),
            format!(
                "thinking is enabled but reasoning_content is missing in assistant tool call message at index {at}"
            ),
        )
    })
}

fn lacks_reasoning(body: &Value, message: &Value) -> bool {
    body["thinking"]["type"] != "disabled"
        && message["tool_calls"].is_array()
        && message["reasoning_content"].as_str().is_none_or(str::is_empty)
}

fn has_image(message: &Value) -> bool {
    list(&message["content"]).iter().any(|part| part["type"] == "image_url")
}

fn each_message(body: &Value, rule: impl Fn(usize, &Value) -> Verdict) -> Verdict {
    list(&body["messages"]).iter().enumerate().try_for_each(|(at, message)| rule(at, message))
}

/// `place` words where a fault is, from the tool's index and name.
fn each_function(
    body: &Value,
    rule: fn(&Value) -> Verdict,
    place: impl Fn(usize, &str) -> String,
) -> Verdict {
    list(&body["tools"]).iter().enumerate().try_for_each(|(at, tool)| {
        let function = tool.get("function").unwrap_or(tool);
        let name = function["name"].as_str().unwrap_or_default();
        rule(&function["parameters"]).map_err(|fault| format!("{}: {fault}", place(at, name)))
    })
}
