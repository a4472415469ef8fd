use hermes_fuzz::{Target, chooser, fields, scattered};
use serde_json::json;

use super::tests::{PROTOCOLS, read, sample, shown};
use crate::wire::draft::Draft;
use crate::wire::sse::{Decoder, Event};
use crate::wire::think::ThinkFilter;

#[test]
fn sse() {
    let seeds = ["\u{feff}data: a\r\ndata:b\r\n\r\n: note\nid: 7\n\nevent: x\rdata: c\r\rdata: é"];
    let words = "data data: event: : \r\n \n\n";
    Target { seeds: &seeds, words, cases: 2000, linear: true, check: check_events }.run();
}

fn events<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Vec<Event> {
    let mut decoder = Decoder::default();
    let events: Vec<_> = pieces.into_iter().flat_map(|piece| decoder.push(piece)).collect();
    events.into_iter().chain(decoder.finish()).collect()
}

fn check_events(input: &[u8]) {
    let whole = events([input]);
    assert_eq!(events(scattered(input, &mut chooser(input))), whole);
    let written = |Event { name, data }: &Event| {
        format!("event: {name}\r\ndata: {}\r\n\r\n", data.replace('\n', "\rdata: "))
    };
    assert_eq!(events([whole.iter().map(written).collect::<String>().as_bytes()]), whole);
}

#[test]
fn reply() {
    let whole = [
        r#"{"choices":[{"message":{"content":[{"text":"a"}],"tool_calls":[{"id":"a","function":{"name":"f","arguments":"{}{\"x\":1}"},"extra_content":{}}],"reasoning_details":[{"text":"r"},{"signature":"s"}]}}]}"#,
        r#"{"content":[{"type":"redacted_thinking"},{"type":"tool_use","input":{"x":1}}],"stop_reason":"max_tokens"}"#,
        r#"{"output":[{"type":"reasoning","encrypted_content":"e"},{"type":"function_call","id":"i","arguments":"{"}],"status":"incomplete"}"#,
    ];
    let streams = PROTOCOLS.map(sample);
    let seeds: Vec<_> = streams.iter().map(String::as_str).chain(whole).collect();
    let words = r#"data: [DONE] event:error "index":0, "index":1, "id":"b", "name":"g", "error":{}, null {} [] 18446744073709551615 </think>"#;
    Target { seeds: &seeds, words, cases: 400, linear: true, check: check_reply }.run();
}

fn check_reply(input: &[u8]) {
    for protocol in PROTOCOLS {
        let whole = read(protocol, [input]);
        assert_eq!(read(protocol, scattered(input, &mut chooser(input))), whole);
        let Ok(draft) = whole else { continue };
        assert!(draft.bare_close || shown(&draft) == draft.text);
        let (message, _) = draft.into_message(String::new(), &[]);
        let calls = message.tool_calls();
        assert!((0..calls.len()).all(|at| calls[..at].iter().all(|call| call.id != calls[at].id)));
        assert_eq!(serde_json::from_value(json!(message)).ok(), Some(message));
    }
}

#[test]
fn think_tags() {
    let seeds = ["\n<think>plän</think>\n\nanswer", "plan\n</think> a `</think>`", " <thin 1 </"];
    let words = "<think> </think> <thinking> </thinking> <thought> </thought> < </ ` * a";
    Target { seeds: &seeds, words, cases: 1500, linear: true, check: check_thoughts }.run();
}

fn check_thoughts(input: &[u8]) {
    let [text] = fields(input);
    let letters: Vec<char> = text.chars().collect();
    let sorted = |pieces: &[&[char]], expects_bare_close| {
        let (mut filter, mut draft) = (ThinkFilter::new(expects_bare_close), Draft::default());
        pieces.iter().for_each(|piece| filter.push(&String::from_iter(*piece), &mut draft));
        filter.finish(&mut draft);
        assert!(!expects_bare_close || shown(&draft) == draft.text);
        (draft.text, draft.reasoning)
    };
    let whole = sorted(&[&letters], false);
    for expects_bare_close in [false, true] {
        assert_eq!(sorted(&scattered(&letters, &mut chooser(input)), expects_bare_close), whole);
    }
    // Only tags and the blanks around them are dropped.
    if !text.contains('>') && !text.trim().is_empty() {
        assert_eq!(whole, (text, String::new()));
    }
}
