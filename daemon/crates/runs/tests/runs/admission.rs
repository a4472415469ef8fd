use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;

use crate::rig::*;

const CAP_OF_ONE: &str = "gateway: {api_server: {max_concurrent_runs: 1}}\n";

#[tokio::test]
async fn racing_requests_with_one_key_make_one_run_even_at_the_cap() {
    let rig = Rig::new(CAP_OF_ONE).await;
    let gate = Gate::new();
    rig.model.push([Step::empty().and_wait(&gate).and_text("once")]);
    let replies = join_all((0..20).map(|_| rig.submit(keyed("k", "hi")))).await;
    let replies: Vec<Accepted> = replies.into_iter().map(Result::unwrap).collect();
    assert_eq!(replies.iter().map(|reply| &reply.run.id).collect::<BTreeSet<_>>().len(), 1);
    assert_eq!(replies.iter().filter(|reply| !reply.replayed).count(), 1);
    assert_eq!(rig.refusal(keyed("k", "changed")).await.code(), Some("idempotency_key_conflict"));
    assert_eq!(rig.refusal(keyed("other", "hi")).await.kind(), ErrorKind::AtCapacity);

    gate.open();
    for reply in replies {
        assert_eq!(ending(reply.events).await.text, "once");
    }
    assert_eq!(rig.model.request_count(), 1);
    assert!(
        !rig.submit(keyed("other", "new text")).await.unwrap().replayed,
        "a refusal saves nothing"
    );
}

#[tokio::test]
async fn an_expired_key_makes_a_new_run() {
    let rig = Rig::new("").await;
    let first = rig.finish(keyed("k", "hi")).await;
    let mut again = keyed("k", "changed");
    again.idempotency.as_mut().unwrap().lifetime = Duration::ZERO;
    assert_ne!(rig.finish(again).await.id, first.id);
}

#[tokio::test]
async fn a_place_under_the_cap_is_free_as_soon_as_its_run_is_seen_to_end() {
    let rig = Rig::new(CAP_OF_ONE).await;
    for _ in 0..10 {
        assert_eq!(rig.finish(prompt("hi")).await.status, Status::Completed);
    }
}

#[tokio::test]
async fn a_sessions_turns_run_in_order_and_a_queued_one_can_be_stopped() {
    let rig = Rig::new("").await;
    let gate = Gate::new();
    let first =
        rig.start_on(Step::empty().and_wait(&gate).and_text("1"), prompt_in("s", "a")).await;
    let second = rig.start(prompt_in("s", "b")).await;
    let third = rig.start(prompt_in("s", "c")).await;
    let fourth = rig.start(prompt_in("s", "d")).await;
    assert_eq!((first.status, second.status), (Status::Running, Status::Queued));
    assert_eq!(
        rig.steer(&second.id, "x").await.unwrap_err().code(),
        Some("run_not_accepting_steer")
    );
    rig.stop(&third.id).await.unwrap();
    assert_eq!(rig.settled(&third).await.status, Status::Cancelled);
    assert_eq!(rig.finish(prompt_in("elsewhere", "e")).await.status, Status::Completed);

    gate.open();
    rig.settled(&fourth).await;
    assert_eq!(rig.transcript("s").await, ["a", "1", "b", "ok", "d", "ok"]);
}

#[tokio::test]
async fn bad_submissions_name_their_field_and_leave_nothing() {
    let rig = Rig::new("").await;
    let cases = [
        (prompt(" \n"), "input"),
        (command(""), "command"),
        (prompt_in("../up", "hi"), "session_id"),
        (prompt_in(&"x".repeat(257), "hi"), "session_id"),
        (Submission { session_key: Some("a\nb".into()), ..prompt("hi") }, "session key"),
        (Submission { cwd: Some("relative".into()), ..prompt("hi") }, "cwd"),
        (Submission { budget: Some(Duration::ZERO), ..prompt("hi") }, "run_budget"),
    ];
    for (submission, expected) in cases {
        let error = rig.refusal(submission).await;
        assert!(matches!(error, Error::Invalid { field, .. } if field == expected), "{error}");
    }
    let missing = Submission { session: SessionChoice::Existing("nope".into()), ..prompt("hi") };
    assert_eq!(rig.refusal(missing).await.code(), Some("session_not_found"));
    assert!(
        rig.list(RunFilter { limit: 9, live: false, ..Default::default() })
            .await
            .unwrap()
            .is_empty()
    );
}

#[tokio::test]
async fn a_start_on_a_broken_file_refuses_runs_until_it_is_mended() {
    let rig = Rig::new("broken: [\n").await;
    assert_eq!(rig.refusal(prompt("hi")).await.code(), Some("config_invalid"));
    let readiness = rig.runtime.readiness(None).await.unwrap();
    let config = readiness.checks.iter().find(|check| check.name == "config").unwrap();
    assert!(!config.ok && config.cause.as_ref().unwrap().contains("config.yaml"));
    assert!(!config.detail.as_ref().unwrap().contains('/'));
    rig.configure("").await;
    assert_eq!(rig.finish(prompt("hi")).await.status, Status::Completed);
}

#[tokio::test]
async fn a_store_that_is_gone_refuses_runs_and_fails_readiness() {
    let rig = Rig::new("").await;
    let failing = async || {
        let checks = rig.runtime.readiness(None).await.unwrap().checks.into_iter();
        // These two depend on the machine.
        let checks = checks.filter(|check| !check.ok && !["disk", "sandbox"].contains(&check.name));
        checks.map(|check| check.name).collect::<Vec<_>>()
    };
    assert_eq!(failing().await, [""; 0]);
    std::fs::remove_file(rig.path("home/hermesd.db")).unwrap();
    assert_eq!(rig.refusal(prompt("hi")).await.code(), Some("session_db_unavailable"));
    assert_eq!(failing().await, ["state_db", "session_store"]);
}
