use hermes_core::Usage;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::call::{Delta, Finish};

pub(super) const PROTOCOLS: [Protocol; 3] =
    [Protocol::Chat, Protocol::Messages, Protocol::Responses];

pub(super) fn read<T: AsRef<[u8]>>(
    protocol: Protocol,
    pieces: impl IntoIterator<Item = T>,
) -> Result<Draft, Fault> {
    let mut reader = Reader::new(protocol, false);
    pieces.into_iter().try_for_each(|piece| reader.push(piece.as_ref()))?;
    reader.finish().map(|()| reader.draft)
}

fn stream(events: impl IntoIterator<Item = Value>) -> String {
    events.into_iter().map(|event| format!("data: {event}\n\n")).collect()
}

fn chat_stream(deltas: impl IntoIterator<Item = Value>) -> String {
    stream(deltas.into_iter().map(|delta| json!({"choices": [{"delta": delta}]}))) + "data: [DONE]"
}

fn calls(draft: &Draft) -> Vec<String> {
    draft.calls.iter().map(|call| format!("{} {} {}", call.id, call.name, call.arguments)).collect()
}

/// Each piece is an index, id, name and arguments.
fn joined(pieces: Value) -> Vec<String> {
    let deltas = pieces.as_array().unwrap().iter().map(|piece| {
        let function = json!({"name": piece[2], "arguments": piece[3]});
        json!({"tool_calls": [{"index": piece[0], "id": piece[1], "function": function}]})
    });
    calls(&read(Protocol::Chat, [chat_stream(deltas)]).unwrap())
}

pub(super) fn shown(draft: &Draft) -> String {
    let texts =
        draft.deltas.iter().map(|delta| if let Delta::Text(text) = delta { text } else { "" });
    texts.collect()
}

#[test]
fn a_new_id_opens_a_call_and_other_pieces_join_the_open_one() {
    let both = ["a f {\"x\":1}", "b g {\"y\":2}"];
    let [x, y] = ["{\"x\"", "{\"y\""];
    for pieces in [
        json!([[0, "a", "f", x], [0, null, null, ":1}"], [0, "b", "g", y], [0, "", "", ":2}"]]),
        json!([
            [0, "a", "f", x],
            [null, "", null, ":1}"],
            [null, "b", "g", y],
            [null, null, null, ":2}"]
        ]),
        json!([[0, "a", "f", x], [1, "b", "g", y], [0, null, null, ":1}"], [1, "b", null, ":2}"]]),
        json!([[0, "a", "f", x], [1, null, null, ":1}"], [2, "b", "g", y], [3, null, null, ":2}"]]),
        json!([[0, null, "f", x], [0, "a", null, ":1}"], [1, "b", "g", {"y": 2}], [2, "", "", ""]]),
    ] {
        assert_eq!(joined(pieces.clone()), both, "{pieces}");
    }
    assert_eq!(joined(json!([[0, "", "f", "{}"], [0, "", "g", "{}"]])), [" f {}", " g {}"]);
}

#[test]
fn a_late_or_repeated_name_is_set_once() {
    let pieces = json!([[0, "a", null, null], [0, null, "f", "{"], [0, "a", "f", "}"]]);
    assert_eq!(joined(pieces), ["a f {}"]);
}

#[test]
fn several_objects_become_separate_calls() {
    let of = |arguments| joined(json!([[0, "a", "f", arguments]]));
    assert_eq!(of("{\"x\":1} {\"x\":2}"), ["a f {\"x\":1}", "a f {\"x\":2}"]);
    assert_eq!(of("{}{\"x\":1}{\"x\":1}"), ["a f {\"x\":1}"]);
    assert_eq!(of("{\"x\":1}{\"x"), ["a f {\"x\":1}{\"x"]);
}

#[test]
fn odd_chunks_parse_and_reasoning_counts_once() {
    let usage = json!({"prompt_tokens": 9, "completion_tokens": 4, "prompt_tokens_details": {"cached_tokens": 6}});
    let odd = stream([
        json!({"choices": [{"index": 0}], "error": null}),
        json!({"choices": null, "usage": usage}),
    ]);
    let rest = chat_stream([
        json!({"reasoning": "r", "reasoning_content": "r", "content": null, "tool_calls": null}),
        json!({"content": [{"type": "thinking", "thinking": [{"text": "s"}]}, {"type": "text", "text": "a"}, "b"]}),
    ]);
    let draft = read(Protocol::Chat, [odd, "data: keep-alive\n\n".into(), rest]).unwrap();
    assert_eq!((draft.text.as_str(), draft.reasoning.as_str()), ("ab", "rs"));
    assert_eq!(draft.usage, Usage { input: 9, output: 4, cache_read: 6, ..Usage::default() });
}

