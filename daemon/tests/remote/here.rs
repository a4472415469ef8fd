//! `chat --here`.

use std::path::Path;

use hermes_test_support::{
    API_KEY, Home, Signal, Step, Terminal, processes_with, wait_for, wait_until,
};
use serde_json::json;

use super::{FLAGGED, ask, assert_says, laptop, laptop_at};
use crate::http::server::{RUNS, Server, echoing_model};
use crate::postgresql::cluster::Cluster;

fn output_here(server: &Server, laptop: &Home, flags: &[&str], command: &str) -> String {
    ask(laptop, &[&["--here"][..], flags].concat(), &format!("$ {command}")).ok();
    let result = server.model.last_tool_json();
    result["output"].as_str().unwrap_or_else(|| panic!("{result}")).trim().to_owned()
}

fn is_clean(laptop: &Home) -> bool {
    std::fs::read_dir(laptop.user_dir().join(".cache/hermesd")).unwrap().next().is_none()
}

#[test]
fn commands_and_file_tools_act_in_the_callers_directory() {
    let server =
        Server::echoing("terminal: {backend: ssh, cwd: /usr}\ncompression: {enabled: false}\n");
    let laptop = laptop(&server);
    let large = "line\n".repeat(60_000);
    laptop.write(laptop.project().join("notes.txt"), "from the laptop\n");
    server.model.push([
        Step::call("read_file", json!({"path": "notes.txt"})),
        Step::call("write_file", json!({"path": "large.txt", "content": large})),
        Step::terminal("seq 60000; pwd"),
        Step::text("done"),
    ]);
    let ran = ask(&laptop, &["--here", "--checkpoints"], "work").exits(0);
    let request = server.model.last_request();
    let results = request.tool_results();
    assert!(results[0].contains("from the laptop"), "{results:?}");
    assert!(results[2].contains(&format!("60000\\n{}", laptop.project().display())));
    assert!(request.system().contains("on the user's own machine"));
    assert!(laptop.read(laptop.project().join("large.txt")) == large, "{ran:?}");
    wait_until("the copies to be removed", || is_clean(&laptop));

    let id = laptop.ctl(["runs", "list", "--json"]).json()[0]["id"].take();
    assert!(laptop.ctl(["runs", "diff", id.as_str().unwrap()]).ok().contains("b/large.txt"));
    assert_says(laptop.ctl(["runs", "undo", id.as_str().unwrap()]), 1, "caller");
}

#[test]
fn scripts_jobs_worktrees_and_checks_work_there() {
    let server = Server::echoing("");
    server.set("approvals.unattended_mode", "approve");
    let laptop = laptop(&server);
    output_here(
        &server,
        &laptop,
        &[],
        "git init -q; git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first",
    );
    server.model.push([
        Step::call("execute_code", json!({"code": "open('made', 'w').write('x')"})),
        Step::call("terminal", json!({"command": "sleep 86400.761", "background": true})),
        Step::text("done"),
    ]);
    ask(&laptop, &["--here", "--worktree", "--verify", "test -e made"], "work").ok();
    let id = laptop.ctl(["runs", "list", "--json"]).json()[0]["id"].take();
    let run = laptop.ctl(["runs", "show", id.as_str().unwrap(), "--json"]).json();
    let worktree = Path::new(run["outcome"]["receipt"]["worktree"].as_str().unwrap());
    assert!(worktree.starts_with(laptop.user_dir()) && worktree.join("made").exists(), "{run}");
    assert!(server.model.last_tool_result().contains("pid"));
    wait_until("the job to end", || processes_with("sleep 86400.761").is_empty());
}

#[test]
fn a_session_follows_its_caller_and_keeps_its_place_on_the_server() {
    let server = Server::echoing("");
    let (first, second) = (laptop(&server), laptop(&server));
    output_here(&server, &first, &[], "cd /usr");
    assert_eq!(output_here(&server, &second, &["-c"], "pwd"), second.project().to_str().unwrap());
    ask(&second, &["-c"], "$ pwd").ok();
    assert!(server.model.last_tool_result().contains(server.home.user_dir().to_str().unwrap()));
    assert_eq!(first.ctl(["sessions", "list", "--json"]).json().as_array().unwrap().len(), 1);
}

#[test]
fn no_secret_of_either_side_reaches_a_command() {
    let home = Home::new();
    home.write(".env", "DEPLOY_TOKEN=made-up-deploy-token\n");
    home.write("token.json", "made-up-file-token");
    home.write(
        "skills/ship/SKILL.md",
        "---\nname: ship\ndescription: d\n---\nUse made-up-deploy-token.\n",
    );
    let grants = "terminal: {env_passthrough: [DEPLOY_TOKEN], credential_files: [token.json]}\n";
    let server = Server::in_home(home, echoing_model(), grants);
    let laptop = laptop(&server).env("OWN_TOKEN", "made-up-own-token").env("WANTED", "yes");

    // Written to a file there, where nothing masks it.
    let command = "(env; find $HERMES_HOME -type f -exec cat {} +) > seen";
    output_here(&server, &laptop, &["--pass-env", "WANTED"], command);
    let seen = laptop.read(laptop.project().join("seen"));
    assert!(seen.contains("WANTED=yes") && seen.contains("name: ship"), "{seen}");
    assert!(!seen.contains("made-up"), "{seen}");
    assert_says(ask(&laptop, &["--here", "--pass-env", "HERMESD_API_KEY"], "hi"), 2, "--pass-env");
}

