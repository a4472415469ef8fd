//! What the scripted model does in answer to one request.

use std::time::Duration;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

/// Holds replies back until the test opens it. It then stays open.
#[derive(Clone, Debug, Default)]
pub struct Gate(CancellationToken);

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn open(&self) {
        self.0.cancel();
    }
}

#[derive(Clone, Debug)]
pub(super) enum Piece {
    Text(String),
    Reasoning(String),
    Call { id: Option<String>, name: String, arguments: String },
    Bytes(Vec<u8>),
    Pause(Pause),
}

#[derive(Clone, Debug)]
pub(super) enum Pause {
    Until(CancellationToken),
    For(Duration),
    Pings,
    Flood(bytes::Bytes),
    CutOff,
}

/// One reply. Start with a constructor and add to it in order:
/// `Step::reasoning("hm").and_text("Looking.").and_wait(&gate).and_call("todo", json!({}))`.
#[derive(Clone, Debug)]
pub struct Step {
    pub(super) status: u16,
    pub(super) headers: Vec<(String, String)>,
    pub(super) pieces: Vec<Piece>,
    /// The pieces are the whole body: no protocol's opening or ending is added.
    pub(super) verbatim: bool,
    pub(super) hit_length: bool,
    pub(super) usage: (u64, u64),
    pub(super) cost: Option<f64>,
}

impl Step {
    /// A clean finish with no content. Like every step it reports 10 tokens in and 5 out.
    pub fn empty() -> Self {
        Self {
            status: 200,
            headers: Vec::new(),
            pieces: Vec::new(),
            verbatim: false,
            hit_length: false,
            usage: (10, 5),
            cost: None,
        }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::empty().and_text(text)
    }

    /// Text in one event for each chunk.
    pub fn chunks<T: Into<String>>(chunks: impl IntoIterator<Item = T>) -> Self {
        chunks.into_iter().fold(Self::empty(), Self::and_text)
    }

    pub fn reasoning(text: impl Into<String>) -> Self {
        Self::empty().and_reasoning(text)
    }

    pub fn call(name: &str, arguments: Value) -> Self {
        Self::empty().and_call(name, arguments)
    }

    /// A call to the `terminal` tool.
    pub fn terminal(command: impl Into<String>) -> Self {
        Self::call("terminal", json!({"command": command.into()}))
    }

    /// Never answers.
    pub fn hang() -> Self {
        Self::empty().and_hang()
    }

    /// An HTTP error with OpenAI's error body.
    pub fn error(status: u16, message: &str) -> Self {
        Self::http(status, json!({"error": {"message": message}}).to_string())
    }

    /// Any status and body, as JSON unless [`Self::header`] gives a content type.
    pub fn http(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, ..Self::sse(body) }.header("content-type", "application/json")
    }

    /// An event stream of exactly these bytes.
    pub fn sse(body: impl Into<Vec<u8>>) -> Self {
        Self { verbatim: true, ..Self::empty() }.and_bytes(body)
    }

    /// An event stream with one `data:` line for each value.
    pub fn events(events: impl IntoIterator<Item = Value>) -> Self {
        Self::sse(events.into_iter().map(|event| format!("data: {event}\n\n")).collect::<String>())
    }

    pub fn and_text(self, text: impl Into<String>) -> Self {
        self.and(Piece::Text(text.into()))
    }

    pub fn and_reasoning(self, text: impl Into<String>) -> Self {
        self.and(Piece::Reasoning(text.into()))
    }

    pub fn and_call(self, name: &str, arguments: Value) -> Self {
        self.and(Piece::Call { id: None, name: name.into(), arguments: arguments.to_string() })
    }

    /// A call with a chosen id, and arguments that need not be JSON.
    pub fn and_raw_call(self, id: &str, name: &str, arguments: &str) -> Self {
        self.and(Piece::Call {
            id: Some(id.into()),
            name: name.into(),
            arguments: arguments.into(),
        })
    }

    pub fn and_bytes(self, bytes: impl Into<Vec<u8>>) -> Self {
        self.and(Piece::Bytes(bytes.into()))
    }

    /// Sends nothing more until `gate` opens.
    pub fn and_wait(self, gate: &Gate) -> Self {
        self.and(Piece::Pause(Pause::Until(gate.0.clone())))
    }

    pub fn and_sleep(self, duration: Duration) -> Self {
        self.and(Piece::Pause(Pause::For(duration)))
    }

    pub fn and_hang(self) -> Self {
        self.and_wait(&Gate::new())
    }

    /// Sends only keep-alives from here on.
    pub fn and_ping_forever(self) -> Self {
        self.and(Piece::Pause(Pause::Pings))
    }

    /// Sends `bytes` again and again, as fast as they are read.
    pub fn and_flood(self, bytes: impl Into<Vec<u8>>) -> Self {
        self.and(Piece::Pause(Pause::Flood(bytes.into().into())))
    }

    /// Breaks the connection here.
    pub fn and_cut_off(self) -> Self {
        self.and(Piece::Pause(Pause::CutOff))
    }

    /// Holds the whole body back until `gate` opens.
    pub fn after(mut self, gate: &Gate) -> Self {
        self.pieces.insert(0, Piece::Pause(Pause::Until(gate.0.clone())));
        self
    }

    /// Finishes as if the output cap had been reached.
    pub fn length(self) -> Self {
        Self { hit_length: true, ..self }
    }

    pub fn usage(self, input: u64, output: u64) -> Self {
        Self { usage: (input, output), ..self }
    }

    /// Reports this cost in the reply's usage, as OpenRouter does.
    pub fn cost(self, dollars: f64) -> Self {
        Self { cost: Some(dollars), ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    fn and(mut self, piece: Piece) -> Self {
        self.pieces.push(piece);
        self
    }
}
