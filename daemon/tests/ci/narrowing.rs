//! `toolsets` and `approvals`.

use hermes_test_support::Step;
use serde_json::json;

use super::{FLAGGED, server};
use crate::http::client::{assert_has, find};

#[test]
fn a_request_gets_only_toolsets_that_the_operator_allows() {
    let done = || Step::text("done");
    let steps = [Step::terminal("touch ran"), done(), done(), done(), done()];
    let server = server(steps, "platform_toolsets: {api_server: [file, todo], cli: [file]}\n");
    let frames =
        server.api.events(&server.start_with(json!({"toolsets": ["todo", "terminal"]}))).frames();
    assert_eq!(server.model.last_request().tool_names(), ["todo"]);
    assert!(!server.has_file("ran"));
    assert_eq!(
        find(&frames, "run.status")["text"],
        "the operator does not allow these toolsets: terminal"
    );

    server.run_until("completed", json!({"toolsets": ["all"]}));
    let names = server.model.last_request().tool_names();
    assert!(
        names.contains(&"read_file".into()) && !names.contains(&"terminal".into()),
        "{names:?}"
    );
    server.run_until("completed", json!({"toolsets": []}));
    assert_eq!(server.model.last_request().tool_names(), [""; 0]);

    server.home.ctl(["chat", "-Q", "-q", "go", "-t", "terminal"]).ok();
    assert!(server.model.last_request().tool_names().contains(&"terminal".into()));
}

#[test]
fn deny_refuses_at_once_whatever_the_settings_would_do() {
    for mode in ["manual", "smart", "'off'"] {
        let script =
            || [Step::terminal(FLAGGED), Step::terminal("touch plain"), Step::text("done")];
        let yaml = format!("approvals: {{mode: {mode}, single_query_mode: approve}}\n");
        let server = server(script().into_iter().chain(script()), &yaml);
        let run = server.run_until("completed", json!({"approvals": "deny"}));
        assert_has(&run["receipt"], json!({"commands": 1, "denied": 1}));
        assert!(server.model.requests()[1].last_tool_result().unwrap().contains("BLOCKED"));
        server.home.ctl(["chat", "-Q", "-q", "go", "--approvals", "deny"]).ok();
        assert!(server.has_file("plain") && !server.has_file("flagged"), "{mode}");
    }
}
