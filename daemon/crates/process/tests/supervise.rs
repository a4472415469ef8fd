//! Programs under a supervisor, as its callers see them.
#![cfg(test)]

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::Duration;

use hermes_process::{Draft, Error, Opening, Spawn, Stdio, Supervisor, Walls, capture, spawn};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

hermes_process::helper_in_tests!();

const PATIENCE: Duration = Duration::from_secs(30);

fn sh(script: &str) -> Spawn {
    Spawn::new("sh").args(["-c", script]).env("PATH", "/usr/bin:/bin")
}

#[tokio::test]
async fn the_environment_is_only_what_was_given() {
    let program = Spawn::new("/usr/bin/env").env("ONLY", "this");
    assert_eq!(capture(program, PATIENCE, 100).await.unwrap().stdout, b"ONLY=this\n");
}

#[tokio::test]
async fn capture_keeps_the_streams_apart_and_gives_the_status() {
    let done = capture(sh("echo out; echo err >&2; exit 3"), PATIENCE, 100).await.unwrap();
    assert_eq!((&done.stdout[..], &done.stderr[..]), (&b"out\n"[..], &b"err\n"[..]));
    assert_eq!((done.status.code(), done.timed_out, done.truncated), (Some(3), false, false));
}

#[tokio::test]
async fn capture_ends_a_flood_and_a_hang() {
    let flood = capture(sh("yes"), PATIENCE, 100).await.unwrap();
    assert_eq!((flood.stdout.len(), flood.truncated, flood.timed_out), (100, true, false));
    assert!(capture(sh("sleep 300"), Duration::from_millis(50), 100).await.unwrap().timed_out);
}

#[tokio::test]
async fn a_failed_start_names_its_cause() {
    assert!(spawn(Spawn::new("/no/such/program")).await.err().unwrap().is_not_found());
    let error = spawn(sh("true").cwd("/no/such/place")).await.err().unwrap();
    assert!(matches!(error, Error::Directory { .. }), "{error}");
}

/// Every process of the tree holds stdout, so the end of it shows that all have gone.
#[tokio::test]
#[ignore = "needs user namespaces"]
async fn nothing_outlives_a_dropped_child_or_a_killed_keeper() {
    let stubborn = "(setsid env -i /bin/sh -c 'trap \"\" TERM HUP; echo up; /bin/sleep 300' &)";
    for confined in [false, true] {
        for keeper_signal in [None, Some("KILL"), Some("STOP")] {
            let script = format!("{stubborn}; read signal; kill -$signal $PPID; sleep 300");
            let program = sh(&script).stdin(Stdio::Piped).stdout(Stdio::Piped);
            let mut child = Supervisor::start(confined).unwrap().spawn(program).await.unwrap();
            let mut stdin = child.take_stdin().unwrap();
            let mut lines = BufReader::new(child.take_stdout().unwrap()).lines();
            assert_eq!(lines.next_line().await.unwrap().unwrap(), "up");
            match keeper_signal {
                Some(signal) => stdin.write_all(format!("{signal}\n").as_bytes()).await.unwrap(),
                None => drop(child),
            }
            let end = tokio::time::timeout(PATIENCE, lines.next_line()).await;
            assert_eq!(end.unwrap().unwrap(), None);
        }
    }
}

#[tokio::test]
async fn a_pty_is_the_controlling_terminal() {
    let mut child = spawn(sh("stty size </dev/tty").pty(true)).await.unwrap();
    let mut lines = BufReader::new(child.take_stdout().unwrap()).lines();
    assert_eq!(lines.next_line().await.unwrap().unwrap(), "40 120");
}

async fn confined(home: &Path, walls: &Walls, script: &str) -> (String, Vec<std::path::PathBuf>) {
    let program = sh(script).cwd(home).walls(walls.clone()).stdout(Stdio::Piped);
    let mut child = Supervisor::start(true).unwrap().spawn(program).await.unwrap();
    let mut output = String::new();
    child.take_stdout().unwrap().read_to_string(&mut output).await.unwrap();
    child.wait().await;
    (output, child.unsaved())
}

#[tokio::test]
#[ignore = "needs user namespaces"]
async fn walls_hide_open_and_pin() {
    let top = tempfile::tempdir().unwrap();
    let top = top.path().canonicalize().unwrap();
    let home = top.join("parent/home");
    for directory in ["shown", "open"] {
        fs::create_dir_all(home.join(directory)).unwrap();
    }
    fs::write(home.join("secret"), "made-up").unwrap();
    fs::write(top.join("loose"), "made-up").unwrap();
    symlink(&home, top.join("link")).unwrap();
    let walls = Walls {
        hidden: vec![home.clone(), top.join("loose")],
        openings: vec![
            Opening { path: home.join("shown"), writable: false },
            Opening { path: home.join("open"), writable: true },
        ],
        pinned: vec![top.join("link")],
        ..Walls::default()
    };
    let script = "ls; cat secret ../../loose ../../link/secret /proc/1/root$PWD/secret
        for try in 'touch open/a' 'touch shown/a' 'touch a' 'mv ../../parent ../../moved' \
            'rm ../../link'; do $try && echo $try; done";
    assert_eq!(confined(&home, &walls, script).await.0, "open\nshown\ntouch open/a\n");
    assert!(home.join("open/a").exists());
}

#[tokio::test]
#[ignore = "needs user namespaces"]
async fn drafts_are_saved_and_nothing_else_is() {
    let home = tempfile::tempdir().unwrap();
    let home = home.path().canonicalize().unwrap();
    fs::write(home.join("secret"), "made-up").unwrap();
    let token = home.join("oauth/token");
    let drafts = vec![Draft { path: token.clone(), real: token.clone() }];
    let walls = Walls { hidden: vec![home.clone()], drafts, ..Walls::default() };

    let (_, unsaved) = confined(&home, &walls, "echo one >oauth/token; echo x >secret").await;
    assert_eq!(unsaved, [home.join("secret")]);
    assert_eq!(fs::read_to_string(home.join("secret")).unwrap(), "made-up");

    let script = "cat oauth/token; echo two >new; mv new oauth/token";
    assert_eq!(confined(&home, &walls, script).await, ("one\n".into(), vec![]));
    confined(&home, &walls, "ln -sf /proc/1/root$PWD/secret oauth/token").await;
    assert_eq!(fs::read_to_string(token).unwrap(), "two\n");
}
