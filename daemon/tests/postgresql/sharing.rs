//! What runs write outside their sessions reaches every replica.

use std::thread::scope;

use hermes_test_support::{ScriptedModel, Step};
use serde_json::{Value, json};

use super::LONG_LEASE;
use super::cluster::Cluster;
use crate::http::client::Client;

/// It makes the call that the prompt spells as `TOOL ARGUMENTS`, and answers with the result.
pub fn obedient_model() -> ScriptedModel {
    ScriptedModel::respond(|request| match request.last_user_text().split_once(' ') {
        _ if request.ends_with_tool_result() => Step::text(request.last_tool_result().unwrap()),
        Some((tool, arguments)) => Step::call(tool, serde_json::from_str(arguments).unwrap()),
        None => Step::text(request.system()),
    })
}

fn answer(api: &Client, prompt: &str) -> String {
    api.chat(prompt).ok()["choices"][0]["message"]["content"].as_str().unwrap().to_owned()
}

pub fn call(api: &Client, tool: &str, arguments: Value) -> Value {
    serde_json::from_str(&answer(api, &format!("{tool} {arguments}"))).unwrap()
}

pub fn system_prompt(api: &Client) -> String {
    answer(api, "system")
}

pub fn remember(api: &Client, fact: &str) {
    let saved = call(api, "memory", json!({"target": "memory", "action": "add", "content": fact}));
    assert_eq!(saved["success"], true, "{saved}");
}

pub fn create_skill(api: &Client) {
    let content = "---\nname: mine\ndescription: About tides\nrequired_environment_variables:\n  \
                   - name: TIDE_TOKEN\n---\nFirst steps.\n";
    let created =
        call(api, "skill_manage", json!({"action": "create", "name": "mine", "content": content}));
    assert_eq!(created["success"], true, "{created}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn memory_that_replicas_write_at_once_is_all_kept_and_sessions_are_found_from_any() {
    let cluster = Cluster::<2>::start(obedient_model(), LONG_LEASE);
    let apis = cluster.apis();
    scope(|scope| {
        for (api, number) in apis.iter().cycle().zip(0..6) {
            scope.spawn(move || remember(api, &format!("fact-{number}")));
        }
    });
    for prompt in apis.each_ref().map(system_prompt) {
        assert!((0..6).all(|number| prompt.contains(&format!("fact-{number}"))), "{prompt}");
    }
    let [a, b] = apis.map(|api| api.with("X-Hermes-Session-Key", "ann"));
    assert!(!system_prompt(&b).contains("fact-0"), "another scope's memory");
    remember(&a, "lighthouses");
    let found = call(&b, "session_search", json!({"query": "lighthouse"})).to_string();
    assert!(found.contains(">>>lighthouses<<<"), "{found}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_skill_reaches_other_replicas_with_its_files_and_untrusted_until_trusted_on_any() {
    let cluster = Cluster::<2>::start(obedient_model(), LONG_LEASE);
    let ([a, b], homes) = (cluster.apis(), cluster.replicas.each_ref().map(|it| &it.home));
    let manage = |api, mut arguments: Value| {
        arguments["name"] = "mine".into();
        let result = call(api, "skill_manage", arguments);
        assert_eq!(result["success"], true, "{result}");
    };
    let view = |api| call(api, "skill_view", json!({"name": "mine"}));
    homes[1].ctl(["config", "set", "TIDE_TOKEN", "made-up-tide-value-12"]).ok();
    create_skill(&a);
    let script = "#!/bin/sh\necho high tide\n";
    manage(
        &a,
        json!({"action": "write_file", "file_path": "scripts/tide", "file_content": script}),
    );
    assert!(system_prompt(&b).contains("About tides"));
    assert_eq!(view(&b)["untrusted"], json!(["TIDE_TOKEN"]));
    let command = homes[1].path().join("skills/mine/scripts/tide");
    assert!(call(&b, "terminal", json!({"command": command})).to_string().contains("high tide"));

    manage(&b, json!({"action": "patch", "old_string": "First", "new_string": "Better"}));
    assert!(view(&a).to_string().contains("Better steps"));
    assert_eq!(view(&b)["untrusted"], json!(["TIDE_TOKEN"]));
    homes[0].ctl(["skills", "trust", "mine"]).ok();
    assert_eq!(view(&b)["readiness_status"], "available");

    manage(&a, json!({"action": "delete"}));
    assert!(!system_prompt(&b).contains("About tides") && !command.exists());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_always_approval_holds_on_every_replica_until_it_is_revoked() {
    let cluster = Cluster::<2>::start(obedient_model(), LONG_LEASE);
    let ([a, b], home) = (cluster.apis(), &cluster.replicas[0].home);
    let flagged = r#"terminal {"command": "dd if=/dev/null of=/dev/null"}"#;
    let id = a.start_run(flagged);
    let request = a.wait_for_status(&id, "waiting_for_approval")["approval"].take();
    a.control(&id, "approval", json!({"choice": "always"})).ok();
    a.wait_for_status(&id, "completed");
    b.wait_for_status(&b.start_run(flagged), "completed");

    let category = request["pattern_key"].as_str().unwrap();
    assert_eq!(home.ctl(["store", "approvals"]).ok().trim(), category);
    assert_eq!(home.ctl(["store", "approvals", "--revoke", category]).ok(), "");
    b.wait_for_status(&b.start_run(flagged), "waiting_for_approval");
}
