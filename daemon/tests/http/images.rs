//! The images that an answer names with `MEDIA:`.

use hermes_test_support::{API_KEY, ScriptedModel, Step};
use serde_json::json;

use super::client::{find, joined};
use super::server::{CHAT, MAX_LINE, RESPONSES, SESSIONS, Server, assistant, id_of, user};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n!!!!";
const URL: &str = "data:image/png;base64,iVBORw0KGgohISEh";

/// The model repeats the prompt, three characters at a time.
fn parrot(yaml: &str) -> Server {
    let model = ScriptedModel::respond(|request| {
        let characters: Vec<_> = request.last_user_text().chars().collect();
        Step::chunks(characters.chunks(3).map(String::from_iter))
    });
    Server::with(model, yaml)
}

/// Returns its tag.
fn image(server: &Server, name: &str, content: &[u8]) -> String {
    format!("MEDIA:{}", server.home.write(server.home.project().join(name), content).display())
}

fn answer(server: &Server, prompt: &str) -> String {
    id_of(&server.api.chat(prompt).ok()["choices"][0]["message"], "content")
}

#[test]
fn an_image_takes_the_place_of_its_tag_on_every_route_that_answers() {
    let server = parrot("");
    let tag = image(&server, "a chart.png", PNG);
    let (said, shown) = (format!("See {tag}. Bye"), format!("See ![{tag}]({URL}). Bye"));
    assert_eq!(answer(&server, &said), shown);
    assert_eq!(
        joined(&server.api.chat_stream(&said).frames(), "", "/choices/0/delta/content"),
        shown
    );

    let frames = server.api.post(RESPONSES, json!({"input": said, "stream": true})).frames();
    assert_eq!(joined(&frames, "response.output_text.delta", "/delta"), shown);
    let response = &find(&frames, "response.completed")["response"];
    assert_eq!(response["output"][0]["content"][0]["text"], shown);
    assert_eq!(&server.api.get(&format!("{RESPONSES}/{}", id_of(response, "id"))).ok(), response);

    let session = server.api.create_session(json!({}));
    let reply = server.api.post(&format!("{SESSIONS}/{session}/chat"), json!({"message": said}));
    assert_eq!(reply.ok()["message"]["content"], shown);
    assert_eq!(server.api.transcript(&session), [said.as_str(); 2]);
    assert_eq!(
        server.api.wait_for_status(&server.api.start_run(&said), "completed")["output"],
        said
    );
}

#[test]
fn a_history_with_the_image_finds_its_session_and_the_model_sees_the_tag() {
    let server = parrot("");
    let tag = image(&server, "a.png", &[PNG, &[0; 300_000]].concat());
    let reply = server.api.chat_stream(&tag);
    let (session, frames) = (reply.session_id(), reply.frames());
    assert!(frames.iter().all(|frame| frame.width <= MAX_LINE));
    let shown = joined(&frames, "", "/choices/0/delta/content");
    assert!(shown.len() > 400_000);
    for (opening, is_same) in [(tag.as_str(), true), ("another chat", false)] {
        let history = json!({"messages": [user(opening), assistant(&shown), user("more")]});
        assert_eq!(server.api.post(CHAT, history).session_id() == session, is_same);
        assert_eq!(server.model.last_request().texts("assistant"), [tag.as_str()]);
    }
}

#[test]
fn what_may_not_be_sent_stays_a_tag_and_a_warning_says_why() {
    let server = parrot("");
    let private = server.home.write("sessions/a.png", PNG);
    let link = server.home.project().join("link.png");
    std::os::unix::fs::symlink(&private, &link).unwrap();
    let api = server.api.with("X-Hermes-Control-Events", "true");
    for tag in [
        format!("MEDIA:{}", private.display()),
        format!("MEDIA:{}", link.display()),
        "MEDIA:absent.png".to_owned(),
        image(&server, "text.png", b"not an image"),
        image(&server, "leak.png", &[PNG, API_KEY.as_bytes()].concat()),
        image(&server, "huge.png", &[PNG, &vec![0; 5 << 20]].concat()),
    ] {
        let frames = api.chat_stream(&tag).frames();
        assert_eq!(joined(&frames, "", "/choices/0/delta/content"), tag);
        assert!(joined(&frames, "hermes.status", "/text").contains("was not sent"), "{tag}");
    }
    let tag = image(&server, "a.png", PNG);
    assert_eq!(answer(&server, &[tag.as_str(); 20].join("\n")).matches(URL).count(), 8);
    server.set("platform_toolsets.api_server", "[todo]");
    assert_eq!(answer(&server, &tag), tag);
}

#[test]
fn the_model_is_told_of_tags_only_with_openai_fields() {
    let server = parrot("");
    for is_on in [false, true] {
        server.set("gateway.api_server.openai_fields", &is_on.to_string());
        answer(&server, "hi");
        assert_eq!(server.model.last_request().system().contains("MEDIA:"), is_on);
    }
}
