//! Stored keys, from hermesctl.

use hermes_test_support::{Home, Terminal, processes_with, wait_until};
use serde_json::json;

use super::{FLAGGED, ask, assert_says, laptop_at};
use crate::http::server::Server;

fn laptop_of(server: &Server, name: &str, scopes: &str) -> Home {
    let key = server.home.ctl(["keys", "create", name, "--scopes", scopes]).ok();
    laptop_at(&server.api.url(), key.trim())
}

#[test]
fn a_key_keeps_to_its_scopes_and_its_own_runs() {
    let server = Server::echoing("");
    let (ada, reader) =
        (laptop_of(&server, "ada", "run,read"), laptop_of(&server, "reader", "read"));
    assert_says(ask(&reader, &[], "hi"), 1, "scope");
    assert_says(ask(&reader, &["--here"], "hi"), 1, "scope");

    let front_end = server.home.ctl(["keys", "create", "webui", "--forwards-users"]).ok();
    assert_says(ask(&laptop_at(&server.api.url(), front_end.trim()), &[], "hi"), 1, "names none");

    let id = ada.ctl(["runs", "start", FLAGGED]).ok();
    wait_until("the question", || {
        ada.ctl(["runs", "show", id.trim()]).ok().contains("of=marker")
            && ada.ctl(["runs", "list"]).ok().contains("waiting")
    });
    assert_says(ada.ctl(["runs", "approve", id.trim()]), 1, "scope");
    let usage = |laptop: &Home| laptop.ctl(["usage", "--by", "user"]).ok();
    assert!(usage(&ada).contains("ada") && !usage(&reader).contains("ada"));
    reader.ctl(["runs", "show", id.trim()]).exits(1);
    assert_eq!(reader.ctl(["sessions", "list", "--json"]).json(), json!([]));
}

#[test]
fn a_user_works_here_without_the_walls_between_users_until_the_key_is_revoked() {
    let server = Server::echoing("");
    let ada = laptop_of(&server, "ada", "run,read");
    let mut chat = Terminal::start(&ada, &["chat", "--here"]);
    chat.say(FLAGGED).expect("ran it");
    assert!(server.model.last_tool_result().contains("BLOCKED"));

    chat.say("$ touch mine; sleep 86400.751 &").expect("ran it");
    assert!(ada.project().join("mine").exists());
    assert_eq!(processes_with("sleep 86400.751").len(), 1);
    server.home.ctl(["keys", "revoke", "ada"]).ok();
    wait_until("the job to end", || processes_with("sleep 86400.751").is_empty());
    chat.say("hi").expect("refused HERMESD_API_KEY");
}
