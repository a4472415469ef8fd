//! A disk that takes no more, and a home that takes nothing.

use std::fs;

use hermes_test_support::{Daemon, Gate, Home, ScriptedModel, Step, run, wait_until};

use super::api::Api;
use super::machine::{assert_sound, limit, mount, query, with_own_mounts};

/// Between `fill` and `free`, writes fail with `reason`.
fn assert_nothing_is_lost(
    home: &Home,
    reason: &str,
    fill: impl Fn(&Daemon),
    free: impl Fn(&Daemon),
) {
    let (model, gate) = (ScriptedModel::always(Step::text("ok")), Gate::new());
    home.use_model(&model);
    let api = Api::new(home.enable_api());
    let mut daemon = home.start();
    let earlier = api.settled(&api.start_run("earlier").run_id());
    model.push([Step::text("answer ".repeat(9000)).after(&gate)]);
    let live = api.keyed_run("live").run_id();
    model.wait_for_requests(2);
    let store =
        || api.get("/health/detailed").json()["readiness"]["checks"]["session_store"].take();

    fill(&daemon);
    assert_eq!(store()["status"], "unavailable");
    api.keyed_run("refused").assert_refused(503, reason);
    assert!(home.ctl(["exec", "--", "true"]).exits(125).stderr.contains(reason));
    assert!(home.ctl(["status"]).ok().contains(reason));
    gate.open();
    let (ended, events) = (api.settled(&live), api.events(&live));
    assert!(ended["error"].as_str().unwrap().contains(reason), "{ended}");
    assert_eq!(api.keyed_run("live").run_id(), live);

    free(&daemon);
    let unfinished = "SELECT count(*) FROM runs WHERE finished_at IS NULL";
    wait_until("the ending to be stored", || query::<i64>(home, unfinished) == 0);
    assert_eq!(store()["status"], "ok");
    let retried = api.keyed_run("refused");
    assert_eq!(retried.json()["replayed"], false);
    assert_eq!(api.settled(&retried.run_id())["status"], "completed");

    daemon.kill();
    let _daemon = home.start();
    assert_eq!(api.run(earlier["run_id"].as_str().unwrap()), earlier);
    assert!(api.run(&live) == ended && api.events(&live) == events);
    assert_sound(home);
}

#[test]
fn a_limit_on_file_size_refuses_new_runs_and_loses_no_accepted_one() {
    let home = Home::new();
    let log_size = || fs::metadata(home.path().join("hermesd.db-wal")).unwrap().len();
    assert_nothing_is_lost(
        &home,
        "cannot be used",
        |daemon| limit(daemon, "fsize", log_size()),
        |daemon| limit(daemon, "fsize", "unlimited"),
    );
}

fn home_on_a_small_disk() -> Home {
    let home = Home::new();
    fs::create_dir(home.path()).unwrap();
    mount(&["-t", "tmpfs", "-o", "size=4m,mode=700", "tmpfs"], home.path());
    home
}

fn fill(home: &Home) {
    fs::write(home.path().join("filler"), vec![1; 8 << 20]).unwrap_err();
}

fn free(home: &Home) {
    fs::remove_file(home.path().join("filler")).unwrap();
}

/// Its scratch directory cannot be removed while something is mounted in it.
fn unmount(home: &Home) {
    run(std::process::Command::new("umount").arg("--lazy").arg(home.path()), b"").ok();
}

#[test]
#[ignore = "needs unshare, mount and user namespaces"]
fn a_full_disk_refuses_new_runs_and_loses_no_accepted_one() {
    with_own_mounts(|| {
        let home = home_on_a_small_disk();
        assert_nothing_is_lost(&home, "is full", |_| fill(&home), |_| free(&home));
        unmount(&home);
    });
}

#[test]
#[ignore = "needs unshare, mount and user namespaces"]
fn a_start_on_a_full_or_read_only_disk_says_so_and_loses_nothing() {
    with_own_mounts(|| {
        let home = home_on_a_small_disk();
        let mut daemon = home.start();
        home.ctl(["exec", "--", "echo the first run"]).ok();
        daemon.stop();

        mount(&["-o", "remount,bind,ro"], home.path());
        assert!(
            run(&mut home.command("hermesd"), b"").exits(78).stderr.contains("must be writable")
        );
        assert!(home.ctl(["runs", "list"]).stderr.contains("Read-only"));
        mount(&["-o", "remount,bind,rw"], home.path());

        fill(&home);
        let _daemon = home.start();
        let refused = home.ctl(["exec", "--", "true"]).exits(125);
        assert!(refused.stderr.contains("is full"), "{refused:?}");
        free(&home);
        home.ctl(["exec", "--", "true"]).ok();
        assert!(home.ctl(["runs", "list"]).ok().contains("the first run"));
        unmount(&home);
    });
}
