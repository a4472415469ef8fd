//! A client's own tools: its calls, its results and `tool_choice`.

use hermes_test_support::{ScriptedModel, Step};
use serde_json::{Value, json};

use super::client::{Frame, assert_has, find, joined};
use super::server::{CHAT, MAX_LINE, RESPONSES, Server, assistant, id_of, user};

const ON: &str = "gateway: {api_server: {openai_fields: true}}\n";

fn server(steps: impl IntoIterator<Item = Step>) -> Server {
    Server::with(ScriptedModel::start(steps), ON)
}

fn function(name: &str) -> Value {
    let parameters = json!({"type": "object", "properties": {"city": {"type": "string"}}});
    json!({"type": "function", "name": name, "description": "The client's", "parameters": parameters})
}

fn chat(messages: Value) -> Value {
    json!({"messages": messages, "tools": [{"type": "function", "function": function("weather")}]})
}

fn respond(input: Value) -> Value {
    json!({"input": input, "tools": [function("weather")]})
}

fn with(mut body: Value, field: &str, value: impl Into<Value>) -> Value {
    body[field] = value.into();
    body
}

fn weather(city: &str) -> Step {
    Step::call("weather", json!({"city": city}))
}

fn result(call: &Value, text: &str) -> Value {
    json!({"role": "tool", "tool_call_id": call["id"], "content": text})
}

fn output(call: &Value, text: &str) -> Value {
    json!({"type": "function_call_output", "call_id": call["call_id"], "output": text})
}

fn message(mut completion: Value) -> Value {
    completion["choices"][0]["message"].take()
}

#[test]
fn a_reply_that_mixes_calls_runs_ours_and_returns_theirs_in_every_protocol() {
    let server = server([]);
    for mode in ["chat_completions", "anthropic_messages", "codex_responses"] {
        server.set("model.api_mode", mode);
        let mixed = Step::text("Asking.")
            .and_call("weather", json!({"city": "Oslo"}))
            .and_call("terminal", json!({"command": "echo ours"}))
            .and_call("weather", json!({"city": "Rome"}));
        server.model.push([mixed, Step::text("Mixed."), Step::text("Yes.")]);
        let first = server.api.post(CHAT, chat(json!([user(mode)])));
        let (session, run) = (first.session_id(), first.run_id());
        assert_eq!(first.header("X-Hermes-Ignored"), None);
        let first = first.ok();
        let call = |city| {
            let function =
                json!({"name": "weather", "arguments": json!({"city": city}).to_string()});
            json!({"type": "function", "function": function})
        };
        let reply = json!({"content": "Asking.", "tool_calls": [call("Oslo"), call("Rome")]});
        assert_has(&first, json!({"choices": [{"finish_reason": "tool_calls", "message": reply}]}));
        assert_eq!(server.api.run(&run)["status"], "completed");
        let offered = server.model.last_request().tool_names();
        assert!(offered.contains(&"weather".into()) && offered.contains(&"terminal".into()));

        let reply = message(first);
        let calls = &reply["tool_calls"];
        let mut history = vec![user(mode), reply.clone()];
        history.extend([result(&calls[1], "hot"), result(&calls[0], "cold")]);
        let second = server.api.post(CHAT, chat(json!(history)));
        assert_eq!(second.session_id(), session);
        assert_eq!(second.ok()["choices"][0]["finish_reason"], "stop");
        let seen = server.model.last_request();
        assert_eq!(seen.texts("user"), [mode]);
        let results = seen.tool_results();
        assert!(results[0].contains("ours") && results[1..] == ["cold", "hot"], "{results:?}");

        history.extend([assistant("Mixed."), user("Sure?")]);
        assert_eq!(server.api.post(CHAT, chat(json!(history))).session_id(), session);
    }
}

#[test]
fn equal_conversations_are_told_apart_and_a_second_result_forks() {
    let same = || Step::empty().and_raw_call("call_0", "weather", "");
    let mut server = server([same(), same()]);
    let ask = || {
        let reply = server.api.post(CHAT, chat(json!([user("hi")])));
        (reply.session_id(), message(reply.ok()))
    };
    let ((one, first), (two, second)) = (ask(), ask());
    assert_eq!(first["tool_calls"][0]["function"]["arguments"], "{}");
    server.restart();
    let answer = |api: &super::client::Client, reply: &Value, text: &str| {
        server.model.push([Step::text("done")]);
        let history = json!([user("hi"), reply, result(&reply["tool_calls"][0], text)]);
        let session = api.post(CHAT, chat(history)).session_id();
        assert_eq!(server.model.last_request().tool_results(), [text]);
        session
    };
    let stranger = answer(&server.api.with("X-Hermes-Session-Key", "other"), &first, "0");
    assert_eq!(
        server.api.get(&format!("/api/sessions/{stranger}")).ok()["session"]["parent_session_id"],
        Value::Null
    );
    assert_eq!(answer(&server.api, &second, "2"), two);
    assert_eq!(answer(&server.api, &first, "1"), one);
    let fork = answer(&server.api, &first, "again");
    assert_eq!(
        server.api.get(&format!("/api/sessions/{fork}")).ok()["session"]["parent_session_id"],
        one
    );
}

