//! `hermesctl store copy`.

use hermes_test_support::Database;
use serde_json::{Value, json};

use super::sharing::{call, create_skill, obedient_model, remember, system_prompt};
use crate::http::server::{RESPONSES, RUNS, SESSIONS, Server, id_of};

/// All that the API tells of the sessions, of a run and of a response.
fn told(server: &Server, run: &str, response: &str) -> Vec<Value> {
    let api = &server.api;
    let sessions = api.get(SESSIONS).ok();
    let ids = sessions["data"].as_array().unwrap().iter().map(|it| id_of(it, "id"));
    let mut told: Vec<_> =
        ids.map(|id| api.get(&format!("{SESSIONS}/{id}/messages")).ok()).collect();
    told.extend(api.events(run).frames().into_iter().map(|frame| frame.data));
    told.extend([sessions, api.run(run), api.get(&format!("{RESPONSES}/{response}")).ok()]);
    told
}

fn refusal(server: &Server, to: &str) -> String {
    server.home.ctl(["store", "copy", "--to", to]).exits(1).stderr
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_home_goes_to_postgresql_and_back_whole_and_overwrites_nothing() {
    let (database, mut server) = (Database::start(), Server::echoing(""));
    let api = server.api.clone();
    let keyed = || api.with("Idempotency-Key", "k").post(RUNS, json!({"input": "$ echo hi"}));
    let run = id_of(&keyed().expect(202), "run_id");
    api.wait_for_status(&run, "completed");
    let long = format!("\0 {}", "long ".repeat(500));
    for _ in 0..20 {
        api.chat(&long).ok();
    }
    let respond =
        |input: &str| api.post(RESPONSES, json!({"input": input, "conversation": "c"})).ok();
    let response = id_of(&respond("first"), "id");
    let waiting = api.start_run("$ dd if=/dev/null of=/dev/null");
    api.wait_for_status(&waiting, "waiting_for_approval");

    assert!(refusal(&server, "postgresql").contains("database.url is not set"));
    server.set("database.url", &database.url());
    assert!(refusal(&server, "postgresql").contains("1 live run"));
    api.control(&waiting, "stop", json!({})).ok();
    api.wait_for_status(&waiting, "cancelled");
    let before = told(&server, &run, &response);
    let copied = server.home.ctl(["store", "copy", "--to", "postgresql"]).exits(0);
    assert!(
        copied.stderr.contains("rows copied") && copied.stdout.contains("verified"),
        "{copied:?}"
    );
    assert_eq!(told(&server, &run, &response), before);
    assert_eq!(id_of(&keyed().expect(202), "run_id"), run);
    respond("second");
    assert_eq!(database.sql("SELECT count(*) FROM hermesd.responses"), "2");

    assert!(refusal(&server, "postgresql").contains("already has sessions"));
    assert!(refusal(&server, "sqlite").contains("hermesd.db exists"));
    std::fs::remove_file(server.home.path().join("hermesd.db")).unwrap();
    let before = told(&server, &run, &response);
    let tables = server.home.ctl(["store", "copy", "--to", "sqlite", "--json"]).json();
    assert_eq!(
        tables["tables"][0],
        json!({"name": "sessions", "rows": 23, "copied": 23, "verified": 23})
    );
    server.home.ctl(["config", "unset", "database.url"]).ok();
    drop(database);
    server.restart();
    assert_eq!(told(&server, &run, &response), before);
    respond("third");
    assert_eq!(server.model.last_request().texts("user"), ["first", "second", "third"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn memory_goes_along_and_what_runs_wrote_there_comes_back_as_files() {
    let (database, mut server) = (Database::start(), Server::with(obedient_model(), ""));
    let api = server.api.clone();
    remember(&api, "from-a-file");
    server.set("database.url", &database.url());
    server.home.ctl(["store", "copy", "--to", "postgresql"]).ok();
    server.home.write("memories/MEMORY.md", "edited meanwhile");
    remember(&api, "from-the-database");
    create_skill(&api);
    database.sql("INSERT INTO hermesd.documents VALUES ('owner', 'approvals', 'recursive delete')");

    // As on a machine that has never had the skill.
    std::fs::remove_dir_all(server.home.path().join("skills")).unwrap();
    for name in ["hermesd.db", "skill-trust.json"] {
        std::fs::remove_file(server.home.path().join(name)).unwrap();
    }
    server.home.ctl(["store", "copy", "--to", "sqlite"]).ok();
    server.home.ctl(["config", "unset", "database.url"]).ok();
    server.restart();
    let prompt = system_prompt(&api);
    assert!(prompt.contains("from-a-file") && prompt.contains("from-the-database"), "{prompt}");
    assert_eq!(server.home.read("memories/MEMORY.md.old"), "edited meanwhile");
    assert_eq!(
        call(&api, "skill_view", json!({"name": "mine"}))["untrusted"],
        json!(["TIDE_TOKEN"])
    );
    assert!(
        server.home.ctl(["config", "get", "command_allowlist"]).ok().contains("recursive delete")
    );
}
