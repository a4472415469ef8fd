//! Worktrees, checkpoints, undo, and files in and out.

mod artifacts;
mod backends;
mod checkpoints;
mod endings;
mod files;
mod properties;
mod undo;
mod worktrees;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use hermes_test_support::{ScriptedModel, Step, run};
use serde_json::{Value, json};

use crate::http::client::Reply;
use crate::http::server::{RUNS, Server, id_of};

const SECRET: &str = "made-up-value-of-a-secret";
const NO_APPROVALS: &str = "approvals:\n  mode: 'off'\n";
const COMMIT: &str =
    "git add -A && git -c user.name=Test -c user.email=test@example.com commit -qm";

/// A daemon whose model runs the first line of a prompt that starts with `$ `, and whose runs start
/// in the project.
struct Rig {
    server: Server,
    project: PathBuf,
}

impl std::ops::Deref for Rig {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

/// Runs `script` as the user would, outside hermesd.
#[track_caller]
fn sh(directory: &Path, script: &str) -> String {
    let mut bash = Command::new("bash");
    bash.args(["-ec", script]).current_dir(directory).env("GIT_CONFIG_GLOBAL", "/dev/null");
    run(&mut bash, b"").ok().trim_end().to_owned()
}

/// A receipt's list as `KEY path` texts.
fn listed(list: &Value, key: &str) -> Vec<String> {
    let items = list.as_array().unwrap_or_else(|| panic!("not a list: {list}")).iter();
    items.map(|item| format!("{} {}", id_of(item, key), id_of(item, "path"))).collect()
}

fn changed(run: &Value) -> Vec<String> {
    listed(&run["receipt"]["changed_files"], "status")
}

fn left_out(run: &Value) -> Vec<String> {
    listed(&run["receipt"]["left_out"], "reason")
}

fn warnings(run: &Value) -> String {
    run["receipt"]["warnings"].to_string()
}

impl Rig {
    fn new() -> Self {
        Self::with(NO_APPROVALS)
    }

    fn with(yaml: &str) -> Self {
        let model = ScriptedModel::respond(|request| {
            let prompt = request.last_user_text();
            match prompt.lines().next().and_then(|line| line.strip_prefix("$ ")) {
                Some(command) if !request.ends_with_tool_result() => Step::terminal(command),
                _ => Step::text("done"),
            }
        });
        let server = Server::with(model, yaml);
        Self { project: server.home.project(), server }
    }

    /// With a repository of one commit, which holds `a.txt`.
    fn in_repository() -> Self {
        let rig = Self::new();
        rig.sh(&format!("git init -qb main; echo one > a.txt; {COMMIT} Start"));
        rig
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        sh(&self.project, script)
    }

    fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.project.join(path)).unwrap()
    }

    fn start(&self, input: &str, mut options: Value) -> String {
        options["input"] = json!(input);
        options.as_object_mut().unwrap().entry("cwd").or_insert(json!(self.project));
        self.api.submit(options)
    }

    #[track_caller]
    fn run(&self, input: &str, options: Value) -> Value {
        self.api.wait_for_status(&self.start(input, options), "completed")
    }

    /// Returns the error of a run that must fail.
    #[track_caller]
    fn failure(&self, input: &str, options: Value) -> String {
        id_of(&self.api.wait_for_status(&self.start(input, options), "failed"), "error")
    }

    /// Has the model run `command` under a checkpoint.
    #[track_caller]
    fn record(&self, command: &str) -> Value {
        self.run(&format!("$ {command}"), json!({"checkpoint": true}))
    }

    fn get(&self, run: &Value, part: &str) -> Reply {
        self.api.get(&format!("{RUNS}/{}/{part}", id_of(run, "run_id")))
    }

    #[track_caller]
    fn diff(&self, run: &Value) -> String {
        let reply = self.get(run, "diff");
        assert_eq!(reply.status, 200, "{run}");
        reply.text()
    }

    fn undo(&self, run: &Value, force: bool) -> Reply {
        self.api.control(&id_of(run, "run_id"), "undo", json!({"force": force}))
    }

    /// How many directories the checkpoint store has a copy of.
    fn copies(&self) -> usize {
        fs::read_dir(self.home.path().join("checkpoints/copies")).map_or(0, Iterator::count)
    }

    /// Returns the message of a 400 that names `field`.
    #[track_caller]
    fn refuses(&self, field: &str, mut options: Value) -> String {
        options["input"] = json!("go");
        let error = self.api.post(RUNS, options).expect(400)["error"].take();
        assert_eq!(error["param"], field, "{error}");
        id_of(&error, "message")
    }
}

#[track_caller]
fn git_apply(directory: &Path, patch: &str) {
    run(Command::new("git").arg("apply").current_dir(directory), patch.as_bytes()).ok();
}
