//! Status lines, and approvals in the chat.

use hermes_test_support::Step;
use serde_json::json;

use super::{Chat, flagged};
use crate::http::server::{CHAT, Server, echoing_model};
use crate::postgresql::cluster::Cluster;

const EVERYONE: &str = "api_server: {chat_approvals: everyone, max_concurrent_runs: 1}\n";
const ASKS: &str = "This needs your approval";

fn exists(server: &Server, file: &str) -> bool {
    server.home.user_dir().join(file).exists()
}

#[test]
fn only_open_webui_gets_status_lines_and_they_stay_out_of_the_answer() {
    let server = Server::echoing("");
    let answer = Chat::new(&server.api, "ada", "user").say("$ echo hi");
    assert_eq!(answer.status_lines, ["terminal: echo hi", "Done: terminal: echo hi"]);
    assert_eq!(answer.text, "ran it");
    let frames = server.api.chat_stream("$ echo hi").frames();
    assert!(frames.iter().all(|frame| frame.data.get("event").is_none()));
}

#[test]
fn answers_go_on_with_the_same_run_and_the_chat_with_the_same_session() {
    let server = Server::echoing(EVERYONE);
    let second = Step::text("Next.")
        .and_call("terminal", json!({"command": "dd if=/dev/null of=two # ```"}));
    server.model.push([flagged("one"), second, Step::text("Finished.")]);
    let mut chat = Chat::new(&server.api, "ada", "user");
    let first = chat.say("go");
    assert!(first.text.contains(ASKS) && first.text.contains("of=one") && !exists(&server, "one"));

    let second = chat.say("Approve");
    assert!(exists(&server, "one") && second.status_lines[0] == "Approved once");
    assert!(second.text.starts_with("Next.") && second.text.contains("````text"));
    let mut regenerated = chat.clone();
    let third = chat.say("deny");
    assert_eq!((third.text.as_str(), &third.run_id), ("Finished.", &first.run_id));
    assert_eq!(regenerated.say("approve").status_lines[0], "Denied");
    assert!(!exists(&server, "two"));

    for text in ["yes", "more"] {
        assert_eq!(chat.say(text).session_id, first.session_id);
    }
    let request = server.model.last_request();
    assert_eq!(request.texts("user"), ["go", "yes", "more"]);
    assert!(!request.contains(ASKS));
}

#[test]
fn another_message_abandons_the_command_and_continues_the_session() {
    let server = Server::echoing(EVERYONE);
    let mut chat = Chat::new(&server.api, "ada", "user");
    let session = chat.say("Hello").session_id;
    let remarked =
        Step::text("Let me.").and_call("terminal", json!({"command": "dd if=/dev/null of=one"}));
    for step in [flagged("one"), remarked] {
        server.model.push([step]);
        let asked = chat.say("go");
        let next = chat.say("do not approve");
        assert_eq!((next.text.as_str(), &next.session_id), ("re: do not approve", &session));
        assert_eq!(server.api.run(&asked.run_id)["status"], "cancelled");
    }
    assert!(!exists(&server, "one"));
}

#[test]
fn going_on_from_a_question_asks_it_anew() {
    let server = Server::echoing(EVERYONE);
    let mut chat = Chat::new(&server.api, "ada", "user");
    let first = chat.say("$ dd if=/dev/null of=one").run_id;
    let again = chat.api.post(CHAT, json!({"messages": chat.messages, "stream": true}));
    assert!(again.text().contains(ASKS));
    assert_eq!(server.api.run(&first)["status"], "cancelled");
}

#[test]
fn a_late_answer_runs_nothing_and_shows_how_the_run_went_on() {
    let server = Server::echoing(&format!("{EVERYONE}approvals: {{timeout: 5}}\n"));
    let mut chat = Chat::new(&server.api, "ada", "user");
    server.api.wait_for_status(&chat.say("$ dd if=/dev/null of=one").run_id, "completed");
    let late = chat.say("approve");
    assert!(late.status_lines[0].starts_with("Not answered in time") && late.text == "ran it");
    assert!(!exists(&server, "one"));
}

#[test]
fn hanging_up_after_an_answer_stops_the_run() {
    let server = Server::echoing(EVERYONE);
    server.model.push([flagged("one"), Step::hang()]);
    let mut chat = Chat::new(&server.api, "ada", "user");
    let id = chat.say("go").run_id;
    let reply = chat.api.post(CHAT, chat.request("approve"));
    server.model.wait_for_requests(2);
    drop(reply);
    server.api.wait_for_status(&id, "cancelled");
    let audit = server.home.ctl(["audit"]).ok();
    assert!(audit.contains(&id) && !audit.contains("run.stop"), "{audit}");
}

#[test]
fn only_those_who_may_approve_are_asked_or_heard() {
    let server = Server::echoing("");
    let is_asked = |mut chat: Chat| chat.say("$ dd if=/dev/null of=one").text.contains(ASKS);
    let key = |name, scopes| {
        let key = server.home.ctl(["keys", "create", name, "--forwards-users", "--scopes", scopes]);
        server.api.key(key.ok().trim())
    };
    let (plain, approving) = (key("plain", "run,read"), key("approving", "run,read,approve"));
    assert!(!is_asked(Chat::new(&server.api, "ada", "admin")));
    assert!(!is_asked(Chat::new(&plain, "ada", "admin")));
    assert!(is_asked(Chat::new(&approving, "bo", "user")));

    server.set("gateway.api_server.chat_approvals", "admins");
    assert!(!is_asked(Chat::new(&approving, "bo", "user")));
    let mut chat = Chat::new(&approving, "ada", "admin");
    let id = chat.say("$ dd if=/dev/null of=one").run_id;
    let answer_as =
        |user, role| Chat::new(&approving, user, role).api.post(CHAT, chat.request("approve"));
    answer_as("ada", "user").refused(403, "cannot_approve");
    assert_eq!(answer_as("cy", "admin").status, 404);
    assert_eq!(chat.api.run(&id)["status"], "waiting_for_approval");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn any_replica_takes_the_answer() {
    let cluster = Cluster::<2>::start(echoing_model(), EVERYONE);
    let [one, other] = cluster.apis();
    let mut chat = Chat::new(&one, "ada", "user");
    let asked = chat.say("$ dd if=/dev/null of=one");
    chat.api = Chat::new(&other, "ada", "user").api;
    assert_eq!(chat.say("approve").text, "ran it");
    assert!(cluster.model.last_tool_result().contains("0 bytes"));
    assert_eq!(chat.say("more").session_id, asked.session_id);
    other.chat("### Task:\nName it.\n<chat_history>\n</chat_history>").ok();
    let sessions = cluster.replicas[0].home.ctl(["sessions", "list", "--json"]).json();
    assert_eq!(sessions.as_array().unwrap().len(), 1);
}
