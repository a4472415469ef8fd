//! What a large config.yaml costs.

use std::fs;

use hermes_test_support::{Daemon, Home};

use super::{YAML, config};

/// Without the program's own pages, of which the kernel maps megabytes more or fewer by chance.
fn peak_bytes(daemon: &Daemon) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", daemon.pid())).unwrap();
    let bytes = |name| {
        let line = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
        line.trim_end_matches("kB").trim().parse::<usize>().unwrap() << 10
    };
    bytes("VmHWM:") - bytes("RssFile:")
}

#[test]
fn a_long_list_costs_a_few_hundred_bytes_an_item_and_stays_out_of_the_history() {
    const ITEMS: usize = 50_000;
    let home = Home::new();
    let daemon = home.start();
    config(&home, "set terminal.timeout 5").ok();
    let before = peak_bytes(&daemon);
    let list = format!("_list: [{}]\n", "1,".repeat(ITEMS));
    home.append(YAML, &list);
    config(&home, "check").ok();
    let read = (peak_bytes(&daemon) - before) / ITEMS;
    config(&home, "set terminal.timeout 6").ok();
    config(&home, "undo").ok();
    let changed = (peak_bytes(&daemon) - before) / ITEMS;
    assert!(read < 300 && changed < 700, "{read} and {changed} bytes an item");
    assert_eq!(home.read(YAML), format!("terminal:\n  timeout: 5\n{list}"));
    assert!(home.read("config-state/history.json").len() < 5000);
}
