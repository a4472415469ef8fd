//! Bearer tokens from a real OpenID Connect provider.

pub mod provider;

use std::time::Instant;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use hermes_test_support::{Link, ScriptedModel, Step, free_port, wait_until};
use serde_json::{Value, json};

use self::provider::{ED_DSA, ES256, PS256, Provider, RS256};
use crate::accounting::{PRICED, report};
use crate::http::client::assert_has;
use crate::http::server::{RUNS, Server};

const HOUR: u32 = 3600;
const ANY_RUN: &str = "[{match: {sub: ci}}]";

/// Each issuer is a name, its provider and its rules.
fn trusting(issuers: &[(&str, &Provider, &str)]) -> Server {
    let entry = |(name, provider, rules): &(&str, &Provider, &str)| {
        format!("    {name}: {{url: '{}', audience: hermesd, rules: {rules}}}\n", provider.url())
    };
    let entries: String = issuers.iter().map(entry).collect();
    Server::echoing(&format!("{PRICED}oidc:\n  issuers:\n{entries}"))
}

fn status(server: &Server, token: &str) -> u16 {
    server.api.key(token).get(RUNS).status
}

#[track_caller]
fn assert_denied(server: &Server, token: &str, why: &str) {
    let refusal = server.api.key(token).get(RUNS).refused(401, "gateway_auth_failed").to_string();
    assert!(refusal.contains(why), "{refusal}");
}

#[test]
#[ignore = "needs glewlwyd"]
fn a_token_is_a_user_of_its_issuer_under_the_first_rule_that_matches() {
    let [corp, other] = [RS256, ES256].map(|signing| Provider::start(signing, HOUR));
    let rules = "[{match: {sub: nobody}, scopes: [run, approve]},
                  {match: {client_id: 'c*', scope: hermesd}, budget_usd: 0.005, per: day}]";
    let server = trusting(&[("corp", &corp, rules), ("other", &other, ANY_RUN)]);
    let [ci, namesake] = [&corp, &other].map(|it| server.api.key(&it.token("hermesd")));
    let id = ci.start_run("hello");
    ci.wait_for_status(&id, "completed");
    ci.control(&id, "approval", json!({"choice": "once"})).refused(403, "insufficient_scope");
    ci.chat("more").refused(429, "budget_exceeded");
    namesake.get(&format!("{RUNS}/{id}")).refused(404, "run_not_found");
    let usage = report(&server.home, "usage --by user,key");
    assert_has(&usage["data"][0], json!({"user": "@corp:ci", "key": "@corp"}));
    let submitted = json!({"user": "@corp:ci", "via": "token of corp", "subject": id});
    assert_has(&report(&server.home, "audit --action run")[0], submitted);

    server.set("oidc.issuers.corp.rules", "[{match: {sub: nobody}}]");
    assert_denied(&server, &corp.token("hermesd"), "no rule");
    server.home.ctl(["config", "unset", "oidc.issuers.corp"]).ok();
    assert_denied(&server, &corp.token("hermesd"), "does not trust");
}

#[test]
#[ignore = "needs glewlwyd"]
fn a_token_does_not_steer_its_users_run_that_has_other_rights() {
    let corp = Provider::start(RS256, HOUR);
    let issuer = format!("{{url: '{}', audience: hermesd, rules: {ANY_RUN}}}", corp.url());
    let model = ScriptedModel::respond(|_| Step::hang());
    let server = Server::with(model, &format!("oidc:\n  issuers:\n    corp: {issuer}\n"));
    let ci = || server.api.key(&corp.token("hermesd"));
    let id = ci().start_run("hang");
    ci().wait_for_status(&id, "running");
    let steer = || ci().control(&id, "steer", json!({"input": "turn left"}));
    steer().ok();
    server.set("oidc.issuers.corp.rules", "[{match: {sub: ci}, toolsets: [todo]}]");
    steer().refused(403, "not_submitter");
}

