use hermes_test_support::{Home, Step, http_client, wait_until};
use serde_json::json;

use super::Agent;

const PEM: &str = "yes -- '-----BEGIN RSA PRIVATE KEY-----'";
const JWT: &str = "yes eyJ. | tr -d '\\n'";

/// A scan that is not linear would take hours over these, so each step would outlast the harness.
#[test]
fn floods_of_near_misses_hold_up_no_timeout_stop_or_health_check() {
    let home = Home::new();
    let url = home.enable_api();
    let agent = Agent::start(home, "", "");
    for flood in [PEM, JWT] {
        let result = agent.terminal(&format!("{flood} | head -c 500000; echo; echo end"));
        assert!(super::text(&result["output"]).ends_with("\nend"));
    }
    assert_eq!(agent.call("terminal", json!({"command": PEM, "timeout": 1}))["exit_code"], 124);

    let job = Step::call("terminal", json!({"command": JWT, "background": true}));
    agent.model.push([job, Step::terminal(format!("touch flooding; {PEM}"))]);
    let project = agent.home.project();
    let run = agent.home.ctl(["runs", "start", "--in", project.to_str().unwrap(), "go"]).ok();
    wait_until("the flood", || project.join("flooding").exists());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let health =
        runtime.block_on(async { http_client().get(format!("{url}/health")).send().await });
    assert!(health.unwrap().status().is_success());
    agent.home.ctl(["runs", "stop", run.trim()]).ok();
}