#[test]
fn a_long_line_is_reassembled_and_an_endless_one_is_refused() {
    let text = "é".repeat(20_000);
    let bytes = chat_stream([json!({"content": text})]).into_bytes();
    assert_eq!(read(Protocol::Chat, bytes.chunks(999)).unwrap().text, text);
    let endless = std::iter::repeat(vec![b'x'; 1 << 20]);
    assert_eq!(read(Protocol::Chat, endless), Err(Fault::Broken("is too large")));
}

#[test]
fn a_reply_that_is_not_streamed_is_read_whole() {
    let call = json!({"id": "a", "function": {"name": "f", "arguments": "{\"x\":1}"}});
    let bodies = [
        json!({"choices": [{"message": {"content": "hi", "tool_calls": [call]}}]}),
        json!({"content": [{"type": "text", "text": "hi"}, {"type": "tool_use", "id": "a", "name": "f", "input": {"x": 1}}]}),
        json!({"error": null, "output": [
            {"type": "message", "content": [{"text": "hi"}]},
            {"type": "function_call", "call_id": "a", "name": "f", "arguments": "{\"x\":1}"},
        ]}),
    ];
    for (protocol, body) in PROTOCOLS.into_iter().zip(bodies) {
        let draft = read(protocol, ["\n ".to_owned(), body.to_string()]).unwrap();
        assert_eq!((draft.text.as_str(), calls(&draft)), ("hi", vec!["a f {\"x\":1}".to_owned()]));
        for other in ["", "<html>Welcome</html>", "{\"status\": \"ok\"}"] {
            assert!(matches!(read(protocol, [other]), Err(Fault::Broken(_))), "{other}");
        }
    }
}

/// Text as the model writes it, the answer in it, and the reasoning.
const THOUGHTS: [(&str, &str, &str); 10] = [
    ("\n<think>plän</think>\n\nanswer", "answer", "plän"),
    ("<thought>a</thought><think>b</think> c", "c", "ab"),
    ("<think>never closed </thi", "", "never closed </thi"),
    ("plan\n</think>\n\nanswer", "answer", "plan\n"),
    ("</think>answer", "answer", ""),
    ("<think>a</think>Use <think>b</think>.", "Use <think>b</think>.", "a"),
    ("Write <think>so</think>, see?", "Write <think>so</think>, see?", ""),
    ("It ends in `</think>` or </think>", "It ends in `</think>` or </think>", ""),
    ("```\n</think>\n```", "```\n</think>\n```", ""),
    (" <thin line> 1 </", " <thin line> 1 </", ""),
];

fn think(chunks: impl IntoIterator<Item = String>, expects_bare_close: bool) -> Draft {
    let mut reader = Reader::new(Protocol::Chat, expects_bare_close);
    reader
        .push(chat_stream(chunks.into_iter().map(|text| json!({"content": text}))).as_bytes())
        .unwrap();
    reader.finish().unwrap();
    reader.draft
}

#[test]
fn think_tags_give_one_result_for_any_chunking() {
    for (text, answer, reasoning) in THOUGHTS {
        let characters: Vec<char> = text.chars().collect();
        for size in 1..=characters.len() {
            for expects in [false, true] {
                let draft = think(characters.chunks(size).map(String::from_iter), expects);
                assert_eq!((draft.text.as_str(), draft.reasoning.as_str()), (answer, reasoning));
                assert_eq!(shown(&draft), shown(&think([text.to_owned()], expects)));
                assert_eq!(shown(&draft) == answer, expects || !text.starts_with("plan"), "{text}");
            }
        }
    }
}

