use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use hermes_test_support::processes_with;

use crate::rig::*;

#[tokio::test]
async fn a_stop_settles_as_cancelled_and_changes_no_finished_run() {
    let rig = Rig::new("").await;
    let run = rig.start_on(Step::hang(), prompt("hi")).await;
    assert_eq!(rig.stop(&run.id).await.unwrap().status, Status::Stopping);
    assert_eq!(rig.settled(&run).await.ending.unwrap().reason, Reason::Stopped);
    assert_eq!(rig.transcript(&run.session_id).await, ["hi"]);

    let done = rig.finish(prompt("hi")).await;
    assert_eq!(rig.stop(&done.id).await.unwrap().status, Status::Completed);
    assert_eq!(rig.stop("run_nope").await.unwrap_err().code(), Some("run_not_found"));
}

#[tokio::test]
async fn a_spent_budget_fails_the_run() {
    let rig = Rig::new("").await;
    rig.model.push([Step::hang()]);
    let run =
        rig.finish(Submission { budget: Some(Duration::from_millis(200)), ..prompt("hi") }).await;
    assert_eq!(
        (run.status, run.ending.unwrap().reason),
        (Status::Failed, Reason::OutOfTime { seconds: 0.2 })
    );
    let endless = Submission { budget: Some(Duration::MAX), ..command("true") };
    assert_eq!(rig.finish(endless).await.status, Status::Completed);
}

#[tokio::test]
async fn steering_reaches_the_model_after_a_tool_or_comes_back_unused() {
    let rig = Rig::new("").await;
    let gate = Gate::new();
    let run =
        rig.start_on(Step::empty().and_wait(&gate).and_call("todo", json!({})), prompt("hi")).await;
    rig.steer(&run.id, " left ").await.unwrap();
    rig.steer(&run.id, "then right").await.unwrap();
    assert_eq!(rig.steer(&run.id, " ").await.unwrap_err().code(), Some("invalid_steer_input"));
    gate.open();
    assert_eq!(rig.settled(&run).await.ending.unwrap().pending_steer, None);
    assert!(
        rig.transcript(&run.session_id).await.iter().any(|text| text.contains("left\nthen right"))
    );
    assert_eq!(rig.steer(&run.id, "").await.unwrap_err().code(), Some("run_not_accepting_steer"));

    let gate = Gate::new();
    let run = rig.start_on(Step::empty().and_wait(&gate).and_text("done"), prompt("hi")).await;
    rig.steer(&run.id, "too late").await.unwrap();
    gate.open();
    assert_eq!(rig.settled(&run).await.ending.unwrap().pending_steer.unwrap(), "too late");
}

/// Starts a run whose command is flagged, though it only opens up a scratch file.
async fn ask(rig: &Rig) -> (Run, PendingApproval, impl Fn() -> bool) {
    let file = rig.path("scratch");
    std::fs::write(&file, "").unwrap();
    let step = Step::terminal(format!("chmod 777 {}", file.display()));
    let run =
        rig.start_on(step, Submission { approvals: ApprovalPolicy::Ask, ..prompt("hi") }).await;
    let EventKind::ApprovalRequested(approval) = rig.event_named(&run, "approval.request").await
    else {
        panic!()
    };
    (run, approval, move || file.metadata().unwrap().permissions().mode() & 0o777 == 0o777)
}

async fn answers(rig: &Rig, run: &Run) -> Vec<ApprovalAnswer> {
    let events = rig.all_events(run, None).await.into_iter();
    let answer = |event: Event| match event.kind {
        EventKind::ApprovalSettled { answer, .. } => Some(answer),
        _ => None,
    };
    events.filter_map(answer).collect()
}

