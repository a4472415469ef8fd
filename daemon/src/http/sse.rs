//! Server-sent events: framing, keepalives and the limit on a line's length.

use std::convert::Infallible;
use std::future::poll_fn;
use std::io::Write;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt, stream};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::memory::Budget;
use super::text::{abridge, json_len, json_pieces};

/// Real clients drop a stream on a longer line.
const MAX_LINE_BYTES: usize = 64 * 1024;
const MAX_DATA_BYTES: usize = MAX_LINE_BYTES - "data: \n".len();
/// What a frame may hold beside its text.
const ENVELOPE_BYTES: usize = 16 * 1024;
const PARSED_ANSWER: &str = "output_json";
const KEEPALIVE: Duration = Duration::from_secs(10);

/// One server-sent event.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes frames in the OpenAPI document")]
pub(super) struct StreamEvent {
    id: Option<String>,
    event: Option<String>,
    /// One JSON object, or `[DONE]`.
    data: String,
}

/// Splits streamed text so that each piece fits one frame.
pub(super) fn pieces(text: &str) -> impl Iterator<Item = &str> {
    json_pieces(text, MAX_DATA_BYTES - ENVELOPE_BYTES)
}

/// Frames on their way to the client.
#[derive(Default)]
pub(super) struct Frames(Vec<u8>);

impl Frames {
    pub fn comment(&mut self, text: &str) {
        self.line("", text);
        self.0.push(b'\n');
    }

    /// Gives the next frame an id.
    pub fn id(&mut self, id: u64) -> &mut Self {
        self.line("id", id);
        self
    }

    /// Gives the next frame a name.
    pub fn named(&mut self, name: &str) -> &mut Self {
        self.line("event", name);
        self
    }

    /// Ends a frame with its data, abridged if it would not fit a line.
    pub fn data(&mut self, data: impl Serialize) {
        self.data_with_answer(data, "");
    }

    /// Like [`Self::data`], for a frame that carries the final `answer`, which is never abridged.
    pub fn data_with_answer(&mut self, data: impl Serialize, answer: &str) {
        // Frames have no maps with other keys than strings, so they always serialise.
        let mut text = serde_json::to_string(&data).unwrap_or_default();
        if text.len() > MAX_DATA_BYTES {
            let mut data = serde_json::to_value(data).unwrap_or_default();
            // It is the answer again, and half of it would pass for the whole.
            let parsed = data.as_object_mut().and_then(|fields| fields.shift_remove(PARSED_ANSWER));
            let bytes = parsed.as_ref().map_or(text.len(), |_| data.to_string().len());
            if shrink(&mut data, bytes, answer) {
                if let Some(parsed) = parsed {
                    data[PARSED_ANSWER] = parsed;
                }
                text = data.to_string();
            }
        }
        self.line("data", text);
        self.0.push(b'\n');
    }

    /// Like [`Self::data`], for a frame with calls that the client will make as they are written.
    pub fn data_unabridged(&mut self, data: impl Serialize) {
        self.line("data", serde_json::to_string(&data).unwrap_or_default());
        self.0.push(b'\n');
    }

    /// The mark that ends a chat completion.
    pub fn done(&mut self) {
        self.0.extend_from_slice(b"data: [DONE]\n\n");
    }

    fn line(&mut self, field: &str, value: impl std::fmt::Display) {
        // Writing to a vector cannot fail.
        let _ = writeln!(self.0, "{field}: {value}");
    }
}

/// Abridges ever shorter strings and then, if that is not enough, drops the older half of lists.
/// Returns whether `data`, which takes `bytes`, was too long.
fn shrink(data: &mut Value, bytes: usize, answer: &str) -> bool {
    let answer_bytes = if holds(data, answer) { json_len(answer) } else { 0 };
    let budget = if answer_bytes + 1024 < MAX_DATA_BYTES {
        MAX_DATA_BYTES
    } else {
        answer_bytes + ENVELOPE_BYTES
    };
    if bytes <= budget {
        return false;
    }
    let fits = |data: &Value| data.to_string().len() <= budget;
    let whole = data.clone();
    for keep in [32_000, 8_000, 1_000, 256] {
        data.clone_from(&whole);
        abridge_strings(data, keep, answer);
        if fits(data) {
            return true;
        }
    }
    while !fits(data) && halve_collections(data) {}
    true
}

fn holds(data: &Value, answer: &str) -> bool {
    match data {
        Value::String(text) => text == answer,
        Value::Array(items) => items.iter().any(|item| holds(item, answer)),
        Value::Object(fields) => fields.values().any(|field| holds(field, answer)),
        _ => false,
    }
}

fn abridge_strings(data: &mut Value, keep: usize, answer: &str) {
    match data {
        Value::String(text) if text != answer => *text = abridge(text, keep).into_owned(),
        Value::Array(items) => {
            items.iter_mut().for_each(|item| abridge_strings(item, keep, answer))
        }
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| abridge_strings(field, keep, answer))
        }
        _ => {}
    }
}

