use hermes_test_support::{Gate, ScriptedModel, Step, wait_until};
use serde_json::json;

use super::{PRICED, ended, micros, report, with_key};
use crate::http::client::assert_has;
use crate::http::server::{RUNS, Server};

fn todo(number: usize) -> Step {
    let todos = json!([{"id": number.to_string(), "content": "go on", "status": "pending"}]);
    Step::call("todo", json!({"todos": todos}))
}

#[test]
fn a_spent_budget_of_a_key_a_user_or_the_profile_refuses_new_runs_until_it_is_raised() {
    let yaml = "budgets:\n  each_user: {usd: 0.01}\n  users: {big: {}}\n";
    let server = Server::echoing(&format!("{PRICED}{yaml}"));
    let ci = with_key(&server, "ci --user big --budget-usd 0.005 --per day");
    let [laptop, phone] =
        ["laptop", "phone"].map(|it| with_key(&server, &format!("{it} --user ann")));
    for api in [&ci, &laptop, &phone] {
        api.chat("hello").ok();
    }
    for (api, account) in [(&ci, "key ci, $0.005 a day"), (&phone, "user ann, $0.01 a month")] {
        let reply = api.post(RUNS, json!({"input": "more"}));
        assert_eq!(reply.header("x-should-retry"), Some("false"));
        let refusal = reply.refused(429, "budget_exceeded").to_string();
        assert!(refusal.contains(account), "{refusal}");
    }
    let budgets = &report(&server.home, "usage")["budgets"];
    assert_has(&budgets[1], json!({"account": "user ann", "exceeded": true}));
    server.home.ctl("keys update ci --budget-usd 1 --per day".split(' ')).ok();
    for api in [&ci, &ci, &server.api, &server.api, &server.api] {
        api.chat("hello").ok();
    }

    server.set("budgets.profile.tokens", "120");
    server.api.chat("more").refused(429, "budget_exceeded");
    let refused = server.home.ctl(["chat", "-q", "more"]).exits(1);
    assert!(refused.stderr.contains("the budget of the profile, 120 tokens"), "{}", refused.stderr);
    assert_eq!(server.home.ctl(["exec", "echo free"]).ok(), "free\n");
    assert_eq!(server.model.request_count(), 8);
}

#[test]
fn a_live_run_fails_at_its_next_step_and_goes_by_its_keys_present_budget() {
    let gate = Gate::new();
    let server = Server::with(ScriptedModel::start([todo(0).after(&gate)]), PRICED);
    server.model.push((1..9).map(todo));
    let api = with_key(&server, "ci");
    let id = api.start_run("go");
    server.model.wait_for_requests(1);
    server.home.ctl("keys update ci --budget-usd 0.012 --per month".split(' ')).ok();
    gate.open();
    let run = ended(&api, &id);
    assert_has(&run, json!({"status": "failed", "turn_exit_reason": "budget_exceeded"}));
    assert_eq!((micros(&run), server.model.request_count()), (15_000, 3));

    let other = with_key(&server, "other --budget-usd 0.001 --per day");
    other.chat("go").refused(429, "budget_exceeded");
    assert_eq!(server.model.request_count(), 4);
}

#[test]
fn calls_wait_for_each_others_reservations_and_one_that_waits_can_be_stopped() {
    let gate = Gate::new();
    let model = ScriptedModel::always(Step::text("done").after(&gate));
    let server = Server::with(model, &format!("{PRICED}budgets:\n  profile: {{usd: 0.01}}\n"));
    let first = server.api.start_run("go");
    server.model.wait_for_requests(1);
    let [stopped, second] = [(); 2].map(|()| server.api.start_run("go"));
    server.api.events(&stopped).until("run.status");
    assert_has(&report(&server.home, "usage")["budgets"][0], json!({"reserved_usd": 0.01}));
    server.api.control(&stopped, "stop", json!({})).ok();
    assert_eq!(micros(&server.api.wait_for_status(&stopped, "cancelled")), 0);
    assert_eq!(server.model.request_count(), 1);
    gate.open();
    for id in [first, second] {
        server.api.wait_for_status(&id, "completed");
    }
}

#[test]
fn a_model_with_no_price_is_refused_under_a_budget_of_money_but_not_of_tokens() {
    let server = Server::echoing("");
    with_key(&server, "money --budget-usd 5 --per day").chat("hi").refused(400, "model_not_priced");
    let counted = with_key(&server, "counted --budget-tokens 15 --per day");
    counted.chat("hi").ok();
    counted.chat("hi").refused(429, "budget_exceeded");
    assert_eq!(server.model.request_count(), 1);
}

#[test]
fn calls_that_no_provider_counted_are_charged_by_estimate() {
    let steps = [
        Step::text("twelve bytes").and_hang(),
        Step::text("twelve bytes").usage(0, 0),
        Step::error(400, "refused, and so free"),
    ];
    let yaml = format!("{PRICED}budgets:\n  profile: {{usd: 9}}\n");
    let Server { api, home, .. } = &Server::with(ScriptedModel::start(steps), &yaml);
    let stopped = api.start_run("go");
    api.events(&stopped).until("message.delta");
    api.control(&stopped, "stop", json!({})).ok();
    let mut costs = vec![micros(&ended(api, &stopped))];
    costs.extend((0..2).map(|_| micros(&ended(api, &api.start_run("go")))));
    assert_eq!(costs, [3000, 11_000, 0]);
    let expected = json!({"calls": 2, "estimated_calls": 2, "cost_micro_usd": 14_000});
    assert_has(&report(home, "usage")["total"], expected);
}

