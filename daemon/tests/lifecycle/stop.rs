use hermes_test_support::{Gate, Home, ScriptedModel, Signal, Step, processes_with, wait_until};
use serde_json::Value;

fn start_run(home: &Home) -> String {
    home.ctl(["runs", "start", "go"]).ok().trim().to_owned()
}

fn show(home: &Home, id: &str) -> Value {
    home.ctl(["runs", "show", "--json", id]).json()
}

#[test]
fn sigterm_refuses_new_runs_and_lets_a_live_one_finish() {
    let (home, gate) = (Home::new(), Gate::new());
    let model = ScriptedModel::start([Step::text("done").after(&gate)]);
    home.use_model(&model);
    home.append("config.yaml", "agent:\n  restart_drain_timeout: 600\n");
    let url = home.enable_api();
    let mut daemon = home.start();
    let id = start_run(&home);
    model.wait_for_requests(1);

    daemon.signal(Signal::SIGTERM);
    daemon.wait_for_log("waiting up to 600 s");
    let refusal = tokio::runtime::Runtime::new().unwrap().block_on(async {
        let request = hermes_test_support::http_client().post(format!("{url}/v1/runs"));
        request
            .bearer_auth(hermes_test_support::API_KEY)
            .body(r#"{"input":"more"}"#)
            .send()
            .await
            .unwrap()
    });
    assert_eq!(refusal.status(), 503);

    gate.open();
    assert!(daemon.wait().success());
    assert!(!home.path().join("hermesd.sock").exists());
    assert_eq!(show(&home, &id)["status"], "completed");
}

#[test]
fn what_outlasts_the_drain_or_a_second_signal_is_interrupted_and_leaves_no_process() {
    for (limit, signals) in [(1, 1), (600, 2)] {
        let home = Home::new();
        let sleep =
            format!("sleep {limit}.{}", std::process::id() + 900_000_000).replace(' ', " 9");
        let model =
            ScriptedModel::start([Step::terminal(format!("trap '' TERM; setsid {sleep} & wait"))]);
        home.use_model(&model);
        home.append("config.yaml", &format!("agent:\n  restart_drain_timeout: {limit}\n"));
        let mut daemon = home.start();
        let id = start_run(&home);
        wait_until("the command", || !processes_with(&sleep).is_empty());

        for _ in 0..signals {
            daemon.signal(Signal::SIGTERM);
            daemon.wait_for_log("waiting up to");
        }
        assert!(daemon.wait().success());
        assert_eq!(processes_with(&sleep), [0; 0]);
        assert_eq!(show(&home, &id)["status"], "interrupted");
        assert_eq!(model.request_count(), 1);
    }
}

#[test]
fn a_reload_during_a_run_keeps_the_run_and_the_last_good_settings() {
    let (home, gate) = (Home::new(), Gate::new());
    let model = ScriptedModel::start([
        Step::terminal("echo $TERMINAL_TIMEOUT").after(&gate),
        Step::text("done"),
    ]);
    home.use_model(&model);
    home.append("config.yaml", "terminal:\n  timeout: 77\n");
    let daemon = home.start();
    let id = start_run(&home);
    model.wait_for_requests(1);

    home.append("config.yaml", "broken: [\n");
    daemon.signal(Signal::SIGHUP);
    daemon.wait_for_log("reloaded the settings");
    gate.open();
    home.ctl(["runs", "wait", &id]).ok();
    assert_eq!(model.last_tool_json()["output"].as_str().unwrap().trim(), "77");
    assert!(home.ctl(["status"]).stdout.contains("config.yaml"));
}

#[test]
fn an_mcp_server_lives_through_the_drain_and_not_past_it() {
    let (home, gate) = (Home::new(), Gate::new());
    let call = Step::call("mcp__t__detail", serde_json::json!({})).after(&gate);
    let model = ScriptedModel::start([call, Step::text("done")]);
    let server = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agent/mcp_server.sh");
    let marker = format!("mcp-of-{}", home.user_dir().display());
    home.use_model(&model);
    home.append("config.yaml", "agent:\n  restart_drain_timeout: 600\n");
    home.append(
        "config.yaml",
        &format!("mcp_servers:\n  t:\n    command: bash\n    args: ['{server}', '{marker}']\n"),
    );
    let mut daemon = home.start();
    wait_until("the server", || home.ctl(["mcp", "list"]).stdout.contains("connected"));
    let id = start_run(&home);
    model.wait_for_requests(1);
    let servers = processes_with(&marker);
    assert!(!servers.is_empty());

    daemon.signal(Signal::SIGTERM);
    daemon.wait_for_log("waiting up to");
    assert_eq!(processes_with(&marker), servers);
    gate.open();
    assert!(daemon.wait().success());
    assert_eq!(model.last_tool_json()["result"], "see the structure");
    assert_eq!(processes_with(&marker), [0; 0]);
    assert_eq!(show(&home, &id)["status"], "completed");
}
