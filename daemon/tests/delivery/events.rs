//! What the entries of `hooks.outbound` are sent.

use hermes_test_support::{Home, ScriptedModel, Step};
use serde_json::json;

use super::{assert_says, body, deliveries, endpoint, event, header, in_state, status};
use crate::accounting::new_key;
use crate::http::client::assert_has;
use crate::http::server::Server;
use crate::web::site::Site;

const SECRET: &str = "made-up-garden-token-0123456789";
const CONSOLE: &str =
    "gateway:\n  api_server: {console: true, public_url: 'https://hermes.example'}\n";

fn watched(steps: impl IntoIterator<Item = Step>, events: &str, yaml: &str) -> (Server, Site) {
    let (site, home) = (Site::start(|_| status(204)), Home::new());
    home.write(".env", format!("GARDEN_TOKEN={SECRET}\n"));
    let yaml = endpoint(&site.url("/in"), events) + yaml;
    (Server::in_home(home, ScriptedModel::start(steps), &yaml), site)
}

#[test]
fn each_way_for_a_run_to_end_is_one_event() {
    let answer = Step::text(format!("done with {SECRET}"));
    let steps = [answer, Step::error(400, "no such model"), Step::hang(), Step::hang()];
    let events = "run.completed, run.failed, run.cancelled, run.interrupted";
    let (mut server, site) = watched(steps, events, "");
    let id = server.api.submit(json!({"input": format!("use {SECRET}"), "session_id": "garden"}));
    assert_has(
        &event(&site, "run.completed"),
        json!({
            "run_id": id, "session_id": "garden", "user": "owner", "profile": "default",
            "status": "completed", "error": null, "url": null, "truncated": false,
            "usage": {"total_tokens": 15}, "receipt": {"run_id": id},
        }),
    );
    let request = &site.requests()[0];
    assert!(request.body.contains("done with ") && !request.body.contains(SECRET), "{request:?}");
    assert_eq!(header(request, "X-Hermes-Event"), Some("run.completed"));
    assert_eq!(header(request, "X-Hermes-Delivery"), body(request)["delivery_id"].as_str());
    assert_eq!(header(request, "webhook-signature"), None);

    server.api.start_run("fail");
    assert_says(&event(&site, "run.failed")["error"], "no such model");
    let stopped = server.api.start_run("hang");
    server.model.wait_for_requests(3);
    server.api.control(&stopped, "stop", json!({})).ok();
    assert_eq!(event(&site, "run.cancelled")["run_id"], stopped);
    in_state(&server.home, "delivered", 3);

    let cut = server.api.start_run("hang");
    server.model.wait_for_requests(4);
    match server.home.database() {
        // The next daemon would have to wait for the lease.
        Some(_) => {
            server.set("agent.restart_drain_timeout", "0");
            server.daemon.stop();
        }
        None => server.daemon.kill(),
    }
    server.daemon = server.home.start();
    assert_eq!(event(&site, "run.interrupted")["run_id"], cut);
    in_state(&server.home, "delivered", 4);
    assert_eq!(site.requests().len(), 4);
}

#[test]
fn a_notice_that_needs_a_person_links_to_the_page_that_answers_it() {
    let steps = [
        Step::terminal("dd if=/dev/null of=marker"),
        Step::call("clarify", json!({"question": "Which bed?", "choices": ["north", "south"]})),
        Step::text("done"),
    ];
    let (server, site) = watched(steps, "approval.request, clarify.request", CONSOLE);
    let id = server.api.submit(json!({"input": "plant", "clarify": true}));
    let url = format!("https://hermes.example/console/runs/{id}");
    let asked = event(&site, "approval.request");
    assert_has(&asked, json!({"run_id": id, "url": url, "command": "dd if=/dev/null of=marker"}));
    let denial = json!({"choice": "deny", "request_id": asked["request_id"]});
    server.api.control(&id, "approval", denial).ok();

    let asked = event(&site, "clarify.request");
    assert_has(
        &asked,
        json!({"url": url, "question": "Which bed?", "choices": ["north", "south"]}),
    );
    let answer = json!({"answer": "north", "request_id": asked["request_id"]});
    server.api.control(&id, "clarify", answer).ok();
    server.api.wait_for_status(&id, "completed");
    assert_eq!(deliveries(&server.home, &[]).len(), 2);
}

