//! Histories as chat clients resend them: regenerated, edited, continued, or after an attachment.

use hermes_test_support::{Gate, Step};
use serde_json::{Value, json};

use super::server::{CHAT, RESPONSES, RUNS, SESSIONS, Server, assistant, user};

const OPENING: &str = "$ cd /usr; echo first-$PWD";

/// Messages that take turns, starting with the user's.
fn alternating(texts: &[&str]) -> Vec<Value> {
    texts.iter().zip([user, assistant].iter().cycle()).map(|(text, role)| role(text)).collect()
}

/// Returns the session's id.
fn say(server: &Server, texts: &[&str]) -> String {
    let reply = server.api.post(CHAT, json!({"messages": alternating(texts)}));
    let session = reply.session_id();
    reply.ok();
    session
}

/// Asks for `pwd` after `texts`. Returns the session, and all tool output that the model saw.
fn probe(server: &Server, texts: &[&str]) -> (String, String) {
    let session = say(server, &[texts, &["$ echo now-$PWD"]].concat());
    (session, server.model.last_request().tool_results().concat())
}

#[track_caller]
fn assert_kept((session, seen): (String, String)) -> String {
    assert!(seen.contains("first-/usr") && seen.contains("now-/usr"), "{seen}");
    session
}

#[track_caller]
fn assert_fresh((_, seen): (String, String)) {
    assert!(!seen.contains("/usr") && !seen.contains("first-"), "{seen}");
}

/// As Open WebUI sends a prompt when the chat has an attachment.
fn with_context(document: &str, prompt: &str) -> String {
    format!("### Task:\nAnswer from this.\n<context>\n{document}\n</context>\n\n{prompt}")
}

/// Has the next turn run the opening's command, whatever its prompt.
fn script_opening(server: &Server) {
    server.model.push([Step::terminal(&OPENING[2..]), Step::text("ran it")]);
}

#[test]
fn a_last_assistant_message_keeps_its_role_on_every_route() {
    let server = Server::echoing("");
    let ends = alternating(&["hi", "Shall I delete it?"]);
    let earlier = server.api.post(RESPONSES, json!({"input": "hi"})).ok();
    server.api.with("X-Hermes-Session-Id", "named").chat("hi").ok();
    for (path, body) in [
        (CHAT, json!({"messages": ends})),
        (RESPONSES, json!({"input": ends})),
        (RESPONSES, json!({"input": [ends[1]], "previous_response_id": earlier["id"]})),
        (RESPONSES, json!({"input": [ends[1]], "conversation_history": [ends[0]]})),
        (RUNS, json!({"input": ends})),
        (RUNS, json!({"input": [ends[1]], "conversation_history": [ends[0]]})),
        (RUNS, json!({"input": ends, "conversation_history": ends})),
        (RUNS, json!({"input": [ends[1]], "session_id": "named"})),
    ] {
        let reply = server.api.post(path, body.clone());
        server.api.wait_for_status(&reply.run_id(), "completed");
        let turns = server.model.last_request().turns();
        let said: Vec<_> = turns.iter().filter(|(_, text)| text.contains("delete it")).collect();
        assert!(said.len() == 1 && said[0].0 == "assistant", "{body}: {turns:?}");
        let (role, text) = turns.last().unwrap();
        assert!(role == "user" && text.contains("Go on"), "{body}: {turns:?}");
        assert_eq!(server.model.last_request().texts("user")[0], "hi", "{body}");
    }
}

#[test]
fn tool_choice_none_offers_and_runs_no_tool() {
    let server = Server::echoing("");
    let marker = server.home.user_dir().join("ran");
    let prompt = format!("$ touch {}", marker.display());
    let session = format!("{SESSIONS}/{}/chat", server.api.create_session(json!({})));
    for path in [CHAT, RESPONSES, RUNS, &session, &format!("{session}/stream")] {
        let body = json!({"messages": [user(&prompt)], "input": prompt, "tool_choice": "none"});
        let reply = server.api.post(path, body);
        server.api.wait_for_status(&reply.run_id(), "completed");
        assert!(server.model.last_request().tool_names().is_empty() && !marker.exists(), "{path}");
    }
    server.api.post(CHAT, json!({"messages": [user(&prompt)], "tool_choice": "auto"})).ok();
    assert!(marker.exists());
}

