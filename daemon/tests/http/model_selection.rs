//! Which model serves a request.

use serde_json::{Value, json};

use super::client::{assert_has, find};
use super::server::{CHAT, RESPONSES, RUNS, SESSIONS, Server, user};

const ROUTES: &str = "
gateway:
  api_server:
    model_routes:
      cheap: {model: tiny-8b, provider: custom}
      own: {model: own-1b, base_url: 'MODEL_URL', api_key: made-up-route-key}
      dropped: {provider: custom}
providers:
  second: {base_url: 'MODEL_URL', api_key: made-up-second-key}
";

/// Sends `selection` with a prompt in each route's spelling, and returns the model that was called.
fn served(server: &Server, path: &str, mut selection: Value) -> String {
    selection["input"] = "hi".into();
    selection["messages"] = json!([user("hi")]);
    if path == RUNS {
        server.api.run_to_end(selection);
    } else {
        server.api.post(path, selection).ok();
    }
    server.model.take_requests().pop().unwrap().model().to_owned()
}

#[test]
fn a_bare_model_counts_on_the_openai_routes_only_when_allowed() {
    let server = Server::echoing("");
    let session_chat = format!("{SESSIONS}/{}/chat", server.api.create_session(json!({})));
    let each_route = |model| {
        [CHAT, RESPONSES, RUNS, &session_chat]
            .map(|path| served(&server, path, json!({"model": model})))
    };
    assert_eq!(each_route("gpt-4o"), ["scripted", "scripted", "gpt-4o", "gpt-4o"]);

    server.set("gateway.platforms.api_server.direct_model_requests", "true");
    assert_eq!(each_route("gpt-4o"), ["gpt-4o"; 4]);
    for alias in ["hermes-agent", "default", ""] {
        assert_eq!(each_route(alias), ["scripted"; 4]);
    }
}

#[test]
fn a_provider_and_options_last_one_request() {
    let server = Server::echoing(ROUTES);
    let options = json!({"reasoning_effort": "high", "fast": true});
    server
        .api
        .post(
            CHAT,
            json!({
                "messages": [user("hi")],
                "model": "big",
                "provider": "second",
                "model_options": options,
            }),
        )
        .ok();
    let request = server.model.last_request();
    assert_has(
        &request.body,
        json!({"model": "big", "reasoning_effort": "high", "service_tier": "priority"}),
    );
    assert_eq!(request.header("authorization"), Some("Bearer made-up-second-key"));

    server
        .api
        .post(
            CHAT,
            json!({"messages": [user("hi")], "model_options": {"reasoning": {"effort": "absurd"}}}),
        )
        .ok();
    let request = server.model.last_request();
    assert!(
        request.model() == "scripted"
            && !request.contains("reasoning_effort")
            && !request.contains("service_tier")
    );
}

#[test]
fn routes_are_listed_followed_and_never_remixed() {
    let server = Server::echoing(ROUTES);
    assert_has(
        &server.api.get("/v1/models").ok(),
        json!({"object": "list", "data": [
            {
                "id": "hermes-agent",
                "object": "model",
                "owned_by": "hermes",
                "root": "hermes-agent",
                "parent": null,
            },
            {"id": "cheap", "root": "tiny-8b", "parent": "hermes-agent"},
            {"id": "own", "root": "own-1b"},
        ]}),
    );
    assert_eq!(served(&server, CHAT, json!({"model": "cheap"})), "tiny-8b");
    let frames = server.api.run_to_end(json!({"input": "hi", "model": "own"}));
    assert_has(
        &find(&frames, "run.completed")["runtime"],
        json!({"model": "own-1b", "route_source": "model_routes"}),
    );
    assert_eq!(
        server.model.last_request().header("authorization"),
        Some("Bearer made-up-route-key")
    );

    for path in [CHAT, RESPONSES, RUNS] {
        for route in ["cheap", "own"] {
            let body = json!({
                "input": "hi",
                "messages": [user("hi")],
                "model": route,
                "provider": "second",
            });
            server.api.post(path, body).refused(400, None);
        }
    }
}

#[test]
fn a_session_keeps_the_model_it_was_given() {
    let server = Server::echoing(ROUTES);
    let session = format!("{SESSIONS}/{}", server.api.create_session(json!({"model": "stored"})));
    let (chat, lock) = (format!("{session}/chat"), format!("{session}/model"));
    assert_eq!(served(&server, &chat, json!({"model": "requested"})), "stored");

    server.api.post(&lock, json!({})).refused(400, "missing_model");
    server.api.post(&lock, json!({"model": "nobody::big"})).refused(409, "model_lock_unavailable");
    let locked = server.api.post(&lock, json!({"model": "second::big"})).ok();
    assert_has(
        &locked,
        json!({
            "object": "hermes.session.model_lock",
            "runtime": {"provider": "custom:second", "model": "big"},
        }),
    );
    let reply = server.api.post(&chat, json!({"message": "hi", "model": "requested"})).ok();
    assert_has(
        &reply["runtime"],
        json!({"model": "big", "route_source": "session_model_lock", "model_lock": "confirmed"}),
    );
}
