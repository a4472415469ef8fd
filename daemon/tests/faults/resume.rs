//! Runs that go on after the daemon was killed or stopped.

use hermes_test_support::{
    Daemon, Home, ScriptedModel, Signal, Step, processes_with, wait_for, wait_until,
};
use serde_json::{Value, json};

use super::api::Api;
use super::machine::query;

/// Flagged by its text; it only makes an empty file.
pub const FLAGGED: &str = "dd if=/dev/null of=approved";

pub struct Rig {
    pub daemon: Daemon,
    pub home: Home,
    pub model: ScriptedModel,
    pub api: Api,
}

impl Rig {
    pub fn new(config: &str) -> Self {
        let (home, model) = (Home::new(), ScriptedModel::always(Step::text("ok")));
        home.use_model(&model);
        home.append("config.yaml", config);
        let api = Api::new(home.enable_api());
        Self { daemon: home.start(), home, model, api }
    }

    /// Starts a run that can resume, in the project's directory.
    pub fn start(&self, mut body: Value) -> String {
        (body["on_restart"], body["cwd"]) = ("resume".into(), json!(self.home.project()));
        self.api.post("/v1/runs", body).run_id()
    }

    pub fn crash(&mut self) {
        self.daemon.kill();
        self.daemon = self.home.start();
    }

    pub fn file(&self, name: &str) -> String {
        self.home.read(self.home.project().join(name))
    }

    pub fn approval(&self, id: &str) -> Value {
        wait_for("an approval request", || self.api.run(id).get("approval").cloned())
    }

    pub fn until_parked(&self, count: i64) {
        let parked = "SELECT count(*) FROM live_runs WHERE phase = 'parked'";
        wait_until("the run to be parked", || query::<i64>(&self.home, parked) == count);
    }

    pub fn names(&self, id: &str) -> Vec<String> {
        self.api
            .events(id)
            .iter()
            .map(|event| event["event"].as_str().unwrap().to_owned())
            .collect()
    }
}

#[test]
fn a_killed_run_goes_on_unasked_with_all_that_it_had() {
    let mut rig = Rig::new("");
    rig.model.push([
        Step::terminal("mkdir inner; cd inner; echo once >> ../log"),
        Step::text("void").and_hang(),
    ]);
    let first = rig.start(json!({"input": "first", "session_id": "s"}));
    let second = rig.start(json!({"input": "second", "session_id": "s"}));
    wait_until("the text", || rig.api.run(&first)["last_event"] == "message.delta");
    rig.api.post(&format!("/v1/runs/{first}/steer"), json!({"input": "turn left"})).json();

    rig.model.push([Step::terminal("pwd"), Step::text("done")]);
    rig.crash();
    rig.model.wait_for_requests(5);
    let requests = rig.model.requests();
    assert!(!requests[2].contains("void") && requests[2].contains("turn left"));
    assert!(requests[2].contains("Exported variables, background jobs"), "the model was not told");
    assert!(requests[3].last_tool_result().unwrap().contains("/inner"));
    assert_eq!(requests[4].last_user_text(), "second");

    let ended = rig.api.settled(&first);
    assert_eq!((&ended["status"], &ended["output"]), (&json!("completed"), &json!("done")));
    assert_eq!((&ended["usage"]["input_tokens"], rig.file("log").as_str()), (&json!(30), "once\n"));
    assert_eq!(rig.names(&first).iter().filter(|name| *name == "run.resumed").count(), 1);
    assert_eq!(rig.api.settled(&second)["status"], "completed");
    // A reader may have seen numbers that were never stored.
    let resumed = rig.api.get(&format!("/v1/runs/{first}/events?last_seq=900")).text;
    assert!(
        resumed.lines().find(|line| line.starts_with("data:")).unwrap().contains("run.resumed")
    );
}

