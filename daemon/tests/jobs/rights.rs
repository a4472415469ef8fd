//! A job has no more rights than the key or the run that wrote it.

use serde_json::{Value, json};

use super::{JOBS, after_firing, assert_says, create, cron, outputs, server, show};
use crate::http::client::{Client, find};
use crate::http::server::{Server, id_of};

/// Flagged, and harmless: the directory does not exist.
const FLAGGED: &str = r#"call terminal {"command": "rm -r no-such-directory; echo went-ahead"}"#;

fn key(server: &Server, arguments: &str) -> Client {
    let printed = server.home.ctl(["keys", "create"].into_iter().chain(arguments.split(' '))).ok();
    server.api.key(printed.trim())
}

fn post(client: &Client, prompt: &str) -> String {
    id_of(
        &client.post(JOBS, json!({"name": "n", "schedule": "1h", "prompt": prompt})).ok()["job"],
        "id",
    )
}

/// The result of a `cronjob` call in a one-shot chat with these flags.
fn tool(server: &Server, flags: &[&str], arguments: Value) -> Value {
    let prompt = format!("call cronjob {arguments}");
    server.home.ctl(["chat", "-Q", "-q", &prompt].iter().chain(flags)).json()
}

/// The tools that a run of the job is offered.
fn tools_of(server: &Server, job: &str) -> Vec<String> {
    cron(&server.home, &["run", job]).ok();
    server.model.last_request().tool_names()
}

