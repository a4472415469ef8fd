//! `approvals.mcp_destructive`.

use hermes_test_support::{Home, ScriptedModel, Step};
use serde_json::json;

use crate::http::server::Server;

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/walls/mcp_server.sh");

#[test]
fn a_destructive_tool_waits_for_approval_once_the_setting_is_on() {
    let model = ScriptedModel::respond(|request| match request.ends_with_tool_result() {
        true => Step::text("done"),
        false => {
            Step::call("mcp__t__add", json!({})).and_call("mcp__t__drop", json!({"table": "a"}))
        }
    });
    let home = Home::new();
    let log = home.user_dir().join("calls");
    let settings = format!(
        "mcp_servers:\n  t:\n    command: bash\n    args: ['{SERVER}', {log:?}]\n    \
         supports_parallel_tool_calls: true\n"
    );
    let server = Server::in_home(home, model, &settings);
    let drops = || server.home.read(&log).matches("drop").count();
    server.home.ctl(["mcp", "list"]).ok();
    server.home.ctl(["chat", "-q", "go"]).ok();
    assert_eq!(drops(), 1);

    server.set("approvals.mcp_destructive", "true");
    server.home.ctl(["chat", "-q", "go"]);
    let results = server.model.last_request().tool_results();
    assert!(results[0].contains("done") && results[1].contains("mcp_destructive"), "{results:?}");

    for (choice, after) in [("deny", 1), ("once", 2)] {
        let id = server.api.start_run("go");
        let asked = server.api.events(&id).until("approval.request");
        assert!(format!("{asked:?}").contains("mcp__t__drop"), "{asked:?}");
        assert_eq!(drops(), 1);
        server.api.control(&id, "approval", json!({"choice": choice})).ok();
        server.api.wait_for_status(&id, "completed");
        assert_eq!(drops(), after);
    }
}
