//! `hermesctl keys`, and the limits of a key's policy.

use hermes_test_support::{Home, wait_until};
use serde_json::json;

use super::{assert_broken_off, create_key, ctl, open_stream, server};
use crate::http::client::assert_has;
use crate::http::server::{CHAT, RUNS, user};

const DENIED: &str = "gateway_auth_failed";

#[test]
fn a_key_is_printed_once_and_kept_as_a_hash_with_its_policy() {
    let mut server = server("");
    let flags = "--user alice --scopes read,run,approve --toolsets file,todo --models a,b \
                 --budget-usd 2.5 --budget-tokens 900 --per day --max-runs 3 --rate 9 --expires 90d";
    let key = create_key(&server.home, &format!("laptop {flags}"));
    create_key(&server.home, "ci");
    server.restart();
    server.api.key(&key).get(RUNS).ok();
    server.api.key(&key[..66]).get(RUNS).refused(401, DENIED);

    let shown = ctl(&server.home, "keys list --json").json();
    assert_has(
        &shown,
        json!([
            {"name": "ci", "user": "ci", "scopes": ["run", "read"], "toolsets": null, "rate": null},
            {"name": "laptop", "user": "alice", "state": "active", "toolsets": ["file", "todo"],
             "scopes": ["run", "read", "approve"], "models": ["a", "b"], "budget_usd": 2.5,
             "budget_tokens": 900, "per": "day", "max_runs": 3, "rate": 9},
        ]),
    );
    let time = |field: &str| shown[1][field].as_f64().unwrap();
    assert_eq!(((time("expires_at") - time("created_at")) / 86_400.0).round(), 90.0);
    assert!(ctl(&server.home, "keys show laptop").ok().contains("$2.5 or 900 tokens a day"));

    let update = "keys update laptop --json --rate 5 --per month --clear models,expires";
    assert_has(
        &ctl(&server.home, update).json(),
        json!({"rate": 5, "max_runs": 3, "models": null, "expires_at": null, "budget_usd": 2.5, "per": "month"}),
    );

    let stored = match server.home.database() {
        Some(database) => database.sql("TABLE hermesd.keys").into_bytes(),
        None => ["hermesd.db", "hermesd.db-wal"]
            .iter()
            .flat_map(|name| std::fs::read(server.home.path().join(name)).unwrap_or_default())
            .collect(),
    };
    let kept = format!("{}{}{shown}", String::from_utf8_lossy(&stored), server.daemon.log());
    assert!(String::from_utf8_lossy(&stored).contains("laptop") && !kept.contains(&key[3..]));
}

#[test]
fn what_can_mean_nothing_is_refused_with_the_reason() {
    let home = Home::new();
    home.write(".env", "OPENAI_API_KEY=made-up-provider-key\n");
    let _daemon = home.start();
    assert!(ctl(&home, "keys create ci").exits(0).stderr.contains("HTTP API is off"));
    ctl(&home, "keys create old").ok();
    ctl(&home, "keys revoke old").ok();
    ctl(&home, "keys revoke old").ok();
    for (line, code, reason) in [
        ("keys create ci", 1, "already exists"),
        ("keys create old", 1, "has been revoked"),
        ("keys rotate old", 1, "has been revoked"),
        ("keys create owner", 1, "--user owner"),
        ("keys create a:b", 1, "letters, digits"),
        ("keys create a --scopes write", 1, "not run, read"),
        ("keys create a --scopes admin", 1, "at least one of"),
        ("keys create a --scopes read,admin --forwards-users", 1, "cannot have `admin`"),
        ("keys create a --toolsets shell", 1, "unknown toolset"),
        ("keys create a --grants OPENAI_API_KEY", 1, "never granted"),
        ("keys create a --budget-usd 5", 1, "--per"),
        ("keys create a --budget-usd NaN --per day", 1, "0 dollars or more"),
        ("keys create a --per day", 1, "--budget-usd"),
        ("keys create a --expires 90", 2, "such as 90d"),
        ("keys create a --rate 0", 2, "--rate"),
        ("keys update ci", 2, "what to change"),
        ("keys show a", 1, "keys list"),
        ("users show owner", 1, "are settings"),
        ("users secret unset ci TOKEN", 1, "no secret"),
    ] {
        let said = ctl(&home, line).exits(code);
        assert!(said.stderr.contains(reason) && said.stdout.is_empty(), "{line}: {}", said.stderr);
    }
    assert_has(&ctl(&home, "keys list --json").json(), json!([{"name": "ci"}]));
    assert_has(&ctl(&home, "keys list -a --json").json(), json!([{}, {"state": "revoked"}]));
}

#[test]
fn a_rotated_key_works_until_the_overlap_ends() {
    let server = server("");
    let rotate =
        |flags| server.api.key(ctl(&server.home, &format!("keys rotate ci {flags}")).ok().trim());
    let first = server.user("ci");
    let run = first.hanging_run("work");
    let stream = open_stream(&first, &run);
    let second = rotate("");
    assert_eq!(
        [first.run(&run)["status"].take(), second.run(&run)["status"].take()],
        ["running"; 2]
    );
    let third = rotate("--overlap 1s");
    first.get(RUNS).refused(401, DENIED);
    assert_broken_off(stream);
    wait_until("the overlap to end", || second.get(RUNS).status == 401);
    let fourth = rotate("--overlap 0");
    third.get(RUNS).refused(401, DENIED);
    assert_eq!(fourth.run(&run)["status"], "running");
}

