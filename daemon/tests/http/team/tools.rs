//! What one user's agent can reach of another's.

use hermes_test_support::{Home, processes_with, wait_until};
use serde_json::json;

use super::{EVERY_SCOPE_BUT_ADMIN, call, command, ctl, model, server};
use crate::http::client::Client;
use crate::http::server::{RUNS, Server};

fn workspace(server: &Server, user: &str) -> String {
    let shown = ctl(&server.home, &format!("users show {user} --json")).json();
    shown["workspace"].as_str().unwrap().to_owned()
}

impl Client {
    #[track_caller]
    fn shell(&self, script: &str) -> String {
        let result = self.answer(json!({"input": command(script)}));
        let parsed: serde_json::Value = serde_json::from_str(&result).unwrap();
        parsed["output"].as_str().unwrap_or_else(|| panic!("{result}")).trim().to_owned()
    }
}

#[test]
fn memory_and_search_hold_only_the_users_own() {
    let server = server("");
    let users =
        [("owner", server.api.clone()), ("ann", server.user("ann")), ("ben", server.user("ben"))];
    for session_key in ["", "shared"] {
        let users =
            users.each_ref().map(|(name, it)| (name, it.with("X-Hermes-Session-Key", session_key)));
        for (name, client) in &users {
            let content = format!("likes tea{name}");
            client.tool("memory", json!({"target": "user", "action": "add", "content": content}));
            client.answer(json!({"input": format!("kettle of{name}"), "session_id": format!("s{name}{session_key}")}));
        }
        for (name, client) in &users[1..] {
            let found = client.tool("session_search", json!({"query": "kettle"}));
            let recent = client.tool("session_search", json!({"limit": 10}));
            let prompt = server.model.last_request().system();
            for (other, _) in &users {
                let session = format!("s{other}{session_key}");
                let read = client.tool("session_search", json!({"session_id": session}));
                let seen = [
                    prompt.contains(&format!("tea{other}")),
                    found.contains(&format!("of{other}")),
                    recent.contains(&format!("\"{session}\"")),
                    read.contains("kettle"),
                ];
                assert_eq!(seen, [other == name; 4], "{name} and {other}: {found}\n{recent}");
            }
        }
        users[0].1.chat("hi").ok();
        let prompt = server.model.last_request().system();
        assert!(prompt.contains("teaowner") && !prompt.contains("teaann"), "{prompt}");
    }
}

#[test]
fn the_policy_chooses_the_tools_and_nobody_else_changes_skills() {
    let server = server("");
    let offered = |client: &Client, toolsets| {
        client.answer(json!({"input": "hi", "toolsets": toolsets}));
        server.model.last_request().tool_names()
    };
    let has = |client, tool: &str| offered(client, None).iter().any(|name| name == tool);
    let (ann, narrow) = (server.user("ann"), server.user("narrow --toolsets todo,memory"));
    assert!(
        has(&server.api, "skill_manage") && !has(&ann, "skill_manage") && has(&ann, "skill_view")
    );
    let created =
        ann.tool("skill_manage", json!({"action": "create", "name": "x", "content": "x"}));
    assert!(created.contains("there is no tool named"), "{created}");
    assert_eq!(
        offered(&narrow, Some(json!(["all"]))),
        offered(&server.api, Some(json!(["todo", "memory"])))
    );
    assert_eq!(offered(&server.user("none --toolsets="), None), [""; 0]);
    assert_eq!(narrow.ids("/v1/toolsets", "name"), ["memory", "todo"]);
    assert_eq!(narrow.post(RUNS, json!({"input": "hi", "verify": "true"})).status, 400);
    assert_eq!(narrow.post(RUNS, json!({"input": "hi", "artifacts": ["*"]})).status, 400);
}