#[test]
fn a_command_that_was_running_is_not_repeated_and_the_model_is_told() {
    let mut rig = Rig::new("");
    let sleep = format!("sleep 81.{}", std::process::id());
    let later = json!({"command": "echo later >> log"});
    rig.model
        .push([Step::terminal(format!("echo begun >> log; {sleep}")).and_call("terminal", later)]);
    let id = rig.start(json!({"input": "go"}));
    let command = rig
        .home
        .ctl([
            "runs",
            "start",
            "--on-restart",
            "resume",
            "--in",
            ".",
            "--command",
            &format!("echo bare >> bare; {sleep}"),
        ])
        .ok();
    wait_until("both commands", || rig.file("log") == "begun\n" && rig.file("bare") == "bare\n");
    rig.crash();

    assert_eq!(rig.api.settled(&id)["status"], "completed");
    assert_eq!(rig.api.settled(command.trim())["status"], "interrupted");
    assert_eq!((rig.file("log").as_str(), rig.file("bare").as_str()), ("begun\nlater\n", "bare\n"));
    assert!(rig.model.last_request().tool_results()[0].contains("outcome is unknown"));
    wait_until("the commands to be gone", || processes_with(&sleep).is_empty());
}

#[test]
fn an_approval_keeps_its_id_and_loses_no_time_to_an_outage() {
    let mut rig = Rig::new("runs: {on_restart: resume}\napprovals: {timeout: 3600}\n");
    rig.model.push([Step::terminal(FLAGGED)]);
    let id = rig.home.ctl(["runs", "start", "go", "--in", "."]).ok().trim().to_owned();
    let asked = rig.approval(&id)["request_id"].take();
    rig.crash();
    assert_eq!(rig.approval(&id)["request_id"], asked);
    rig.until_parked(1);
    rig.daemon.kill();
    // As if the daemon had been down for a day.
    let database = rusqlite::Connection::open(rig.home.path().join("hermesd.db")).unwrap();
    let earlier = "UPDATE daemon SET seen_at = seen_at - 86400;
                   UPDATE live_runs SET answer_by = answer_by - 86400";
    database.execute_batch(earlier).unwrap();
    drop(database);

    rig.crash();
    let waiting = rig.api.get("/v1/runs?status=waiting_for_approval").json();
    assert_eq!(waiting["data"][0]["approval"]["request_id"], asked, "{waiting}");
    let answer = json!({"choice": "once", "request_id": asked});
    rig.api.post(&format!("/v1/runs/{id}/approval"), answer).json();
    assert_eq!(rig.api.settled(&id)["status"], "completed");
    assert!(rig.home.project().join("approved").exists());
    assert_eq!(rig.model.request_count(), 2);
}

#[test]
fn three_resumptions_without_a_step_are_the_last() {
    let mut rig = Rig::new("");
    let (stuck, steps) = (|| Step::hang(), Step::call("todo", json!({})));
    rig.model.push([stuck(), stuck(), stuck(), steps, stuck(), stuck(), stuck(), stuck()]);
    let id = rig.start(json!({"input": "go"}));
    // The fourth request brings a step, after which three more resumptions are allowed.
    for requests in [1, 2, 3, 5, 6, 7, 8] {
        rig.model.wait_for_requests(requests);
        rig.crash();
    }
    let ended = rig.api.settled(&id);
    assert_eq!((&ended["status"], rig.model.request_count()), (&json!("interrupted"), 8));
    assert!(ended["error"].as_str().unwrap().contains("resumed 3 times"), "{ended}");
    assert_eq!(rig.model.last_request().body.to_string().matches("was restarted").count(), 2);
}

#[test]
fn the_budget_and_the_limit_of_turns_go_on_counting() {
    let mut rig = Rig::new("agent: {max_turns: 2}\n");
    rig.model.push([Step::call("todo", json!({})), Step::hang(), Step::call("todo", json!({}))]);
    let id = rig.start(json!({"input": "go"}));
    rig.model.wait_for_requests(2);
    rig.crash();
    assert_eq!(rig.api.settled(&id)["turn_exit_reason"], "max_iterations_reached(2/2)");

    rig.model.push([Step::hang(), Step::hang()]);
    let id = rig.start(json!({"input": "go", "run_budget": 1.5}));
    rig.crash();
    assert_eq!(rig.api.settled(&id)["turn_exit_reason"], "run_budget_exhausted");
}

