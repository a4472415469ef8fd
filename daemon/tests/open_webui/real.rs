//! The real Open WebUI in Chromium, with two users. `.ci/open-webui/run` installs it.

use std::path::{Path, PathBuf};
use std::process::Command;

use hermes_test_support::{Daemon, Home, Recorded, ScriptedModel, Step, free_port};
use serde_json::{Value, json};

use crate::http::server::Server;

const SECRET: &str = "made-up-secret-that-signs-forwarded-users";

/// The model that `two_users.py` expects.
fn reply(request: &Recorded) -> Step {
    let prompt = request.last_user_text();
    if request.tool_names().is_empty() {
        let all = json!({"title": "Tide tables", "tags": ["Tides"], "follow_ups": ["And then?"]});
        return Step::text(all.to_string());
    }
    match (request.last_tool_result().filter(|_| request.ends_with_tool_result()), prompt.as_str())
    {
        (Some(result), _) if result.contains("BLOCKED") => Step::text("That was refused."),
        (Some(result), _) => {
            let result: Value = serde_json::from_str(&result).unwrap();
            Step::text(format!("The output is ({})", result["output"].as_str().unwrap().trim()))
        }
        (None, "Write a note") => Step::terminal("echo high-water > note.txt; ls"),
        (None, "List my files") => Step::terminal("ls"),
        (None, "Make a marker") => Step::text("I will use dd.").and_call(
            "terminal",
            json!({"command": "dd if=/dev/null of=marker status=none; ls -m"}),
        ),
        (None, _) => Step::text(format!("re: {prompt}")),
    }
}

fn program(name: &str, home: &Home) -> Command {
    let environment = std::env::var_os("HERMESD_TEST_OPEN_WEBUI").expect("use .ci/open-webui/run");
    let mut command = Command::new(PathBuf::from(environment).join("bin").join(name));
    command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", home.user_dir());
    command.current_dir(home.project());
    command
}

#[test]
#[ignore = "needs Open WebUI and Chromium"]
fn opt_in_two_users_chat_see_tools_and_approve() {
    let settings =
        format!("api_server: {{chat_approvals: admins, forwarded_user_secret: {SECRET}}}\n");
    let server = Server::with(ScriptedModel::respond(reply), &settings);
    let create = ["keys", "create", "webui", "--forwards-users", "--scopes", "run,read,approve"];
    let key = server.home.ctl(create).ok();

    let (host, port, api) = (Home::new(), free_port(), server.api.url() + "/v1");
    let mut serve = program("open-webui", &host);
    serve.args(["serve", "--host", "127.0.0.1", "--port", &port.to_string()]).envs([
        // What docs/open-webui.md gives.
        ("OPENAI_API_BASE_URL", api.as_str()),
        ("OPENAI_API_KEY", key.trim()),
        ("ENABLE_FORWARD_USER_INFO_HEADERS", "true"),
        ("FORWARD_USER_INFO_HEADER_JWT_SECRET", SECRET),
        ("OPENAI_API_CONFIGS", r#"{"0": {"headers": {"X-Hermes-Task": "{{TASK}}"}}}"#),
        ("BYPASS_MODEL_ACCESS_CONTROL", "true"),
        // It downloads nothing, and needs no local models.
        ("OFFLINE_MODE", "true"),
        ("ANONYMIZED_TELEMETRY", "false"),
        ("ENABLE_OLLAMA_API", "false"),
        ("ENABLE_MEMORIES", "false"),
        ("RAG_EMBEDDING_ENGINE", "openai"),
        ("RAG_OPENAI_API_BASE_URL", api.as_str()),
        ("DATA_DIR", host.path().to_str().unwrap()),
    ]);
    let _open_webui = Daemon::spawn(serve);

    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut drive = program("python", &host);
    drive.arg(tests.join("tests/open_webui/two_users.py")).arg(format!("http://127.0.0.1:{port}"));
    assert!(drive.arg(tests.join("../target/open-webui")).status().unwrap().success());

    let sessions = server.home.ctl(["sessions", "list", "--json"]).json();
    assert_eq!(sessions.as_array().unwrap().len(), 2, "{sessions:#}");
    let requests = server.model.requests();
    let tasks: Vec<_> = requests.iter().filter(|it| it.tool_names().is_empty()).collect();
    assert!(tasks.len() >= 6 && tasks.iter().all(|task| task.system().is_empty()));
    let runs = server.home.ctl(["runs", "list", "--json", "-n", "100"]).json();
    let turns = runs.as_array().unwrap().iter().filter(|run| run["source"] != "client_task");
    assert_eq!(turns.count(), 5, "{runs:#}");
}