#[test]
fn the_tool_is_offered_only_where_it_is_named() {
    let server = server("");
    let is_offered = || server.model.last_request().tool_names().contains(&"cronjob".to_owned());
    for (toolsets, expected) in [("all", false), ("hermes-cli", false), ("all,cronjob", true)] {
        server.home.ctl(["chat", "-Q", "-q", "hi", "-t", toolsets]).ok();
        assert_eq!(is_offered(), expected, "{toolsets}");
    }
    server.api.run_to_end(json!({"input": "hi", "toolsets": ["cronjob"]}));
    assert!(!is_offered());
    server.set("platform_toolsets.api_server", "[cronjob]");
    let frames = server.api.run_to_end(json!({"input": r#"call cronjob {"action": "list"}"#}));
    assert_eq!(find(&frames, "run.completed")["output"], r#"{"success":true,"count":0,"jobs":[]}"#);
}

#[test]
fn a_runs_job_has_its_tools_and_limits() {
    let server = server("");
    server.home.write("scripts/a.sh", "echo a");
    let flags = ["-t", "cronjob,todo", "--max-turns", "5"];
    let new = json!({"action": "create", "schedule": "30m", "prompt": "hi", "name": "Mine"});
    let made = tool(&server, &flags, new.clone());
    assert_says(&made["message"], "It fires once, at ");
    assert_eq!(made["job"]["repeat"], "once");
    assert_eq!(tools_of(&server, "mine"), ["todo"]);

    for (field, value, problem) in [
        ("script", "a.sh", "needs the terminal toolset"),
        ("deliver", "telegram:123", "home channels"),
        ("model", "large", "only the user"),
    ] {
        let mut asked = new.clone();
        asked[field] = value.into();
        assert_says(&tool(&server, &flags, asked)["error"], problem);
    }

    let operators = create(&server.home, &["1h", "hi", "--toolsets", "todo", "--max-turns", "5"]);
    let change = json!({"action": "update", "job_id": operators, "prompt": "changed", "enabled_toolsets": []});
    assert_eq!(tool(&server, &flags, change)["success"], true);
    assert_eq!(tools_of(&server, &operators), ["todo"]);
    cron(&server.home, &["edit", &operators, "--prompt", "again"]).ok();
    assert_eq!(tools_of(&server, &operators), ["todo"]);
    cron(&server.home, &["edit", &operators, "--adopt"]).ok();
    assert!(tools_of(&server, &operators).contains(&"terminal".to_owned()));

    for (action, state) in [("pause", "paused"), ("resume", "scheduled")] {
        let changed = tool(&server, &flags, json!({"action": action, "job_id": "Mine"}));
        assert_eq!(changed["job"]["state"], state);
    }
    tool(&server, &flags, json!({"action": "run", "job_id": "Mine"}));
    after_firing(&server.home, "mine", 2);
    let removed = tool(&server, &flags, json!({"action": "remove", "job_id": "Mine"}));
    assert_eq!(removed["removed_job"]["id"], made["job_id"]);
}

#[test]
fn a_walled_run_cannot_give_its_job_another_directory() {
    let server = server("terminal: {filesystem: workspace}\n");
    let new =
        |workdir| json!({"action": "create", "schedule": "1h", "prompt": "hi", "workdir": workdir});
    let (own, flags) = (server.home.project(), ["-t", "cronjob"]);
    assert_says(&tool(&server, &flags, new(own.join("..")))["error"], "workdir can only be");
    assert_eq!(tool(&server, &flags, new(own))["success"], true);
}

#[test]
fn cron_mode_decides_on_flagged_commands_if_the_author_could() {
    let server = server("approvals: {unattended_mode: deny}\n");
    let run = |job: &str| cron(&server.home, &["run", job]).ok();
    let operators = create(&server.home, &["1h", FLAGGED]);
    assert_says(run(&operators), "approvals.cron_mode");
    server.set("approvals.cron_mode", "approve");
    assert_says(run(&operators), "went-ahead");

    let new = json!({"action": "create", "schedule": "1h", "prompt": FLAGGED});
    let careful = tool(&server, &["-t", "cronjob,terminal"], new.clone());
    assert_says(&careful["warnings"], "--adopt");
    assert_says(run(&id_of(&careful, "job_id")), "BLOCKED");
    let bold = tool(&server, &["-t", "cronjob,terminal", "--yolo"], new);
    assert_says(run(&id_of(&bold, "job_id")), "went-ahead");
    assert_says(run(&post(&key(&server, "ci --user owner"), FLAGGED)), "BLOCKED");
    cron(&server.home, &["edit", &operators, "--approvals", "deny"]).ok();
    assert_says(run(&operators), "BLOCKED");
}

#[test]
fn a_keys_job_follows_its_policy_and_ends_with_it() {
    let server = server("platform_toolsets: {api_server: [todo, session_search]}\n");
    let home = &server.home;
    assert_eq!(tools_of(&server, &post(&server.api, "hi")), ["session_search", "todo"]);
    let alice = key(&server, "laptop --user alice");
    let id = post(&alice, "hi");
    home.ctl(["keys", "update", "laptop", "--toolsets", "todo"]).ok();
    assert_eq!(tools_of(&server, &id), ["todo"]);
    let run = id_of(&show(home, &id)["last"], "run_id");
    assert_eq!(alice.run(&run)["status"], "completed");
    alice.patch(&format!("{JOBS}/{id}"), json!({"deliver": "telegram"})).expect(403);
    let admin = key(&server, "boss --scopes run,read,admin");
    admin.patch(&format!("{JOBS}/{id}"), json!({"prompt": "mine"})).expect(403);
    admin.post(&format!("{JOBS}/{id}/run"), json!({"prompt": "mine"})).expect(403);

    home.ctl(["keys", "revoke", "laptop"]).ok();
    let asked = server.model.request_count();
    cron(home, &["edit", &id, "--schedule", "every 1h"]).ok();
    assert_says(cron(home, &["run", &id]).exits(1).stderr, "has been revoked");
    cron(home, &["edit", &id, "--schedule", "0s"]).ok();
    let job = after_firing(home, &id, 2);
    assert_says(&job["last"]["error"], "the key laptop has been revoked");
    assert_eq!((&job["last"]["run_id"], server.model.request_count()), (&Value::Null, asked));

    let phone = key(&server, "phone --user alice");
    phone.patch(&format!("{JOBS}/{id}"), json!({"schedule": "0s", "enabled": true})).expect(403);
    let renewed = json!({"schedule": "0s", "enabled": true, "prompt": "hi"});
    phone.patch(&format!("{JOBS}/{id}"), renewed).ok();
    assert_eq!(after_firing(home, &id, 3)["last"]["status"], "completed");
}

#[test]
fn not_even_a_failure_goes_to_a_chat_that_the_key_has_lost() {
    let server = server("");
    let (home, alice) = (&server.home, key(&server, "alice --deliver telegram:1"));
    let new = json!({"name": "n", "schedule": "1h", "prompt": "hi", "deliver": "telegram:1"});
    let id = id_of(&alice.post(JOBS, new).ok()["job"], "id");
    home.ctl(["keys", "update", "alice", "--deliver", "telegram:2"]).ok();
    assert_says(cron(home, &["run", &id]).exits(1).stderr, "may not send to telegram:1");
    assert_eq!(home.ctl(["deliveries", "list", "--json"]).json(), json!([]));
}

#[test]
fn a_users_script_is_their_own() {
    let server = server("");
    server.home.write("scripts/a.sh", "echo operators");
    let alice = key(&server, "alice");
    let new = json!({"name": "n", "schedule": "1h", "script": "a.sh", "no_agent": true});
    let id = id_of(&alice.post(JOBS, new).ok()["job"], "id");
    assert_says(cron(&server.home, &["run", &id]).exits(1).stderr, "No such file");
    let write = r#"call write_file {"path": "scripts/a.sh", "content": "echo hers"}"#;
    alice.run_to_end(json!({"input": write}));
    assert_eq!(cron(&server.home, &["run", &id]).ok(), "hers\n");
}

#[test]
fn a_key_that_loses_the_approve_scope_loses_cron_mode() {
    let server = server("approvals: {unattended_mode: deny, cron_mode: approve}\n");
    let id = post(&key(&server, "ci --user owner --scopes run,read,approve"), FLAGGED);
    assert_says(cron(&server.home, &["run", &id]).ok(), "went-ahead");
    server.home.ctl(["keys", "update", "ci", "--scopes", "run,read"]).ok();
    assert_says(cron(&server.home, &["run", &id]).ok(), "BLOCKED");
}

#[test]
fn the_name_of_a_firings_session_cannot_be_known_beforehand() {
    let server = server("");
    let id = create(&server.home, &["1h", "hi"]);
    let marks = [(); 2].map(|()| {
        cron(&server.home, &["run", &id]).ok();
        let run = server.api.run(&id_of(&show(&server.home, &id)["last"], "run_id"));
        id_of(&run, "session_id").rsplit('_').next().unwrap().to_owned()
    });
    assert_eq!(marks[0].len(), 16);
    assert_ne!(marks[0], marks[1]);
}

#[test]
fn a_walled_runs_job_does_not_get_the_configured_directory() {
    let server = server("terminal: {filesystem: workspace}\n");
    let other = tempfile::tempdir().unwrap();
    server.set("terminal.cwd", other.path().to_str().unwrap());
    let own = server.home.project();
    let flags = ["-t", "cronjob", "--in", own.to_str().unwrap()];
    let new = json!({"action": "create", "schedule": "1h", "prompt": "hi"});
    let id = id_of(&tool(&server, &flags, new), "job_id");
    let workdir = || server.api.get(&format!("{JOBS}/{id}")).ok()["job"]["workdir"].take();
    assert_eq!(workdir(), json!(own));
    let cleared = tool(&server, &flags, json!({"action": "update", "job_id": id, "workdir": ""}));
    assert_eq!((&cleared["success"], workdir()), (&json!(true), json!(own)));
}

#[test]
fn a_narrow_run_or_key_cannot_touch_a_job_with_more_rights() {
    let server = server("");
    let id = create(&server.home, &["1h", "hi"]);
    let before = show(&server.home, &id);
    for action in ["run", "update", "pause", "resume", "remove"] {
        let asked = json!({"action": action, "job_id": id, "schedule": "2h"});
        let refused = tool(&server, &["-t", "cronjob,todo"], asked);
        assert_says(&refused["error"], "toolset, which this caller lacks");
    }
    let pause = json!({"action": "pause", "job_id": id});
    let limited = tool(&server, &["-t", "all,cronjob", "--max-turns", "5"], pause.clone());
    assert_says(&limited["error"], "a higher limit");
    let (narrow, path) = (key(&server, "ci --user owner --toolsets todo"), format!("{JOBS}/{id}"));
    narrow.post(&format!("{path}/run"), json!({})).expect(403);
    narrow.patch(&path, json!({"schedule": "2h"})).expect(403);
    narrow.delete(&path).expect(403);
    assert_eq!(show(&server.home, &id), before);
    assert_eq!(tool(&server, &["-t", "all,cronjob"], pause)["job"]["state"], "paused");
}

#[test]
fn a_chat_with_a_backend_of_its_own_makes_no_job() {
    let server = server("");
    let prompt = r#"call cronjob {"action": "create", "schedule": "1h", "prompt": "hi"}"#;
    let mut chat = server.home.command("hermesctl");
    chat.args(["chat", "-Q", "-q", prompt, "-t", "cronjob"]).env("TERMINAL_ENV", "docker");
    assert_says(&hermes_test_support::run(&mut chat, b"").json()["error"], "TERMINAL_ENV");
    assert_eq!(server.api.get(JOBS).ok(), json!({"jobs": []}));
}

#[test]
fn a_name_is_no_way_into_a_chat_that_the_key_may_not_send_to() {
    let server = server("");
    let alice = key(&server, "laptop --user alice --deliver telegram:1");
    let new = json!({"name": "n", "schedule": "1h", "prompt": "hi", "deliver": "telegram:1"});
    let path = format!("{JOBS}/{}", id_of(&alice.post(JOBS, new).ok()["job"], "id"));
    for other in ["phone --user alice", "boss --scopes run,read,admin"] {
        key(&server, other).patch(&path, json!({"name": "my message"})).expect(403);
    }
    assert_eq!(alice.patch(&path, json!({"name": "new"})).ok()["job"]["name"], "new");
}

#[test]
fn a_users_own_secret_is_masked_in_their_jobs_output() {
    let (server, secret) = (server(""), "made-up-value-of-alice");
    let alice = key(&server, "alice");
    server.home.ctl_with_input(["users", "secret", "set", "alice", "OWN"], secret.as_bytes()).ok();
    let id = post(&alice, &format!("use {secret}"));
    cron(&server.home, &["run", &id]).ok();
    let written = outputs(&server.home, &id).concat();
    assert!(written.contains("use [hermesd:masked]") && !written.contains(secret), "{written}");
}

#[test]
fn doctor_names_a_scheduled_job_whose_key_is_revoked() {
    let server = server("");
    let (home, id) = (&server.home, post(&key(&server, "laptop --user alice"), "hi"));
    assert!(!home.ctl(["doctor"]).stdout.contains(&id));
    home.ctl(["keys", "revoke", "laptop"]).ok();
    let found = home.ctl(["doctor"]).stdout;
    assert_says(&found, "the key laptop has been revoked");
    assert_says(&found, &format!("cron edit {id} --adopt` with a key made with `--user alice`"));
    cron(home, &["pause", &id]).ok();
    assert!(!home.ctl(["doctor"]).stdout.contains(&id));
}

#[test]
fn a_revoked_keys_job_is_called_paused_only_if_it_has_a_time_left() {
    let server = server("");
    let (home, alice) = (&server.home, key(&server, "alice"));
    let once = post(&alice, "hi");
    home.ctl(["keys", "revoke", "alice"]).ok();
    cron(home, &["edit", &once, "--schedule", "0s"]).ok();
    let job = after_firing(home, &once, 1);
    assert_eq!(job["state"], "completed");
    assert_says(&job["last"]["error"], "no run was started: ");
    assert!(!cron(home, &["show", &once]).ok().contains("paused"));

    cron(home, &["edit", &once, "--schedule", "every 1h"]).ok();
    assert_eq!(show(home, &once)["state"], "paused");
}