pub(super) fn sample(protocol: Protocol) -> String {
    let block = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta =
        |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    match protocol {
        Protocol::Chat => stream([
            json!({"choices": [{"delta": {"content": "<think>🤔</thi"}}]}),
            json!({"choices": [{"delta": {"content": "nk>héllo 世界"}}]}),
            json!({"choices": [{"delta": {"tool_calls": [{"id": "a", "function": {"name": "f", "arguments": "{\"x\":"}}]}}]}),
            json!({"choices": [{"delta": {"tool_calls": [{"function": {"arguments": "\"ü\"}"}}], "reasoning_details": [{}]}}]}),
            json!({"choices": [{"finish_reason": "tool_calls"}], "usage": {"prompt_tokens": 9, "completion_tokens": 4}}),
        ]),
        Protocol::Messages => stream([
            json!({"type": "message_start", "message": {"usage": {"input_tokens": 2, "cache_read_input_tokens": 7}}}),
            block(0, json!({"type": "thinking", "thinking": "🤔", "signature": "s"})),
            block(1, json!({"type": "text", "text": "héllo"})),
            delta(1, json!({"type": "text_delta", "text": " 世界"})),
            block(2, json!({"type": "tool_use", "id": "a", "name": "f"})),
            delta(2, json!({"type": "input_json_delta", "partial_json": "{\"x\":\"ü\"}"})),
            json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 4}}),
        ]),
        Protocol::Responses => stream([
            json!({"type": "response.output_item.done", "item": {"type": "reasoning", "summary": [{"text": "🤔"}]}}),
            json!({"type": "response.output_text.delta", "delta": "héllo 世界"}),
            json!({"type": "response.output_item.done", "item": {"type": "message", "content": [{"text": "héllo 世界"}]}}),
            json!({"type": "response.output_item.added", "item": {"type": "function_call", "call_id": "a", "name": "f"}}),
            json!({"type": "response.function_call_arguments.delta", "item_id": "a", "delta": "{\"x\":\"ü\"}"}),
            json!({"type": "response.completed", "response": {"usage": {"input_tokens": 9, "output_tokens": 4}}}),
        ]),
    }
}

#[test]
fn a_stream_that_is_cut_anywhere_before_its_finish_is_a_fault() {
    for protocol in PROTOCOLS {
        let bytes = sample(protocol).trim_end().as_bytes().to_vec();
        assert!((0..bytes.len()).all(|end| read(protocol, [&bytes[..end]]).is_err()));
        assert_eq!(read(protocol, [bytes]).unwrap().finish, Some(Finish::Stop));
    }
}

/// Replaces the node that is `countdown` steps into `value`.
fn replace_node(value: &mut Value, countdown: &mut usize, new: &Value) {
    *countdown = countdown.wrapping_sub(1);
    match value {
        _ if *countdown == 0 => *value = new.clone(),
        Value::Array(items) => items.iter_mut().for_each(|item| replace_node(item, countdown, new)),
        Value::Object(map) => map.values_mut().for_each(|item| replace_node(item, countdown, new)),
        _ => {}
    }
}

#[test]
fn no_field_of_the_wrong_type_causes_a_panic_or_a_message_that_cannot_be_stored() {
    for protocol in PROTOCOLS {
        let text = sample(protocol);
        let events =
            text.split("data: ").filter_map(|event| serde_json::from_str::<Value>(event).ok());
        let events: Value = events.collect();
        for new in
            [json!(null), json!(u64::MAX), json!(-1.5), json!("é"), json!([[]]), json!({"a": {}})]
        {
            for node in 2..60 {
                let mut changed = events.clone();
                replace_node(&mut changed, &mut { node }, &new);
                let Ok(draft) = read(protocol, [stream(changed.as_array().unwrap().clone())])
                else {
                    continue;
                };
                let (message, _) = draft.into_message(String::new(), &[]);
                assert_eq!(serde_json::from_value(json!(message)).ok(), Some(message));
            }
        }
    }
}

#[test]
fn endless_blanks_and_tags_are_read_to_the_end() {
    let (mut filter, mut draft) = (crate::wire::think::ThinkFilter::default(), Draft::default());
    (0..100_000).for_each(|_| filter.push(" ", &mut draft));
    filter.push(&("<think>é</think>".repeat(20_000) + "answer"), &mut draft);
    assert_eq!((draft.text.as_str(), draft.reasoning), ("answer", "é".repeat(20_000)));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn one_result_however_the_bytes_are_split(
        protocol in prop::sample::select(&PROTOCOLS[..]),
        newline in prop::sample::select(&["\n", "\r\n", "\r"][..]),
        sizes in prop::collection::vec(1..40usize, 1..30),
    ) {
        let text = format!("\u{feff}: hello\n\n{}", sample(protocol)).replace('\n', newline);
        let mut rest = text.as_bytes();
        let pieces = sizes.iter().cycle().map_while(|&size| {
            rest.split_off(..size.min(rest.len())).filter(|piece| !piece.is_empty())
        });
        let draft = read(protocol, pieces).unwrap();
        prop_assert_eq!(&draft, &read(protocol, [sample(protocol)]).unwrap());
        prop_assert_eq!((draft.text.as_str(), draft.reasoning.as_str()), ("héllo 世界", "🤔"));
        prop_assert_eq!(calls(&draft), ["a f {\"x\":\"ü\"}"]);
        prop_assert_eq!((draft.usage.input, draft.usage.output), (9, 4));
    }
}
