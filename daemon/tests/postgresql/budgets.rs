//! One budget, spent from two replicas at once.

use hermes_test_support::{Gate, ScriptedModel, Step};
use serde_json::json;

use super::cluster::Cluster;
use super::{LONG_LEASE, SHORT_LEASE};
use crate::accounting::{PRICED, ended, micros, new_key, report};
use crate::http::client::assert_has;
use crate::http::server::RUNS;

#[test]
#[ignore = "needs PostgreSQL"]
fn fifty_parallel_runs_on_two_replicas_stay_within_a_budget() {
    let gate = Gate::new();
    let model = ScriptedModel::always(Step::text("done").usage(10, 7).after(&gate));
    let cluster = Cluster::<2>::start(model, &format!("{PRICED}{LONG_LEASE}"));
    let home = &cluster.replicas[0].home;
    let key = new_key(home, "ci --budget-usd 0.1 --per month");
    let apis = cluster.apis().map(|api| api.key(&key));
    let ids: Vec<_> = std::thread::scope(|scope| {
        let submitters =
            apis.iter().cycle().take(50).map(|api| scope.spawn(move || api.start_run("go")));
        submitters.collect::<Vec<_>>().into_iter().map(|it| it.join().unwrap()).collect()
    });
    cluster.model.wait_for_requests(10);
    gate.open();

    let runs: Vec<_> = ids.iter().map(|id| ended(&apis[1], id)).collect();
    let refused = runs.iter().filter(|run| run["turn_exit_reason"] == "budget_exceeded").count();
    // The fifteenth call is the one that crosses the line.
    assert_eq!((cluster.model.request_count(), refused), (15, 35));
    assert_eq!(runs.iter().map(micros).sum::<u64>(), 105_000);
    assert_has(&report(home, "usage")["total"], json!({"calls": 15, "cost_micro_usd": 105_000}));
    for api in &apis {
        api.post(RUNS, json!({"input": "more"})).refused(429, "budget_exceeded");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_call_that_waits_for_a_dead_replicas_reservation_finds_it_charged() {
    let yaml = format!("{PRICED}{SHORT_LEASE}budgets:\n  profile: {{usd: 0.01}}\n");
    let mut cluster = Cluster::<2>::start(ScriptedModel::start([Step::hang()]), &yaml);
    let [dying, other] = cluster.apis();
    let lost = dying.start_run("go");
    cluster.model.wait_for_requests(1);
    cluster.replicas[0].daemon.kill();
    let waiting = other.post(RUNS, json!({"input": "go"}));
    // On a slow machine the lease may be over already.
    if waiting.status != 429 {
        let run = ended(&other, waiting.expect(202)["run_id"].as_str().unwrap());
        assert_eq!(run["turn_exit_reason"], "budget_exceeded");
    }
    assert_eq!(micros(&ended(&other, &lost)), 10_000);
    assert_has(&other.get("/v1/usage").ok()["total"], json!({"cost_micro_usd": 10_000}));
}
