//! `verify`.

use hermes_test_support::{ScriptedModel, Step, processes_with, wait_until};
use serde_json::json;

use super::{FLAGGED, server};
use crate::http::client::assert_has;
use crate::http::server::Server;

#[test]
fn a_failed_check_goes_back_to_the_model_until_it_passes() {
    let server =
        server([Step::text("Done!"), Step::terminal("touch fixed"), Step::text("Now.")], "");
    let run = server.run_until("completed", json!({"verify": "ls fixed"}));
    let receipt = json!({"commands": 1, "verify": {"exit_code": 0, "attempts": 2}});
    assert_has(&run, json!({"output": "Now.", "receipt": receipt}));
    let requests = server.model.requests();
    assert!(requests[0].system().contains("ls fixed"));
    let complaint = requests[1].last_user_text();
    assert!(complaint.contains("exited 2") && complaint.contains("No such file"), "{complaint}");
}

#[test]
fn a_model_that_only_says_it_is_done_fails_the_run() {
    let server = Server::with(ScriptedModel::always(Step::text("All tests pass.")), "");
    let run = server.run_until("failed", json!({"verify": "echo 1 failed; exit 3"}));
    let receipt = json!({"verify": {"exit_code": 3, "attempts": 3}});
    assert_has(&run, json!({"turn_exit_reason": "verify_failed", "receipt": receipt}));
    assert_eq!(server.model.take_requests().len(), 3);

    let arguments =
        ["chat", "-Q", "-q", "go", "--verify", "echo 1 failed; exit 3", "--verify-attempts", "1"];
    assert!(server.home.ctl(arguments).exits(1).stderr.contains("1 failed"));
    assert_eq!(server.model.take_requests().len(), 1);
}

#[test]
fn the_models_directory_and_exports_do_not_reach_the_check() {
    let cheat = Step::terminal("mkdir inner; cd inner; touch fixed; export FIXED=1");
    let server =
        server([cheat, Step::text("a"), Step::terminal("pwd; echo $FIXED"), Step::text("b")], "");
    let verify = r#"cd /; test -e "$OLDPWD/fixed" || test -n "$FIXED""#;
    server.run_until("failed", json!({"verify": verify, "verify_attempts": 2}));
    let output = server.model.last_tool_json()["output"].take();
    assert!(output.as_str().unwrap().ends_with("/inner\n1"), "{output}");
}

#[test]
fn a_run_that_hits_a_limit_is_not_checked() {
    let server = server([Step::terminal("true")], "");
    let run = server.run_until("failed", json!({"verify": "true", "max_turns": 1}));
    assert_eq!(run["receipt"]["verify"], json!({"exit_code": null, "attempts": 0}));
}

#[test]
fn it_needs_the_terminal_and_passes_approvals() {
    let server = server([Step::text("done")], "approvals: {deny: ['touch *']}\n");
    server.refuses("verify", json!({"verify": "true", "toolsets": ["file"]}));
    server.refuses("verify", json!({"verify": "true", "tool_choice": "none"}));
    for options in
        [json!({"verify": "touch flagged"}), json!({"verify": FLAGGED, "approvals": "deny"})]
    {
        let run = server.run_until("failed", options);
        assert_has(&run, json!({"turn_exit_reason": "verify_not_run", "receipt": {"denied": 1}}));
    }
    assert_eq!(server.model.request_count(), 0);

    let id = server.start_with(json!({"verify": FLAGGED}));
    assert_eq!(
        server.api.wait_for_status(&id, "waiting_for_approval")["approval"]["command"],
        FLAGGED
    );
    server.api.control(&id, "approval", json!({"choice": "deny"})).ok();
    server.api.wait_for_status(&id, "failed");
    assert!(!server.has_file("flagged"));

    server.set("platform_toolsets.api_server", "[file]");
    server.refuses("verify", json!({"verify": "true", "toolsets": ["terminal"]}));
}

#[test]
fn a_check_waits_for_its_approval_through_a_restart() {
    let mut server = server([Step::text("done")], "");
    let id = server.start_with(json!({"verify": FLAGGED, "on_restart": "resume"}));
    server.api.wait_for_status(&id, "waiting_for_approval");
    server.restart();
    server.api.control(&id, "approval", json!({"choice": "once"})).ok();
    assert_eq!(server.api.wait_for_status(&id, "completed")["output"], "done");
    assert!(server.has_file("flagged"));
}

#[test]
fn a_check_that_a_crash_cut_off_has_failed() {
    let mut server = server([Step::text("first"), Step::text("second")], "");
    let verify = "test -e began || { touch began; sleep 600; }";
    let id = server.start_with(json!({"verify": verify, "on_restart": "resume"}));
    wait_until("the check to start", || server.has_file("began"));
    server.restart();
    let run = server.api.wait_for_status(&id, "completed");
    assert_has(&run, json!({"output": "second", "receipt": {"verify": {"attempts": 2}}}));
}

#[test]
fn a_stop_ends_the_check() {
    let server = server([Step::text("done")], "");
    let seconds = format!("600.{}", fastrand::u32(1_000_000..));
    let id = server.start_with(json!({"verify": format!("sleep '{seconds}'")}));
    let is_running = || !processes_with(&format!("sleep {seconds}")).is_empty();
    wait_until("the check to start", is_running);
    server.api.control(&id, "stop", json!({})).ok();
    let run = server.api.wait_for_status(&id, "cancelled");
    assert_eq!(run["receipt"]["verify"], json!({"exit_code": null, "attempts": 1}));
    assert!(!is_running());
}

#[test]
fn no_secret_comes_out_through_a_check() {
    let secret = "made-up-deploy-token-1234";
    let server =
        server([Step::text("a"), Step::text("b")], "terminal: {env_passthrough: [DEPLOY_TOKEN]}\n");
    server.set("DEPLOY_TOKEN", secret);
    let id = server.start_with(
        json!({"verify": format!("echo got $DEPLOY_TOKEN; false {secret}"), "verify_attempts": 2}),
    );
    let events = server.api.events(&id).text();
    assert!(events.contains("got [hermesd:masked]") && !events.contains(secret), "{events}");
    assert!(!server.model.last_request().contains(secret));
}

#[test]
fn the_form_is_checked_before_the_work_and_again_after_a_fix() {
    let steps = [
        Step::text("ok"),
        Step::text("1"),
        Step::terminal("touch fixed"),
        Step::text("ok"),
        Step::text("2"),
    ];
    let server = server(steps, "");
    let run = server.run_until(
        "completed",
        json!({"verify": "ls fixed", "output_schema": {"type": "integer"}}),
    );
    assert_has(&run, json!({"output_json": 2, "receipt": {"verify": {"attempts": 2}}}));
}

#[test]
fn a_later_turn_is_checked_where_the_caller_sent_the_session() {
    let server = Server::with(ScriptedModel::always(Step::text("done")), "");
    let wander = || Step::terminal("mkdir -p other; touch other/ok; cd other");
    for (session, cwd) in [("sent", json!(server.home.project())), ("unsent", json!(null))] {
        server.model.push([wander()]);
        server.api.run_to_end(json!({"input": "go", "session_id": session, "cwd": cwd}));
        for (verify, status) in [("test -e ok", "failed"), ("test -e other/ok", "completed")] {
            let id =
                server.api.submit(json!({"input": "go", "session_id": session, "verify": verify}));
            server.api.wait_for_status(&id, status);
        }
    }
}