#[test]
#[ignore = "needs glewlwyd"]
fn expired_misaddressed_unsigned_and_altered_tokens_are_refused() {
    let (corp, brief) = (Provider::start(PS256, HOUR), Provider::start(ED_DSA, 1));
    let server = trusting(&[("corp", &corp, "[{match: {sub: '*'}}]"), ("brief", &brief, ANY_RUN)]);
    let (good, expiring) = (corp.token("hermesd"), brief.token("hermesd"));
    assert_eq!(status(&server, &good), 200);
    assert_denied(&server, &corp.token("other"), "another audience");

    let [header, claims, signature] = good.split('.').collect::<Vec<_>>()[..] else { panic!() };
    let encode = |value: Value| BASE64.encode(value.to_string());
    for algorithm in ["none", "HS256"] {
        let token = format!("{}.{claims}.", encode(json!({"alg": algorithm})));
        assert_denied(&server, &token, "not signed with a public key");
    }
    let mut altered: Value = serde_json::from_slice(&BASE64.decode(claims).unwrap()).unwrap();
    altered["sub"] = "boss".into();
    for token in
        [format!("{header}.{}.{signature}", encode(altered)), format!("{header}.{claims}.")]
    {
        assert_denied(&server, &token, "not signed with any");
    }
    wait_until("the token to expire", || status(&server, &expiring) == 401);
    assert_denied(&server, &expiring, "has expired");
}

#[test]
#[ignore = "needs glewlwyd"]
fn keys_are_cached_outlast_an_outage_and_follow_a_rotation() {
    let port = free_port();
    let link = Link::to(port);
    let before = Provider::on(port, link.port(), RS256, HOUR);
    let (server, old) = (trusting(&[("corp", &before, ANY_RUN)]), before.token("hermesd"));
    assert_eq!(link.connections(), 0, "nothing is fetched until a token comes");
    assert_eq!(status(&server, &old), 200);
    drop(before);
    assert_eq!(status(&server, &old), 200);

    let after = Provider::on(port, link.port(), RS256, HOUR);
    let (new, started, connections) = (after.token("hermesd"), Instant::now(), link.connections());
    // The pause between two fetches. Polling through it would trip the limit on failed logins.
    std::thread::sleep(std::time::Duration::from_secs(5));
    assert_eq!(status(&server, &new), 200);
    for _ in 0..8 {
        assert_denied(&server, &old, "not signed with any");
    }
    let most_fetches = 1 + started.elapsed().as_secs() as usize / 5;
    assert!(link.connections() - connections <= 2 * most_fetches);
}

#[test]
#[ignore = "needs glewlwyd"]
fn an_issuer_that_is_away_gives_503_and_the_log_says_why() {
    let corp = Provider::start(ES256, HOUR);
    let (server, token) = (trusting(&[("corp", &corp, ANY_RUN)]), corp.token("hermesd"));
    drop(corp);
    assert_eq!(status(&server, &token), 503);
    server.daemon.wait_for_log("cannot be fetched");
    server.api.get(RUNS).ok();
}

#[test]
fn an_issuer_that_would_let_in_more_than_was_meant_is_reported_and_left_out() {
    let home = hermes_test_support::Home::new();
    for (fields, problem) in [
        ("url: 'http://login.example', audience: a, rules: []", "must be an https://"),
        ("url: 'https://login.example', rules: []", "audience"),
        ("url: 'https://login.example', audience: a, rules: [{match: {}}]", "must name a claim"),
        ("url: 'https://login.example', audience: a, rules: [{mach: {sub: a}}]", "mach"),
    ] {
        home.write("config.yaml", format!("oidc:\n  issuers:\n    corp: {{{fields}}}\n"));
        let checked = home.ctl(["config", "check"]).exits(1);
        assert!(checked.stdout.contains(problem), "{}", checked.stdout);
    }
}