#[test]
fn mcp_servers_and_the_browser_come_only_by_name() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/providers/mcp_server.sh");
    let home = Home::new();
    home.write("tools.json", r#"{"tools": [{"name": "look", "inputSchema": {"type": "object"}}]}"#);
    let yaml = format!(
        "mcp_servers: {{desk: {{command: bash, args: {}}}}}\n",
        json!([script, home.path()])
    );
    let server = Server::in_home(home, model(), &yaml);
    ctl(&server.home, "mcp list").ok();
    for (index, (flag, expected)) in [
        ("", [false, false]),
        ("--toolsets all,coding", [false, false]),
        ("--toolsets desk", [true, false]),
        ("--toolsets browser", [false, true]),
        ("--user owner", [true, true]),
    ]
    .into_iter()
    .enumerate()
    {
        let client = server.user(&format!("key{index} {flag}"));
        let listed = client.ids("/v1/toolsets", "name");
        assert_eq!(
            ["mcp-desk", "browser"].map(|it| listed.iter().any(|name| name == it)),
            expected,
            "{flag}"
        );
        client.chat("hi").ok();
        let tools = server.model.last_request().tool_names();
        assert_eq!(tools.iter().any(|name| name.contains("desk")), expected[0], "{flag}");
    }
}

#[test]
fn files_are_in_a_workspace_of_the_users_own() {
    let server = server("");
    let (ann, ben) = (server.user("ann"), server.user("ben"));
    let files = json!([{"path": "sent.txt", "content": "ann-private"}]);
    let input = call("write_file", json!({"path": "notes/a.txt", "content": "ann-private"}));
    let run = ann.submit(
        json!({"input": input, "files": files, "artifacts": ["notes/*"], "checkpoint": true}),
    );
    ann.wait_for_status(&run, "completed");
    assert_eq!(ann.get(&format!("{RUNS}/{run}/artifacts/notes/a.txt")).text(), "ann-private");
    let hers = workspace(&server, "ann");
    assert_eq!(ann.shell("cat notes/a.txt; echo; pwd"), format!("ann-private\n{hers}"));
    assert!(ann.tool("read_file", json!({"path": "sent.txt"})).contains("ann-private"));

    let owners = server.home.write(server.home.project().join("a.txt"), "owner-private");
    let shared = server.home.write("workspace/a.txt", "owner-private");
    let paths =
        [format!("{hers}/notes/a.txt"), owners.display().to_string(), shared.display().to_string()];
    for path in paths.iter().map(String::as_str).chain(["notes/a.txt", "sent.txt"]) {
        let directory = path.rsplit_once('/').map_or(".", |(directory, _)| directory);
        let seen = [
            ben.shell(&format!("cat {path}; ln -sf {path} AGENTS.md")),
            ben.tool("read_file", json!({"path": path})),
            ben.tool("search_files", json!({"pattern": "private", "path": directory})),
            server.model.last_request().system(),
        ];
        assert!(
            seen.iter().all(|text| !text.contains("n-private") && !text.contains("r-private")),
            "{seen:?}"
        );
        ben.tool("write_file", json!({"path": path, "content": "spoiled"}));
    }
    assert_eq!(
        paths.each_ref().map(|it| server.home.read(it)),
        ["ann-private", "owner-private", "owner-private"]
    );
    assert!(!server.api.shell(&format!("cat {}", paths[0])).contains("ann-private"));

    ctl(&server.home, &format!("runs undo {run}")).ok();
    assert_eq!(server.home.read(&paths[0]), "");
}

