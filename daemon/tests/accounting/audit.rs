use hermes_test_support::{Home, wait_until};
use serde_json::{Value, json};

use super::{ended, report, with_key};
use crate::http::client::assert_has;
use crate::http::server::Server;

/// Oldest first.
fn trail(home: &Home, filters: &str) -> Vec<String> {
    let line = |entry: &Value| {
        ["user", "via", "action", "subject"].map(|name| entry[name].as_str().unwrap()).join(" | ")
    };
    report(home, format!("audit {filters}").trim())
        .as_array()
        .unwrap()
        .iter()
        .rev()
        .map(line)
        .collect()
}

fn socket() -> String {
    format!("owner | uid {}", nix::unistd::geteuid())
}

#[test]
fn it_says_who_submitted_approved_denied_stopped_and_undid_a_run() {
    let server = Server::echoing("");
    let (home, socket) = (&server.home, socket());
    let boss = with_key(&server, "boss --scopes read,approve,admin");
    let ci = with_key(&server, "ci --user owner");
    let flagged = || {
        let id = ci.start_run("$ rm -r no-such-directory");
        ci.wait_for_status(&id, "waiting_for_approval");
        id
    };
    let approved = flagged();
    boss.control(&approved, "approval", json!({"choice": "once"})).ok();
    let denied = flagged();
    server.api.control(&denied, "approval", json!({"choice": "deny"})).ok();
    let stopped = flagged();
    home.ctl(["runs", "stop", &stopped]).ok();
    let body = json!({"input": "$ echo new > file", "cwd": home.project(), "checkpoint": true});
    let undone = ci.submit(body);
    ended(&ci, &undone);
    ci.control(&undone, "undo", json!({})).ok();

    for (id, then) in [
        (&approved, "boss | key boss | run.approve".to_owned()),
        (&denied, "owner | API_SERVER_KEY | run.deny".to_owned()),
        (&stopped, format!("{socket} | run.stop")),
        (&undone, "owner | key ci | run.undo".to_owned()),
    ] {
        let expected = [format!("owner | key ci | run.submit | {id}"), format!("{then} | {id}")];
        assert_eq!(trail(home, &format!("--subject {}", &id[..20])), expected);
    }
    let detail = json!({"choice": "once", "command": "rm -r no-such-directory", "owner": "owner"});
    assert_has(&report(home, "audit --user boss")[0]["detail"], detail);
    assert_eq!(trail(home, "--key ci --action run.submit --since 1h --limit 0").len(), 4);
    assert_eq!(trail(home, "--action run --limit 3").len(), 3);
    let session = ci.create_session(json!({}));
    ci.delete(&format!("/api/sessions/{session}")).ok();
    let deleted = format!("owner | key ci | session.delete | {session}");
    assert_eq!(trail(home, "--action session"), [deleted]);
    assert_eq!(trail(home, "--until 1h"), [""; 0]);
    assert!(home.ctl(["audit", "--action", "rnu"]).exits(1).stderr.contains("run.submit"));
}

#[test]
fn it_says_who_changed_a_setting_a_key_or_a_secret_and_holds_no_value() {
    const SECRET: &str = "made-up-value-4711-for-the-audit";
    let mut server = Server::echoing("");
    let socket = socket();
    server.set("terminal.timeout", "61");
    server.set("SOME_TOKEN", SECRET);
    server.home.append("config.yaml", &format!("agent: {{system_prompt: {SECRET}}}\n"));
    wait_until("the edit", || trail(&server.home, "--subject agent.").len() == 1);
    for command in ["create ci", "update ci --rate 5", "rotate ci", "revoke ci"] {
        server.home.ctl(format!("keys {command}").split(' ')).ok();
    }
    let set = "users secret set ann OWN_TOKEN".split(' ');
    server.home.ctl_with_input(set, SECRET.as_bytes()).ok();
    server.home.ctl("users secret unset ann OWN_TOKEN".split(' ')).ok();
    server.home.ctl(["exec", &format!("true {SECRET}")]).ok();
    server.daemon.stop();
    server.home.append("config.yaml", "timezone: UTC\n");
    server.daemon = server.home.start();

    let mut found = trail(&server.home, "");
    found.retain(|line| !line.contains("run.submit"));
    let expected = [
        format!("{socket} | setting.change | terminal.timeout"),
        format!("{socket} | setting.change | SOME_TOKEN"),
        " | edit of the file | setting.change | agent.system_prompt".to_owned(),
        format!("{socket} | key.create | ci"),
        format!("{socket} | key.update | ci"),
        format!("{socket} | key.rotate | ci"),
        format!("{socket} | key.revoke | ci"),
        format!("{socket} | secret.set | OWN_TOKEN"),
        format!("{socket} | secret.unset | OWN_TOKEN"),
        " | edit of the file | setting.change | timezone".to_owned(),
    ];
    assert_eq!(found, expected);
    let all = report(&server.home, "audit").to_string();
    assert!(!all.contains(SECRET) && !all.contains("hk_") && all.contains("true "), "{all}");

    server.set("audit.retention_days", "0.000001");
    wait_until("the trail to expire", || trail(&server.home, "").is_empty());
}
