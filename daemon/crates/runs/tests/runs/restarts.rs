//! Crashes, drains and retention.

use crate::rig::*;

#[tokio::test]
async fn a_crash_loses_no_run_and_repeats_none() {
    let rig = Rig::new("").await;
    let done = rig.finish(response("r1", SessionChoice::New)).await;
    let live = rig.start_on(Step::hang(), keyed("k", "hi")).await;

    let restarted = rig.after_crash("").await;
    assert_eq!(restarted.get(&done.id).await.unwrap(), done);
    assert_eq!(restarted.all_events(&done, None).await, rig.all_events(&done, None).await);
    let replay = restarted.submit(keyed("k", "hi")).await.unwrap();
    assert_eq!(
        (&replay.run.id, replay.replayed, replay.run.status),
        (&live.id, true, Status::Interrupted)
    );
    assert_eq!(ending(replay.events).await.reason, Reason::Crash);
    let resumed = restarted.all_events(&live, Some(40)).await;
    assert_eq!(
        resumed.iter().map(|event| (event.seq, event.kind.name())).collect::<Vec<_>>(),
        [(41, "run.interrupted")]
    );
    assert_eq!(restarted.model.request_count(), 0);

    assert_eq!(restarted.finish(response("r2", after("r1"))).await.session_id, done.session_id);
    assert_eq!(
        restarted.finish(prompt_in(&live.session_id, "again")).await.status,
        Status::Completed
    );
}

#[tokio::test]
async fn a_drain_refuses_new_runs_lets_some_finish_and_interrupts_the_rest() {
    let rig = Rig::new("").await;
    let gate = Gate::new();
    let quick =
        rig.start_on(Step::empty().and_wait(&gate).and_text("done"), keyed("k", "hi")).await;
    let slow = rig.start_on(Step::hang(), prompt_in("s", "a")).await;
    let queued = rig.start(prompt_in("s", "b")).await;
    rig.runtime.refuse_new();
    assert_eq!(rig.refusal(keyed("k", "hi")).await.code(), Some("gateway_draining"));
    assert!(rig.get(&slow.id).await.unwrap().shutdown_requested_at.is_some());
    gate.open();
    assert_eq!(rig.settled(&quick).await.status, Status::Completed);

    patiently(rig.runtime.interrupt()).await;
    assert_eq!(*rig.runtime.active().borrow(), 0);
    let restarted = rig.after_crash("").await;
    for run in [slow, queued] {
        assert_eq!(restarted.get(&run.id).await.unwrap().ending.unwrap().reason, Reason::Shutdown);
    }
    assert_eq!(rig.model.request_count(), 2);
    rig.runtime.close().await;
    assert!(!rig.path("home/hermesd.db-wal").exists());
}

#[tokio::test]
async fn retention_follows_its_settings_and_spares_what_is_still_promised() {
    let rig = Rig::new("").await;
    let with_key = rig.finish(keyed("k", "hi")).await;
    let stored = rig.finish(response("r", SessionChoice::New)).await;
    let plain = rig.finish(prompt("hi")).await;
    let exec = rig.finish(command("true")).await;
    let live = rig.start_on(Step::hang(), prompt("hi")).await;

    rig.configure("runs: {retention_days: 0.000005}\n").await;
    until(async || {
        rig.get(&exec.id).await.is_err() && rig.sessions().get(&exec.session_id).await.is_err()
    })
    .await;
    assert!(
        rig.get(&plain.id).await.is_err() && rig.sessions().get(&plain.session_id).await.is_ok()
    );
    for run in [&with_key, &stored, &live] {
        rig.get(&run.id).await.unwrap();
    }

    let pin = SessionPatch { pinned: Some(true), ..Default::default() };
    rig.sessions().update(&with_key.session_id, pin).await.unwrap();
    rig.configure("sessions: {auto_prune: true, retention_days: 0.000005}\n").await;
    until(async || rig.sessions().get(&plain.session_id).await.is_err()).await;
    for run in [&with_key, &live] {
        rig.sessions().get(&run.session_id).await.unwrap();
    }
}

#[tokio::test]
async fn a_damaged_database_is_reported_and_tried_again() {
    let rig = Rig::new("").await;
    let run = rig.start_on(Step::hang(), prompt("hi")).await;
    rig.runtime.close_profile("default").await;
    let path = rig.path("home/hermesd.db");
    let sound = std::fs::read(&path).unwrap();
    std::fs::write(&path, "not a database ".repeat(99)).unwrap();
    assert!(rig.runtime.profile(None).await.err().unwrap().to_string().contains("damaged"));
    assert!(!rig.runtime.readiness(None).await.unwrap().is_ok());
    std::fs::write(&path, sound).unwrap();
    let reopened = rig.runtime.profile(None).await.unwrap().as_user(Identity::socket(0));
    assert_eq!(reopened.get(&run.id).await.unwrap().status, Status::Interrupted);
}
