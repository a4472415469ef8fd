//! What each protocol sends and reads.

use hermes_model::{Finish, Message, Part, ToolCall, Usage};
use hermes_test_support::{ScriptedModel, Step};
use serde_json::{Value, json};

use crate::{Client, MODES, mode, scripted};

const IMAGE: &str = "data:image/png;base64,AAAA";

/// As after a restart.
fn stored(message: &Message) -> Message {
    serde_json::from_str(&json!(message).to_string()).expect("a stored message")
}

#[tokio::test]
async fn a_tool_round_trip_works_in_every_protocol() {
    for (name, path) in MODES.into_iter().zip(["chat/completions", "messages", "responses"]) {
        let call = Step::reasoning("hm").and_text("Let me ").and_text("look.");
        let call =
            call.and_call("terminal", json!({"command": "é"})).and_call("terminal", json!({}));
        let (model, client) = scripted([call.usage(70, 7), Step::text("Do").length()], &mode(name));

        let outcome = client.ask().await;
        let reply = outcome.reply();
        assert_eq!((outcome.shown().as_str(), reply.finish), ("Let me look.", Finish::ToolCalls));
        assert_eq!(
            (reply.message.text().as_str(), reply.message.reasoning()),
            ("Let me look.", "hm")
        );
        assert_eq!(reply.usage, Usage { input: 70, output: 7, ..Usage::default() });
        let calls = reply.message.tool_calls();
        let arguments: Vec<_> = calls.iter().map(|call| call.parse_arguments().unwrap()).collect();
        assert_eq!(arguments, [json!({"command": "é"}), json!({})]);

        let results = [Message::result(&calls[0], "one"), Message::result(&calls[1], "two")];
        let history = [&[Message::user("hello"), reply.message.clone()], &results[..]].concat();
        assert_eq!(client.send(&history).await.reply().finish, Finish::Length);
        let request = model.last_request();
        assert_eq!(request.path, format!("/v1/{path}"));
        assert_eq!(
            request.header("authorization").unwrap(),
            format!("Bearer {}", ScriptedModel::KEY)
        );
        assert_eq!(request.system(), "Be brief.");
        assert_eq!(request.tool_names(), ["terminal"]);
        assert_eq!(request.tool_results(), ["one", "two"]);
    }
}

#[tokio::test]
async fn reasoning_goes_back_only_to_the_model_that_made_it() {
    for (name, mark) in MODES.into_iter().zip(["reasoning_content", "-signature", "-signature"]) {
        let first = Step::reasoning("my plan").and_call("terminal", json!({}));
        let (model, mut client) = scripted([first, Step::text("a"), Step::text("b")], &mode(name));
        let message = stored(&client.ask().await.reply().message);
        let history =
            [Message::user("go"), message.clone(), Message::result(&message.tool_calls()[0], "ok")];

        client.send(&history).await.reply();
        assert!(
            model.last_request().contains(mark) && model.last_request().contains("my plan"),
            "{name}"
        );
        client.choice.model = Some("another".into());
        client.send(&history).await.reply();
        assert!(
            !model.last_request().contains(mark) && !model.last_request().contains("my plan"),
            "{name}"
        );
    }
}

