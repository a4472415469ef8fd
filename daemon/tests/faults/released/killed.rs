//! A kill in the middle of the migration from format 1.

use std::fs;

use hermes_test_support::{Daemon, Home};
use rusqlite::Connection;

use super::{assert_opens_whole, files, homes};
use crate::faults::machine::query;

/// So many messages that the migration writes to the log long before it commits.
const FILLER: &str = "
    INSERT INTO sessions (id, source, started_at, last_active) VALUES (printf('%250s', 'x'), 'cli', 0, 0);
    WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n LIMIT 30000)
    INSERT INTO messages (session_id, run_id, role, timestamp, text, body)
      SELECT printf('%250s', 'x'), '', 'assistant', 0, '', '{\"role\":\"assistant\"}' FROM n;";

#[test]
fn a_home_of_format_1_opens_whole_after_its_migration_was_killed() {
    let (fixture, home) = (homes().join("0.1.0"), Home::new());
    let (database, log) = (home.path().join("hermesd.db"), home.path().join("hermesd.db-wal"));
    // A busy machine may let the migration finish before the kill.
    let was_cut_short = (0..20).any(|_| {
        let _ = fs::remove_dir_all(home.path());
        for (path, content) in files(&fixture.join("home")) {
            home.write(path, content);
        }
        Connection::open(&database).unwrap().execute_batch(FILLER).unwrap();
        let mut daemon = Daemon::spawn(home.command("hermesd"));
        let started = std::time::Instant::now();
        while !fs::metadata(&log).is_ok_and(|log| log.len() > 256 << 10) {
            assert!(started.elapsed().as_secs() < 90, "the migration did not start");
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        daemon.kill();
        query::<i64>(&home, "PRAGMA user_version") == 1
    });
    assert!(was_cut_short);

    let left = tempfile::tempdir().unwrap();
    fs::copy(fixture.join("said.json"), left.path().join("said.json")).unwrap();
    for (path, content) in files(home.path()) {
        let copy = left.path().join("home").join(path);
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::write(copy, content).unwrap();
    }
    assert_opens_whole(left.path());
}
