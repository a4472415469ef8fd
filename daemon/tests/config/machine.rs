//! A machine that is idle, full, read-only or out of inotify, and a home that is replaced.

use std::fs;
use std::process::Command;
use std::time::Duration;

use hermes_test_support::{Daemon, Home, Ran, run, wait_until};

use super::{ENV, YAML, assert_has, config};

/// A daemon in user and mount namespaces of its own, so that limits and mounts are its alone.
struct Apart {
    daemon: Daemon,
    home: Home,
}

impl Apart {
    fn start(set_up: &str) -> Self {
        let home = Home::new();
        fs::create_dir(home.path()).unwrap();
        let script = format!("cd $HERMES_HOME; {set_up}; cd /; exec \"$0\"");
        let daemon = Daemon::start(wrap(&home, "hermesd", &["unshare", "-Urm"], &script));
        Self { daemon, home }
    }

    /// Runs a script in the daemon's home and namespaces. `ctl` is hermesctl.
    fn sh(&self, script: &str) -> Ran {
        let pid = self.daemon.pid().to_string();
        let enter = ["nsenter", "-U", "-m", "--preserve-credentials", "-t", &pid];
        let script = format!("ctl() {{ \"$0\" \"$@\"; }}; cd $HERMES_HOME; {script}");
        run(&mut wrap(&self.home, "hermesctl", &enter, &script), b"")
    }

    /// Has an editor save a slip, which only a daemon that looks by itself can log.
    fn assert_notices_an_edit(&self, word: &str) {
        self.sh(&format!("echo 'approvals: {{mode: {word}}}' > config.yaml")).ok();
        self.daemon.wait_for_log(&format!("approvals.mode is '{word}'"));
    }
}

fn wrap(home: &Home, program: &str, wrapper: &[&str], script: &str) -> Command {
    let inner = home.command(program);
    let mut command = Command::new(wrapper[0]);
    command.args(&wrapper[1..]).args(["sh", "-ec", script]).arg(inner.get_program()).env_clear();
    command.envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command
}

/// Waits for a stretch, longer than the daemon's polling would take, in which no thread runs.
fn wait_until_asleep(daemon: &Daemon) {
    let switches = || -> Vec<String> {
        let threads = fs::read_dir(format!("/proc/{}/task", daemon.pid())).unwrap().flatten();
        let status = threads.flat_map(|thread| fs::read_to_string(thread.path().join("status")));
        status.map(|text| text.lines().filter(|line| line.contains("ctxt")).collect()).collect()
    };
    wait_until("the daemon to sleep", || {
        let before = switches();
        std::thread::sleep(Duration::from_millis(1500));
        before == switches()
    });
}

#[test]
fn an_idle_daemon_does_not_poll() {
    let home = Home::new();
    let daemon = home.start();
    config(&home, "set terminal.timeout 5").ok();
    wait_until_asleep(&daemon);
}

#[test]
fn a_daemon_whose_home_is_replaced_says_so_and_leaves_both_homes_whole() {
    let home = Home::new();
    let mut daemon = home.start();
    config(&home, "set terminal.timeout 5").ok();
    home.ctl(["exec", "--", "true"]).ok();
    let [old, new] = ["old", "new"].map(|name| home.user_dir().join(name));
    home.write(new.join(YAML), "terminal: {timeout: 6}\n");

    fs::rename(home.path(), &old).unwrap();
    daemon.wait_for_log("is gone; put it back");
    fs::rename(&old, home.path()).unwrap();
    assert_eq!(config(&home, "get terminal.timeout").ok(), "5\n");
    assert_eq!(home.daemon_pid(), Some(daemon.pid()));

    fs::rename(home.path(), &old).unwrap();
    fs::rename(&new, home.path()).unwrap();
    assert_eq!(daemon.wait().code(), Some(1));
    assert_has(daemon.log(), "was replaced by another directory");
    assert_eq!([config(&home, "get terminal.timeout").ok(), home.read(ENV)], ["6\n", ""]);
    let home = home.at("old");
    assert_eq!(home.read(ENV), "TERMINAL_TIMEOUT=5\n");
    assert_has(home.ctl(["runs", "list"]).ok(), "completed");
}

#[test]
fn a_home_that_lost_its_lock_file_is_still_the_same_home() {
    let home = Home::new();
    let mut daemon = home.start();
    home.ctl(["exec", "--", "true"]).ok();
    fs::remove_file(home.path().join("hermesd.lock")).unwrap();

    let away = home.user_dir().join("away");
    fs::rename(home.path(), &away).unwrap();
    daemon.wait_for_log("is gone; put it back");
    fs::rename(&away, home.path()).unwrap();
    home.write(YAML, "approvals: {mode: back}\n");
    daemon.wait_for_log("approvals.mode is 'back'");
    assert_eq!(home.ctl(["status", "--json"]).json()["daemon"]["pid"], daemon.pid().as_raw());
    assert_eq!(daemon.stop().code(), Some(0));
}

