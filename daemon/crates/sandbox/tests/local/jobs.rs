use hermes_sandbox::{BackgroundJob, Command, Context};

use crate::{Rig, marker, sleepers, until};

#[tokio::test]
async fn a_job_reads_input_and_reports_its_end() {
    let rig = Rig::new("", "").await;
    for pty in [false, true] {
        let command = Command { pty, ..Command::new("echo got $(cat); exit 4") };
        let job = rig.session.start_job(&rig.cx, command).await.unwrap();
        job.write(b"hello\n").await.unwrap();
        assert_eq!(job.exit_code(), None);
        job.close_input().await.unwrap();
        job.wait().await;
        assert!(job.log().text.ends_with("got hello\n"), "{:?}", job.log());
        assert_eq!(job.exit_code(), Some(4));
    }
    assert_eq!(rig.session.jobs().len(), 2);
}

#[tokio::test]
async fn a_job_survives_a_warning_from_its_shell() {
    let rig = Rig::new("", "LC_ALL=no_SUCH.locale").await;
    for _ in 0..5 {
        let job = rig.session.start_job(&rig.cx, Command::new("true")).await.unwrap();
        job.wait().await;
        assert_eq!(job.exit_code(), Some(0));
    }
}

#[tokio::test]
async fn a_job_that_leaves_a_daemon_is_finished() {
    let (rig, mark) = (Rig::new("", "").await, marker());
    let command = Command::new(format!("setsid sleep {mark} &"));
    let job = rig.session.start_job(&rig.cx, command).await.unwrap();
    job.wait().await;
    until("the daemon runs", || sleepers(&mark) == 1).await;
    job.kill().await;
    assert_eq!((job.exit_code(), sleepers(&mark)), (Some(0), 0));
}

#[tokio::test]
async fn a_job_keeps_its_session_alive_until_its_own_run_is_stopped() {
    let rig = Rig::new("terminal: {lifetime_seconds: 0}", "").await;
    let (mine, other) = (marker(), marker());
    let later = Context { run_id: "run_2".into(), ..rig.cx.clone() };
    rig.session.start_job(&rig.cx, Command::new(format!("sleep {mine}"))).await.unwrap();
    rig.session.start_job(&later, Command::new(format!("sleep {other}"))).await.unwrap();
    until("both run", || sleepers(&mine) + sleepers(&other) == 2).await;

    // The end of an idle session's process shows that the reaper has been round.
    let (spec, idle) = (hermes_sandbox::SessionSpec::default(), marker());
    let leave = format!("sleep {idle} & until grep -q ^sleep /proc/$!/comm; do :; done");
    rig.sandboxes.session(spec).run(&later, Command::new(leave), None).await.unwrap();
    until("the idle session is reaped", || sleepers(&idle) == 0).await;

    rig.sandboxes.stop_run("run_1").await;
    assert_eq!((sleepers(&mine), sleepers(&other)), (0, 1));
    rig.sandboxes.shutdown().await;
    assert_eq!(sleepers(&other), 0);
}

#[tokio::test]
async fn a_jobs_log_is_bounded_and_counts_what_it_dropped() {
    let rig = Rig::new("", "").await;
    let job = rig.session.start_job(&rig.cx, Command::new("seq 200000")).await.unwrap();
    job.wait().await;
    let log = job.log();
    assert!(log.text.len() <= 250_000);
    assert_eq!(log.dropped_lines + log.text.lines().count(), 200_000);
}

#[tokio::test]
async fn what_runs_in_the_background_is_listed_until_it_ends_or_its_run_is_stopped() {
    let (rig, mark) = (Rig::new("", "").await, marker());
    let listed = || rig.sandboxes.background_jobs();
    let short = rig.session.start_job(&rig.cx, Command::new("read")).await.unwrap();
    assert_eq!(listed(), [BackgroundJob { run_id: "run_1".into(), session_id: "one".into() }]);
    short.close_input().await.unwrap();
    until("the ended job leaves the list", || listed().is_empty()).await;

    rig.session.start_job(&rig.cx, Command::new(format!("sleep {mark}"))).await.unwrap();
    rig.run(&format!("sleep {mark} >/dev/null &")).await;
    until("the job and the leftover are listed", || listed().len() == 2).await;
    rig.sandboxes.stop_run("run_1").await;
    assert_eq!((listed().len(), sleepers(&mark)), (0, 0));
}
