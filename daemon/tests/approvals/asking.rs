//! Runs that wait for a person.

use hermes_test_support::{API_KEY, ScriptedModel, Step, http_client};
use serde_json::{Value, json};

use super::{Rig, flagged};

fn calls<const N: usize>(markers: [&str; N]) -> [Step; N] {
    markers.map(|marker| Step::terminal(flagged(marker)))
}

#[test]
fn once_covers_one_command_and_a_denial_lets_the_turn_go_on() {
    let rig = Rig::new("");
    let run = rig.start(&[], calls(["first", "second"]));
    assert_eq!(rig.request(&run, "first")["choices"], json!(["once", "session", "always", "deny"]));
    assert!(!rig.made("first"));
    rig.answer(&run, "first", &["approve"]);
    rig.answer(&run, "second", &["deny"]);
    rig.finish(&run);
    assert!(rig.made("first") && !rig.made("second"));
    assert!(rig.model.last_tool_result().contains("BLOCKED:"));
}

#[test]
fn session_covers_the_category_in_that_session_only() {
    let rig = Rig::new("");
    let run = rig.start(&[], calls(["first", "second"]));
    rig.answer(&run, "first", &["approve", "--session"]);
    rig.finish(&run);
    rig.one_shot(
        &["--resume", rig.show(&run)["session_id"].as_str().unwrap()],
        Step::terminal(flagged("later")),
    );
    rig.one_shot(&[], Step::terminal(flagged("elsewhere")));
    assert_eq!(
        ["second", "later", "elsewhere"].map(|marker| rig.made(marker)),
        [true, true, false]
    );
}

async fn post(rig: &Rig, path: &str, body: Value) -> Value {
    let request = http_client().post(format!("{}{path}", rig.api)).bearer_auth(API_KEY).json(&body);
    request.send().await.unwrap().json().await.unwrap()
}

async fn start_over_http(rig: &Rig, session: &Value, steps: Vec<Step>) -> String {
    rig.model.push(steps.into_iter().chain([Step::text("Done.")]));
    let body = json!({"input": "Go", "cwd": rig.home.project(), "session_id": session});
    post(rig, "/v1/runs", body).await["run_id"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn through_the_http_api_session_covers_one_run() {
    let rig = Rig::new("");
    let run = start_over_http(&rig, &Value::Null, calls(["first", "second"]).into()).await;
    rig.answer(&run, "first", &["approve", "--session"]);
    rig.finish(&run);
    assert!(rig.made("second"));
    let next = start_over_http(&rig, &rig.show(&run)["session_id"], calls(["later"]).into()).await;
    assert_eq!(rig.request(&next, "later")["choices"][0], "once");
}

#[tokio::test]
async fn a_session_s_approvals_outlast_an_http_run_and_do_not_pass_to_a_fork() {
    let rig = Rig::new("");
    let run = rig.start(&[], calls(["first"]));
    rig.answer(&run, "first", &["approve", "--session"]);
    rig.finish(&run);
    let session = rig.show(&run)["session_id"].take();
    let id = session.as_str().unwrap();
    post(&rig, &format!("/api/sessions/{id}/fork"), json!({"id": "fork"})).await;

    let other = start_over_http(&rig, &session, vec![Step::terminal("chmod 666 first")]).await;
    rig.answer(&other, "chmod", &["approve", "--session"]);
    rig.finish(&other);
    rig.one_shot(&["--resume", id], Step::terminal(flagged("later")));
    rig.one_shot(&["--resume", "fork"], Step::terminal(flagged("forked")));
    assert_eq!(["later", "forked"].map(|marker| rig.made(marker)), [true, false]);
}

#[test]
fn always_is_saved_as_a_category() {
    let rig = Rig::new("# kept\ncommand_allowlist:\n  - make clean\n");
    let run = rig.start(&[], calls(["first", "second"]));
    rig.answer(&run, "first", &["approve", "--always"]);
    rig.finish(&run);
    assert!(
        rig.home
            .read("config.yaml")
            .ends_with("# kept\ncommand_allowlist:\n  - make clean\n  - disk copy\n")
    );
    rig.one_shot(&[], Step::terminal(flagged("elsewhere")));
    assert!(rig.made("second") && rig.made("elsewhere"));
}

#[test]
fn no_answer_is_a_denial() {
    let rig = Rig::new("approvals: {timeout: 1}\n");
    rig.finish(&rig.start(&[], calls(["marker"])));
    assert!(rig.model.last_tool_result().contains("nobody answered") && !rig.made("marker"));
}

#[test]
fn a_request_is_masked_and_an_unreadable_command_is_approved_only_once() {
    let rig = Rig::new("");
    let run = rig.start(&[], ["echo made-up-service-value (", "echo again ("].map(Step::terminal));
    let request = rig.request(&run, "echo");
    assert_eq!(request["command"], format!("echo {} (", hermes_secret::MASK));
    assert_eq!(request["choices"], json!(["once", "deny"]));
    rig.answer(&run, "echo", &["approve", "--always"]);
    rig.answer(&run, "again", &["deny"]);
    rig.finish(&run);
    assert!(!rig.home.read("config.yaml").contains("command_allowlist"));
}

#[test]
fn in_smart_mode_only_what_the_screening_model_approves_skips_the_person() {
    let screener =
        ScriptedModel::start([Step::text("APPROVE"), Step::text("DENY"), Step::error(400, "no")]);
    let rig = Rig::new(&format!(
        "approvals: {{mode: smart}}\nauxiliary:\n  approval: {{model: small, base_url: '{}'}}\n",
        screener.url()
    ));
    let run = rig.start(&[], calls(["routine # made-up-service-value", "risky", "unscreened"]));
    assert_eq!(rig.request(&run, "risky")["choices"], json!(["once", "deny"]));
    rig.answer(&run, "risky", &["deny"]);
    rig.answer(&run, "unscreened", &["deny"]);
    rig.finish(&run);
    assert_eq!(
        ["routine", "risky", "unscreened"].map(|marker| rig.made(marker)),
        [true, false, false]
    );
    let first = &screener.requests()[0];
    assert!(
        first.model() == "small"
            && first.contains("of=routine")
            && !first.contains("made-up-service-value")
    );
}

#[test]
fn lines_hidden_by_a_mask_are_pointed_out_and_never_screened() {
    let rig = Rig::new("approvals: {mode: smart}\n");
    let armour = format!(
        "-----BEGIN PRIVATE KEY-----\n{}\n{}\n-----END PRIVATE KEY-----",
        "A1b2".repeat(16),
        flagged("hidden")
    );
    let run = rig.start(&[], [Step::terminal(format!("echo shown # {armour}"))]);
    let request = rig.request(&run, "shown");
    assert!(request["description"].as_str().unwrap().contains("hides several"), "{request}");
    assert_eq!(rig.model.request_count(), 1);
}