#[test]
fn a_graceful_stop_lets_a_command_finish_and_starts_no_other_step() {
    let mut rig = Rig::new("agent: {restart_drain_timeout: 3600}\n");
    rig.model.push([Step::hang()]);
    let thinking = rig.start(json!({"input": "think"}));
    rig.model.wait_for_requests(1);
    let wait = "echo begun >> log; until [ -e go ]; do sleep 0.05; done; echo finished";
    rig.model
        .push([Step::terminal(wait).and_call("terminal", json!({"command": "echo next >> log"}))]);
    let working = rig.start(json!({"input": "work"}));
    wait_until("the command", || rig.file("log") == "begun\n");

    rig.daemon.signal(Signal::SIGTERM);
    wait_until("the model to be hung up on", || rig.model.open_replies() == 0);
    rig.home.write(rig.home.project().join("go"), "");
    assert!(rig.daemon.wait().success());
    assert_eq!((rig.file("log").as_str(), rig.model.request_count()), ("begun\n", 2));

    rig.daemon = rig.home.start();
    for id in [&thinking, &working] {
        assert_eq!(rig.api.settled(id)["status"], "completed");
    }
    assert_eq!(rig.file("log"), "begun\nnext\n");
    let results = rig.model.requests().iter().flat_map(|it| it.tool_results()).collect::<Vec<_>>();
    assert!(results[0].contains("finished"), "{results:?}");
}

#[test]
fn a_command_that_outlasts_the_drain_is_ended_and_not_repeated() {
    let mut rig = Rig::new("agent: {restart_drain_timeout: 0}\n");
    let sleep = format!("sleep 82.{}", std::process::id());
    rig.model.push([Step::terminal(format!("echo begun >> log; {sleep}"))]);
    let id = rig.start(json!({"input": "go"}));
    wait_until("the command", || rig.file("log") == "begun\n");
    assert!(rig.daemon.stop().success());
    assert_eq!(processes_with(&sleep), [0; 0]);

    rig.daemon = rig.home.start();
    assert_eq!(
        (rig.api.settled(&id)["status"].as_str(), rig.file("log").as_str()),
        (Some("completed"), "begun\n")
    );
    assert!(rig.model.last_tool_result().contains("outcome is unknown"));
}

