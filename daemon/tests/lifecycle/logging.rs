//! A log that nobody reads holds nothing up, and one that is read loses nothing.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Stdio};

use hermes_test_support::{Home, ScriptedModel, Signal, Step, wait_for, wait_until};
use nix::sys::signal::kill;
use nix::unistd::Pid;
use serde_json::json;

use crate::http::client::Client;

/// A daemon whose standard error is a pipe. Each of its runs fails, and logs why.
struct Piped {
    child: Child,
    api: Client,
    home: (Home, ScriptedModel),
}

impl Piped {
    fn start() -> Self {
        let (home, model) = (Home::new(), ScriptedModel::always(Step::error(400, "refused")));
        home.use_model(&model);
        let api = Client::new(&home.enable_api());
        let mut command = home.command("hermesd");
        let child = command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        wait_until("the API to listen", || api.is_listening());
        // The smallest pipe there is, so that a few lines fill it.
        let pipe = child.stderr.as_ref().unwrap();
        nix::fcntl::fcntl(pipe, nix::fcntl::FcntlArg::F_SETPIPE_SZ(4096)).unwrap();
        Self { child, api, home: (home, model) }
    }

    fn fail_runs(&self, count: usize) {
        for _ in 0..count {
            let body = json!({"messages": [{"role": "user", "content": "hi"}]});
            self.api.post("/v1/chat/completions", body).refused(502, "agent_incomplete");
        }
    }

    fn terminate(&self) {
        kill(Pid::from_raw(self.child.id().try_into().unwrap()), Signal::SIGTERM).unwrap();
    }
}

impl Drop for Piped {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn an_unread_log_holds_up_neither_runs_nor_a_stop() {
    let mut daemon = Piped::start();
    daemon.fail_runs(30);
    daemon.api.get("/health").ok();
    daemon.terminate();
    assert!(wait_for("hermesd to exit", || daemon.child.try_wait().unwrap()).success());
}

#[test]
fn lines_that_wait_at_exit_are_written_with_their_runs() {
    let mut daemon = Piped::start();
    daemon.fail_runs(30);
    assert_eq!(daemon.api.get("/health/detailed").ok()["log_lines_dropped"], 0);
    daemon.terminate();
    let mut log = String::new();
    daemon.child.stderr.take().unwrap().read_to_string(&mut log).unwrap();
    let failures = log.lines().filter(|line| line.contains("run failed"));
    assert_eq!(failures.filter(|line| line.contains("run_id=run_")).count(), 30, "{log}");
    assert!(log.trim_end().ends_with("hermesd has stopped"), "{log}");
}

#[test]
fn dropped_lines_are_counted_and_owned_up_to() {
    let mut daemon = Piped::start();
    let clean = daemon.home.0.read(".env");
    // Every other round logs 100 warnings. One that still holds would not be logged again.
    let dropped_some = (0..400).any(|round| {
        daemon.home.0.write(".env", clean.clone() + &"bad line\n".repeat(round % 2 * 100));
        daemon.home.0.ctl(["config", "set", "agent.max_turns", &(round + 1).to_string()]).ok();
        round % 10 == 0 && daemon.api.get("/health/detailed").ok()["log_lines_dropped"] != 0
    });
    assert!(dropped_some);
    let log = BufReader::new(daemon.child.stderr.take().unwrap());
    assert!(log.lines().any(|line| line.unwrap().contains("log lines were dropped")));
}
