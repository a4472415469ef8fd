//! What commands cost the daemon.

use std::fs;

use hermes_test_support::{Daemon, Home, ScriptedModel, Step, wait_until};

use super::{children, exec};

fn peak_kilobytes(daemon: &Daemon) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", daemon.pid())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim().trim_end_matches(" kB").parse().unwrap()
}

fn flood(megabytes: u32) {
    let command = |size: u32| Step::terminal(format!("yes 'a line of output' | head -c {size}M"));
    let model =
        ScriptedModel::start([command(1), Step::text("a"), command(megabytes), Step::text("b")]);
    let home = Home::new();
    home.use_model(&model);
    let daemon = home.start();
    home.ctl(["chat", "-q", "warm up"]).ok();
    let before = peak_kilobytes(&daemon);
    home.ctl(["chat", "-q", "flood"]).ok();
    assert!(model.last_tool_result().contains(&format!("of {} bytes omitted", megabytes << 20)));
    let growth = peak_kilobytes(&daemon) - before;
    assert!(growth < 10_000, "grew by {growth} kB");
}

#[test]
fn a_flood_costs_under_ten_megabytes() {
    flood(24);
}

#[test]
#[ignore = "slow in a debug build"]
fn opt_in_a_flood_of_200_megabytes_costs_under_ten() {
    flood(200);
}

#[test]
fn an_idle_session_holds_no_process_and_no_descriptor() {
    let home = Home::new();
    home.write("config.yaml", "approvals: {mode: 'off'}\n");
    let daemon = home.start();
    let held = || {
        let open = fs::read_dir(format!("/proc/{}/fd", daemon.pid())).unwrap().flatten();
        let targets = open.filter_map(|file| fs::read_link(file.path()).ok());
        let is_channel = |to: &str| to.starts_with("pipe:") || to.starts_with("socket:");
        targets.filter(|target| is_channel(&target.to_string_lossy())).count()
    };
    exec(&home, "true").ok();
    let before = held();
    for _ in 0..10 {
        let run = home.ctl(["runs", "start", "--command", "export A=1; cd /"]).ok();
        home.ctl(["runs", "wait", run.trim()]).ok();
    }
    wait_until("no child", || children(daemon.pid().as_raw()).is_empty());
    wait_until("descriptors to close", || held() <= before);
}