#[test]
fn a_command_cannot_read_the_key_from_hermesctl() {
    let server = Server::echoing("");
    let laptop = Home::of_ordinary_user().env("HERMESD_SERVER", server.api.url());
    let laptop = laptop.env("HERMESD_API_KEY", API_KEY);
    let command = "p=$$; until [ $(</proc/$p/comm) = hermesctl ]; do \
                   p=$(awk '/^PPid/ {print $2}' /proc/$p/status); done; wc -c /proc/$p/environ";
    assert!(output_here(&server, &laptop, &[], command).contains("Permission denied"));
}

#[test]
fn a_conversation_keeps_its_shell_and_jobs_and_asks_for_approval() {
    let server = Server::echoing("");
    let laptop = laptop(&server);
    ask(&laptop, &["--here"], FLAGGED).ok();
    assert!(server.model.last_tool_result().contains("BLOCKED"));

    let mut chat = Terminal::start(&laptop, &["chat", "--here"]);
    chat.say("$ mkdir sub; cd sub; export KEPT=1; sleep 86400.721 &").expect("ran it");
    chat.say(FLAGGED).expect("Allow?").send("o\r").expect("ran it");
    assert!(laptop.project().join("sub/marker").exists());

    chat.say("$ sleep 86400.72$((KEPT + 1))");
    wait_until("the command", || processes_with("sleep 86400.722").len() == 1);
    chat.send("\x03").expect("Stopped.");
    assert!(processes_with("sleep 86400.722").is_empty());
    // More turns than a connection has streams.
    for turn in 0..70 {
        chat.say(&format!("turn {turn}")).expect(&format!("re: turn {turn}"));
    }
    assert_eq!(processes_with("sleep 86400.721").len(), 1);
    assert_eq!(chat.say("/quit").exit_code(), Some(0));
    wait_until("the job to end", || processes_with("sleep 86400.721").is_empty());
}

/// Starts a command that leaves its process group, and waits until both parts run.
fn start_sleeping(laptop: &Home, seconds: &str) -> Terminal {
    let mut chat = Terminal::start(laptop, &["chat", "--here"]);
    chat.say(&format!("$ n={seconds}; setsid env -i sleep $n & sleep $n"));
    wait_until("the command", || processes_with(&format!("sleep {seconds}")).len() == 2);
    chat
}

#[test]
fn everything_ends_when_the_caller_is_killed() {
    let server = Server::echoing("");
    let laptop = laptop(&server);
    start_sleeping(&laptop, "86400.731").signal(Signal::SIGKILL);
    wait_until("its end", || processes_with("sleep 86400.731").is_empty() && is_clean(&laptop));
    wait_until("the run to stop", || server.api.get(RUNS).ok()["data"][0]["status"] == "cancelled");
}

#[test]
fn everything_ends_when_the_daemon_is_killed_and_nothing_resumes_on_the_server() {
    let mut server = Server::echoing("runs: {on_restart: resume}\n");
    let laptop = laptop(&server);
    let mut chat = start_sleeping(&laptop, "86400.741");
    server.restart();
    wait_until("its end", || processes_with("sleep 86400.741").is_empty());
    wait_until("the run to end", || {
        server.api.get(RUNS).ok()["data"][0]["status"] == "interrupted"
    });
    chat.expect("was lost").say("$ touch again").expect("ran it");
    assert!(laptop.project().join("again").exists());
}

#[test]
fn a_wall_that_cannot_be_raised_there_refuses_it_unless_the_operator_allows_that() {
    for (setting, value) in [
        ("terminal.filesystem", "workspace"),
        ("terminal.network", "none"),
        ("terminal.confine", "required"),
        ("terminal.max_processes", "50"),
        ("terminal.split_runtime", "deny"),
    ] {
        let server = Server::echoing("");
        server.set(setting, value);
        let laptop = laptop(&server);
        assert_says(ask(&laptop, &["--here"], "$ true"), 1, setting);
        assert_eq!(server.model.request_count(), 0);
        server.set("terminal.split_runtime", "allow");
        assert_eq!(
            output_here(&server, &laptop, &[], "echo $HOME"),
            laptop.user_dir().to_str().unwrap()
        );
    }
}

#[test]
fn it_works_through_the_socket_too() {
    let server = Server::echoing("terminal: {backend: ssh}\n");
    assert_eq!(
        output_here(&server, &server.home, &[], "pwd"),
        server.home.project().to_str().unwrap()
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_run_stays_with_its_callers_replica_and_is_answered_on_another() {
    let cluster = Cluster::<2>::start(echoing_model(), "");
    let [one, other] = cluster.apis();
    let laptop = laptop_at(&one.url(), API_KEY);
    let mut chat = Terminal::start(&laptop, &["chat", "--here"]);
    chat.say(FLAGGED).expect("Allow?");
    let id = wait_for("the run", || {
        Some(other.get(RUNS).ok()["data"][0]["run_id"].as_str()?.to_owned())
    });
    wait_until("the run to be parked", || {
        cluster.replicas[0].home.ctl(["status", "--json"]).json()["replicas"]
            .as_array()
            .is_some_and(|all| all.iter().all(|it| it["working_runs"] == 0))
    });
    other.control(&id, "approval", json!({"choice": "once"})).ok();
    chat.expect("ran it");
    assert!(laptop.project().join("marker").exists());

    ask(&laptop, &["--here", "-c", "--server", &other.url()], "$ touch second").ok();
    assert!(laptop.project().join("second").exists());
    assert!(cluster.model.last_request().contains("of=marker"));
}
