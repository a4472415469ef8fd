//! `hermesctl mcp add`, `test`, `login` and `remove`; OAuth against the official SDK's server.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use hermes_test_support::{Home, ScriptedModel, Step, free_port, run};
use serde_json::{Value, json};

use super::mcp::{SERVER, call, listed, results};
use super::mcp_official::{start_server, use_everything};
use super::{ask, home_with};

const TOKENS: &str = "mcp-tokens/t.json";

#[test]
fn a_server_is_added_tested_replaced_and_removed_and_the_file_keeps_its_comments() {
    let (home, before) = (Home::new(), "# Mine\nagent:\n  max_turns: 5 # few\n");
    home.write("config.yaml", before);
    let _daemon = home.start();
    let add = "mcp add t --command bash --env OWN=7 --args --".split(' ').chain([SERVER, "-x"]);
    assert!(home.ctl(add.clone()).ok().contains("mcp__t__detail"));
    let entry = json!({"command": "bash", "args": [SERVER, "-x"], "env": {"OWN": "7"}});
    assert_eq!(home.ctl(["config", "get", "--json", "mcp_servers.t"]).json(), entry);
    assert_eq!(home.ctl(["mcp", "test", "t", "--json"]).json()["state"], "connected");
    assert!(home.ctl(add).exits(1).stderr.contains("--force"));
    assert!(home.ctl(["mcp", "login", "t"]).exits(1).stderr.contains("auth: oauth"));

    let closed = format!("http://127.0.0.1:{}/mcp", free_port());
    let replace = ["mcp", "add", "t", "--force", "--url", &closed, "--auth", "header"];
    let ran = home.ctl_with_input(replace, b"made-up-mcp-token\n").exits(0);
    assert!(ran.stderr.contains("t is not connected"), "{ran:?}");
    assert!(home.read(".env").contains("MCP_T_API_KEY=made-up-mcp-token"));
    let file = home.read("config.yaml");
    assert!(file.contains("Bearer ${MCP_T_API_KEY}") && !file.contains("bash"), "{file}");
    home.ctl(["mcp", "test", "t"]).exits(1);

    home.ctl(["mcp", "remove", "t"]).ok();
    assert!(home.read("config.yaml").starts_with(before));
    for action in ["remove", "test", "login"] {
        assert!(home.ctl(["mcp", action, "t"]).exits(1).stderr.contains("no MCP server named"));
    }
    home.ctl(["mcp", "add", "t"]).exits(2);
    home.ctl(["mcp", "add", "t", "--url", "localhost/mcp"]).exits(2);
}

#[test]
fn a_server_cannot_replace_or_delete_the_login_of_one_with_a_like_name() {
    let home = Home::new();
    let entry = format!("{{url: 'http://127.0.0.1:{}/mcp', auth: oauth}}", free_port());
    home.write("config.yaml", format!("mcp_servers:\n  t: {entry}\n  t_: {entry}\n"));
    home.write(TOKENS, r#"{"access_token": "made-up-access-token"}"#);
    let _daemon = home.start();
    let refused = home.ctl(["mcp", "login", "t_"]).exits(1).stderr;
    assert!(refused.contains("with t; rename one"), "{refused}");
    home.ctl(["mcp", "remove", "t_"]).ok();
    assert_eq!(tokens(&home)["access_token"], "made-up-access-token");
    assert!(home.ctl(["mcp", "remove", "t"]).ok().contains("and its login"));
}

/// With `pastes`, the browser cannot reach the daemon, and the user pastes where it ended.
fn log_in(home: &Home, pastes: bool) {
    let mut command = home.command("hermesctl");
    command.args(["mcp", "login", "t"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut login = command.stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(login.stdout.take().unwrap()).lines().map(Result::unwrap);
    let page = lines.next().expect("no page was named");
    let browse = |options: &[&str]| {
        run(Command::new("curl").args(["-fsS", "--noproxy", "*", &page]).args(options), b"").ok()
    };
    if pastes {
        let address = browse(&["-w", "%{redirect_url}"]);
        writeln!(login.stdin.as_mut().unwrap(), "{address}").unwrap();
    } else {
        assert!(browse(&["-L"]).contains("close this page"));
    }
    let rest: Vec<_> = lines.collect();
    assert!(login.wait().unwrap().success(), "{rest:?}");
    assert!(rest.iter().any(|line| line.contains("mcp__t__add")), "{rest:?}");
}

fn tokens(home: &Home) -> Value {
    serde_json::from_str(&home.read(TOKENS)).unwrap()
}

fn a_login_lasts_and_is_renewed(transport: &str, path: &str, pastes: bool) {
    let (model, port) = (ScriptedModel::always(Step::text("ok")), free_port());
    let (home, _server) = (home_with(&model, ""), start_server(port, &[path, "oauth"]));
    let mut daemon = home.start();
    let url = format!("http://127.0.0.1:{port}{path}");
    home.ctl(["mcp", "add", "t", "--url", &url, "--transport", transport, "--auth", "oauth"]).ok();
    assert!(home.ctl(["mcp", "test", "t"]).exits(1).stderr.contains("hermesctl mcp login t"));
    let wrong = home.ctl_with_input(["mcp", "login", "t"], b"/callback?code=1&state=2\n").exits(1);
    assert!(wrong.stderr.contains("not from this login"), "{wrong:?}");
    assert_eq!(home.read(TOKENS), "");

    log_in(&home, pastes);
    use_everything(&home, &model);
    let mode = home.path().join(TOKENS).metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);

    let first = tokens(&home);
    let add = || Step::call("mcp__t__add", json!({"a": 1, "b": 2}));
    let show = Step::terminal(format!("echo {}", first["access_token"]));
    model.push([call("expire_tokens"), add(), show]);
    ask(&home, "go").ok();
    assert_eq!(results(&model)[1]["result"], "3");
    assert!(model.last_tool_result().contains("[hermesd:masked]"));
    let mut second = tokens(&home);
    assert_ne!(first["refresh_token"], second["refresh_token"]);

    // Python Hermes's file has no origin, and its home may have no metadata.
    daemon.stop();
    second["expires_at"] = json!(1.5);
    second.as_object_mut().unwrap().remove("server_origin");
    home.write(TOKENS, second.to_string());
    std::fs::remove_file(home.path().join("mcp-tokens/t.meta.json")).unwrap();
    let _daemon = home.start();
    home.ctl(["mcp", "test", "t"]).ok();
    assert_ne!(second["access_token"], tokens(&home)["access_token"]);

    let other = format!("http://127.0.0.1:{}{path}", free_port());
    home.ctl(["config", "set", "mcp_servers.t.url", &other]).ok();
    assert!(listed(&home)["error"].as_str().unwrap().contains("needs a login"));
    assert!(home.ctl(["mcp", "remove", "t"]).ok().contains("and its login"));
    assert_eq!(home.path().join("mcp-tokens").read_dir().unwrap().count(), 0);
}

#[test]
#[ignore = "needs the mcp Python package"]
fn over_http_with_a_browser_on_this_machine() {
    a_login_lasts_and_is_renewed("http", "/mcp", false);
}

#[test]
#[ignore = "needs the mcp Python package"]
fn over_sse_with_a_pasted_address() {
    a_login_lasts_and_is_renewed("sse", "/sse", true);
}
