//! A changed `terminal.timeout` holds for the very next command.

use std::fs;

use hermes_test_support::{Gate, ScriptedModel, Step, wait_until};

use super::{exec, homes};

#[test]
fn a_set_applies_in_the_same_session() {
    for home in homes() {
        let _daemon = home.start();
        exec(&home, "export KEPT=yes; sleep 1.2").ok();
        home.ctl(["config", "set", "terminal.timeout", "1"]).ok();
        assert!(exec(&home, "echo $KEPT; sleep 300").exits(124).stdout.starts_with("yes\n"));
        assert!(home.read(".env").contains("TERMINAL_TIMEOUT=1\n"));
    }
}

#[test]
fn a_set_applies_in_mid_run() {
    for home in homes() {
        let gate = Gate::new();
        let model = ScriptedModel::start([
            Step::terminal("sleep 1.2"),
            Step::terminal("sleep 300").after(&gate),
            Step::text("done"),
        ]);
        home.use_model(&model);
        let _daemon = home.start();
        let run = home.ctl(["runs", "start", "go"]).ok();
        model.wait_for_requests(2);
        assert_eq!(model.last_tool_json()["exit_code"], 0);

        home.ctl(["config", "set", "terminal.timeout", "1"]).ok();
        gate.open();
        home.ctl(["runs", "wait", run.trim()]).ok();
        assert_eq!(model.last_tool_json()["exit_code"], 124);
        assert!(model.last_tool_result().contains("timed out after 1 s"));
    }
}

#[test]
fn an_editors_saves_apply_twice_in_a_row() {
    for home in homes() {
        home.write("config.yaml", "terminal:\n  timeout: 500\n");
        let _daemon = home.start();
        for seconds in [2, 1] {
            let draft = home.write("config.yaml~", format!("terminal:\n  timeout: {seconds}\n"));
            fs::rename(draft, home.path().join("config.yaml")).unwrap();
            let mirror = format!("TERMINAL_TIMEOUT={seconds}\n");
            wait_until(".env to follow", || home.read(".env").contains(&mirror));
            let ran = exec(&home, "echo $TERMINAL_TIMEOUT; sleep 300").exits(124);
            assert!(ran.stdout.starts_with(&format!("{seconds}\n")), "{ran:?}");
        }
    }
}
