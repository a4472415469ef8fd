//! Writes that race, and a daemon that is killed while it writes.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use hermes_test_support::{Home, wait_until};

use super::{ENV, YAML, config};

fn fifty_sets_at_once(home: &Home) {
    let key = |index: usize| {
        if index.is_multiple_of(2) { format!("box.k{index}") } else { format!("K{index}_TOKEN") }
    };
    thread::scope(|scope| {
        for index in 0..50 {
            scope.spawn(move || config(home, &format!("set {} {index}", key(index))).ok());
        }
    });
    let files = home.read(YAML) + &home.read(ENV);
    for index in 0..50 {
        assert!(
            files.contains(&format!("k{index}: {index}\n"))
                || files.contains(&format!("K{index}_TOKEN={index}\n")),
            "{files}"
        );
    }
    assert_eq!(files.lines().count(), 51);
}

#[test]
fn fifty_parallel_sets_all_land_with_a_running_daemon() {
    let home = Home::new();
    let _daemon = home.start();
    fifty_sets_at_once(&home);
}

#[test]
fn fifty_parallel_sets_all_land_with_no_daemon() {
    fifty_sets_at_once(&Home::new());
}

#[test]
fn a_kill_during_writes_leaves_whole_files_and_every_acknowledged_value() {
    let home = Home::new();
    let padding = "# padding padding padding\n".repeat(300);
    home.write(YAML, format!("{padding}terminal:\n  timeout: 1\n{padding}"));
    home.write(ENV, format!("{padding}TERMINAL_TIMEOUT=1\n{padding}"));
    let value_in = |file, name| -> u64 {
        let text = home.read(file);
        let middle =
            text.strip_prefix(&padding).and_then(|rest| rest.strip_suffix(&padding)).unwrap();
        middle.strip_prefix(name).unwrap().trim().parse().unwrap()
    };
    let values = || (value_in(YAML, "terminal:\n  timeout:"), value_in(ENV, "TERMINAL_TIMEOUT="));
    // A named socket keeps hermesctl from starting another daemon.
    let socket = super::path(&home, "hermesd.sock");
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..10 {
        let mut daemon = home.start();
        let (start, killed) = (values().0, AtomicBool::new(false));
        let acknowledged = thread::scope(|scope| {
            let set = |value: &u64| {
                !killed.load(Ordering::Relaxed)
                    && config(&home, &format!("--socket {socket} set terminal.timeout {value}"))
                        .code
                        == Some(0)
            };
            let writer = scope.spawn(move || (start + 1..start + 1000).take_while(set).last());
            wait_until("a write to land", || values().0 > start);
            thread::sleep(Duration::from_micros(random.u64(0..40_000)));
            daemon.kill();
            killed.store(true, Ordering::Relaxed);
            writer.join().unwrap().unwrap_or(0)
        });
        let (yaml, dotenv) = values();
        assert!(
            yaml >= acknowledged && dotenv >= acknowledged,
            "{yaml}, {dotenv} after {acknowledged}"
        );
    }
    assert_eq!(config(&home, "get terminal.timeout").ok(), format!("{}\n", values().0));
}
