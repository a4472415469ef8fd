//! Servers that send too much hold up nothing but themselves.

use hermes_test_support::{Home, ScriptedModel, Step, http_client, wait_until};
use serde_json::json;

use super::mcp::{call, listed, results};
use super::{ask, home_with};

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agent/mcp_loud_server.sh");

/// With one worker thread, whatever holds it holds the whole daemon.
fn home_with_server(model: &ScriptedModel, habit: &str, more: &str) -> Home {
    let entry = format!("{{command: bash, args: ['{SERVER}', {habit}], {more}}}");
    home_with(model, &format!("mcp_servers:\n  t: {entry}\n")).env("TOKIO_WORKER_THREADS", "1")
}

#[tokio::test]
async fn a_flood_holds_up_neither_health_nor_a_stop() {
    for habit in ["lines", "stderr"] {
        let model = ScriptedModel::start([call("go")]);
        let home = home_with_server(&model, habit, "");
        let health = home.enable_api() + "/health";
        let mut daemon = home.start();
        let id = home.ctl(["runs", "start", "go"]).ok().trim().to_owned();
        wait_until("the flood", || home.user_dir().join("called").exists());
        let client = http_client();
        let requests = async {
            for _ in 0..20 {
                assert!(client.get(&health).send().await.unwrap().status().is_success());
            }
        };
        tokio::time::timeout(std::time::Duration::from_secs(20), requests).await.expect(habit);
        home.ctl(["runs", "stop", &id]).ok();
        assert_eq!(home.ctl(["runs", "show", "--json", &id]).json()["status"], "cancelled");
        assert!(daemon.stop().success());
    }
}

#[test]
fn a_flood_holds_up_no_timeout() {
    let model = ScriptedModel::start([call("go"), Step::text("ok")]);
    ask(&home_with_server(&model, "lines", "timeout: 0.3"), "go").ok();
    assert!(model.last_tool_result().contains("within 0.3 s"), "{:?}", results(&model));
    let server = listed(&home_with_server(&model, "start", "connect_timeout: 0.3"));
    assert!(server["error"].as_str().unwrap().contains("within 0.3 s"), "{server}");
}

#[test]
fn a_server_that_asks_without_reading_the_answers_is_cut_off() {
    let model = ScriptedModel::start([call("go"), Step::text("ok")]);
    ask(&home_with_server(&model, "requests", ""), "go").ok();
    assert!(model.last_tool_result().contains("lost"), "{:?}", results(&model));
}

#[test]
fn a_result_of_very_many_values_arrives_as_text() {
    let model = ScriptedModel::start([call("go"), Step::text("ok")]);
    ask(&home_with_server(&model, "wide", ""), "go").ok();
    let result = &results(&model)[0];
    let text = result["result"].as_str().unwrap();
    assert!(text.starts_with("{\"rows\":[7,7,") && text.ends_with("7,8]}"));
    assert_eq!(result["total_bytes"], 140_023);
}

#[test]
fn too_many_tools_are_refused_until_a_filter_chooses_some() {
    let home = home_with_server(&ScriptedModel::start([]), "tools", "");
    let _daemon = home.start();
    assert!(listed(&home)["error"].as_str().unwrap().contains("tools.include"));
    home.ctl(["config", "set", "mcp_servers.t.tools.include", "g*"]).ok();
    assert_eq!(listed(&home)["tools"], json!(["mcp__t__go"]));
}
