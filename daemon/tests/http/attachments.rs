//! `file` and `input_file` parts.

use std::path::PathBuf;

use hermes_test_support::{ScriptedModel, Step};
use serde_json::{Value, json};

use super::server::{CHAT, RESPONSES, RUNS, SESSIONS, Server, assistant, user};

/// Where "hi" and "ho" go.
const HI: &str = "uploads/8f434346648f";
const HO: &str = "uploads/a821c62e8104";

fn server() -> (Server, PathBuf) {
    let server = Server::with(ScriptedModel::always(Step::text("ok")), "");
    let workspace = server.home.project();
    server.set("terminal.cwd", workspace.to_str().unwrap());
    (server, workspace)
}

fn attaching(name: &str, data: &str) -> Value {
    let file = json!({"type": "file", "file": {"filename": name, "file_data": data}});
    json!({"role": "user", "content": [{"type": "text", "text": "Read it"}, file]})
}

#[test]
fn a_file_lands_in_the_workspace_from_every_route() {
    let (server, workspace) = server();
    let session = format!("{SESSIONS}/{}/chat", server.api.create_session(json!({})));
    for (index, path) in [CHAT, RESPONSES, RUNS, &session].into_iter().enumerate() {
        let (name, data) = (format!("../my {index}.txt"), "data:text/plain;base64,aGk=");
        let content = json!([{"type": "input_file", "filename": name, "file_data": data}]);
        let messages = json!([{"role": "user", "content": content}]);
        let body = json!({"messages": messages, "input": messages, "message": content});
        let reply = server.api.post(path, body);
        assert!(reply.status < 300, "{}", reply.text());
        server.api.wait_for_status(&reply.run_id(), "completed");
        let file = workspace.join(format!("{HI}/my_{index}.txt"));
        assert_eq!(std::fs::read(&file).unwrap(), b"hi");
        assert!(server.model.last_request().last_user_text().contains(file.to_str().unwrap()));
    }
}

#[test]
fn a_resent_file_is_written_only_for_a_session_that_has_not_had_it() {
    let (server, workspace) = server();
    let (first, second) = (workspace.join(HI).join("a.txt"), workspace.join(HO).join("a.txt"));
    let mut history = vec![attaching("a.txt", "aGk=")];
    let session = server.api.post(CHAT, json!({"messages": history})).session_id();
    std::fs::write(&first, "edited").unwrap();

    history.extend([assistant("ok"), attaching("a.txt", "aG8=")]);
    assert_eq!(server.api.post(CHAT, json!({"messages": history})).session_id(), session);
    assert_eq!([&first, &second].map(|it| std::fs::read_to_string(it).unwrap()), ["edited", "ho"]);

    std::fs::remove_dir_all(workspace.join("uploads")).unwrap();
    history.extend([assistant("ok"), user("And?")]);
    server.api.with("X-Hermes-Session-Key", "new").post(CHAT, json!({"messages": history})).ok();
    assert_eq!([&first, &second].map(|it| std::fs::read_to_string(it).unwrap()), ["hi", "ho"]);
}

#[test]
fn files_that_cannot_be_taken_are_refused() {
    let (server, workspace) = server();
    let chat = |messages: Value| server.api.post(CHAT, json!({"messages": messages}));
    chat(json!([attaching("a", "not base64!")])).refused(400, "invalid_content_part");
    let many: Vec<_> = (0..101).map(|index| attaching(&index.to_string(), "aGk=")).collect();
    assert_eq!(chat(json!(many)).expect(400)["error"]["param"], "messages");
    server.set("platform_toolsets.api_server", "[todo]");
    let error = chat(json!([attaching("a", "aGk=")])).expect(400)["error"].take();
    assert!(error["message"].as_str().unwrap().contains("`file` toolset"), "{error}");
    assert!(!workspace.join("uploads").exists() && server.model.request_count() == 0);
}

#[test]
fn a_file_that_another_session_has_edited_is_not_replaced() {
    let (server, workspace) = server();
    let send = || server.api.post(CHAT, json!({"messages": [attaching("a.txt", "aGk=")]})).ok();
    let [first, second] = ["a.txt", "2-a.txt"].map(|name| workspace.join(HI).join(name));
    send();
    std::fs::write(&first, "edited").unwrap();
    send();
    assert_eq!([&first, &second].map(|it| std::fs::read_to_string(it).unwrap()), ["edited", "hi"]);
    assert!(server.model.last_request().last_user_text().contains(second.to_str().unwrap()));
}