#[test]
fn a_named_session_takes_results_with_a_prompt_and_again_after_a_failure() {
    let server =
        server([weather("Oslo"), Step::error(401, "no"), weather("Rome"), Step::text("ok")]);
    let api = server.api.with("X-Hermes-Session-Id", "mine");
    let reply = message(api.post(CHAT, chat(json!([user("hi")]))).ok());
    let history = json!([reply, result(&reply["tool_calls"][0], "cold")]);
    api.post(CHAT, chat(history.clone())).refused(502, "agent_incomplete");
    let reply = message(api.post(CHAT, chat(history)).ok());
    assert_eq!(server.model.last_tool_result(), "cold");
    api.post(CHAT, chat(json!([reply, result(&reply["tool_calls"][0], "hot"), user("And?")]))).ok();
    let turns = server.model.last_request().turns();
    assert_eq!(
        turns[turns.len() - 2..],
        [("tool".into(), "hot".into()), ("user".into(), "And?".into())]
    );
}

#[test]
fn calls_that_were_made_elsewhere_start_a_session_and_are_never_run() {
    let server = server([Step::text("ok")]);
    let touch = json!({"name": "terminal", "arguments": r#"{"command": "touch ran"}"#});
    let calls = ["a", "b"].map(|id| json!({"id": id, "type": "function", "function": touch}));
    let reply = json!({"role": "assistant", "content": null, "tool_calls": calls});
    let mut history = vec![user("hi"), reply];
    for call in &calls {
        server.api.post(CHAT, chat(json!(history))).refused(400, "tool_results_mismatch");
        history.push(result(call, "theirs"));
    }
    server.api.post(CHAT, chat(json!(history))).ok();
    assert_eq!(server.model.last_request().tool_results(), ["theirs", "theirs"]);
}

#[test]
fn a_clients_tool_wins_a_clash_and_its_open_call_is_never_run_here() {
    let server = server([Step::terminal("echo ran"), Step::text("ok")]);
    let first =
        server.api.post(RESPONSES, json!({"input": "hi", "tools": [function("terminal")]})).ok();
    assert_has(&first["output"], json!([{"type": "function_call", "name": "terminal"}]));
    let request = server.model.last_request();
    assert_eq!(request.tool_names().iter().filter(|name| *name == "terminal").count(), 1);
    assert!(request.contains("The client's"));

    server
        .api
        .post(RESPONSES, json!({"input": "never mind", "previous_response_id": first["id"]}))
        .ok();
    assert!(server.model.last_tool_result().contains("has no result"));
}

#[test]
fn unreadable_arguments_go_back_to_the_model_and_one_call_at_a_time_is_kept() {
    let broken = Step::empty().and_raw_call("a", "weather", "{\"city\": Oslo}");
    let server = server([broken, weather("Oslo").and_call("weather", json!({"city": "Rome"}))]);
    let body = with(chat(json!([user("hi")])), "parallel_tool_calls", false);
    let reply = message(server.api.post(CHAT, body).ok());
    assert!(server.model.last_tool_result().contains("not valid JSON"));
    assert_has(&reply["tool_calls"], json!([{"function": {"arguments": r#"{"city":"Oslo"}"#}}]));
}

#[test]
fn responses_go_on_by_id_by_conversation_and_by_history() {
    let server = server([]);
    for way in ["previous_response_id", "conversation", "history"] {
        server.model.push([Step::terminal("echo ours"), weather("Oslo"), Step::text("Cold.")]);
        let body = |input| match way {
            "conversation" => with(respond(input), way, "notes"),
            _ => respond(input),
        };
        let first = server.api.post(RESPONSES, with(body(json!(way)), "instructions", "Rhyme."));
        let (session, first) = (first.session_id(), first.ok());
        let call = json!({"type": "function_call", "name": "weather", "status": "completed"});
        assert_has(&first, json!({"status": "completed", "output": [call]}));
        assert_eq!(server.api.get(&format!("{RESPONSES}/{}", id_of(&first, "id"))).ok(), first);

        let call = &first["output"][0];
        let next = |result: Value| match way {
            "history" => body(json!([user(way), call, result])),
            "conversation" => body(json!([result])),
            _ => with(body(json!([result])), way, first["id"].clone()),
        };
        let wrong = next(output(&json!({"call_id": "other"}), "x"));
        server.api.post(RESPONSES, wrong).refused(400, "tool_results_mismatch");
        let second = server.api.post(RESPONSES, next(output(call, "cold")));
        assert_eq!(second.session_id(), session);
        assert_has(&second.ok()["output"], json!([{"content": [{"text": "Cold."}]}]));
        let seen = server.model.last_request();
        assert_eq!((seen.tool_results().len(), seen.texts("user")), (2, vec![way.to_owned()]));
        assert_eq!(seen.system().contains("Rhyme."), way != "history");
    }
}

#[test]
fn streams_carry_long_arguments_whole() {
    let city = "é\"".repeat(40_000);
    let step = || weather(&city).and_call("weather", json!({"city": "Rome"}));
    let (server, arguments) = (server([step(), step(), step()]), json!({"city": city}).to_string());

    let frames = server.api.post(CHAT, with(chat(json!([user("hi")])), "stream", true)).frames();
    assert!(frames.iter().all(|frame| frame.width <= MAX_LINE));
    let deltas = frames.iter().map(|frame| &frame.data["choices"][0]["delta"]["tool_calls"][0]);
    let first: Vec<_> = deltas.filter(|delta| delta["index"] == 0).collect();
    assert_eq!(first.iter().filter(|delta| delta["id"].is_string()).count(), 1);
    let text: String = first.iter().map(|it| id_of(&it["function"], "arguments")).collect();
    assert_eq!(text, arguments);
    assert_eq!(frames[frames.len() - 2].data["choices"][0]["finish_reason"], "tool_calls");

    for background in [false, true] {
        let body = with(with(respond(json!("hi")), "stream", true), "background", background);
        let frames: Vec<Frame> = server.api.post(RESPONSES, body).frames();
        assert_eq!(find(&frames, "response.output_item.added")["item"]["arguments"], "");
        let deltas = joined(&frames, "response.function_call_arguments.delta", "/delta");
        assert_eq!(deltas, format!(r#"{arguments}{{"city":"Rome"}}"#));
        assert_eq!(find(&frames, "response.function_call_arguments.done")["arguments"], arguments);
        assert_eq!(find(&frames, "response.output_item.done")["item"]["arguments"], arguments);
        let output = &find(&frames, "response.completed")["response"]["output"];
        assert_has(output, json!([{"arguments": arguments}, {"name": "weather"}]));
    }
}

#[test]
fn tool_choice_reaches_each_protocol_until_it_is_met() {
    let server = server([]);
    server.set("agent.reasoning_effort", "high");
    let in_chat = |name| json!({"type": "function", "function": {"name": name}});
    let in_responses = |name| json!({"type": "function", "name": name});
    let in_messages = |name| json!({"type": "tool", "name": name});
    let named: [&dyn Fn(&'static str) -> Value; 3] = [&in_chat, &in_messages, &in_responses];
    let modes = ["chat_completions", "anthropic_messages", "codex_responses"];
    for (mode, named) in modes.into_iter().zip(named) {
        server.set("model.api_mode", mode);
        let any =
            if mode == "anthropic_messages" { json!({"type": "any"}) } else { json!("required") };
        for (path, choice, sent) in [
            (CHAT, json!("required"), [any.clone(), any]),
            (CHAT, in_chat("weather"), [named("weather"), named("weather")]),
            (RESPONSES, in_responses("terminal"), [named("terminal"), Value::Null]),
            (RESPONSES, json!("auto"), [Value::Null, Value::Null]),
        ] {
            server.model.push([Step::terminal("true"), weather("Oslo")]);
            let body = if path == CHAT { chat(json!([user("hi")])) } else { respond(json!("hi")) };
            let reply = server.api.post(path, with(body, "tool_choice", choice));
            assert_eq!((reply.status, reply.header("X-Hermes-Ignored")), (200, None));
            for (request, sent) in server.model.take_requests().iter().zip(sent) {
                assert_eq!(request.body["tool_choice"], sent, "{mode}");
                let thinks = mode == "anthropic_messages" && sent.is_null();
                assert_eq!(request.body["thinking"].is_object(), thinks, "{mode}");
            }
        }
    }
}

#[test]
fn tool_choice_narrows_the_tools_and_is_put_in_words_where_it_is_refused() {
    let refusal = Step::error(400, "tool_choice 'required' is incompatible with thinking enabled");
    let server = server([refusal, weather("Oslo"), Step::text("no"), Step::text("no")]);
    let ask = |choice: Value| {
        let body = json!({"input": "hi", "tools": [function("weather"), function("other")]});
        server.api.post(RESPONSES, with(body, "tool_choice", choice)).ok();
        server.model.last_request()
    };
    let request = ask(json!("required"));
    assert!(
        request.body["tool_choice"].is_null() && request.last_user_text().contains("tool call")
    );
    assert_eq!(ask(json!("none")).tool_names(), [""; 0]);
    let allowed = json!({"type": "allowed_tools", "mode": "auto", "tools": [function("other")]});
    assert_eq!(ask(allowed).tool_names(), ["other"]);
}

#[test]
fn bad_tools_are_refused_and_unusable_ones_are_named() {
    let server = Server::echoing(ON);
    let deep = (0..70).fold(json!({}), |inner, _| json!({"items": inner}));
    for (field, value, blamed) in [
        ("tools", json!("all"), "tools"),
        ("tools", json!(vec![function("a"); 129]), "tools"),
        ("tools", json!([function("a b")]), "tools[0]"),
        ("tools", json!([function("a"), function("a")]), "tools[1]"),
        ("tools", json!([with(function("a"), "parameters", 3)]), "tools[0]"),
        ("tools", json!([with(function("a"), "parameters", deep)]), "tools[0]"),
        ("tool_choice", json!({"type": "function"}), "tool_choice"),
        ("tool_choice", json!({"type": "function", "name": "absent"}), "tool_choice"),
        ("parallel_tool_calls", json!([]), "parallel_tool_calls"),
        ("input", json!([{"type": "function_call_output", "output": "x"}]), "input[0].call_id"),
    ] {
        let error =
            server.api.post(RESPONSES, with(json!({"input": "hi"}), field, value)).expect(400);
        assert_eq!(error["error"]["param"], blamed, "{error}");
    }
    let tools = json!([{"type": "web_search"}, with(function("a"), "strict", true)]);
    let body = json!({"input": "hi", "tools": tools, "tool_choice": {"type": "web_search"}});
    let reply = server.api.post(RESPONSES, body);
    assert_eq!(reply.header("X-Hermes-Ignored"), Some("tools[0], tools.strict, tool_choice"));
}

#[test]
fn without_the_setting_tools_and_results_are_ignored() {
    let server = Server::echoing("");
    let history = json!([user("hi"), result(&json!({"id": "a"}), "cold")]);
    let body = with(with(chat(history), "tool_choice", "required"), "parallel_tool_calls", "odd");
    let reply = server.api.post(CHAT, body);
    assert_eq!(reply.header("X-Hermes-Ignored"), Some("tools, tool_choice, parallel_tool_calls"));
    assert_eq!(message(reply.ok()), assistant("re: hi"));
    let request = server.model.last_request();
    assert!(!request.contains("weather") && request.body["tool_choice"].is_null());
}

#[test]
fn a_replayed_output_with_our_calls_still_finds_its_session() {
    let server = Server::echoing(ON);
    let (mut history, mut sessions) = (Vec::new(), Vec::new());
    for prompt in ["$ true", "$ echo", "hi"] {
        history.push(user(prompt));
        let reply = server.api.post(RESPONSES, json!({"input": history}));
        sessions.push(reply.session_id());
        history.extend(reply.ok()["output"].as_array().unwrap().clone());
    }
    sessions.dedup();
    assert_eq!((sessions.len(), server.model.last_request().tool_results().len()), (1, 2));
}

#[test]
fn our_calls_are_left_out_only_for_clients_that_would_make_them_again() {
    for yaml in ["", ON] {
        let server = Server::echoing(yaml);
        let (plain, with_tools) = (json!({"input": "$ true"}), respond(json!("$ true")));
        for (header, value, body, is_shown) in [
            ("User-Agent", "Python/3.11 aiohttp/3.12", &plain, true),
            ("User-Agent", "OpenAI/Python 3.76.1", &with_tools, yaml.is_empty()),
            ("User-Agent", "Agents/Python 0.30.0", &plain, false),
            ("User-Agent", "pydantic-ai/2.85.0", &plain, false),
            ("X-Hermes-Tool-Items", "false", &plain, false),
            ("X-Hermes-Tool-Items", "true", &with_tools, true),
        ] {
            let api = server.api.with(header, value);
            let output = api.post(RESPONSES, body.clone()).ok()["output"].take();
            assert_eq!(output.as_array().unwrap().len(), if is_shown { 3 } else { 1 }, "{value}");
            let stream = api.post(RESPONSES, with(body.clone(), "stream", true)).text();
            assert_eq!(stream.contains("function_call"), is_shown, "{value}");
        }
    }
}
