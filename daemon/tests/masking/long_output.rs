use std::path::Path;

use hermes_test_support::{Home, Step};
use serde_json::json;

use super::{Agent, MASK, text};

const CONFIG: &str = "tool_output: {max_bytes: 1000}\nterminal: {credential_files: [token.json]}";

fn numbers(last: usize) -> String {
    (1..=last).map(|number| format!("{number}\n")).collect()
}

#[test]
fn long_output_is_kept_whole_and_masked_until_its_session_or_the_daemon_ends() {
    let mut agent = Agent::start(Home::new(), CONFIG, "A_TOKEN=plain-made-up\n");
    assert_eq!(agent.terminal("seq 100").get("full_output_path"), None);
    let result = agent.terminal("seq 999; echo plain-made-up; seq 999");
    let path = text(&result["full_output_path"]);
    assert_eq!(agent.home.read(path), format!("{0}{MASK}\n{0}", numbers(999)));
    assert_eq!(agent.output(&format!("sed -n 1000p {path}")), MASK);

    agent.home.ctl(["sessions", "delete", "--yes", &agent.session().unwrap()]).ok();
    assert!(!Path::new(path).exists());

    // The calls below continue the newest run's session.
    agent.model.push([Step::text("hello")]);
    agent.home.ctl(["chat", "-Q", "-q", "a new session"]).ok();
    let job = json!({"command": "seq 60000", "background": true});
    // A chat would take its job with it when it exits.
    agent.model.push([Step::call("terminal", job), Step::text("started")]);
    let run = agent.home.ctl(["runs", "start", "go", "--resume", &agent.session().unwrap()]).ok();
    agent.home.ctl(["runs", "wait", run.trim()]).ok();
    let job = agent.model.last_tool_json()["session_id"].clone();
    let ended = agent.call("process", json!({"action": "wait", "session_id": job}));
    let path = text(&ended["full_output_path"]);
    assert!(agent.home.read(path) == numbers(60_000));
    agent.daemon.stop();
    assert!(!Path::new(path).exists());
}

#[test]
#[ignore = "needs user namespaces"]
fn a_confined_command_can_only_read_its_own_sessions_files() {
    let agent = Agent::start(Home::new(), CONFIG, "");
    let result = agent.terminal("seq 999");
    let path = text(&result["full_output_path"]);
    assert_ne!(agent.terminal(&format!("echo x >>{path}"))["exit_code"], 0);
    agent.home.ctl(["exec", "--", &format!("test -e {path}")]).exits(1);
}

#[test]
#[ignore = "needs python3"]
fn both_streams_of_a_script_are_kept() {
    let agent = Agent::start(Home::new(), "", "");
    let code = "import sys\nprint('o' * 60000)\nsys.exit('e' * 20000)";
    let result = agent.call("execute_code", json!({"code": code}));
    let length = |field: &str| agent.home.read(text(&result[field])).len();
    assert_eq!((length("full_output_path"), length("full_error_path")), (60_001, 20_001));
}
