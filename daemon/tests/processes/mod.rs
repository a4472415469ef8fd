//! Commands under the real daemon: timeouts, stops, confinement and the terminal tools.

mod check;
mod confinement;
mod environment;
mod leftovers;
mod live_timeout;
mod real_work;
mod resources;
mod tools;

use std::fs;

use hermes_test_support::{Home, Ran};

/// A home for the user who runs the tests, and one for an ordinary user.
fn homes() -> [Home; 2] {
    [Home::new(), Home::of_ordinary_user()]
}

/// Runs a script in the session of the home's last run, or else in a new one.
fn exec(home: &Home, script: &str) -> Ran {
    let runs = home.ctl(["runs", "list", "--json"]).json();
    let session = runs[0]["session_id"].as_str().into_iter().flat_map(|id| ["--session", id]);
    home.ctl(["exec", "--yolo"].into_iter().chain(session).chain(["--", script]))
}

fn succeeds(home: &Home, script: &str) -> bool {
    let ran = exec(home, script);
    assert!(!matches!(ran.code, Some(125 | 126) | None), "`{script}` did not run: {ran:#?}");
    ran.code == Some(0)
}

/// The living children of a process.
fn children(parent: i32) -> Vec<i32> {
    let pids = fs::read_dir("/proc").unwrap().flatten();
    let pids = pids.filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok());
    let line = format!("\nPPid:\t{parent}\n");
    pids.filter(|pid| {
        fs::read_to_string(format!("/proc/{pid}/status")).is_ok_and(|text| text.contains(&line))
    })
    .collect()
}