#[tokio::test]
async fn an_approval_is_settled_once() {
    let rig = Rig::new("").await;
    let (run, approval, has_run) = ask(&rig).await;
    let waiting = rig.get(&run.id).await.unwrap();
    assert_eq!(
        (waiting.status, waiting.approval.as_ref()),
        (Status::WaitingForApproval, Some(&approval))
    );
    let approve = |id| rig.approve(&run.id, "Allow".parse().unwrap(), id, false);
    assert_eq!(approve(Some("other")).await.unwrap_err().code(), Some("approval_not_pending"));
    assert!(!has_run());
    assert_eq!(approve(None).await.unwrap(), [approval.request_id]);
    assert_eq!(approve(None).await.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(answers(&rig, &run).await, [ApprovalAnswer::Once]);
    assert!(has_run());
    assert_eq!(approve(None).await.unwrap_err().code(), Some("approval_not_active"));
}

#[tokio::test]
async fn a_stop_or_a_timeout_refuses_the_command_and_says_so() {
    let rig = Rig::new("").await;
    let (run, _, has_run) = ask(&rig).await;
    rig.stop(&run.id).await.unwrap();
    assert_eq!(answers(&rig, &run).await, [ApprovalAnswer::Stopped]);
    assert!(!has_run());

    rig.configure("approvals: {timeout: 1}\n").await;
    let (run, _, has_run) = ask(&rig).await;
    assert_eq!(answers(&rig, &run).await, [ApprovalAnswer::TimedOut]);
    assert_eq!(rig.settled(&run).await.ending.unwrap().text, "ok");
    assert!(rig.model.last_tool_result().contains("BLOCKED") && !has_run());
}

#[tokio::test]
async fn a_secret_that_was_asked_for_is_in_no_event() {
    let rig = Rig::new("").await;
    let skill = "---\nname: mail\ndescription: Mail\nrequired_environment_variables:\n  - name: MAIL_TOKEN\n---\nSend.\n";
    std::fs::create_dir_all(rig.path("home/skills/mail")).unwrap();
    std::fs::write(rig.path("home/skills/mail/SKILL.md"), skill).unwrap();
    let step = Step::call("skill_view", json!({"name": "mail"}));
    let run = rig.start_on(step, Submission { asks_for_secrets: true, ..prompt("hi") }).await;
    let EventKind::SecretRequested { request_id, .. } =
        rig.event_named(&run, "secret.request").await
    else {
        panic!()
    };
    rig.answer_secret(&run.id, &request_id, Some(hermes_secret::Secret::new("made-up-value")))
        .await
        .unwrap();
    assert!(!format!("{:?}", rig.all_events(&run, None).await).contains("made-up-value"));
    assert!(std::fs::read_to_string(rig.path("home/.env")).unwrap().contains("made-up-value"));
}

#[tokio::test]
async fn only_an_attached_run_ends_with_its_caller() {
    let rig = Rig::new("").await;
    let gate = Gate::new();
    let step = Step::empty().and_wait(&gate).and_text("done");
    let watched =
        rig.start_on(step, Submission { attachment: Attachment::Watching, ..prompt("hi") }).await;
    rig.model.push([Step::hang()]);
    let attached = rig.finish(Submission { attachment: Attachment::Turn, ..prompt("hi") }).await;
    assert_eq!(attached.status, Status::Cancelled);
    gate.open();
    assert_eq!(rig.settled(&watched).await.status, Status::Completed);
}

#[tokio::test]
async fn what_a_run_left_behind_ends_with_its_caller_or_its_stop() {
    let rig = Rig::new("").await;
    let marker = format!("600.{}1", std::process::id());
    let is_alive = || !processes_with(&marker).is_empty();
    let leave = command(&format!("sleep {marker} >/dev/null 2>&1 &"));
    let accepted =
        rig.submit(Submission { attachment: Attachment::Processes, ..leave }).await.unwrap();
    assert_eq!(ending(accepted.events).await.status(), Status::Completed);
    until(async || is_alive()).await;
    drop(accepted.guard);
    until(async || !is_alive()).await;

    rig.model.push([Step::terminal(format!("sleep {marker} >/dev/null 2>&1 &")), Step::hang()]);
    let run = rig.start(prompt("hi")).await;
    rig.model.requested(2).await;
    until(async || is_alive()).await;
    rig.stop(&run.id).await.unwrap();
    rig.settled(&run).await;
    assert!(!is_alive(), "it settled with a process still alive");
}

#[tokio::test]
async fn runs_are_listed_found_by_prefix_and_counted() {
    let rig = Rig::new("").await;
    rig.model.push([Step::call("todo", json!({}))]);
    let done = rig.finish(prompt("first\nof all")).await;
    let live = rig.start_on(Step::hang(), prompt("second")).await;
    let list = async |live| {
        let runs = rig.list(RunFilter { limit: 9, live, ..Default::default() }).await.unwrap();
        runs.into_iter().map(|run| (run.preview, run.status)).collect::<Vec<_>>()
    };
    let expected = [("second".into(), Status::Running), ("first of all".into(), Status::Completed)];
    assert_eq!(list(false).await, expected);
    assert_eq!(list(true).await, expected[..1]);
    assert_eq!(rig.find(&done.id[..16]).await.unwrap().id, done.id);
    assert_eq!(rig.find(&live.id[4..16]).await.unwrap().id, live.id);
    assert_eq!(rig.find("run_").await.unwrap_err().kind(), ErrorKind::NotFound);

    let metrics = rig.metrics();
    for line in [
        r#"hermesd_runs_total{status="completed"} 1"#,
        r#"hermesd_live_runs{status="running"} 1"#,
        r#"hermesd_tokens_total{kind="input"} 20"#,
        r#"hermesd_tool_calls_total{tool="todo",outcome="ok"} 1"#,
        "hermesd_turn_seconds_count 1",
        "hermesd_config_reloads_total 0",
    ] {
        assert!(metrics.lines().any(|it| it == line), "{line} is not in {metrics}");
    }
    assert_eq!((rig.today().requests, rig.today().tokens), (1, 30));

    // Seventeen ids cannot all begin with different digits.
    let mut digits = std::collections::BTreeSet::new();
    loop {
        let digit = rig.finish(prompt("hi")).await.id[4..5].to_owned();
        if !digits.insert(digit.clone()) {
            break assert_eq!(rig.find(&digit).await.unwrap_err().code(), Some("ambiguous_id"));
        }
    }
}
