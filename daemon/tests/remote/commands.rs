//! `hermesctl --server`.

use hermes_test_support::{API_KEY, Home, Terminal, free_port, processes_with, wait_until};
use serde_json::json;

use super::{FLAGGED, ask, assert_says, laptop, laptop_at};
use crate::http::client::assert_has;
use crate::http::server::Server;

#[test]
fn chat_runs_and_sessions_work_and_nothing_of_the_laptop_is_sent() {
    let server = Server::echoing("");
    let laptop = laptop(&server).env("LAPTOP_ONLY", "from-the-laptop");
    assert_eq!(ask(&laptop, &[], "$ pwd; echo \"<$LAPTOP_ONLY>\"").ok(), "ran it\n");
    let output = format!("{}\n<>", server.home.user_dir().display());
    assert_eq!(server.model.last_tool_json()["output"].as_str().unwrap().trim(), output);
    assert!(!server.model.last_request().contains(laptop.user_dir().to_str().unwrap()));

    ask(&laptop, &["--continue"], "more").ok();
    let sessions = laptop.ctl(["sessions", "list", "--json"]).json();
    assert_has(&sessions, json!([{"source": "cli", "message_count": 6}]));
    assert!(
        laptop
            .ctl(["sessions", "show", sessions[0]["id"].as_str().unwrap()])
            .ok()
            .contains("re: more")
    );

    let directory = server.home.project();
    let id = laptop.ctl(["runs", "start", FLAGGED, "--in", directory.to_str().unwrap()]).ok();
    server.api.wait_for_status(id.trim(), "waiting_for_approval");
    laptop.ctl(["runs", "approve", id.trim()]).ok();
    assert_eq!(laptop.ctl(["runs", "wait", id.trim()]).ok(), "ran it\n");
    assert!(directory.join("marker").exists());
    assert!(!laptop.path().exists(), "a daemon was started");
}

#[test]
fn a_conversation_asks_for_approval_and_its_jobs_end_with_it() {
    let server = Server::echoing("");
    let laptop = laptop(&server);
    let mut chat = Terminal::start(&laptop, &["chat"]);
    chat.expect(&server.api.url()).say("/models").expect("needs hermesd's socket");
    chat.say(FLAGGED).expect("Allow?").send("o\r").expect("ran it");
    assert!(server.home.user_dir().join("marker").exists());
    chat.say("$ sleep 86400.711 &").expect("ran it").wait_for_prompt();
    assert_eq!(processes_with("sleep 86400.711").len(), 1);
    chat.send("/quit\r").expect("--server");
    wait_until("the job to end", || processes_with("sleep 86400.711").is_empty());
}

#[test]
fn the_servers_own_key_cannot_widen_anything() {
    let server =
        Server::echoing("agent: {max_turns: 1}\nplatform_toolsets: {api_server: [todo]}\n");
    let laptop = laptop(&server);
    assert_says(ask(&laptop, &["--yolo"], "hi"), 1, "--yolo");
    assert_says(ask(&laptop, &["--skills", "any"], "hi"), 1, "skills toolset");
    assert_says(ask(&laptop, &["--verify", "true"], "hi"), 1, "terminal toolset");
    assert_says(laptop.ctl(["runs", "start", "--command", "true"]), 1, "terminal toolset");
    assert_eq!(server.model.request_count(), 0);

    let wider = ask(&laptop, &["-t", "terminal,file", "--max-turns", "9"], "$ true");
    assert_says(wider, 1, "agent.max_turns holds");
    assert_eq!(server.model.request_count(), 1);
    assert!(server.model.last_request().tool_names().is_empty());
}

#[test]
fn a_profile_is_named_by_flag_or_path_and_takes_only_its_own_key() {
    let server = Server::echoing("gateway: {multiplex_profiles: true}\n");
    server.home.ctl(["profile", "create", "work"]).ok();
    let key = "made-up-key-of-the-work-profile";
    server.home.ctl(["-p", "work", "config", "set", "API_SERVER_KEY", key]).ok();
    ask(&laptop(&server), &[], "hi").ok();

    let (url, list) = (server.api.url(), ["runs", "list", "--json"]);
    let flagged = list.iter().chain(&["-p", "work"]);
    assert_eq!(laptop_at(&url, key).ctl(flagged.clone()).json(), json!([]));
    assert_eq!(laptop_at(&format!("{url}/p/work/v1/"), key).ctl(list).json(), json!([]));
    assert_says(laptop(&server).ctl(flagged), 3, "refused HERMESD_API_KEY");
    assert_says(laptop_at(&format!("{url}/p/nobody"), key).ctl(list), 3, "profile");
}

#[test]
fn a_request_over_the_apis_limit_is_refused_and_one_below_it_is_taken() {
    let server = Server::echoing("");
    let laptop = laptop(&server);
    let with_file = |bytes| {
        laptop.write(laptop.project().join("data"), vec![b'x'; bytes]);
        ask(&laptop, &["--files", "data", "--in", server.home.project().to_str().unwrap()], "hi")
    };
    assert_says(with_file(10_000_001), 1, "over 10000000 bytes");
    with_file(1_000_000).ok();
    assert_eq!(server.home.read(server.home.project().join("data")).len(), 1_000_000);
}

#[test]
fn mistakes_say_what_to_do_and_start_no_daemon() {
    let url = format!("http://127.0.0.1:{}", free_port());
    let laptop = laptop_at(&url, API_KEY);
    for command in ["status", "config show", "exec true", "doctor", "skills list", "setup"] {
        assert_says(laptop.ctl(command.split(' ')), 2, "needs hermesd's socket");
    }
    assert_says(laptop.ctl(["runs", "list"]), 3, "Connection refused");
    assert_says(ask(&laptop, &["--in", "."], "hi"), 2, "--here");
    assert_says(laptop.ctl(["runs", "list", "--server", &url, "--socket", "s"]), 2, "either");
    for bad in ["127.0.0.1:1", "ftp://127.0.0.1", "http://me:hidden@127.0.0.1", "a b"] {
        let ran = laptop.ctl(["runs", "list", "--server", bad]);
        assert!(!ran.stderr.contains("hidden"));
        assert_says(ran, 2, "https://HOST");
    }
    assert_says(Home::new().ctl(["--server", &url, "runs", "list"]), 2, "HERMESD_API_KEY");
    assert!(!laptop.path().exists());
}