#[test]
fn revoking_ends_the_keys_streams_and_runs_and_no_others() {
    let server = server("");
    let (lost, kept) = (server.user("lost --user ann"), server.user("kept --user ann"));
    let (working, other) = (lost.hanging_run("one"), kept.hanging_run("two"));
    let queued = lost.submit(json!({"input": "later", "session_id": "two"}));
    let stream = open_stream(&lost, &other);
    ctl(&server.home, "keys revoke lost").ok();
    let error = lost.get(RUNS).refused(401, DENIED);
    assert!(error["message"].as_str().unwrap().contains("revoked"), "{error}");
    assert_broken_off(stream);
    for run in [working, queued] {
        assert_eq!(kept.wait_for_status(&run, "failed")["turn_exit_reason"], "key_revoked");
    }
    assert_eq!(kept.run(&other)["status"], "running");
}

#[test]
fn expiry_and_a_lost_scope_end_streams_but_not_runs() {
    let server = server("");
    let watcher = server.user("watcher --user ann");
    for (name, change, status) in [("a", "--expires 1s", 401), ("b", "--scopes run", 403)] {
        let client = server.user(&format!("{name} --user ann"));
        let run = client.hanging_run(name);
        let stream = open_stream(&client, &run);
        ctl(&server.home, &format!("keys update {name} {change}")).ok();
        assert_broken_off(stream);
        assert_eq!(client.get(RUNS).status, status);
        assert_eq!(watcher.run(&run)["status"], "running");
    }
}

#[test]
fn max_runs_and_rate_hold_for_racing_requests_and_for_that_key_alone() {
    let server = server("");
    for (name, flag) in [("few", "--max-runs 3"), ("slow", "--rate 3")] {
        let client = server.user(&format!("{name} {flag}"));
        let replies: Vec<_> = std::thread::scope(|scope| {
            let post = || client.post(RUNS, json!({"input": "hang"}));
            let racing: Vec<_> = (0..8).map(|_| scope.spawn(post)).collect();
            racing.into_iter().map(|it| it.join().unwrap()).collect()
        });
        let (accepted, refused): (Vec<_>, Vec<_>) =
            replies.into_iter().partition(|it| it.status == 202);
        assert_eq!(accepted.len(), 3, "{flag}");
        for reply in refused {
            assert!(reply.header("Retry-After").is_some());
            reply.refused(429, "rate_limit_exceeded");
        }
        let run = accepted[0].run_id();
        client.control(&run, "stop", json!({})).ok();
        client.wait_for_status(&run, "cancelled");
        let again = client.post(RUNS, json!({"input": "hi"})).status;
        assert_eq!(again, if name == "few" { 202 } else { 429 });
    }
    server.api.chat("hi").ok();
}

#[test]
fn a_key_uses_only_its_models() {
    let routes =
        "gateway: {api_server: {model_routes: {small: {model: s-1}, large: {model: l-1}}}}\n";
    let server = server(routes);
    let client = server.user("ci --models small");
    assert_eq!(client.ids("/v1/models", "id"), ["small"]);
    let chat = |model| client.post(CHAT, json!({"model": model, "messages": [user("hi")]}));
    chat("small").ok();
    chat("large").refused(403, "model_not_allowed");
    chat("hermes-agent").refused(403, "model_not_allowed");
    client.post(RUNS, json!({"input": "hi", "model": "l-1"})).refused(403, "model_not_allowed");
    let session = client.create_session(json!({"model": "large"}));
    let turn = client.post(&format!("/api/sessions/{session}/chat"), json!({"message": "hi"}));
    turn.refused(403, "model_not_allowed");
    assert_eq!(server.model.requests().iter().map(|it| it.model()).collect::<Vec<_>>(), ["s-1"]);
}

#[test]
fn a_key_belongs_to_its_profile() {
    let server = server("gateway: {multiplex_profiles: true}\n");
    ctl(&server.home, "profile create work").ok();
    ctl(&server.home, "-p work config set API_SERVER_KEY another-made-up-api-key").ok();
    let (own, work) = (server.user("ci"), server.user("ci -p work"));
    work.under("/p/work").get(RUNS).ok();
    work.get(RUNS).refused(401, DENIED);
    own.under("/p/work").get(RUNS).refused(401, DENIED);
}

#[test]
fn a_budget_in_dollars_warns_of_a_model_with_no_price() {
    let server = server("");
    let warns = |line: &str| ctl(&server.home, line).exits(0).stderr.contains("no known price");
    assert!(warns("keys create a --budget-usd 5 --per day"));
    assert!(!warns("keys create b --budget-tokens 5 --per day"));
    assert!(warns("keys update b --budget-usd 5"));
    server.set("model.pricing", "{input: 1, output: 2}");
    assert!(!warns("keys update b --budget-usd 6"));
}

#[test]
fn a_toolset_that_the_api_lacks_is_warned_of() {
    let server = server("");
    let said = |line: &str| ctl(&server.home, line).exits(0).stderr;
    let created = said("keys create a --toolsets cronjob,file");
    assert!(created.contains("not get the cronjob") && !created.contains("the file"), "{created}");
    said("tools enable cronjob --platform api_server");
    assert!(!said("keys update a --toolsets cronjob").contains("not get"));
}
