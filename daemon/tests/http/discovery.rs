//! Health, readiness, metrics, and what the server says about itself.

use hermes_test_support::{Home, Step, wait_for};
use serde_json::{Value, json};

use super::client::{Client, assert_has};
use super::server::{RUNS, Server};

fn check(api: &Client, name: &str) -> Value {
    let detailed = api.get("/health/detailed").ok();
    let check = &detailed["readiness"]["checks"][name];
    assert!(check["status"] == "ok" || detailed["status"] == "degraded", "{detailed}");
    check.clone()
}

#[test]
fn capabilities_name_routes_that_exist() {
    let server = Server::start([]);
    assert_has(
        &server.api.get("/health").ok(),
        json!({"status": "ok", "platform": "hermes-agent"}),
    );
    let capabilities = server.api.get("/v1/capabilities").ok();
    assert_has(
        &capabilities,
        json!({
            "object": "hermes.api_server.capabilities",
            "platform": "hermes-agent",
            "model": "hermes-agent",
            "auth": {"type": "bearer", "required": true},
            "features": {
                "run_steer": true,
                "run_approval_response": true,
                "jobs_admin": false,
                "cors": false,
                "runs_idempotency": {
                    "supported": true,
                    "durable": true,
                    "retention_seconds": 86400,
                },
            },
        }),
    );
    let names = "health health_detailed models model_options chat_completions responses runs \
        run_status run_events run_approval run_steer run_stop skills toolsets sessions \
        session_create session session_update session_delete session_messages session_fork \
        session_chat session_chat_stream session_model_lock";
    for name in names.split(' ') {
        let [method, path] = ["method", "path"]
            .map(|field| capabilities["endpoints"][name][field].as_str().expect(name));
        let status =
            server.api.key("wrong").send(method, &path.replace(['{', '}'], ""), b"").status;
        assert_eq!(status, if name == "health" { 200 } else { 401 }, "{name}");
    }
}

#[test]
fn skills_toolsets_and_providers_are_listed() {
    let server = Server::start([]);
    server.home.write(
        "skills/writing/haiku/SKILL.md",
        "---\nname: haiku\ndescription: Write haiku\n---\nCount.\n",
    );
    let skills = wait_for("the skill to be seen", || {
        Some(server.api.get("/v1/skills").ok()).filter(|list| list["data"] != json!([]))
    });
    assert_has(
        &skills,
        json!({
            "object": "list",
            "data": [{"name": "haiku", "description": "Write haiku", "category": "writing"}],
        }),
    );

    let toolsets = server.api.get("/v1/toolsets").ok();
    let terminal = toolsets["data"]
        .as_array()
        .unwrap()
        .iter()
        .find(|toolset| toolset["name"] == "terminal")
        .unwrap();
    assert_has(terminal, json!({"enabled": true, "configured": true}));
    assert!(terminal["tools"].as_array().unwrap().contains(&json!("terminal")));

    let options = server.api.get("/api/model/options?include_unconfigured=false&refresh=1").ok();
    assert_has(
        &options,
        json!({"provider": "custom", "model": "scripted", "providers": [{"is_current": true}]}),
    );
    assert!(options["providers"][0]["models"].as_array().unwrap().contains(&json!("scripted")));
}

#[test]
fn readiness_sees_a_failing_model_and_a_broken_config() {
    let server = Server::echoing("");
    for name in ["model", "config", "state_db", "session_store", "gateway"] {
        assert_eq!(check(&server.api, name)["status"], "ok", "{name}");
    }
    server.model.push([Step::error(401, "no entry")]);
    assert_eq!(server.api.chat("hi").status, 502);
    assert_ne!(check(&server.api, "model")["status"], "ok");
    server.api.chat("hi").ok();
    assert_eq!(check(&server.api, "model")["status"], "ok");

    server.home.append("config.yaml", "broken: [\n");
    let config = wait_for("the fault to be seen", || {
        Some(check(&server.api, "config")).filter(|check| check["status"] != "ok")
    });
    assert!(!config.to_string().contains(server.home.path().to_str().unwrap()));
    server.api.chat("the last good settings still work").ok();
}

#[test]
fn readiness_sees_a_dead_model_before_any_call() {
    let server = Server::start([]);
    server.model.set_listing(Step::error(503, "down"));
    assert_ne!(check(&server.api, "model")["status"], "ok");
    assert_eq!(server.model.request_count(), 0);
    assert_eq!(server.api.get("/health").ok()["status"], "ok");
}

#[test]
fn a_damaged_store_is_reported_and_refuses_runs() {
    let home = Home::new();
    let api = Client::new(&home.enable_api());
    home.write("hermesd.db", "this is not a database ".repeat(1000));
    let _daemon = home.start();
    assert_ne!(check(&api, "state_db")["status"], "ok");
    api.post(RUNS, json!({"input": "hi"})).refused(503, "session_db_unavailable");
    api.get("/v1/models").ok();
}

#[test]
fn metrics_count_what_happened() {
    let server = Server::echoing("");
    server.api.chat("$ true").ok();
    let reply = server.api.get("/metrics");
    assert!(reply.header("Content-Type").unwrap().starts_with("application/openmetrics-text"));
    let text = reply.text();
    let has = |words: &[&str], value: &str| {
        text.lines().any(|line| {
            words.iter().all(|word| line.contains(word)) && line.ends_with(&format!(" {value}"))
        })
    };
    assert!(
        has(&["runs", "completed"], "1")
            && has(&["tokens", "input"], "20")
            && has(&["tool_calls"], "1"),
        "{text}"
    );
    assert!(has(&["queue", "_count"], "1") && has(&["turn", "_count"], "1"), "{text}");
    assert!(
        has(&["drift"], "0") && text.contains("reloads") && text.ends_with("# EOF\n"),
        "{text}"
    );
}

#[test]
fn each_listed_model_can_be_fetched_by_its_id() {
    let routes = "gateway: {api_server: {model_routes: {vendor/big/v2: {model: big}}}}\n";
    let server = Server::echoing(routes);
    let list = server.api.get("/v1/models").ok();
    for (id, index) in [("hermes-agent", 0), ("vendor/big/v2", 1), ("vendor%2Fbig%2Fv2", 1)] {
        let path = format!("/v1/models/{id}");
        assert_eq!(server.api.get(&path).ok(), list["data"][index], "{id}");
        server.api.without("Authorization").get(&path).refused(401, "gateway_auth_failed");
    }
    for id in ["gpt-9", "vendor/big"] {
        server.api.get(&format!("/v1/models/{id}")).refused(404, "model_not_found");
    }
}
