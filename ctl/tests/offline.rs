//! What hermesctl does with no daemon. The rest is tested in `daemon/tests/cli`.

#![allow(clippy::unwrap_used, reason = "test helpers")]

use std::process::{Command, Output};

fn hermesctl(arguments: &[&str]) -> Output {
    let scratch = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_hermesctl"));
    command.env_clear().env("HERMESD_SOCKET", scratch.path().join("absent.sock"));
    command.args(arguments).output().unwrap()
}

#[test]
fn completions_are_made_for_each_packaged_shell() {
    for (shell, sign) in [("bash", "complete -F"), ("zsh", "#compdef"), ("fish", "complete -c")] {
        let output = hermesctl(&["completions", shell]);
        assert!(output.status.success());
        assert!(String::from_utf8_lossy(&output.stdout).contains(sign), "{shell}");
    }
}

#[test]
fn each_command_gets_a_manual_page() {
    let scratch = tempfile::tempdir().unwrap();
    let directory = scratch.path().join("man1");
    assert!(hermesctl(&["man", directory.to_str().unwrap()]).status.success());
    assert!(directory.join("hermesctl.1").exists());
    assert!(directory.join("hermesctl-completions.1").exists());
    assert!(!directory.join("hermesctl-man.1").exists());
}

#[test]
fn a_closed_pipe_ends_the_program_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = Command::new(env!("CARGO_BIN_EXE_hermesctl"));
    let output = command.args(["completions", "bash"]).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(141), Vec::new()));
}