/// Returns whether anything was dropped.
fn halve_collections(data: &mut Value) -> bool {
    /// More than any frame of ours has: only a tool's arguments can be this wide.
    const MANY_FIELDS: usize = 32;
    match data {
        Value::Array(items) if items.len() > 1 => {
            items.drain(..items.len() / 2);
            true
        }
        Value::Array(items) => items.iter_mut().any(halve_collections),
        Value::Object(fields) if fields.len() > MANY_FIELDS => {
            let half = fields.len() / 2;
            *fields = std::mem::take(fields).into_iter().take(half).collect();
            true
        }
        Value::Object(fields) => {
            fields.values_mut().map(halve_collections).filter(|&dropped| dropped).count() > 0
        }
        _ => false,
    }
}

/// Turns a source of items into one of the API's streams.
pub(super) trait Render<Item>: Send + 'static {
    fn open(&mut self, out: &mut Frames);

    fn item(&mut self, item: Item, out: &mut Frames) -> impl Future<Output = ()> + Send;

    /// Ends the stream, though the source has more.
    fn is_done(&self) -> bool {
        false
    }

    /// Called once, when the source has ended.
    fn close(&mut self, _out: &mut Frames) {}
}

/// For a source that any number of clients can read: it gives nothing while memory is short.
pub(super) struct Pace {
    pub memory: Arc<Budget>,
    /// Its items are all in the store, so readers can take turns at it.
    pub is_stored: bool,
}

async fn next<S: Stream + Unpin>(source: &mut S, pace: Option<&Pace>) -> Option<S::Item> {
    let Some(Pace { memory, is_stored }) = pace else { return source.next().await };
    let _permit = if *is_stored { memory.read_permit().await } else { None };
    loop {
        let unless_spent = poll_fn(|cx| match memory.is_spent() {
            true => Poll::Ready(None),
            false => source.poll_next_unpin(cx).map(Some),
        });
        if let Some(item) = unless_spent.await {
            return item;
        }
        memory.room().await;
    }
}

/// Streams `source` through `renderer`, which is dropped when the client goes away.
pub(super) fn respond<S, R>(source: S, pace: Option<Pace>, mut renderer: R) -> Response
where
    S: Stream<Item: Send> + Send + 'static,
    R: Render<S::Item>,
{
    let mut opening = Frames::default();
    renderer.open(&mut opening);
    let source = Box::pin(source);
    let rest = stream::unfold(Some((source, pace, renderer)), move |state| async move {
        let (mut source, pace, mut renderer) = state?;
        let mut out = Frames::default();
        // Items that render as nothing do not put the keepalive off.
        let deadline = tokio::time::Instant::now() + KEEPALIVE;
        while out.0.is_empty() {
            match tokio::time::timeout_at(deadline, next(&mut source, pace.as_ref())).await {
                Ok(Some(item)) => renderer.item(item, &mut out).await,
                Ok(None) => {
                    renderer.close(&mut out);
                    return Some((out, None));
                }
                Err(_) => out.comment("keepalive"),
            }
        }
        Some((out, (!renderer.is_done()).then_some((source, pace, renderer))))
    });
    let body = Body::from_stream(
        stream::iter([opening]).chain(rest).map(|out| Ok::<_, Infallible>(out.0)),
    );
    let headers = [
        ("content-type", "text/event-stream"),
        ("cache-control", "no-cache"),
        ("x-accel-buffering", "no"),
    ];
    (headers, body).into_response()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn framed(data: Value, answer: &str) -> (usize, Value) {
        let mut out = Frames::default();
        out.data_with_answer(data, answer);
        (out.0.len() - 1, serde_json::from_slice(&out.0["data: ".len()..]).unwrap())
    }

    #[test]
    fn no_shape_of_data_overflows_a_line() {
        let wide: serde_json::Map<_, _> =
            (0..20_000).map(|index| (format!("key{index}"), json!(index))).collect();
        for data in
            [json!("\u{1}".repeat(200_000)), json!(vec!["x".repeat(900); 1000]), json!(wide)]
        {
            let (length, sent) = framed(json!({"id": "kept", "data": data}), "");
            assert!(length <= MAX_LINE_BYTES, "{length}");
            assert_eq!(sent["id"], "kept");
        }
    }

    #[test]
    fn a_long_answer_makes_no_room_in_a_frame_that_lacks_it() {
        let data = json!({"pending_steer": "語".repeat(40_000)});
        let (length, _) = framed(data, &"a".repeat(200_000));
        assert!(length <= MAX_LINE_BYTES, "{length}");
    }

    #[test]
    fn only_the_answer_may_overflow_a_line() {
        for (size, limit) in [(60_000, MAX_LINE_BYTES), (200_000, 200_000 + ENVELOPE_BYTES + 8)] {
            let answer = "a".repeat(size);
            let mut output = vec!["tool output ".repeat(1000); 400];
            output.push(answer.clone());
            let (length, sent) = framed(json!({"output": output}), &answer);
            assert!(length <= limit, "{length}");
            assert_eq!(sent["output"].as_array().unwrap().last().unwrap(), &answer);
        }
    }
}
