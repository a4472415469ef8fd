//! What the topics share.

use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStdout, Stdio};

use hermes_test_support::{Home, ScriptedModel, Step, processes_with, wait_for, wait_until};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

/// Flagged for approval, and harmless: it empties a file that [`with_victim`] made.
pub const FLAGGED: &str = "dd if=/dev/null of=victim";

pub fn with_model(steps: impl IntoIterator<Item = Step>) -> (Home, ScriptedModel) {
    let (home, model) = (Home::new(), ScriptedModel::start(steps));
    home.use_model(&model);
    (home, model)
}

/// Makes what [`FLAGGED`] empties, and returns a check that it is still whole.
pub fn with_victim(home: &Home) -> impl Fn() -> bool + use<> {
    let victim = home.project().join("victim");
    std::fs::write(&victim, "whole").unwrap();
    move || victim.metadata().unwrap().len() > 0
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

pub fn session_id(stderr: &str) -> &str {
    stderr.lines().last().and_then(|line| line.strip_prefix("session_id: ")).expect(stderr)
}

pub fn newest_run(home: &Home) -> Value {
    home.ctl(["runs", "list", "--json"]).json()[0].clone()
}

pub fn wait_for_status(home: &Home, status: &str) -> Value {
    wait_for(status, || Some(newest_run(home)).filter(|run| run["status"] == status))
}

/// A command that waits, and whose process can be told from those of other tests.
pub struct Sleeper(String);

impl Sleeper {
    pub fn new() -> Self {
        Self(format!("600.{}", fastrand::u32(1_000_000..)))
    }

    /// Quoted so that only the running `sleep` matches, and no program that was given this text.
    pub fn command(&self) -> String {
        format!("sleep '{}'", self.0)
    }

    pub fn is_running(&self) -> bool {
        !processes_with(&format!("sleep {}", self.0)).is_empty()
    }

    pub fn wait_until_running(&self) {
        wait_until("the command to start", || self.is_running());
    }

    pub fn wait_until_gone(&self) {
        wait_until("the command to end", || !self.is_running());
    }
}

/// A hermesctl that goes on while the test does. Killed when dropped.
pub struct Background {
    child: Child,
    stdout: BufReader<ChildStdout>,
}

impl Background {
    pub fn start(home: &Home, arguments: &[&str]) -> Self {
        let mut command = home.command("hermesctl");
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        Self { stdout: BufReader::new(child.stdout.take().unwrap()), child }
    }

    pub fn line(&mut self) -> String {
        let mut line = String::new();
        self.stdout.read_line(&mut line).unwrap();
        line
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id().cast_signed()), signal).unwrap();
    }

    /// The exit code, and what was not read yet, which must fit in a pipe.
    pub fn finish(mut self) -> (Option<i32>, String) {
        let status = wait_for("hermesctl to exit", || self.child.try_wait().unwrap());
        (status.code(), std::io::read_to_string(&mut self.stdout).unwrap())
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[track_caller]
pub fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted:?} is not in:\n{text}");
}
