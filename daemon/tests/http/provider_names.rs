//! A request that names its provider.

use serde_json::json;

use super::server::{CHAT, RESPONSES, RUNS, SESSIONS, Server, user};

#[test]
fn an_unknown_provider_is_refused_before_a_run_is_admitted() {
    let server = Server::echoing("");
    let chat = format!("{SESSIONS}/{}/chat", server.api.create_session(json!({})));
    for path in [CHAT, RESPONSES, RUNS, SESSIONS, &chat, &format!("{chat}/stream")] {
        for provider in ["nobody", "custom:nobody", "openai-codex"] {
            let body = json!({"input": "hi", "messages": [user("hi")], "provider": provider});
            let error = server.api.post(path, body).refused(400, "unknown_provider");
            assert_eq!(error["param"], "provider", "{path}");
        }
    }
    let reply = server.api.post(RUNS, json!({"input": "hi", "model": "@nobody:big"}));
    assert_eq!(reply.refused(400, "unknown_provider")["param"], "model");
    assert_eq!(server.model.request_count(), 0);
    assert_eq!(server.api.get(SESSIONS).ok()["data"].as_array().unwrap().len(), 1);
}

#[test]
fn a_model_may_start_with_its_provider() {
    let server = Server::echoing("providers: {lab: {base_url: 'MODEL_URL/lab'}}\n");
    for (name, path, model) in [
        ("@custom:other", "/v1/chat", "other"),
        ("@custom:qwen3:8b", "/v1/chat", "qwen3:8b"),
        ("@custom:lab:big", "/v1/lab/", "big"),
        ("@lab:a/b:free", "/v1/lab/", "a/b:free"),
        ("@cf/meta/llama:8b", "/v1/chat", "@cf/meta/llama:8b"),
    ] {
        server.api.run_to_end(json!({"input": "hi", "model": name}));
        let request = server.model.take_requests().pop().unwrap();
        assert!(request.path.starts_with(path) && request.model() == model, "{name}");
    }
}
