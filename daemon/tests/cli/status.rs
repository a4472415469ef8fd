//! `status`, and colour.

use hermes_test_support::{Home, Step, Terminal};

use super::common::*;

#[test]
fn one_screen_has_everything() {
    let (home, model) = with_model([Step::hang()]);
    home.append("config.yaml", "terminal:\n  timeout: 60\n");
    home.append(".env", "TERMINAL_TIMEOUT=5\n");
    let api = home.enable_api();
    let daemon = home.start();
    home.ctl(["runs", "start", "Think it over"]).ok();
    model.wait_for_requests(1);

    let screen = home.ctl(["status"]).ok();
    let (path, pid) = (home.path().display().to_string(), format!("pid {}", daemon.pid()));
    for part in [
        &path,
        &pid,
        &api,
        "scripted (custom)",
        "Backend     local",
        "TERMINAL_TIMEOUT",
        "Think it over",
        "standard error",
        "✓ model",
    ] {
        assert_has(&screen, part);
    }
    assert!(screen.lines().count() <= 24, "{screen}");

    let status = home.ctl(["status", "--json"]).json();
    assert_eq!(status["daemon"]["pid"], daemon.pid().as_raw());
    assert_eq!(status["live_runs"][0]["input"], "Think it over");
}

#[test]
fn a_broken_file_and_a_missing_model_are_shown_with_their_remedy() {
    let home = Home::new();
    home.write("config.yaml", "terminal: [\n");
    let _daemon = home.start();
    let screen = home.ctl(["status"]).ok();
    assert_has(&screen, "running, degraded");
    assert_has(&screen, "✗ config:");
    assert_has(&screen, "hermesctl setup");
    assert_eq!(home.ctl(["status", "--json"]).json()["healthy"], false);
}

#[test]
fn colour_needs_a_terminal_and_no_no_color() {
    let shown = |home: &Home| {
        let _daemon = home.start();
        assert!(!home.ctl(["status"]).ok().contains('\x1b'));
        Terminal::start(home, &["status"]).expect("Live runs").output()
    };
    assert_has(&shown(&Home::new()), "\x1b[32m✓");
    assert!(!shown(&Home::new().env("NO_COLOR", "1")).contains('\x1b'));
}

#[test]
fn a_listener_that_cannot_bind_is_degraded() {
    let (home, _model) = with_model([]);
    let api = home.enable_api();
    let _taken = std::net::TcpListener::bind(api.trim_start_matches("http://")).unwrap();
    let _daemon = home.start();
    let screen = home.ctl(["status"]).ok();
    assert_has(&screen, "running, degraded");
    assert_has(&screen, "✗ profile default:");
    assert_eq!(home.ctl(["status", "--json"]).json()["healthy"], false);
}