#[test]
fn a_spent_budget_is_reported_once_whether_it_ends_a_run_or_refuses_one() {
    let steps = [Step::terminal("true"), Step::text("fits")];
    let (server, site) = watched(steps, "budget.exceeded", CONSOLE);
    let key = |name| new_key(&server.home, &format!("{name} --budget-tokens 15 --per month"));
    let [ci, bot] = ["ci", "bot"].map(|name| server.api.key(&key(name)));
    let id = ci.start_run("go");
    assert_has(
        &event(&site, "budget.exceeded"),
        json!({
            "run_id": id, "account": "key ci", "tokens": 15, "per": "month",
            "url": "https://hermes.example/console/usage",
        }),
    );
    bot.chat("go").ok();
    for api in [&ci, &bot, &bot] {
        api.chat("more").refused(429, "budget_exceeded");
    }
    assert_eq!(deliveries(&server.home, &[]).len(), 2);
}

#[test]
fn the_events_of_hooks_are_sent_for_the_tools_that_match_masked_and_cut() {
    let content = format!("{SECRET} {}", "é".repeat(200_000));
    let steps = [
        Step::terminal("echo unmatched"),
        Step::call("write_file", json!({"path": "notes.txt", "content": content})),
        Step::text("done"),
    ];
    let events = "on_session_start, pre_tool_call, post_tool_call, on_session_end";
    let (server, site) = watched(steps, events, "      matcher: write_.*\n");
    server.set("model.context_length", "2000000");
    let id = server.api.start_run("write");
    server.api.wait_for_status(&id, "completed");
    assert_eq!(deliveries(&server.home, &["--run", &id]).len(), 4);

    let before = event(&site, "pre_tool_call");
    let sent = before["tool_input"]["content"].as_str().unwrap();
    assert!((250_000..=256 << 10).contains(&sent.len()) && !sent.contains(SECRET));
    let input = json!({"path": "notes.txt"});
    assert_has(&before, json!({"tool_name": "write_file", "tool_input": input, "truncated": true}));
    assert_eq!(event(&site, "post_tool_call")["extra"]["status"], "ok");
    assert_has(
        &event(&site, "on_session_end"),
        json!({"tool_name": null, "extra": {"completed": true, "turn_id": id}, "truncated": false}),
    );
}

#[test]
fn a_hooks_event_does_not_wait_for_the_end_of_its_step() {
    let (server, site) = watched([Step::hang()], "pre_api_request", "");
    server.daemon.wait_for_log("hooks.outbound sends events");
    let id = server.api.start_run("hang");
    assert_eq!(event(&site, "pre_api_request")["run_id"], id);
}

#[test]
fn config_check_names_an_endpoint_that_will_not_get_what_it_asks_for() {
    let home = Home::new();
    let yaml = endpoint("http://127.0.0.1:1/", "run.complete")
        + "      secret_env: OPS_SIGNING\n      matcher: terminal\n\
           \x20   - {url: 'http://127.0.0.1:1/', events: [run.failed], secrit: abc}\n";
    home.write("config.yaml", yaml);
    let checked = home.ctl(["config", "check"]);
    for part in [
        "ops in hooks.outbound lists run.complete, which hermesd does not fire",
        "is sent nothing until OPS_SIGNING is set",
        "has a `matcher`, which is only for",
        "secrit",
    ] {
        assert_says(format!("{}{}", checked.stdout, checked.stderr), part);
    }
}

#[test]
fn not_even_an_admins_key_reaches_the_events_of_an_endpoint() {
    let (server, site) = watched([Step::text("done")], "run.completed", "");
    server.api.start_run("go");
    let id = event(&site, "run.completed")["delivery_id"].as_str().unwrap().to_owned();
    let key = new_key(&server.home, "boss --scopes run,read,admin");
    let boss = Home::new().env("HERMESD_SERVER", server.api.url()).env("HERMESD_API_KEY", key);
    assert!(deliveries(&boss, &[]).is_empty());
    for action in ["show", "resend"] {
        assert_says(boss.ctl(["deliveries", action, &id]).exits(1).stderr, "no delivery");
    }
    assert_eq!(deliveries(&server.home, &[]).len(), 1);
}
