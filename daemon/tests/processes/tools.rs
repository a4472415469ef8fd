//! The `terminal` and `process` tools, as a model uses them.

use hermes_test_support::{Home, ScriptedModel, Step};
use serde_json::{Value, json};

/// Makes the calls in one turn and gives their results. Each `process` call is about the job that
/// was started last, unless it names one.
fn results<const N: usize>(calls: [Value; N]) -> [Value; N] {
    let parse = |results: Vec<String>| -> Vec<Value> {
        results.iter().map(|result| serde_json::from_str(result).unwrap()).collect()
    };
    let model = ScriptedModel::respond(move |request| {
        let so_far = parse(request.tool_results());
        let Some(mut call) = calls.get(so_far.len()).cloned() else { return Step::text("done") };
        if call.get("action").is_none() {
            return Step::call("terminal", call);
        }
        if call.get("session_id").is_none() {
            call["session_id"] =
                so_far.iter().rev().find_map(|result| result.get("session_id")).cloned().into();
        }
        Step::call("process", call)
    });
    let home = Home::new();
    home.use_model(&model);
    let _daemon = home.start();
    home.ctl(["chat", "-q", "go"]).ok();
    parse(model.last_request().tool_results()).try_into().unwrap()
}

#[test]
fn terminal_gives_output_and_exit_code_or_says_why_not() {
    let [failed, elsewhere, on_pty, timed_out, too_long, masked] = results([
        json!({"command": "echo out; echo err >&2; exit 3"}),
        json!({"command": "pwd", "workdir": "/usr"}),
        json!({"command": "test -t 1", "pty": true}),
        json!({"command": "sleep 300", "timeout": 1}),
        json!({"command": "true", "timeout": 601}),
        json!({"command": "echo KEY=[hermesd:masked] >settings"}),
    ]);
    assert_eq!(failed, json!({"output": "out\nerr", "exit_code": 3, "error": null}));
    assert_eq!((&elsewhere["output"], &on_pty["exit_code"]), (&json!("/usr"), &json!(0)));
    assert_eq!(timed_out["exit_code"], 124);
    for refused in [too_long, masked] {
        assert_eq!((&refused["exit_code"], &refused["status"]), (&json!(-1), &json!("error")));
    }
}

#[test]
fn a_background_job_takes_input_and_is_read_by_the_page() {
    let [started, polled, written, _, waited, page, end, listed, again] = results([
        json!({"command": "seq $(cat)", "background": true, "notify_on_complete": true}),
        json!({"action": "poll"}),
        json!({"action": "submit", "data": "500"}),
        json!({"action": "close"}),
        json!({"action": "wait"}),
        json!({"action": "log", "offset": 10, "limit": 2}),
        json!({"action": "log", "limit": 1}),
        json!({"action": "list"}),
        json!({"action": "kill"}),
    ]);
    assert_eq!(started["session_id"].as_str().unwrap().len(), "proc_".len() + 12);
    assert!(started["notify_unsupported"].is_string());
    assert_eq!((&polled["status"], &written["bytes_written"]), (&json!("running"), &json!(4)));
    assert_eq!((&waited["status"], &waited["exit_code"]), (&json!("exited"), &json!(0)));
    assert_eq!((&page["output"], &page["showing"]), (&json!("11\n12"), &json!("lines 11-12")));
    assert_eq!((&end["output"], &end["total_lines"]), (&json!("500"), &json!(500)));
    assert_eq!(listed["processes"][0]["command"], "seq $(cat)");
    assert_eq!(again["status"], "already_exited");
}

#[test]
fn a_wait_times_out_and_a_kill_ends_the_job() {
    let [_, waited, killed, unknown] = results([
        json!({"command": "sleep 300", "background": true}),
        json!({"action": "wait", "timeout": 1}),
        json!({"action": "kill"}),
        json!({"action": "poll", "session_id": "proc_000000000000"}),
    ]);
    assert_eq!((&waited["status"], &unknown["status"]), (&json!("timeout"), &json!("not_found")));
    assert_eq!((&killed["status"], &killed["exit_code"]), (&json!("killed"), &json!(143)));
}

#[test]
fn what_is_typed_into_a_shell_needs_the_same_approval() {
    let flagged = "dd if=/dev/null of=marker";
    let [direct, _, typed] = results([
        json!({"command": flagged}),
        json!({"command": "cat # stands in for bash", "background": true}),
        json!({"action": "submit", "data": flagged}),
    ]);
    assert_eq!(direct["status"], "blocked");
    assert!(typed["error"].as_str().unwrap().starts_with("BLOCKED"), "{typed}");
}
