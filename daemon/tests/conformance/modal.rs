//! Modal's real SDK, against the stand-in beside this file.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use hermes_test_support::{Daemon, Home, Signal, Step, processes_with, wait_until};
use nix::sys::signal::kill;
use nix::unistd::Pid;
use serde_json::{Value, json};

use super::cases::{sleepers, stubborn};
use super::rig::{Rig, unique_sleep};

fn python() -> String {
    std::env::var("HERMESD_TEST_MODAL_PYTHON").expect("source .ci/env.sh")
}

fn terminal() -> String {
    format!("  backend: modal\n  modal_python: {}\n", python())
}

fn rig() -> Rig {
    let home = Home::new();
    let script = home.write(home.user_dir().join("standin.py"), include_str!("modal_standin.py"));
    let mut server = Command::new(python());
    server.arg(script).arg(home.user_dir().join("modal"));
    let server = Daemon::spawn(server);
    server.wait_for_log("listening");
    home.append(".env", "MODAL_TOKEN_ID=made-up-id\nMODAL_TOKEN_SECRET=made-up-modal-secret\n");
    // Not in .env, so that no case can unset it and reach the real service.
    let url = home.read(home.user_dir().join("modal/url"));
    Rig::new(home.env("MODAL_SERVER_URL", url), &terminal(), server)
}

super::conformance!(#[ignore = "needs root and Modal's SDK"]);

fn state(rig: &Rig, name: &str) -> PathBuf {
    rig.home.user_dir().join("modal").join(name)
}

fn calls(rig: &Rig, name: &str) -> Vec<Value> {
    let log = rig.home.read(state(rig, "requests"));
    let requests = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    requests.filter(|request| request["call"] == name).collect()
}

fn status(rig: &Rig) -> String {
    rig.home.ctl(["status"]).stdout
}

fn restart(rig: &mut Rig) {
    rig.daemon.stop();
    rig.daemon = rig.home.start();
}

/// The Python processes that run this rig's bridge.
fn bridges(rig: &Rig) -> Vec<i32> {
    let is_ours = |pid: &i32| {
        fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|cwd| cwd.starts_with(rig.home.path()))
    };
    processes_with("exec(json.loads(input()))").into_iter().filter(is_ours).collect()
}

#[test]
#[ignore = "needs root and Modal's SDK"]
fn a_stop_waits_for_a_command_whose_start_is_not_reported_yet() {
    let (rig, sleep) = (rig(), unique_sleep());
    rig.sh("a", "true");
    rig.home.write(state(&rig, "lag"), "");
    let run = rig.start("a", [Step::terminal(stubborn(&sleep))]);
    wait_until("the processes", || sleepers(&sleep) == 4);
    rig.home.ctl(["runs", "stop", &run]).ok();
    assert_eq!(sleepers(&sleep), 0);
}

#[test]
#[ignore = "needs root and Modal's SDK"]
fn files_come_back_from_a_snapshot_that_holds_no_grant() {
    let mut rig = rig();
    rig.set("GRANTED_TOKEN", "made-up-granted-value");
    rig.set("terminal.env_passthrough", "[GRANTED_TOKEN]");
    rig.set("terminal.credential_files", "[token.json]");
    assert_eq!(rig.sh("a", "echo kept > work; echo ${#GRANTED_TOKEN}; ls -A .hermes"), "21");
    rig.home.write("token.json", "made-up-granted-file");
    assert_eq!(rig.sh("a", "wc -c < /root/.hermes/token.json"), "20");
    assert_eq!(calls(&rig, "SandboxCreateV2").len(), 1);

    let environment = rig.home.read(format!("/proc/{}/environ", bridges(&rig)[0]));
    let names = environment.split_terminator('\0').map(|pair| pair.split('=').next().unwrap());
    let others: Vec<_> = names.filter(|name| !name.starts_with("MODAL_")).collect();
    assert_eq!(others, ["HOME", "PATH"]);

    restart(&mut rig);
    assert_eq!(calls(&rig, "SandboxTerminateV2").len(), 1);
    assert!(!rig.home.read(state(&rig, "requests")).contains("made-up"));
    let saved = walkdir::WalkDir::new(state(&rig, "snapshots")).min_depth(2);
    let saved: Vec<_> = saved.into_iter().flatten().map(|e| e.file_name().to_owned()).collect();
    assert_eq!(saved, ["work"]);
    assert_eq!(rig.sh("b", "cat work; wc -c < .hermes/token.json"), "kept\n20");
}

