//! A provider that takes a request and then says nothing, or nothing more.

use hermes_test_support::{Home, ScriptedModel, Step, wait_until};
use serde_json::json;

use super::api::Api;

#[test]
fn a_provider_that_hangs_fails_the_run_at_its_timeout_and_the_session_goes_on() {
    let (home, model) = (Home::new(), ScriptedModel::always(Step::text("back")));
    home.use_model(&model);
    home.append("config.yaml", "  first_token_timeout_seconds: 1\n  stale_timeout_seconds: 1\n");
    home.append("config.yaml", "agent:\n  api_max_retries: 0\n");
    let api = Api::new(home.enable_api());
    let _daemon = home.start();
    let turn =
        || api.settled(&api.post("/v1/runs", json!({"input": "hi", "session_id": "s"})).run_id());

    for step in
        [Step::hang(), Step::empty().and_ping_forever(), Step::text("Half of it").and_hang()]
    {
        model.push([step]);
        let run = turn();
        assert!(
            run["status"] == "failed" && run["error"].as_str().unwrap().contains("1 s"),
            "{run}"
        );
        wait_until("the connection to be closed", || model.open_replies() == 0);
    }
    home.ctl(["config", "unset", "model.first_token_timeout_seconds"]).ok();
    assert_eq!(turn()["output"], "back");
    assert!(model.last_request().contains("Half of it"));
}

#[test]
fn runs_that_wait_on_a_hung_provider_hold_up_neither_others_nor_a_stop_nor_the_exit() {
    let (home, model) = (Home::new(), ScriptedModel::always(Step::hang()));
    home.use_model(&model);
    home.append("config.yaml", "agent:\n  restart_drain_timeout: 0\n");
    let api = Api::new(home.enable_api());
    let mut daemon = home.start();
    let ids: Vec<String> = (0..20).map(|_| api.start_run("hi").run_id()).collect();
    model.wait_for_requests(20);

    model.push([Step::text("prompt")]);
    assert_eq!(home.ctl(["chat", "-Q", "-q", "hi"]).ok(), "prompt\n");
    home.ctl(["runs", "stop", &ids[0]]).ok();
    wait_until("one connection to be closed", || model.open_replies() == 19);
    assert!(daemon.stop().success());

    let _daemon = home.start();
    assert_eq!(api.run(&ids[0])["status"], "cancelled");
    assert!(ids[1..].iter().all(|id| api.run(id)["status"] == "interrupted"));
}
