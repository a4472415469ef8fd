//! A long session with awkward tools, images, compaction and a fallback, at each strict provider.

use std::sync::Mutex;

use hermes_test_support::{Provider, Recorded, ScriptedModel, Step};
use serde_json::{Value, json};

use super::{SMALL_IMAGE, add_tools, fallback, home_with, look, next_answer};

const FILLERS: usize = 125;

fn awkward_tools() -> Vec<(String, Value)> {
    let with = |property: Value| json!({"type": "object", "properties": {"a": property}});
    let text = json!({"type": "string"});
    let tools = [
        ("odd_name", json!({"type": "object", "properties": {"filter[id]": text}})),
        ("untyped", with(json!({"description": "anything"}))),
        ("beside", with(json!({"type": "string", "anyOf": [{"minLength": 1}, {"type": "null"}]}))),
        ("numbers", with(json!({"type": "integer", "enum": [1, 2]}))),
        ("tuple", with(json!({"type": "array", "items": [text, {"type": "number"}]}))),
        ("word", with(json!({"type": "object", "additionalProperties": "string"}))),
        (
            "union",
            json!({"anyOf": [
                {"properties": {"a": text}},
                {"properties": {"b": {"$ref": "#/anyOf/0/properties/a"}}},
            ]}),
        ),
    ];
    let fillers = (0..FILLERS).map(|n| (format!("z{n:03}"), json!({"type": "object"})));
    tools.into_iter().map(|(name, schema)| (name.to_owned(), schema)).chain(fillers).collect()
}

fn is_summary(request: &Recorded) -> bool {
    request.tool_names().is_empty()
}

struct Session {
    last_request: Recorded,
    summaries: usize,
    refusals: Vec<String>,
    /// What the user saw of the first turn.
    shown: String,
}

fn long_session(provider: Provider, name: &str) -> Session {
    let run = |n: usize, width: usize| {
        let command = format!("printf '{n} %0{width}d' 0");
        Step::reasoning(format!("thought {n}")).and_call("terminal", json!({"command": command}))
    };
    let mut steps = vec![look()];
    steps.extend((0..7).map(|n| run(n, 6_000)));
    steps.extend([look(), Step::error(401, "made-up outage")]);
    steps.extend([run(7, 1), run(8, 1), Step::text("done")]);
    let steps = Mutex::new(steps.into_iter());
    let model = ScriptedModel::respond(move |request| match is_summary(request) {
        true => Step::text("the notes"),
        false => steps.lock().unwrap().next().unwrap(),
    });
    let model = model.imitating(provider);
    let spare = ScriptedModel::respond(|request| match request.contains("functions.terminal:0") {
        false if !is_summary(request) => {
            Step::empty().and_raw_call("functions.terminal:0", "terminal", r#"{"command":"true"}"#)
        }
        _ => Step::text("the spare's answer"),
    });
    let more = "  context_length: 16000\nagent:\n  reasoning_effort: low\n".to_owned();
    let home = home_with(name, &model, &(more + &fallback(&spare)));
    add_tools(&home, awkward_tools(), &[SMALL_IMAGE]);
    let _daemon = home.start();

    let first = super::ask(&home).exits(0);
    assert!(first.stdout.contains("the spare's answer"), "{}", first.stdout);
    assert_eq!(next_answer(&home), "done");
    let requests = model.requests();
    let summaries = requests.iter().filter(|request| is_summary(request)).count();
    assert!(summaries > 0 && requests.iter().any(|request| request.contains(SMALL_IMAGE)));
    let last_request = model.last_request();
    let offered = last_request.tool_names();
    for tool in ["untyped", "beside", "numbers", "tuple", "word", "union"] {
        assert!(offered.contains(&format!("mcp__t__{tool}")), "{tool}");
    }
    assert!(offered.contains(&"terminal".to_owned()));
    let shown = format!("{}{}", first.stdout, first.stderr);
    Session { last_request, summaries, refusals: model.take_refusals(), shown }
}

impl Session {
    #[track_caller]
    fn assert_refused_only(&self, words: &str) {
        assert!(self.refusals.iter().all(|it| it.contains(words)), "{:?}", self.refusals);
    }
}

#[test]
fn anthropic_is_sent_stale_thinking_once_and_keeps_the_new() {
    let session = long_session(Provider::Anthropic, "anthropic");
    session.assert_refused_only("bound to a different conversation");
    assert!((1..=session.summaries).contains(&session.refusals.len()), "{:?}", session.refusals);
    let last = &session.last_request;
    assert!(last.contains("thought 7") && last.contains("thought 8"));
    assert_eq!(last.body["tools"][0]["eager_input_streaming"], true);
    assert_eq!(session.shown.matches("mcp__t__odd_name").count(), 1, "{}", session.shown);
}

#[test]
fn openai_on_chat_completions_is_left_for_responses() {
    let session = long_session(Provider::OpenAi, "azure");
    session.assert_refused_only("/v1/responses");
    assert_eq!((session.refusals.len(), &*session.last_request.path), (1, "/v1/responses"));
    assert_eq!(session.last_request.body["reasoning"]["effort"], "low");
}

#[test]
fn gemini_refuses_nothing() {
    assert_eq!(long_session(Provider::Gemini, "gemini").refusals, [""; 0]);
}

#[test]
fn groq_gets_128_tools_and_its_reasoning_back() {
    let session = long_session(Provider::Groq, "groq");
    session.assert_refused_only("content must be a string");
    assert_eq!(session.last_request.tool_names().len(), 128);
    assert!(session.shown.contains("mcp__t__z124"), "{}", session.shown);
    assert!(session.last_request.body.to_string().contains(r#""reasoning":"thought 8""#));
}

#[test]
fn deepseek_refuses_only_images() {
    long_session(Provider::DeepSeek, "deepseek").assert_refused_only("image_url");
}

#[test]
fn kimi_refuses_nothing() {
    assert_eq!(long_session(Provider::Kimi, "kimi").refusals, [""; 0]);
}

#[test]
fn behind_another_name_a_providers_rules_are_learnt_from_its_refusals() {
    for provider in Provider::ALL {
        let model = ScriptedModel::always(Step::text("ok")).imitating(provider);
        let is_anthropic = provider == Provider::Anthropic;
        let mode = if is_anthropic { "  api_mode: anthropic_messages\n" } else { "" };
        let home = home_with("custom", &model, mode);
        add_tools(&home, awkward_tools(), &[]);
        let _daemon = home.start();
        assert_eq!(super::answer(&home), "ok");
        assert_eq!(model.take_refusals().len(), usize::from(provider != Provider::DeepSeek));
        assert_eq!((super::answer(&home), model.take_refusals()), ("ok".into(), Vec::new()));
    }
}
