use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;
use std::process::Command;
use std::time::Duration;

use hermes_test_support::{Home, Signal, run, wait_until};

#[test]
fn it_needs_no_set_up_and_makes_a_private_home() {
    let home = Home::new();
    let _daemon = home.start();
    let mode =
        |name: &str| fs::metadata(home.path().join(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(""), mode("hermesd.sock")), (0o700, 0o600));
    assert_eq!(home.ctl(["exec", "--", "echo", "hello"]).ok(), "hello\n");
    assert!(!home.path().join("config.yaml").exists() && !home.path().join(".env").exists());
}

#[test]
fn a_second_instance_says_who_serves_the_home_and_exits_78() {
    let home = Home::new();
    let first = home.start();
    let second = run(&mut home.command("hermesd"), b"").exits(78);
    assert_eq!(second.stderr.lines().count(), 1, "{second:?}");
    assert!(second.stderr.contains(&format!("process {}", first.pid())), "{second:?}");
    home.ctl(["exec", "--", "true"]).ok();
}

#[test]
fn a_start_after_sigkill_needs_no_clean_up_even_if_the_pid_is_in_use_again() {
    let home = Home::new();
    home.start().kill();
    assert!(home.path().join("hermesd.sock").exists());
    let mut bystander = Command::new("sleep").arg("600").spawn().unwrap();
    home.write("hermesd.lock", format!("{} on-demand\n", bystander.id()));

    let _daemon = home.start();
    home.ctl(["exec", "--", "true"]).ok();
    assert_eq!(bystander.try_wait().unwrap(), None);
    bystander.kill().unwrap();
    bystander.wait().unwrap();
}

#[test]
fn a_file_in_the_place_of_the_socket_is_left_alone() {
    let home = Home::new();
    home.write("hermesd.sock", "mine");
    assert!(run(&mut home.command("hermesd"), b"").exits(78).stderr.contains("is not a socket"));
    assert_eq!(home.read("hermesd.sock"), "mine");
}

#[test]
fn a_read_only_home_is_a_clear_error() {
    let home = Home::of_ordinary_user();
    home.write("config.yaml", "");
    fs::set_permissions(home.path(), fs::Permissions::from_mode(0o500)).unwrap();
    let refused = run(&mut home.command("hermesd"), b"");
    fs::set_permissions(home.path(), fs::Permissions::from_mode(0o700)).unwrap();
    assert!(refused.exits(78).stderr.contains("must be writable"));
}

#[test]
fn the_service_manager_hears_of_readiness_reloads_the_watchdog_and_the_stop() {
    let home = Home::new();
    let path = home.user_dir().join("notify");
    let manager = UnixDatagram::bind(&path).unwrap();
    manager.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let expect = |state: &str| loop {
        let mut message = [0; 1024];
        let length = manager.recv(&mut message).unwrap_or_else(|_| panic!("no {state}"));
        if String::from_utf8_lossy(&message[..length]).contains(state) {
            break;
        }
    };
    let mut command = home.command("hermesd");
    command.env("NOTIFY_SOCKET", &path).env("WATCHDOG_USEC", "600000");
    // WATCHDOG_PID must be the daemon's own.
    let mut wrapped = Command::new("sh");
    wrapped.args(["-c", "WATCHDOG_PID=$$ exec \"$0\""]).arg(command.get_program()).env_clear();
    wrapped.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let mut daemon = hermes_test_support::Daemon::spawn(wrapped);

    expect("READY=1\nSTATUS=Serving");
    expect("WATCHDOG=1");
    daemon.signal(Signal::SIGHUP);
    expect("RELOADING=1\nMONOTONIC_USEC=");
    expect("READY=1");
    home.write("config.yaml", "terminal: [");
    expect("STATUS=Degraded");
    daemon.signal(Signal::SIGTERM);
    expect("STOPPING=1");
    assert!(daemon.wait().success());
}

#[test]
fn deleting_the_lock_and_the_socket_does_not_let_a_second_instance_in() {
    let home = Home::new();
    let _first = home.start();
    for name in ["hermesd.lock", "hermesd.sock"] {
        fs::remove_file(home.path().join(name)).unwrap();
    }
    let second = run(&mut home.command("hermesd"), b"").exits(78);
    assert!(second.stderr.contains("stop it first"), "{second:?}");
}

#[test]
fn a_start_on_a_broken_config_says_where_and_takes_runs_once_it_is_mended() {
    let home = Home::new();
    home.write("config.yaml", "terminal:\n  timeout: [\n");
    let _daemon = home.start();
    let refused = home.ctl(["exec", "--", "true"]).exits(125);
    assert!(refused.stderr.contains("config.yaml"), "{refused:?}");
    home.write("config.yaml", "terminal:\n  timeout: 5\n");
    wait_until("runs to be taken", || home.ctl(["exec", "--", "true"]).code == Some(0));
}

#[test]
fn a_program_off_the_services_path_is_missed_by_diagnostics_and_found_through_dotenv() {
    let home = Home::new();
    let server = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agent/mcp_server.sh");
    let tools = home.user_dir().join("tools");
    home.write_script(tools.join("my-server"), &format!("#!/bin/sh\nexec bash '{server}'\n"));
    home.write("config.yaml", "mcp_servers:\n  mine:\n    command: my-server\n");
    let _daemon = home.start();

    // The caller's own PATH has it, which must not make the daemon look healthy.
    let path = format!("{}:/usr/bin:/bin", tools.display());
    let listed = || {
        run(home.command("hermesctl").env("PATH", &path).args(["mcp", "list", "--json"]), b"").ok()
    };
    wait_until("the server to be missed", || listed().contains("cannot start my-server"));

    home.write(".env", format!("PATH={path}\n"));
    wait_until("the server to be found", || listed().contains("connected"));
    home.ctl(["exec", "--", "command -v my-server"]).ok();
}
