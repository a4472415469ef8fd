//! Starting a daemon on demand, and when that is refused.

use std::collections::BTreeSet;
use std::net::TcpStream;
use std::thread;

use hermes_test_support::{Daemon, Home, run, wait_until};

use super::common::*;

#[test]
fn it_opens_no_port_logs_to_a_file_and_leaves_when_idle() {
    let home = Home::new();
    let api = home.enable_api();
    let mut exec = Background::start(&home, &["exec", "echo started; sleep 600"]);
    assert_eq!(exec.line(), "started\n");
    assert_eq!(home.ctl(["status", "--json"]).json()["daemon"]["on_demand"], true);
    assert!(TcpStream::connect(api.trim_start_matches("http://")).is_err());

    drop(exec);
    wait_until("the daemon to leave", || home.daemon_pid().is_none());
    assert_has(&home.read("logs/hermesd.log"), "hermesd has stopped");
    assert!(!home.path().join("hermesd.sock").exists());
}

#[test]
fn racing_callers_end_up_on_one_daemon() {
    let home = Home::new();
    let start = || home.ctl(["runs", "start", "--command", "sleep 600"]).ok();
    let ids: BTreeSet<_> = thread::scope(|scope| {
        let callers: Vec<_> = (0..8).map(|_| scope.spawn(start)).collect();
        callers.into_iter().map(|caller| caller.join().unwrap()).collect()
    });
    assert_eq!(ids.len(), 8);
    assert_eq!(home.ctl(["status", "--json"]).json()["live_runs"].as_array().unwrap().len(), 8);
    assert_eq!(home.read("logs/hermesd.log").matches("hermesd is ready").count(), 1);
}

#[test]
fn a_caller_that_meets_an_exiting_or_killed_daemon_gets_a_new_one() {
    use nix::sys::signal::{Signal, kill};
    let home = Home::new();
    for signal in [Signal::SIGTERM, Signal::SIGKILL].repeat(3) {
        assert_eq!(home.ctl(["exec", "echo ok"]).ok(), "ok\n");
        if let Some(pid) = home.daemon_pid() {
            let _ = kill(pid, signal);
        }
    }
}

#[test]
fn a_home_too_long_for_a_socket_address_works() {
    let home = Home::new().at(&format!("{0}/{0}", "long".repeat(30)));
    assert_eq!(home.ctl(["exec", "echo ok"]).ok(), "ok\n");
}

#[test]
fn a_service_takes_over_once_the_runs_are_done() {
    let home = Home::new();
    let script = "echo started; until [ -e go ]; do sleep 0.02; done; echo finished";
    let mut old = Background::start(&home, &["exec", script]);
    assert_eq!(old.line(), "started\n");
    let service = Daemon::spawn(home.command("hermesd"));
    wait_until("the hand-over", || {
        home.ctl(["status", "--json"]).json()["daemon"]["draining"] == true
    });

    let waiting = Background::start(&home, &["exec", "echo later"]);
    assert_eq!(home.ctl(["runs", "list", "--json"]).json().as_array().unwrap().len(), 1);
    std::fs::write(home.project().join("go"), "").unwrap();
    assert_eq!(old.finish(), (Some(0), "finished\n".to_owned()));
    assert_eq!(waiting.finish(), (Some(0), "later\n".to_owned()));
    service.wait_for_log("hermesd is ready");
    assert_eq!(home.ctl(["status", "--json"]).json()["daemon"]["pid"], service.pid().as_raw());
}

#[test]
fn callers_that_race_a_takeover_get_their_runs() {
    let race = || {
        let home = Home::new();
        home.ctl(["runs", "list"]).ok();
        let service = thread::scope(|scope| {
            for _ in 0..6 {
                scope.spawn(|| assert_eq!(home.ctl(["exec", "echo ok"]).ok(), "ok\n"));
            }
            Daemon::spawn(home.command("hermesd"))
        });
        service.wait_for_log("hermesd is ready");
        assert_eq!(home.ctl(["runs", "list", "--json"]).json().as_array().unwrap().len(), 6);
    };
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..5).for_each(|_| race()));
        }
    });
}

#[test]
fn none_is_started_for_status_a_named_socket_an_agent_or_an_installed_unit() {
    let home = Home::new();
    let refusal = |name: &str, value: &str| {
        run(home.command("hermesctl").env(name, value).args(["runs", "list"]), b"").exits(3).stderr
    };
    assert_has(&home.ctl(["status"]).exits(3).stderr, "hermesd is not running");
    assert_has(&refusal("HERMESD_SOCKET", "absent.sock"), "no hermesd listens at absent.sock");
    assert_has(&refusal("HERMESD_RUN_ID", "run_1"), "an agent's command cannot");
    home.write(home.user_dir().join(".config/systemd/user/hermesd.service"), "[Service]\n");
    assert_has(&home.ctl(["runs", "list"]).exits(3).stderr, "systemctl --user start hermesd");
    assert!(!home.path().exists());
}

#[test]
fn a_home_that_cannot_be_made_is_reported_at_once() {
    let home = Home::new().at("file/home");
    std::fs::write(home.user_dir().join("file"), "").unwrap();
    assert_has(&home.ctl(["runs", "list"]).exits(3).stderr, "Not a directory");
}

#[test]
fn without_the_variable_the_users_own_daemon_is_found() {
    let home = Home::new();
    let daemon = home.start();
    let status =
        run(home.command("hermesctl").env_remove("HERMES_HOME").args(["status", "--json"]), b"");
    assert_eq!(status.json()["daemon"]["pid"], daemon.pid().as_raw());
}

#[test]
fn it_keeps_none_of_the_callers_descriptors() {
    let home = Home::new();
    let hermesctl = home.command("hermesctl");
    let mut script = std::process::Command::new("sh");
    script.args(["-c", r#""$0" runs start --command 'sleep 600' 9>script.lock"#]);
    script.arg(hermesctl.get_program()).current_dir(home.project()).env_clear();
    script.envs(hermesctl.get_envs().filter_map(|(name, value)| Some((name, value?))));
    run(&mut script, b"").ok();

    let open = std::fs::read_dir(format!("/proc/{}/fd", home.daemon_pid().unwrap())).unwrap();
    let open: Vec<_> = open.flatten().filter_map(|it| it.path().read_link().ok()).collect();
    assert!(!open.iter().any(|path| path.ends_with("script.lock")), "{open:?}");
}