#[tokio::test]
async fn thought_signatures_and_reasoning_details_survive_storage() {
    let delta = |delta| json!({"choices": [{"delta": delta}]});
    let detail = |more: Value| {
        let mut detail = json!({"type": "reasoning.text", "index": 0});
        detail.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        json!([detail])
    };
    let extra = json!({"google": {"thought_signature": "made-up"}});
    let call = json!({"id": "a", "function": {"name": "terminal", "arguments": "{}"}, "extra_content": extra});
    let first = Step::events([
        delta(json!({"reasoning": "one ", "reasoning_details": detail(json!({"text": "one "}))})),
        delta(json!({"reasoning_details": detail(json!({"text": "two", "signature": "s"}))})),
        json!({"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "stop"}]}),
    ]);
    let (model, client) = scripted([first, Step::text("done")], "");
    let message = stored(&client.ask().await.reply().message);
    assert_eq!(message.reasoning(), "one two");

    client.send(&[Message::user("go"), message]).await.reply();
    let sent = &model.last_request().body["messages"][2];
    assert_eq!(sent["tool_calls"][0]["extra_content"], extra);
    assert_eq!(sent["reasoning_details"], detail(json!({"text": "one two", "signature": "s"})));
    assert_eq!(sent.get("reasoning_content"), None);
}

#[tokio::test]
async fn any_stored_history_can_be_sent_and_is_sent_the_same_way_twice() {
    let call = |id: &str, name: &str, arguments: &str| ToolCall {
        id: id.into(),
        name: name.into(),
        arguments: arguments.into(),
    };
    let [first, odd] = [call("a", "terminal", ""), call("functions.x:0", "no such/tool", "[1]")];
    let history = [
        Message::system("A layer."),
        Message::result(&first, "orphan"),
        Message::calling(
            "",
            vec![first.clone(), first.clone(), call("", "", "{\"cut"), odd.clone()],
        ),
        Message::result(&odd, "fourth"),
        Message::user(" "),
        Message::result(&first, "first"),
        Message::assistant(""),
        Message::system("A later note."),
        Message::calling("again", vec![first.clone()]),
        Message::result(&first, "fifth"),
        Message::assistant("ends here"),
    ];
    for name in MODES {
        let (model, client) = scripted([Step::text("a"), Step::text("b")], &mode(name));
        client.send(&history).await.reply();
        client.send(&history).await.reply();
        let [request, again] = model.requests().try_into().unwrap();
        assert_eq!(request.body, again.body);
        assert_eq!(request.system(), "Be brief.\n\nA layer.");
        let results = request.tool_results();
        assert_eq!([&results[0], &results[3], &results[4]], ["first", "fourth", "fifth"]);
        assert!(results[1].contains("interrupted") && request.contains("orphan"));
        assert_eq!(request.turns().last().unwrap().0, "user");
        assert_eq!(request.contains("functions.x:0"), name == "chat_completions");
        assert!(!request.contains("no such/tool"));
    }
}

#[tokio::test]
async fn repeated_and_missing_call_ids_are_replaced() {
    let step = ["a", "", "b", "b"]
        .iter()
        .fold(Step::empty(), |s, id| s.and_raw_call(id, "terminal", "{}"));
    let earlier = ToolCall::new("a", "terminal", &json!({}));
    let history = [Message::user("go"), Message::calling("", vec![earlier])];
    for name in MODES {
        let (_model, client) = scripted([step.clone()], &mode(name));
        let outcome = client.send(&history).await;
        let ids = outcome.reply().message.tool_calls().iter().map(|call| call.id.as_str());
        let ids: std::collections::HashSet<_> = ids.collect();
        assert!(
            ids.len() == 4 && ids.contains("b") && !ids.contains("a") && !ids.contains(""),
            "{ids:?}"
        );
    }
}

#[tokio::test]
async fn bad_arguments_are_not_run_and_spoil_neither_siblings_nor_the_session() {
    let arguments = ["", "{\"command\": \"ls\"}", "{oops}", "[1]", "{\"command\": \"r", ""];
    let step = arguments.iter().enumerate().fold(Step::empty(), |step, (id, arguments)| {
        step.and_raw_call(&id.to_string(), "terminal", arguments)
    });
    for name in MODES {
        let (_model, client) = scripted([step.clone().length(), Step::text("ok")], &mode(name));
        let message = client.ask().await.reply().message.clone();
        let parsed: Vec<_> =
            message.tool_calls().iter().map(|call| call.parse_arguments().ok()).collect();
        // The last one was cut off before its arguments began.
        assert_eq!(
            parsed,
            [Some(json!({})), Some(json!({"command": "ls"})), None, None, None, None]
        );
        assert_eq!(client.send(&[Message::user("go"), message]).await.shown(), "ok");
    }
}

#[tokio::test]
async fn images_take_each_protocols_form_or_are_left_out_with_a_note() {
    let call = ToolCall::new("a", "terminal", &json!({}));
    let history = [
        Message::User {
            content: vec![Part::Image { url: IMAGE.into(), detail: Some("low".into()) }],
        },
        Message::calling("", vec![call]),
        Message::Tool {
            call_id: "a".into(),
            name: "terminal".into(),
            content: "shot".into(),
            images: vec![IMAGE.into()],
        },
    ];
    let expected = [
        (
            "/messages/1/content/0/image_url",
            json!({"url": IMAGE, "detail": "low"}),
            "/messages/4/content/1/image_url/url",
        ),
        (
            "/messages/0/content/0/source",
            json!({"type": "base64", "media_type": "image/png", "data": "AAAA"}),
            "/messages/2/content/0/content/1/source/data",
        ),
        (
            "/input/0/content/0",
            json!({"type": "input_image", "image_url": IMAGE, "detail": "low"}),
            "/input/2/output/1/image_url",
        ),
    ];
    for (name, (of_user, form, of_tool)) in MODES.into_iter().zip(expected) {
        let (model, client) = scripted([Step::text("a"), Step::text("b")], &mode(name));
        client.send(&history).await.reply();
        let body = model.last_request().body;
        assert_eq!(body.pointer(of_user), Some(&form));
        assert!(body.pointer(of_tool).unwrap().as_str().unwrap().ends_with("AAAA"));

        let blind = Client::new(&(model.config() + &mode(name) + "  supports_vision: false\n"), "");
        blind.send(&history).await.reply();
        assert!(
            !model.last_request().contains("AAAA") && model.last_request().contains("left out")
        );
    }
}

#[tokio::test]
async fn messages_requests_carry_their_headers_and_three_cache_breakpoints() {
    let more = mode("anthropic_messages") + "prompt_caching:\n  cache_ttl: 1h\n";
    let (model, client) = scripted([Step::text("ok")], &more);
    let history = ["1", "2", "3"].map(|n| [Message::assistant(n), Message::user(n)]).concat();
    client.send(&history[1..]).await.reply();
    let request = model.last_request();
    assert_eq!(request.header("x-api-key"), Some(ScriptedModel::KEY));
    assert_eq!(request.header("anthropic-version"), Some("2023-06-01"));
    for block in ["/system/0", "/messages/2/content/0", "/messages/4/content/0"] {
        let breakpoint = &request.body.pointer(block).unwrap()["cache_control"];
        assert_eq!(breakpoint, &json!({"type": "ephemeral", "ttl": "1h"}));
    }
    assert_eq!(request.body.to_string().matches("cache_control").count(), 3);
}

#[tokio::test]
async fn effort_cap_and_tier_take_each_protocols_form() {
    let more = "  max_tokens: 8000\nagent:\n  reasoning_effort: high\n  service_tier: fast\n";
    for (name, model_name, expected) in [
        (
            MODES[0],
            "m",
            json!({"reasoning_effort": "high", "max_tokens": 8000, "service_tier": "priority"}),
        ),
        (
            MODES[1],
            "claude-haiku-4-5",
            json!({"thinking": {"type": "enabled", "budget_tokens": 6000}, "max_tokens": 8000}),
        ),
        (
            MODES[1],
            "claude-opus-4-7",
            json!({"output_config": {"effort": "high"}, "service_tier": "auto"}),
        ),
        (
            MODES[2],
            "m",
            json!({"reasoning": {"effort": "high", "summary": "auto"}, "max_output_tokens": 8000, "store": false}),
        ),
    ] {
        let (model, mut client) = scripted([Step::text("ok")], &(mode(name) + more));
        client.choice.model = Some(model_name.into());
        client.ask().await.reply();
        for (field, value) in expected.as_object().unwrap() {
            assert_eq!(&model.last_request().body[field], value, "{name} {field}");
        }
    }
}

#[test]
fn the_stored_form_of_messages_does_not_change() {
    let stored = json!([
        {"role": "system", "content": [{"text": "a"}]},
        {"role": "user", "content": [{"image": {"url": IMAGE, "detail": "low"}}]},
        {"role": "assistant", "text": "b", "reasoning": "c",
         "tool_calls": [{"id": "d", "name": "e", "arguments": "{}"}],
         "opaque": {"origin": "f", "items": [[0, {"g": 1}]], "fields": {"h": 2}, "reasoning_content": true}},
        {"role": "tool", "call_id": "d", "name": "e", "content": "i", "images": [IMAGE]},
    ]);
    let messages: Vec<Message> = serde_json::from_value(stored.clone()).unwrap();
    assert_eq!(json!(messages), stored);
}
