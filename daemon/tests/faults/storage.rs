use hermes_test_support::Home;

/// Runs are refused with `reason`, settings still work, and the file is left as it is.
fn assert_reported_and_kept(home: &Home, reason: &str) {
    let path = home.path().join("hermesd.db");
    let before = std::fs::read(&path).unwrap();
    let mut daemon = home.start();
    let refused = home.ctl(["exec", "--", "true"]);
    assert!(refused.code != Some(0) && refused.stderr.contains(reason), "{refused:?}");
    assert!(home.ctl(["status"]).stdout.contains(reason));
    home.ctl(["config", "set", "terminal.timeout", "5"]).ok();
    daemon.stop();
    assert!(std::fs::read(&path).unwrap() == before, "the database was changed");
}

#[test]
fn a_damaged_database_is_reported_and_never_replaced() {
    let home = Home::new();
    home.write("hermesd.db", "not a database, but somebody's only copy ".repeat(200));
    assert_reported_and_kept(&home, "damaged");
}

#[test]
fn a_database_from_a_newer_version_is_refused() {
    let home = Home::new();
    let mut daemon = home.start();
    home.ctl(["exec", "--", "true"]).ok();
    daemon.stop();
    rusqlite::Connection::open(home.path().join("hermesd.db"))
        .unwrap()
        .pragma_update(None, "user_version", 9999)
        .unwrap();
    assert_reported_and_kept(&home, "newer");
}