#[test]
#[ignore = "needs root and Modal's SDK"]
fn sessions_that_follow_each_other_see_each_others_files() {
    let rig = rig();
    rig.sh("a", "touch first");
    assert_eq!(rig.sh("b", "touch second; echo *"), "first second");
    assert_eq!(rig.sh("a", "echo *"), "first second");
}

#[test]
#[ignore = "needs root and Modal's SDK"]
fn no_snapshot_is_taken_while_a_credential_cannot_be_removed() {
    let mut rig = rig();
    rig.home.write("token.json", "made-up-granted-file");
    rig.set("terminal.credential_files", "[token.json]");
    rig.sh("a", "mount --bind /root/.hermes/token.json /root/.hermes/token.json");
    rig.daemon.stop();
    assert!(rig.daemon.log().contains("/root/.hermes could not be removed"));
    assert_eq!(calls(&rig, "TaskSnapshotFilesystem").len(), 0);
    assert_eq!(calls(&rig, "SandboxTerminateV2").len(), 1);
}

#[test]
#[ignore = "needs root and Modal's SDK"]
fn python_hermess_snapshot_is_restored_without_its_credentials() {
    let rig = rig();
    rig.home.write(state(&rig, "snapshots/im-old/work"), "from before");
    rig.home.write(state(&rig, "snapshots/im-old/.hermes/token.json"), "no longer granted");
    rig.home.write("modal_snapshots.json", r#"{"direct:default": "im-old"}"#);
    assert_eq!(rig.sh("a", "ls -A .hermes; cat work"), "from before");
}

#[test]
#[ignore = "needs root and Modal's SDK"]
fn a_failed_restore_falls_back_to_the_image_and_is_reported() {
    let mut rig = rig();
    rig.home.write("modal_snapshots.json", r#"{"default": "im-gone"}"#);
    assert_eq!(rig.sh("a", "ls; touch new"), "");
    assert!(status(&rig).contains("im-gone could not be restored"), "{}", status(&rig));
    restart(&mut rig);
    assert_eq!(rig.sh("a", "ls"), "new");
    let mut records = fs::read_dir(rig.home.path().join("sandboxes/modal/default")).unwrap();
    let record = rig.home.read(records.next().unwrap().unwrap().path());
    assert!(record.contains(r#""unrestored": "im-gone""#), "{record}");
}

#[test]
#[ignore = "needs root and Modal's SDK"]
fn a_changed_limit_or_image_makes_a_new_sandbox() {
    let rig = rig();
    let resources =
        || calls(&rig, "SandboxCreateV2").pop().unwrap()["definition"]["resources"].take();
    rig.sh("a", "touch kept");
    assert_eq!([&resources()["milli_cpu_max"], &resources()["memory_mb_max"]], [1000, 5120]);
    rig.set("terminal.container_cpu", "0.5");
    rig.set("terminal.container_memory", "0");
    assert_eq!(rig.sh("a", "ls"), "kept");
    assert_eq!(resources()["milli_cpu_max"], 500);
    assert_eq!(resources()["memory_mb_max"], Value::Null);

    rig.set("terminal.modal_image", "other:1");
    assert_eq!(rig.sh("a", "ls; touch other"), "");
    assert!(rig.home.read(state(&rig, "requests")).contains("FROM other:1"));
    rig.set("terminal.container_persistent", "false");
    assert_eq!(rig.sh("a", "ls"), "");

    rig.set("terminal.lifetime_seconds", "1");
    wait_until("the idle sandbox and the bridge to go", || bridges(&rig).is_empty());
    assert_eq!(calls(&rig, "SandboxTerminateV2").len(), 4);
    assert_eq!(calls(&rig, "TaskSnapshotFilesystem").len(), 3);
}

#[test]
#[ignore = "needs root and Modal's SDK"]
fn a_sandbox_lives_by_its_heartbeats_and_ends_itself_without_them() {
    let (rig, sleep) = (rig(), unique_sleep());
    rig.set("terminal.lifetime_seconds", "10");
    rig.call("a", "terminal", json!({"command": sleep, "background": true}));
    wait_until("more than a lease to pass", || calls(&rig, "SandboxStdinWriteV2").len() > 5);
    assert!(!processes_with(&sleep).is_empty());

    kill(Pid::from_raw(bridges(&rig)[0]), Signal::SIGKILL).unwrap();
    wait_until("the sandbox to end", || processes_with(&sleep).is_empty());
    assert_eq!(calls(&rig, "SandboxTerminateV2").len(), 0);
    assert_eq!(rig.sh("a", "echo again"), "again");
}

#[test]
#[ignore = "needs root and Modal's SDK"]
fn what_is_missing_or_cannot_be_honoured_is_reported() {
    let rig = rig();
    let bare = format!("#!/bin/sh\nexec {} -S \"$@\"\n", python());
    let bare = rig.home.write_script(rig.home.user_dir().join("bare-python"), &bare);
    for (key, value, expected) in [
        ("MODAL_TOKEN_SECRET", "made-up-and-wrong", "the token is not valid"),
        ("MODAL_TOKEN_ID", "", "set MODAL_TOKEN_ID"),
        ("terminal.modal_python", bare.to_str().unwrap(), "No module named 'modal'"),
        ("terminal.modal_python", "~/no/python", "set terminal.modal_python"),
        ("terminal.modal_mode", "managed", "`managed` is not supported"),
    ] {
        match value {
            "" => drop(rig.home.ctl(["config", "unset", key]).ok()),
            value => rig.set(key, value),
        }
        let result = rig.terminal("a", "true");
        assert!(result.to_string().contains(expected), "{result}");
        assert!(status(&rig).contains(expected), "{}", status(&rig));
    }
    rig.set("terminal.container_disk", "1024");
    assert!(status(&rig).contains("cannot apply terminal.container_disk"));
}

/// Makes two sandboxes and two snapshots in the account of MODAL_TOKEN_ID and MODAL_TOKEN_SECRET.
#[test]
#[ignore = "needs a Modal account, and costs money"]
fn opt_in_modals_own_service_runs_grants_stops_and_restores() {
    let mut home = Home::new();
    for name in ["MODAL_TOKEN_ID", "MODAL_TOKEN_SECRET"] {
        home = home.env(name, std::env::var(name).expect(name));
    }
    let mut rig = Rig::new(home, &format!("{}  modal_image: python:3.13-slim\n", terminal()), ());
    rig.home.write("token.json", "granted");
    rig.set("GRANTED_TOKEN", "made-up-granted-value");
    rig.set("terminal.env_passthrough", "[GRANTED_TOKEN]");
    rig.set("terminal.credential_files", "[token.json]");
    let probe = "echo kept > work; echo ${#GRANTED_TOKEN} $(cat $HERMES_HOME/token.json)";
    assert_eq!(rig.sh("a", probe), "21 granted");
    // Longer than a sandbox lasts without heartbeats.
    assert_eq!(rig.sh("a", "sleep 65; cat work"), "kept");

    let command = "setsid sleep 600 & sleep 600";
    let timed = rig.call("a", "terminal", json!({"command": command, "timeout": 3}));
    assert_eq!(timed["exit_code"], 124);
    assert_eq!(rig.sh("a", "grep -lsa '^slee[p].600' /proc/[0-9]*/cmdline || true"), "");

    rig.set("terminal.credential_files", "[]");
    restart(&mut rig);
    assert_eq!(rig.sh("b", "ls -A $HERMES_HOME; cat work"), "kept");
}
