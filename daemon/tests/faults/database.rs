//! A database that is damaged, newer, read-only, locked, or looked at while it is written.

use std::fs;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::PathBuf;

use hermes_test_support::{Home, ScriptedModel, Step, wait_until};
use rusqlite::Connection;

use super::api::Api;
use super::machine::{assert_sound, query};

/// Leaves one run in a closed database, and returns the database's path.
fn use_once(home: &Home) -> PathBuf {
    let mut daemon = home.start();
    home.ctl(["exec", "--", "echo the first run"]).ok();
    assert!(daemon.stop().success());
    home.path().join("hermesd.db")
}

#[track_caller]
fn assert_reported(home: &Home, reason: &str) {
    let refused = home.ctl(["exec", "--", "true"]).exits(125);
    assert!(refused.stderr.contains(reason), "{refused:?}");
    let status = home.ctl(["status", "--json"]).json();
    assert!(status["healthy"] == false && status.to_string().contains(reason), "{status}");
}

/// Runs are refused with `reason`, settings still work, and the files are left as they are.
#[track_caller]
fn assert_reported_and_kept(home: &Home, reason: &str) {
    let files =
        || ["hermesd.db", "hermesd.db-wal"].map(|name| fs::read(home.path().join(name)).ok());
    let before = files();
    let mut daemon = home.start();
    daemon.wait_for_log(reason);
    assert_reported(home, reason);
    home.ctl(["config", "set", "terminal.timeout", "5"]).ok();
    assert!(daemon.stop().success());
    assert!(files() == before, "the database was changed");
}

#[test]
fn a_damaged_database_is_reported_and_never_replaced() {
    let home = Home::new();
    let sound = fs::read(use_once(&home)).unwrap();
    for damaged in [b"somebody's only copy ".repeat(200), sound[..sound.len() / 2].to_vec()] {
        home.write("hermesd.db", damaged);
        assert_reported_and_kept(&home, "is damaged");
    }
}

#[test]
fn an_emptied_database_does_not_take_its_log_along() {
    let home = Home::new();
    let mut daemon = home.start();
    home.ctl(["exec", "--", "true"]).ok();
    daemon.kill();
    home.write("hermesd.db", "");
    assert_reported_and_kept(&home, "it is empty");

    fs::remove_file(home.path().join("hermesd.db-wal")).unwrap();
    home.start().wait_for_log("starting with no history");
}

#[test]
fn damage_that_shows_later_refuses_new_runs_and_the_advice_works() {
    let home = Home::new();
    let path = use_once(&home);
    let sql = "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size
               WHERE name = 'messages_in_order'";
    let offset: i64 = query(&home, sql);
    let file = fs::File::options().write(true).open(&path).unwrap();
    file.write_all_at(&[0xff; 100], offset as u64).unwrap();
    let model = ScriptedModel::start([Step::text("a fresh start")]);
    home.use_model(&model);

    let mut daemon = home.start();
    let failed = home.ctl(["chat", "-Q", "-q", "hi"]).exits(1);
    assert!(failed.stderr.contains("is damaged"), "{failed:?}");
    assert_reported(&home, "is damaged");
    assert!(home.ctl(["runs", "list"]).ok().contains("the first run"));
    daemon.stop();

    fs::rename(&path, home.path().join("damaged.db")).unwrap();
    assert_eq!(home.ctl(["chat", "-Q", "-q", "hi"]).ok(), "a fresh start\n");
}

#[test]
fn a_database_from_a_newer_version_is_refused() {
    let home = Home::new();
    let upgrade = "PRAGMA user_version = 9999; PRAGMA writable_schema = ON;
        UPDATE sqlite_schema SET sql = sql || ', SOME NEW OPTION' WHERE name = 'events'";
    Connection::open(use_once(&home)).unwrap().execute_batch(upgrade).unwrap();
    assert_reported_and_kept(&home, "newer hermesd");
}

#[test]
fn a_read_only_database_is_reported_and_used_once_it_is_mended() {
    let home = Home::of_ordinary_user();
    home.write("config.yaml", "");
    let path = use_once(&home);
    fs::set_permissions(&path, fs::Permissions::from_mode(0o400)).unwrap();
    let _daemon = home.start();
    assert_reported(&home, "read-only");

    fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
    home.ctl(["exec", "--", "true"]).ok();
    assert!(home.ctl(["runs", "list"]).ok().contains("the first run"));
}

#[test]
fn a_run_can_be_stopped_while_another_program_locks_the_database() {
    let (home, model) = (Home::new(), ScriptedModel::always(Step::hang()));
    home.use_model(&model);
    let api = Api::new(home.enable_api());
    let _daemon = home.start();
    let id = api.start_run("hi").run_id();
    wait_until("the model's reply", || model.open_replies() == 1);

    let other = Connection::open(home.path().join("hermesd.db")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    std::thread::scope(|scope| {
        let stop = scope.spawn(|| home.ctl(["runs", "stop", &id]).ok());
        wait_until("the model to be hung up on", || model.open_replies() == 0);
        other.execute_batch("ROLLBACK").unwrap();
        stop.join().unwrap();
    });
    assert_eq!(api.run(&id)["status"], "cancelled");
}

#[test]
fn diagnostics_and_readers_beside_a_writing_daemon_meet_no_lock_and_lose_it_nothing() {
    let (home, model) = (Home::new(), ScriptedModel::always(Step::text("ok")));
    home.use_model(&model);
    let api = Api::new(home.enable_api());
    let mut daemon = home.start();
    let finish_one = || {
        let id = api.start_run("hi").run_id();
        assert_eq!(api.settled(&id)["status"], "completed");
        id
    };
    let mut ids = vec![finish_one()];
    std::thread::scope(|scope| {
        let looking = scope.spawn(|| {
            for command in ["status", "doctor", "runs list", "sessions export", "backup"] {
                let ran = home.ctl(command.split(' '));
                assert!(ran.code == Some(0) && !ran.stdout.contains("locked"), "{ran:?}");
            }
            // Had any of those cost the daemon its locks, closing this would delete the log.
            let other = Connection::open(home.path().join("hermesd.db")).unwrap();
            other.execute_batch("SELECT count(*) FROM runs").unwrap();
        });
        while !looking.is_finished() {
            ids.push(finish_one());
        }
    });
    ids.push(finish_one());

    daemon.kill();
    let _daemon = home.start();
    assert!(ids.iter().all(|id| api.run(id)["status"] == "completed"));
    assert_sound(&home);
}

#[test]
fn a_configured_journal_mode_is_honoured() {
    let home = Home::new();
    for (mode, has_log) in [("auto", true), ("delete", false), ("wal", true)] {
        home.write("config.yaml", format!("database:\n  journal_mode: {mode}\n"));
        let mut daemon = home.start();
        home.ctl(["exec", "--", "true"]).ok();
        assert_eq!(home.path().join("hermesd.db-wal").exists(), has_log, "{mode}");
        daemon.kill();
    }
    assert_eq!(query::<i64>(&home, "SELECT count(*) FROM runs WHERE status = 'completed'"), 3);
}