#[test]
fn runs_wait_and_watch_follow_a_run_through_a_restart() {
    let mut rig = Rig::new("");
    let flagged = json!({"command": FLAGGED});
    rig.model.push([Step::text("remark").and_call("terminal", flagged), Step::text("the answer")]);
    let id = rig.start(json!({"input": "go"}));
    let follow = |verb: &str| {
        let mut command = rig.home.command("hermesctl");
        command.args(["runs", verb, &id, "--json"]);
        Daemon::spawn(command)
    };
    let (mut waiter, mut watcher) = (follow("wait"), follow("watch"));
    watcher.wait_for_log("remark");
    waiter.wait_for_log("waiting for approval");
    rig.daemon.stop();
    rig.daemon = rig.home.start();
    rig.home.ctl(["runs", "approve", &id]).ok();
    assert!(waiter.wait().success() && waiter.log().contains("the answer"), "{}", waiter.log());
    assert!(watcher.wait().success() && watcher.log().contains(r#""type":"resumed""#));
    assert_eq!(watcher.log().matches("remark").count(), 1, "{}", watcher.log());
}

#[test]
fn what_only_this_daemon_knows_keeps_a_run_from_resuming() {
    let mut rig = Rig::new("runs: {on_restart: resume}\n");
    rig.api
        .post("/v1/runs", json!({"input": "go", "on_restart": "later"}))
        .assert_refused(400, "on_restart");
    rig.home.ctl(["config", "set", "SERVICE_TOKEN", "made-up-service-value"]).ok();
    let start = ["runs", "start", "--command", "true made-up-service-value; sleep 60"];
    let refused = rig.home.ctl(start.iter().chain(&["--on-restart", "resume"])).exits(1);
    assert!(refused.stderr.contains("holds a secret"), "{refused:?}");
    let with_secret = rig.home.ctl(start).ok();
    assert!(!query::<String>(&rig.home, "SELECT spec FROM run_specs").contains("made-up"));

    rig.model.push([Step::hang(), Step::hang()]);
    let declined =
        rig.api.post("/v1/runs", json!({"input": "go", "on_restart": "interrupt"})).run_id();
    let chat = json!({"stream": true, "messages": [{"role": "user", "content": "go"}]});
    rig.home.ctl(["config", "set", "gateway.api_server.on_disconnect", "continue"]).ok();
    let attached = rig.api.abandon("/v1/chat/completions", chat);
    rig.model.wait_for_requests(2);
    rig.crash();
    for id in [with_secret.trim(), &declined, &attached] {
        assert_eq!(rig.api.run(id)["status"], "interrupted");
    }
}

#[test]
fn setup_turns_the_recommended_settings_on_and_doctor_lists_those_that_are_off() {
    let rig = Rig::new("");
    assert!(rig.home.ctl(["doctor"]).stdout.contains("runs.on_restart"));
    rig.home.ctl(["setup", "--recommended"]).ok();
    assert_eq!(rig.home.ctl(["config", "get", "runs.on_restart"]).ok(), "resume\n");
    assert_eq!(rig.home.ctl(["config", "get", "gateway.api_server.openai_fields"]).ok(), "true\n");
    assert!(!rig.home.ctl(["doctor"]).stdout.contains("runs.on_restart"));
}

#[test]
fn a_restored_backup_does_not_do_the_work_of_its_live_runs_again() {
    let mut rig = Rig::new("");
    rig.model.push([Step::hang()]);
    let runs =
        ["working", "queued"].map(|input| rig.start(json!({"input": input, "session_id": "s"})));
    rig.model.wait_for_requests(1);
    rig.home.ctl(["backup", "-o", "saved.tar.gz"]).ok();
    rig.daemon.kill();

    for file in ["hermesd.db", "hermesd.db-wal", "hermesd.db-shm"] {
        let _ = std::fs::remove_file(rig.home.path().join(file));
    }
    let mut unpack = std::process::Command::new("tar");
    unpack.arg("-xzf").arg(rig.home.project().join("saved.tar.gz")).current_dir(rig.home.path());
    assert!(unpack.status().unwrap().success());
    rig.crash();
    for run in runs {
        assert_eq!(rig.api.settled(&run)["status"], "interrupted");
    }
    assert_eq!(rig.model.request_count(), 1);
}

#[test]
fn stored_runs_wait_for_a_broken_configuration_to_be_mended() {
    let mut rig = Rig::new("");
    let command = ["runs", "start", "--on-restart", "resume", "--in", ".", "--resume", "s"];
    rig.model.push([Step::hang()]);
    rig.start(json!({"input": "go", "session_id": "s"}));
    rig.model.wait_for_requests(1);
    let queued = rig.home.ctl(command.into_iter().chain(["--command", "echo ran > log"])).ok();
    rig.daemon.kill();
    let sound = rig.home.read("config.yaml");
    rig.home.write("config.yaml", format!("{sound}approvals: [\n"));
    rig.crash();

    let listed = rig.home.ctl(["runs", "list", "--status", "queued", "--json"]).json();
    assert_eq!((listed.as_array().unwrap().len(), rig.file("log").as_str()), (2, ""));
    rig.home.write("config.yaml", sound);
    rig.home.ctl(["runs", "wait", queued.trim()]).ok();
    assert_eq!(rig.file("log"), "ran\n");
}

#[test]
fn an_approved_command_does_not_run_without_the_exports_that_it_was_written_for() {
    let mut rig = Rig::new("");
    rig.model.push([Step::terminal("export OUT=inner"), Step::terminal(FLAGGED)]);
    let id = rig.start(json!({"input": "go"}));
    rig.approval(&id);
    rig.crash();
    rig.api.post(&format!("/v1/runs/{id}/approval"), json!({"choice": "once"})).json();
    assert_eq!(rig.api.settled(&id)["status"], "completed");
    assert!(rig.model.last_request().tool_results()[1].contains("Export them again"));
    assert!(!rig.home.project().join("approved").exists());
}

#[test]
fn a_crash_adds_only_the_end_to_a_run_that_cannot_resume() {
    let mut rig = Rig::new("");
    rig.model.push([Step::terminal(FLAGGED)]);
    let id = rig.api.start_run("go").run_id();
    rig.until_parked(1);
    rig.crash();
    assert_eq!(rig.names(&id), ["tool.started", "approval.request", "run.interrupted"]);
}
