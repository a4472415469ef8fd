//! `execute_code`.

use hermes_test_support::{Home, processes_with, wait_until};
use serde_json::{Value, json};

use super::{Agent, MASK, SECRET};

/// So that the scripts run where confinement is unavailable, too.
const ALLOW: &str = "command_allowlist: [execute_code]\n";

fn run(agent: &Agent, code: &str) -> Value {
    agent.call("execute_code", json!({"code": code}))
}

#[test]
#[ignore = "needs python3"]
fn a_script_calls_tools_amid_its_own_output() {
    let agent = Agent::with(Home::new(), ALLOW);
    agent.put("json.py", "raise SystemExit('shadowed')");
    agent.put("local.py", "NAME = 'from the project'");
    let result = run(
        &agent,
        r#"
import os, sys, threading, local
from hermes_tools import *
noise = threading.Thread(target=lambda: [os.write(2, b"noise") for _ in range(5000)])
noise.start()
print(write_file("big", "é\n" * 100000)["bytes_written"])
noise.join()
print(read_file("big", 2, limit=1)["content"], repr(sys.stdin.read()), local.NAME)
print(terminal("echo " + shell_quote("a  b"))["output"].strip(), json_parse('"\t"') == "\t")
os.system("echo child")
print("error" in read_file("absent"), __name__)
"#,
    );
    assert_eq!(
        result["output"], "300000\n2|é '' from the project\na  b True\nchild\nTrue __main__\n",
        "{result}"
    );
    assert_eq!((&result["status"], &result["tool_calls_made"]), (&json!("success"), &json!(4)));
    assert_eq!(result.get("error"), None);
}

#[test]
#[ignore = "needs python3"]
fn a_failure_shows_the_script_s_own_lines() {
    let agent = Agent::with(Home::new(), ALLOW);
    let failed = run(&agent, "print('before')\nraise ValueError('no good')");
    assert_eq!(
        (&failed["status"], &failed["exit_code"], &failed["output"]),
        (&json!("error"), &json!(1), &json!("before\n"))
    );
    let error = failed["error"].as_str().unwrap();
    assert!(
        error.contains("line 2")
            && error.contains("raise ValueError")
            && !error.contains("<string>"),
        "{error}"
    );
    assert!(run(&agent, "def (")["error"].as_str().unwrap().contains("SyntaxError"));
    assert_eq!(run(&agent, "raise SystemExit(7)")["exit_code"], 7);
}

#[test]
#[ignore = "needs python3"]
fn calls_obey_approvals_toolsets_and_the_limit() {
    let config = "approvals: {deny: ['echo forbidden*']}\ncode_execution: {max_tool_calls: 2}\nagent: {disabled_toolsets: [file]}\n";
    let agent = Agent::with(Home::new(), &format!("{ALLOW}{config}"));
    let result = run(
        &agent,
        r#"
import hermes_tools as t
print(hasattr(t, "read_file"), "BLOCKED" in t.terminal("echo forbidden")["error"])
print(t.terminal("true")["exit_code"], "max_tool_calls" in t.terminal("touch late")["error"])
"#,
    );
    assert_eq!(result["output"], "False True\n0 True\n", "{result}");
    assert!(!agent.path("late").exists());
}

#[test]
#[ignore = "needs python3"]
fn an_unconfined_script_needs_approval() {
    let agent = Agent::with(Home::new(), "terminal: {confine: \"off\"}\n");
    super::assert_refused(&run(&agent, "open('ran', 'w')"), "BLOCKED");
    assert!(!agent.path("ran").exists());
}

#[test]
#[ignore = "needs python3"]
fn only_grants_arrive_and_output_is_masked_before_it_is_cut() {
    let home = Home::new();
    home.write(".env", "OTHER_TOKEN=another-made-up-value\n");
    let agent =
        Agent::with(home, &format!("{ALLOW}terminal: {{env_passthrough: [SERVICE_TOKEN]}}\n"));
    let result = run(
        &agent,
        "import os\nprint(os.getenv('OTHER_TOKEN'))\nprint((os.environ['SERVICE_TOKEN'] + 'é') * 20000)",
    );
    let output = result["output"].as_str().unwrap();
    assert!(
        output.starts_with(&format!("None\n{MASK}é"))
            && output.ends_with("é\n")
            && output.len() < 50_200
    );
    assert!(
        !output.contains(&SECRET[..3]) && !output.contains("lue") && !output.contains('\u{FFFD}')
    );
    assert_eq!(
        (&result["stdout_truncated"], &result["stdout_bytes_total"]),
        (&json!(true), &json!(360_006))
    );
}

#[test]
#[ignore = "needs python3"]
fn a_timeout_ends_the_script_and_its_children() {
    let agent = Agent::with(Home::new(), &format!("{ALLOW}code_execution: {{timeout: 5}}\n"));
    let [own, called] = [1, 2].map(|n| format!("sleep 30{n}.{}", std::process::id()));
    let code = format!(
        "import os, hermes_tools\nos.system('setsid {own} &')\nprint('begun')\nhermes_tools.terminal('{called}')"
    );
    let result = run(&agent, &code);
    assert_eq!(
        (&result["status"], &result["output"]),
        (&json!("timeout"), &json!("begun\n")),
        "{result}"
    );
    wait_until("the children end", || {
        processes_with(&own).is_empty() && processes_with(&called).is_empty()
    });
}

#[test]
#[ignore = "needs python3"]
fn a_child_that_holds_the_output_open_delays_nothing() {
    let agent = Agent::with(Home::new(), ALLOW);
    let result =
        run(&agent, "import subprocess\nsubprocess.Popen(['sleep', '300'])\nprint('left')");
    assert_eq!((&result["status"], &result["output"]), (&json!("success"), &json!("left\n")));
}

#[test]
#[ignore = "needs python3"]
fn the_session_s_virtualenv_is_used_and_the_mode_chooses_the_directory() {
    let code = json!({"code": "import os, sys\nprint(os.listdir(), sys.prefix.endswith('env1'))"});
    for (mode, expected) in [("project", "['env1'] True\n"), ("strict", "[] True\n")] {
        let agent = Agent::with(Home::new(), &format!("{ALLOW}code_execution: {{mode: {mode}}}\n"));
        let activate =
            json!({"command": "python3 -m venv --without-pip env1 && . env1/bin/activate"});
        let [_, result] =
            agent.chat(&["--yolo"], [("terminal", activate), ("execute_code", code.clone())]);
        assert_eq!(result["output"], expected, "{result}");
    }
}