#[test]
fn a_reservation_that_a_crash_left_is_charged_to_the_run() {
    for (on_restart, status, cost) in
        [("interrupt", "interrupted", 15_000), ("resume", "completed", 20_000)]
    {
        let model = ScriptedModel::start([todo(0), Step::hang(), Step::text("done")]);
        let mut server = Server::with(model, PRICED);
        let api = with_key(&server, "ci --budget-usd 1 --per month");
        let id = api.submit(json!({"input": "go", "on_restart": on_restart}));
        server.model.wait_for_requests(2);
        server.restart();
        assert_eq!(micros(&api.wait_for_status(&id, status)), cost);
        let usage = report(&server.home, "usage --by key");
        let expected = json!({"key": "ci", "cost_micro_usd": cost, "estimated_calls": 1});
        assert_has(&usage["data"][0], expected);
        assert_has(
            &usage["budgets"][0],
            json!({"spent_usd": cost as f64 / 1e6, "reserved_usd": 0.0}),
        );
    }
}

#[test]
fn compaction_and_screening_are_charged_and_reserved_like_other_calls() {
    let model = ScriptedModel::respond(|request| match request.system() {
        system if system.contains("screen commands") => Step::text("DENY"),
        _ if request.tool_names().is_empty() => Step::text("a summary"),
        _ if request.last_user_text() == "clean" && !request.ends_with_tool_result() => {
            Step::terminal("rm -r no-such-directory")
        }
        _ => Step::text("word ".repeat(3000)),
    });
    let yaml = "  context_length: 16000\napprovals: {mode: smart}\nbudgets:\n  profile: {usd: 9}\n";
    let server = Server::with(model, &format!("{PRICED}{yaml}"));
    let run = |input| server.api.submit(json!({"input": input, "session_id": "s"}));
    let is_side_call = |it: &&hermes_test_support::Recorded| it.tool_names().is_empty();
    let side_calls = || server.model.requests().iter().filter(is_side_call).count();
    let mut cost = 0;
    wait_until("a compaction", || {
        cost += micros(&ended(&server.api, &run("more")));
        side_calls() > 0
    });
    let id = run("clean");
    server.api.wait_for_status(&id, "waiting_for_approval");
    assert!(server.model.last_request().system().contains("screen commands"));
    server.api.control(&id, "approval", json!({"choice": "deny"})).ok();
    cost += micros(&ended(&server.api, &id));
    let calls = server.model.request_count() as u64;
    assert_eq!(cost, calls * 5000);
    assert_has(
        &report(&server.home, "usage")["total"],
        json!({"calls": calls, "cost_micro_usd": cost}),
    );
}

#[test]
fn a_budget_that_cannot_be_read_refuses_runs() {
    for budget in
        ["profile: {usd: plenty}", "users: {ann: {usd: -1}}", "users: {ann: {dollars: 5}}"]
    {
        let server = Server::echoing(&format!("{PRICED}budgets:\n  {budget}\n"));
        server.api.chat("hi").refused(503, "config_invalid");
    }
}

#[test]
fn a_command_refuses_a_budget_that_cannot_be_read() {
    let server = Server::echoing("");
    for change in ["usd ten", "per week", "dollars 5"] {
        server.home.ctl(format!("config set budgets.users.ann.{change}").split(' ')).exits(1);
    }
    server.home.ctl("keys create ci --budget-usd 1e30 --per day".split(' ')).exits(1);
    server.set("budgets.users.ann.usd", "5");
    server.api.chat("hi").ok();
}

#[test]
fn doctor_finds_a_limit_in_dollars_on_a_model_with_no_price() {
    for key in ["budgets.profile.usd", "agent.max_cost_usd"] {
        let server = Server::echoing("");
        server.set(key, "5");
        let found = server.home.ctl(["doctor"]).exits(1).stdout;
        assert!(found.contains(&format!("{key} is set")), "{found}");
        assert!(found.contains("set model.pricing"), "{found}");
        let refused = server.home.ctl(["chat", "-q", "hi"]).exits(1).stderr;
        assert!(refused.contains("a limit or budget in dollars"), "{refused}");
    }
    let priced = Server::echoing(&format!("{PRICED}budgets:\n  profile: {{usd: 9}}\n"));
    assert!(!priced.home.ctl(["doctor"]).stdout.contains("runs are refused"));
}

#[test]
fn stream_json_gives_the_reason_of_a_run_that_a_spent_budget_refuses() {
    let server = Server::echoing("");
    server.set("budgets.profile.tokens", "15");
    server.api.chat("hi").ok();
    let lines = server.home.ctl(["chat", "-q", "hi", "--format", "stream-json"]).exits(1).stdout;
    let result: serde_json::Value = serde_json::from_str(lines.lines().last().unwrap()).unwrap();
    assert_has(&result, json!({"type": "result", "turn_exit_reason": "budget_exceeded"}));
    assert_eq!(server.model.request_count(), 1);
}
