use hermes_test_support::wait_until;
use serde_json::{Value, json};

use super::{PRICED, ended, micros, report, with_key};
use crate::http::client::assert_has;
use crate::http::server::{RUNS, Server};

fn sums(report: &Value, name: &str) -> Vec<String> {
    let line = |row: &Value| format!("{} {}", row[name].as_str().unwrap(), row["cost_micro_usd"]);
    report["data"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn usage_adds_up_to_the_receipts_and_outlives_the_runs() {
    let server = Server::echoing(PRICED);
    let [ci, laptop] = ["ci", "laptop"].map(|it| with_key(&server, &format!("{it} --user ann")));
    let runs = [&ci, &ci, &laptop, &server.api].map(|api| ended(api, &api.start_run("hello")));
    server.home.ctl(["chat", "-q", "hello"]).ok();
    server.set("runs.retention_days", "0.000001");
    wait_until("the runs to expire", || ci.get(RUNS).ok()["data"] == json!([]));

    let home = &server.home;
    assert_eq!(sums(&report(home, "usage --by user"), "user"), ["ann 15000", "owner 10000"]);
    let keys = ["(API_SERVER_KEY) 5000", "(socket) 5000", "ci 10000", "laptop 5000"];
    assert_eq!(sums(&report(home, "usage --by key"), "key"), keys);
    assert_eq!(sums(&report(home, "usage --by model,day --key ci"), "provider"), ["custom 10000"]);
    let cost = runs.iter().map(micros).sum::<u64>() + 5000;
    let total =
        json!({"calls": 5, "input_tokens": 50, "output_tokens": 25, "cost_micro_usd": cost});
    assert_has(&report(home, "usage")["total"], total);
    assert_eq!(report(home, "usage --until 2d")["data"], json!([]));
    let table = home.ctl(["usage", "--by", "user"]).ok();
    assert_eq!(table.lines().last(), Some("Total  5      50     25      $0.025"));
}

#[test]
fn a_user_sees_only_their_own_usage_and_budgets() {
    let server = Server::echoing(&format!("{PRICED}budgets:\n  profile: {{usd: 9}}\n"));
    let ann = with_key(&server, "ann --budget-usd 2 --per day");
    let boss = with_key(&server, "boss --scopes read,admin");
    let webui = with_key(&server, "webui --forwards-users --budget-usd 3 --per day");
    let bob = webui.with("X-OpenWebUI-User-Id", "bob");
    for api in [&ann, &bob, &server.api] {
        api.chat("hello").ok();
    }
    let accounts = |report: &Value| -> Vec<Value> {
        report["budgets"].as_array().unwrap().iter().map(|it| it["account"].clone()).collect()
    };
    for (api, users, budgets) in [
        (&ann, &["ann 5000"][..], &["key ann"][..]),
        (&bob, &["webui:bob 5000"], &[]),
        (&server.api, &["owner 5000"], &[]),
        (
            &boss,
            &["ann 5000", "owner 5000", "webui:bob 5000"],
            &["profile", "key ann", "key webui"],
        ),
    ] {
        let report = api.get("/v1/usage?by=user").ok();
        assert_eq!(sums(&report, "user"), users);
        assert_eq!(accounts(&report), budgets);
    }
    assert_eq!(ann.get("/v1/usage?key=webui").ok()["data"], json!([]));
    ann.get("/v1/usage?user=owner").refused(403, "insufficient_scope");
    for bad in ["by=colour", "since=soon", "since=2027-02-01&until=2027-01-01"] {
        ann.get(&format!("/v1/usage?{bad}")).refused(400, None);
    }
}

#[test]
fn a_cost_that_is_unknown_is_marked_and_not_shown_as_nothing() {
    let server = Server::echoing("");
    server.api.chat("hello").ok();
    assert_has(&report(&server.home, "usage")["total"], json!({"calls": 1, "unpriced_calls": 1}));
    assert!(server.home.ctl(["usage"]).ok().ends_with("$0.00+\n"));
}
