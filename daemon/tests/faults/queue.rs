//! Runs that wait in the store: for a place, or for an answer.

use hermes_test_support::{Gate, Step, wait_until};
use serde_json::{Value, json};

use super::resume::{FLAGGED, Rig};

const ONE_PLACE: &str = "gateway: {api_server: {max_concurrent_runs: 1}}\n";

fn with_queue(length: u32, more: &str) -> Rig {
    Rig::new(&format!("{ONE_PLACE}runs: {{max_queued: {length}}}\n{more}"))
}

fn ids(page: &Value) -> Vec<&str> {
    page["data"].as_array().unwrap().iter().map(|run| run["run_id"].as_str().unwrap()).collect()
}

#[test]
fn runs_beyond_the_limit_wait_in_their_order_through_a_crash() {
    let mut rig = with_queue(4, "");
    rig.model.push([Step::hang()]);
    let runs = ["a", "b", "c", "d"].map(|input| rig.start(json!({"input": input})));
    let plain = rig.api.start_run("e").run_id();
    rig.api.start_run("f").assert_refused(429, "runs.max_queued");
    rig.model.wait_for_requests(1);
    assert_eq!(
        ids(&rig.api.get("/v1/runs?status=queued").json()),
        [&plain, &runs[3], &runs[2], &runs[1]]
    );
    rig.home.ctl(["runs", "stop", &runs[2]]).ok();

    rig.crash();
    assert_eq!(rig.api.settled(&runs[3])["status"], "completed");
    let asked = rig
        .model
        .requests()
        .iter()
        .map(|it| it.texts("user")[0][..1].to_owned())
        .collect::<Vec<_>>();
    assert_eq!(asked, ["a", "a", "b", "d"]);
    assert_eq!(
        (&rig.api.run(&runs[2])["status"], &rig.api.run(&plain)["status"]),
        (&json!("cancelled"), &json!("interrupted"))
    );
}

#[test]
fn a_waiting_run_is_served_to_its_caller_and_keeps_its_budget() {
    let (rig, gate) = (with_queue(9, ""), Gate::new());
    rig.model.push([Step::text("first").after(&gate)]);
    rig.api.start_run("a").run_id();
    let short = rig.api.post("/v1/runs", json!({"input": "b", "run_budget": 0.2})).run_id();
    assert_eq!(rig.api.settled(&short)["turn_exit_reason"], "run_budget_exhausted");

    let chat = |stream| json!({"stream": stream, "messages": [{"role": "user", "content": "c"}]});
    let abandoned = rig.api.abandon("/v1/chat/completions", chat(true));
    assert_eq!(rig.api.settled(&abandoned)["status"], "cancelled");
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| rig.api.post("/v1/chat/completions", chat(false)).json());
        wait_until("it to queue", || ids(&rig.api.get("/v1/runs?status=queued").json()).len() == 1);
        gate.open();
        assert_eq!(waiting.join().unwrap()["choices"][0]["message"]["content"], "ok");
    });
    assert_eq!(rig.model.request_count(), 2);
}

#[test]
fn a_parked_run_gives_up_its_place_only_where_there_is_a_queue() {
    let rig = with_queue(0, "");
    let kept = json!({"command": format!("{FLAGGED}; echo $KEPT")});
    rig.model.push([Step::terminal("export KEPT=still-set").and_call("terminal", kept)]);
    let parked = rig.start(json!({"input": "a"}));
    rig.until_parked(1);
    rig.api.start_run("b").assert_refused(429, "limit of 1 runs");

    rig.home.ctl(["config", "set", "runs.max_queued", "1"]).ok();
    assert_eq!(rig.api.settled(&rig.api.start_run("b").run_id())["status"], "completed");
    assert_eq!(rig.api.run(&parked)["status"], "waiting_for_approval");
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| rig.names(&parked));
        rig.home.ctl(["runs", "approve", &parked]).ok();
        let names = reader.join().unwrap();
        let expected = ["tool.started", "approval.request", "approval.responded", "tool.completed"];
        assert_eq!(names[2..6], expected, "{names:?}");
    });
    assert!(rig.model.last_tool_result().contains("still-set"), "the session lost its shell");
}

#[test]
fn a_parked_run_times_out_is_stopped_and_is_interrupted_like_any_other() {
    let mut rig = with_queue(9, "approvals: {timeout: 3}\n");
    let park = |rig: &Rig, parked| {
        rig.model.push([Step::terminal(FLAGGED)]);
        let id =
            rig.api.post("/v1/runs", json!({"input": "go", "cwd": rig.home.project()})).run_id();
        rig.approval(&id);
        rig.until_parked(parked);
        id
    };
    rig.model.push([Step::terminal(FLAGGED)]);
    assert_eq!(rig.api.settled(&rig.start(json!({"input": "go"})))["status"], "completed");
    assert!(rig.model.last_tool_result().contains("nobody answered"));

    rig.home.ctl(["config", "set", "approvals.timeout", "3600"]).ok();
    rig.home.ctl(["config", "set", "agent.restart_drain_timeout", "0"]).ok();
    let (stopped, left) = (park(&rig, 1), park(&rig, 2));
    rig.home.ctl(["runs", "stop", &stopped]).ok();
    assert_eq!(rig.names(&stopped)[2..], ["approval.responded", "tool.completed", "run.cancelled"]);
    rig.daemon.stop();
    rig.daemon = rig.home.start();
    assert_eq!(rig.api.run(&left)["turn_exit_reason"], "interrupted_by_shutdown");
    assert!(!rig.home.project().join("approved").exists());
}

#[test]
fn runs_are_listed_newest_first_in_pages_that_new_runs_do_not_shift() {
    let rig = Rig::new("");
    let finish = |session: &str| {
        let id = rig.api.post("/v1/runs", json!({"input": "hi", "session_id": session})).run_id();
        rig.api.settled(&id);
        id
    };
    let runs = ["x", "y", "x"].map(finish);
    let first = rig.api.get("/v1/runs?limit=2").json();
    assert_eq!((ids(&first), &first["has_more"]), (vec![&*runs[2], &runs[1]], &json!(true)));
    finish("y");
    let rest = rig.api.get(&format!("/v1/runs?limit=2&after={}", runs[1])).json();
    assert_eq!((ids(&rest), &rest["has_more"]), (vec![&*runs[0]], &json!(false)));
    assert_eq!(
        ids(&rig.api.get("/v1/runs?session_id=x&status=completed").json()),
        [&runs[2], &runs[0]]
    );
    assert_eq!(ids(&rig.api.get("/v1/runs?status=failed").json()), [""; 0]);
    for (query, field) in
        [("status=asleep", "status"), ("limit=many", "limit"), ("after=run_0", "after")]
    {
        rig.api.get(&format!("/v1/runs?{query}")).assert_refused(400, field);
    }
}

#[test]
fn closing_the_queue_does_not_start_all_that_is_in_it() {
    let rig = Rig::new("gateway: {api_server: {max_concurrent_runs: 1}}\nruns: {max_queued: 9}\n");
    rig.model.push([Step::hang(), Step::hang()]);
    let runs = ["a", "b", "c"].map(|input| rig.api.start_run(input).run_id());
    rig.model.wait_for_requests(1);
    rig.home.ctl(["config", "unset", "runs.max_queued"]).ok();
    rig.home.ctl(["runs", "stop", &runs[0]]).ok();
    rig.model.wait_for_requests(2);
    assert_eq!(rig.api.run(&runs[2])["status"], "queued");
}