#[test]
#[ignore = "needs unshare and nsenter"]
fn without_inotify_the_files_are_polled_until_it_is_back() {
    for limit in ["watches", "instances"] {
        let file = format!("/proc/sys/user/max_inotify_{limit}");
        let apart = Apart::start(&format!("echo 0 > {file}"));
        let advice = format!("raise fs.inotify.max_user_{limit}");
        assert_has(apart.sh("ctl doctor").stdout, &advice);
        apart.assert_notices_an_edit("polled");
        assert_eq!(apart.daemon.log().matches(&advice).count(), 1);

        apart.sh(&format!("echo 100 > {file}")).ok();
        wait_until_asleep(&apart.daemon);
        apart.assert_notices_an_edit("watched");
    }
}

#[test]
#[ignore = "needs prlimit"]
fn a_save_while_descriptors_are_exhausted_applies_once_they_are_back() {
    let home = Home::new();
    home.write("profiles/work/.env", "");
    let daemon = home.start();
    let limit = |files: u32| {
        let arguments = [format!("--pid={}", daemon.pid()), format!("--nofile={files}:")];
        run(Command::new("prlimit").args(arguments), b"").ok()
    };
    limit(0);
    home.write(YAML, "approvals: {mode: unseen}\n");
    daemon.wait_for_log("config.yaml: cannot be read: Too many open files");
    limit(1024);
    daemon.wait_for_log("approvals.mode is 'unseen'");
    // Profiles are read one after the other.
    wait_until("the other profile", || {
        !home.ctl(["-p", "work", "config", "check"]).stdout.contains("open files")
    });
    home.ctl(["-p", "work", "exec", "--", "true"]).ok();
}

#[test]
#[ignore = "needs unshare and nsenter"]
fn a_full_disk_refuses_a_change_and_leaves_both_files_as_they_were() {
    let apart = Apart::start("mount -t tmpfs -o size=8m home .");
    let files = "ls -A . config-state | grep -v hermesd.db; cat config.yaml .env";
    // A database that was half made when the disk filled would give its space back.
    apart.sh("ctl runs list").ok();
    apart.sh("ctl config set terminal.timeout 5; cat /dev/zero > filler || true").ok();
    let before = apart.sh(files).ok();
    for change in ["set terminal.timeout 6", "set A_TOKEN made-up", "unset terminal.timeout"] {
        let refused = apart.sh(&format!("ctl config {change}")).exits(1);
        assert_has(refused.stderr, "No space left on device (os error 28). Free some space");
        assert_eq!(refused.stdout + &apart.sh(files).ok(), before);
    }
    assert_eq!(apart.sh("ctl config get terminal.timeout").ok(), "5\n");
    apart.sh("rm filler; ctl config set terminal.timeout 6").ok();
}

#[test]
#[ignore = "needs unshare and nsenter"]
fn a_mounted_file_is_written_in_place_and_is_not_torn_when_its_disk_fills() {
    let apart = Apart::start(
        "mkdir ../small; mount -t tmpfs -o size=16k small ../small; echo 'a: 1' > ../small/real; \
         touch config.yaml; mount --bind ../small/real config.yaml",
    );
    assert_eq!(apart.sh("ctl config set a 2 > /dev/null; cat ../small/real").ok(), "a: 2\n");
    let refused = apart.sh(&format!("ctl config set a {}", "x".repeat(20_000))).exits(1);
    assert_has(refused.stderr, "No space left");
    assert_eq!(apart.sh("cat config.yaml; ctl config get a").ok(), "a: 2\n2\n");
    apart.assert_notices_an_edit("mounted");
}

#[test]
#[ignore = "needs unshare and nsenter"]
fn a_read_only_home_is_read_and_refuses_changes_by_name() {
    let apart = Apart::start("echo 'terminal: {timeout: 5}' > config.yaml");
    apart.sh("mount --bind -o ro . .").ok();
    for change in ["config set terminal.timeout 6", "config set A_TOKEN a", "profile create work"] {
        let refused = apart.sh(&format!("ctl {change}")).exits(1);
        assert_has(refused.stderr, "Read-only file system");
        assert_eq!(refused.stdout, "");
    }
    assert_eq!(
        apart.sh("ctl config get terminal.timeout; ctl config check").ok().lines().next(),
        Some("5")
    );
    assert_eq!([apart.home.read(YAML), apart.home.read(ENV)], ["terminal: {timeout: 5}\n", ""]);
}