#[test]
fn a_user_has_worktrees_scripts_and_a_network_of_their_own() {
    let server = server("");
    let (ann, own) = (server.user("ann"), workspace(&server, "ann"));
    ann.shell("git init -q repo && git -C repo -c user.name=a -c user.email=a@b commit -qm a --allow-empty");
    let input = command("echo new > made.txt; pwd");
    let run = ann.submit(json!({"input": input, "cwd": "~/repo", "workspace": "worktree"}));
    let ended = ann.wait_for_status(&run, "completed");
    assert!(ended["output"].as_str().unwrap().contains(&own), "{ended}");
    assert!(ann.get(&format!("{RUNS}/{run}/diff")).text().contains("+new"));
    assert_eq!(ann.shell("ls repo"), "");

    let owners = server.home.write(server.home.project().join("a.txt"), "owner-private");
    let code = format!("import os; print(os.getcwd(), os.path.exists({owners:?}))");
    let result = ann.tool("execute_code", json!({"code": code}));
    assert!(result.contains(&format!("{own} False")), "{result}");

    let networks = [&ann, &server.api].map(|it| it.shell("readlink /proc/self/ns/net"));
    assert!(networks[0].starts_with("net:") && networks[0] != networks[1], "{networks:?}");
}

#[test]
fn cwd_cannot_leave_the_workspace() {
    let server = server("");
    let (ann, own) = (server.user("ann"), workspace(&server, "ann"));
    let pwd = |cwd: &str| ann.answer(json!({"input": command("pwd"), "cwd": cwd}));
    assert!(pwd("~").contains(&own));
    ann.shell("mkdir src; ln -s /usr link");
    assert!(
        pwd("~/src").contains(&format!("{own}/src")) && pwd(&format!("{own}/src")).contains("/src")
    );
    let project = server.home.project().display().to_string();
    for cwd in [
        "/usr",
        "/no/such",
        "~/..",
        "~/src/../..",
        "~/link",
        "~/missing",
        &project,
        &workspace(&server, "ben"),
    ] {
        ann.post(RUNS, json!({"input": "hi", "cwd": cwd})).refused(400, "cwd_outside_workspace");
    }
}

#[test]
fn processes_are_the_users_own_and_end_with_the_key() {
    let server = server("");
    let (ann, ben) = (server.user("ann"), server.user("ben"));
    let marker = format!("9{}", fastrand::u32(100_000..));
    let in_session =
        |client: &Client, input: String| client.answer(json!({"input": input, "session_id": "s"}));
    in_session(&ann, command("export MINE=ann-private; echo ann-private > /tmp/mine"));
    in_session(
        &ann,
        call("terminal", json!({"command": format!("sleep {marker}"), "background": true})),
    );
    wait_until("the job to start", || !processes_with(&marker).is_empty());
    let list = || call("process", json!({"action": "list"}));
    assert!(in_session(&ann, list()).contains(&marker));
    assert!(!in_session(&ben, list()).contains(&marker));
    let seen =
        in_session(&ben, command("echo $MINE; cat /tmp/mine /proc/[0-9]*/cmdline | tr '\\0' ' '"));
    assert!(
        seen.contains("bash") && !seen.contains(&marker) && !seen.contains("ann-private"),
        "{seen}"
    );
    ctl(&server.home, "keys revoke ben").ok();
    assert!(!processes_with(&marker).is_empty());
    ctl(&server.home, "keys revoke ann").ok();
    wait_until("the job to end", || processes_with(&marker).is_empty());
}