#[test]
fn regenerating_and_editing_fork_where_the_history_ends() {
    let server = Server::echoing("");
    let session = say(&server, &[OPENING]);
    let second = [OPENING, "ran it", "$ cd /etc; echo second"];
    assert_eq!(say(&server, &second), session);

    // Regenerated twice, to the same answer.
    say(&server, &second);
    let fork = say(&server, &second);
    assert_ne!(fork, session);
    let (continued, seen) = probe(&server, &[&second[..], &["ran it"]].concat());
    assert_eq!(continued, fork);
    assert!(seen.contains("first-/usr") && seen.contains("now-/etc"), "{seen}");

    let edited = probe(&server, &[OPENING, "ran it"]);
    assert!(!edited.1.contains("second"), "{edited:?}");
    assert_kept(edited);
    assert_eq!(server.api.transcript(&session).len(), 8);
}

#[test]
fn an_edited_answer_follows_the_turns_before_it() {
    let server = Server::echoing("");
    say(&server, &[OPENING]);
    say(&server, &[OPENING, "ran it", "two"]);
    assert_kept(probe(&server, &[OPENING, "ran it", "two", "my own words"]));
    let answers = server.model.last_request().texts("assistant");
    assert!(answers.contains(&"my own words".into()) && !answers.contains(&"re: two".into()));
}

#[test]
fn turns_after_an_attachment_continue_the_session() {
    let mut server = Server::echoing("");
    script_opening(&server);
    let session = say(&server, &[&with_context(&"a line\n".repeat(500), "Read it")]);
    server.restart();
    server.model.push([Step::text("Yes.")]);
    assert_eq!(say(&server, &["Read it", "ran it", &with_context("more", "Sure?")]), session);
    let history = ["Read it", "ran it", "Sure?", "Yes."];
    assert_eq!(assert_kept(probe(&server, &history)), session);
    assert_ne!(assert_kept(probe(&server, &history)), session);
}

#[test]
fn a_continuation_may_be_resent_as_part_of_its_answer() {
    let server = Server::echoing("");
    let session = say(&server, &[OPENING]);
    server.model.push([Step::text("Wait.").and_call("terminal", json!({"command": "true"}))]);
    server.model.push([Step::text(" twice"), Step::text(" over")]);
    assert_eq!(say(&server, &[OPENING, "ran it"]), session);
    assert_eq!(say(&server, &[OPENING, "ran itWait. twice", &with_context("text", "")]), session);
    assert_eq!(assert_kept(probe(&server, &[OPENING, "ran itWait. twice over"])), session);
}

#[test]
fn a_stopped_answer_may_be_resent_shorter_than_it_was() {
    let (server, never) = (Server::echoing(""), Gate::new());
    let remark =
        Step::text("One, two, three").and_call("terminal", json!({"command": OPENING[2..]}));
    server.model.push([remark, Step::text("late").after(&never)]);
    let stream = server.api.chat_stream("Count");
    let (session, run) = (stream.session_id(), stream.run_id());
    server.model.wait_for_requests(2);
    drop(stream);
    server.api.wait_for_status(&run, "cancelled");
    assert_fresh(probe(&server, &["Count", "Uno"]));
    assert_eq!(assert_kept(probe(&server, &["Count", "One, tw"])), session);
}

#[test]
fn a_history_that_could_be_another_conversation_s_gets_a_new_session() {
    let server = Server::echoing("");
    script_opening(&server);
    say(&server, &[&with_context("mine", "Sum it up")]);
    for history in [["Sum it", "ran it"], ["Sum it up\nagain", "ran it"], ["Sum it up", "no"]] {
        assert_fresh(probe(&server, &history));
    }
    server.api.post(CHAT, json!({"messages": [assistant("ran it"), user("next")]})).ok();
    assert!(server.model.last_request().tool_results().is_empty(), "a greeting found a session");
    let body = json!({"messages": alternating(&["Sum it up", "ran it", "next"])});
    server.api.with("X-Hermes-Session-Key", "other").post(CHAT, body).ok();
    assert!(server.model.last_request().tool_results().is_empty());

    for twin in ["Sum it up".to_owned(), with_context("yours", "Sum it up")] {
        script_opening(&server);
        say(&server, &[&twin]);
        assert_fresh(probe(&server, &["Sum it up", "ran it"]));
    }
}
