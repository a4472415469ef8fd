//! When browsers start and end.

use hermes_test_support::{Home, wait_until};
use serde_json::json;

use super::run::Run;
use super::site::{Reply, Site};
use super::{ALLOW_PRIVATE, assert_has};

fn site() -> Site {
    Site::start(|request| match request.target.as_str() {
        "/never" => Reply::never(),
        _ => Reply::html("<title>Here</title>"),
    })
}

#[track_caller]
fn wait_for_no_browser(run: &Run) {
    wait_until("the browser to end", || {
        run.browser_processes().is_empty() && run.browser_profiles() == 0
    });
}

#[test]
#[ignore = "needs chromium"]
fn sessions_share_nothing_and_their_browsers_end_with_them() {
    let site = site();
    let home = Home::new().env("SOME_TOKEN", "made-up-token");
    let mut run = Run::start_in(home, &format!("{ALLOW_PRIVATE}browser:\n  max_sessions: 2\n"));
    let first = run.home.ctl(["runs", "list", "--json"]).json()[0]["session_id"].take();
    run.open(&site.url("/"));
    assert_eq!(run.evaluate("document.cookie = 'who=first'; document.cookie"), "who=first");
    assert!(!run.browser_processes().is_empty());
    for pid in run.browser_processes() {
        let environment = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&environment).contains("SOME_TOKEN"));
    }
    run.next_session();
    run.open(&site.url("/"));
    assert_eq!(run.evaluate("document.cookie"), "");
    run.next_session();
    assert_has(
        &run.call("browser_navigate", json!({"url": site.url("/")}))["error"],
        "max_sessions",
    );

    run.home.ctl(["sessions", "delete", "--yes", first.as_str().unwrap()]).ok();
    assert_eq!(run.browser_profiles(), 1);
    run.begin("browser_navigate", json!({"url": site.url("/never")}));
    wait_until("the page to be asked for", || site.has_seen("/never"));
    run.home.ctl(["runs", "stop", "--all"]).ok();
    wait_until("the stopped run's browser to end", || run.browser_profiles() == 1);
    run.daemon.stop();
    assert!(run.browser_processes().is_empty() && run.browser_profiles() == 0);
}

#[test]
#[ignore = "needs chromium"]
fn a_browser_ends_when_it_hangs_or_idles_and_when_the_daemon_is_killed() {
    let site = site();
    let mut run = Run::start(ALLOW_PRIVATE);
    let set = |run: &Run, key: &str, value: &str| run.home.ctl(["config", "set", key, value]).ok();
    run.open(&site.url("/"));
    set(&run, "browser.command_timeout", "1");
    let slow = run.call("browser_navigate", json!({"url": site.url("/never")}));
    assert_has(&slow["error"], "browser.command_timeout");
    assert_has(
        &run.call("browser_console", json!({"expression": "for (;;);"}))["error"],
        "was closed",
    );
    wait_for_no_browser(&run);

    set(&run, "browser.command_timeout", "30");
    set(&run, "browser.inactivity_timeout", "1");
    run.open(&site.url("/"));
    wait_for_no_browser(&run);

    set(&run, "browser.inactivity_timeout", "600");
    run.open(&site.url("/"));
    run.daemon.kill();
    wait_until("the browser to end", || run.browser_processes().is_empty());
}

#[test]
fn a_chromium_that_cannot_start_says_why() {
    let home = Home::new();
    home.write_script(
        home.user_dir().join("bin/chromium"),
        "#!/bin/sh\necho 'No usable sandbox!' >&2\n",
    );
    let path = home.user_dir().join("bin");
    let mut run = Run::start_in(home.env("PATH", path), ALLOW_PRIVATE);
    let failed = run.call("browser_navigate", json!({"url": site().url("/")}));
    assert_has(&failed["error"], "No usable sandbox!");
    assert_has(&failed["error"], "browser.no_sandbox");
    wait_for_no_browser(&run);
}