#[test]
fn commands_get_only_the_policys_grants_and_the_users_own_secrets() {
    let home = Home::new().env("INHERITED", "plain");
    let server = Server::in_home(home, model(), "terminal: {env_passthrough: [PASSED_TOKEN]}\n");
    for name in ["PASSED_TOKEN", "TEAM_TOKEN", "SKILL_TOKEN"] {
        server.home.ctl(["config", "set", "--env", name, &format!("made-up-{name}")]).ok();
    }
    let skill = "---\nname: deploy\ndescription: d\nrequired_environment_variables: [SKILL_TOKEN]\n---\nGo.";
    server.home.write("skills/deploy/SKILL.md", skill);
    let (ann, ben) = (server.user("ann --grants TEAM_TOKEN"), server.user("ben"));
    let mut set = server.home.command("hermesctl");
    set.args(["users", "secret", "set", "ann", "OWN_TOKEN"]);
    hermes_test_support::run(&mut set, b"made-up-value-of-ann\n").ok();

    let names = |client: &Client| {
        client.answer(
            json!({"input": call("skill_view", json!({"name": "deploy"})), "session_id": "s"}),
        );
        let listed = client.answer(json!({"input": command("compgen -e"), "session_id": "s"}));
        let all = ["INHERITED", "PASSED_TOKEN", "SKILL_TOKEN", "TEAM_TOKEN", "OWN_TOKEN"];
        all.into_iter().filter(|name| listed.contains(name)).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(names(&server.api), "INHERITED PASSED_TOKEN SKILL_TOKEN");
    assert_eq!(names(&ann), "TEAM_TOKEN OWN_TOKEN");
    assert_eq!(names(&ben), "");
    assert_eq!(ann.shell("echo $OWN_TOKEN ${#OWN_TOKEN}"), "[hermesd:masked] 20");
    let shown = ctl(&server.home, "users show ann").ok() + &server.daemon.log();
    assert!(shown.contains("OWN_TOKEN") && !shown.contains("value-of-ann"), "{shown}");
    ctl(&server.home, "users secret unset ann OWN_TOKEN").ok();
    assert_eq!(names(&ann), "TEAM_TOKEN");
}

#[test]
fn always_binds_only_the_user_who_answered_it() {
    let server = server("approvals: {mode: manual}\n");
    let ann = server.user(&format!("ann {EVERY_SCOPE_BUT_ADMIN}"));
    let flagged = json!({"input": command("git push --force no-such-remote main")});
    let waiting = |client: &Client| {
        let run = client.submit(flagged.clone());
        client.wait_for_status(&run, "waiting_for_approval");
        run
    };
    let run = waiting(&ann);
    ann.control(&run, "approval", json!({"choice": "always"})).ok();
    ann.wait_for_status(&run, "completed");
    ann.answer(flagged.clone());
    let ci = server.user("ci");
    let run = waiting(&ci);
    ci.control(&run, "approval", json!({"choice": "once"})).refused(403, "insufficient_scope");
    ctl(&server.home, &format!("runs deny {run}")).ok();
    ci.wait_for_status(&run, "completed");
    waiting(&server.api);

    let shown = ctl(&server.home, "users show ann --json").json();
    server
        .home
        .ctl(["users", "revoke-approval", "ann", shown["approvals"][0].as_str().unwrap()])
        .ok();
    assert!(ctl(&server.home, "audit --action approval.revoke").ok().contains("ann"));
    waiting(&ann);
}

#[test]
fn commands_that_cannot_be_walled_off_are_refused() {
    let server = server("terminal: {confine: off}\n");
    let result = server.user("ann").answer(json!({"input": command("echo $((6 * 7))000")}));
    assert!(!result.contains("42000") && result.contains("terminal.confine"), "{result}");
    assert_eq!(server.api.shell("echo $((6 * 7))000"), "42000");
}

#[test]
#[ignore = "needs a Docker engine"]
fn in_docker_a_user_has_none_of_anothers_files_or_the_owners_mounts() {
    let image = std::env::var("HERMESD_TEST_IMAGE").expect("source .ci/env.sh");
    let server = server(&format!(
        "terminal: {{backend: docker, docker_image: '{image}', docker_volumes: ['~/data:/data']}}\n"
    ));
    server.home.write(server.home.user_dir().join("data/mounted"), "");
    let (ann, ben) = (server.user("ann"), server.user("ben"));
    let look = |client: &Client, name: &str| {
        client.shell(&format!(
            "touch /workspace/{name}; cd /; echo workspace/* data/* sys/class/net/*"
        ))
    };
    assert!(look(&server.api, "owner").starts_with("workspace/owner data/mounted"));
    assert_eq!(look(&ann, "ann"), "workspace/ann data/* sys/class/net/lo");
    assert_eq!(look(&ben, "ben"), "workspace/ben data/* sys/class/net/lo");
    assert_eq!(ann.shell("ls"), "ann");
}
