//! A turn as the Responses API's events.

use hermes_model::ToolCall;
use hermes_runs::{Event, EventKind, Reason};
use serde::Serialize;

use super::response_items::{Change, Item, ResponseDraft};
use super::response_object::{OutputItem, OutputKind, OutputPart, ResponseObject};
use crate::http::sse::{Frames, Render, pieces};

/// The characters of a tool's arguments or result in an item's event. Escaped, they fit a line.
const TOOL_TEXT_IN_ITEM: usize = 10_000;
/// The same in the closing event, which repeats every item.
const TOOL_TEXT_IN_CLOSING: usize = 1_000;

#[derive(Serialize)]
struct ResponseEvent<'a> {
    r#type: &'a str,
    sequence_number: u64,
    #[serde(flatten)]
    subject: Subject<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Subject<'a> {
    Response {
        response: Box<ResponseObject>,
    },
    Item {
        output_index: usize,
        item: OutputItem,
    },
    Summary {
        item_id: String,
        output_index: usize,
        summary_index: usize,
        #[serde(flatten)]
        piece: Piece<'a>,
    },
    Content {
        item_id: String,
        output_index: usize,
        content_index: usize,
        #[serde(flatten)]
        piece: Piece<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        logprobs: Option<[(); 0]>,
    },
    ArgumentsPiece {
        item_id: String,
        output_index: usize,
        delta: &'a str,
    },
    Arguments {
        item_id: String,
        output_index: usize,
        name: &'a str,
        arguments: &'a str,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Piece<'a> {
    Part(OutputPart),
    Delta(&'a str),
    Text(&'a str),
}

/// More frames than a run's event renders as.
const FRAMES_PER_EVENT: u64 = 1 << 10;

pub struct ResponseStream {
    draft: ResponseDraft,
    sequence: Sequence,
}

struct Sequence {
    next: u64,
    /// The client has the frames below this number.
    first_wanted: u64,
}

impl ResponseStream {
    pub fn new(draft: ResponseDraft, starting_after: Option<u64>) -> Self {
        let first_wanted = starting_after.map_or(0, |last| last.saturating_add(1));
        Self { draft, sequence: Sequence { next: 0, first_wanted } }
    }
}

/// A response in the background, which its clients may leave and come back to.
pub struct Rejoinable {
    stream: ResponseStream,
    next_seq: u64,
}

impl From<ResponseStream> for Rejoinable {
    fn from(stream: ResponseStream) -> Self {
        Self { stream, next_seq: 0 }
    }
}

/// The events of a change, each with its name without `response.`.
fn events<'a>(draft: &'a ResponseDraft, change: &'a Change) -> Vec<(&'static str, Subject<'a>)> {
    let (Change::Opened(index) | Change::Grew(index, _) | Change::Closed(index)) = *change;
    let whole = || draft.output_item(index, TOOL_TEXT_IN_ITEM);
    let added =
        || ("output_item.added", Subject::Item { output_index: index, item: whole().begun() });
    let done = || ("output_item.done", Subject::Item { output_index: index, item: whole() });
    let summary = |piece| Subject::Summary {
        item_id: draft.item_id(index),
        output_index: index,
        summary_index: 0,
        piece,
    };
    let content = |piece| Subject::Content {
        item_id: draft.item_id(index),
        output_index: index,
        content_index: 0,
        logprobs: (!matches!(piece, Piece::Part(_))).then_some([]),
        piece,
    };
    match (change, draft.item(index)) {
        (Change::Opened(_), Item::Reasoning { .. }) => vec![
            added(),
            ("reasoning_summary_part.added", summary(Piece::Part(OutputPart::summary("")))),
        ],
        (Change::Opened(_), Item::Message { .. }) => {
            vec![added(), ("content_part.added", content(Piece::Part(OutputPart::text(""))))]
        }
        (Change::Opened(_), Item::ClientCall(_)) => {
            let mut item = whole().begun();
            if let OutputKind::FunctionCall { arguments, .. } = &mut item.kind {
                arguments.clear();
            }
            vec![("output_item.added", Subject::Item { output_index: index, item })]
        }
        (Change::Opened(_), _) => vec![added()],
        (Change::Grew(_, more), Item::ClientCall(_)) => pieces(more)
            .map(|delta| {
                let (item_id, output_index) = (draft.item_id(index), index);
                let piece = Subject::ArgumentsPiece { item_id, output_index, delta };
                ("function_call_arguments.delta", piece)
            })
            .collect(),
        (Change::Grew(_, more), Item::Reasoning { .. }) => pieces(more)
            .map(|delta| ("reasoning_summary_text.delta", summary(Piece::Delta(delta))))
            .collect(),
        (Change::Grew(_, more), _) => {
            pieces(more).map(|delta| ("output_text.delta", content(Piece::Delta(delta)))).collect()
        }
        (Change::Closed(_), Item::Reasoning { text }) => vec![
            ("reasoning_summary_text.done", summary(Piece::Text(text))),
            ("reasoning_summary_part.done", summary(Piece::Part(OutputPart::summary(text)))),
            done(),
        ],
        (Change::Closed(_), Item::Message { text, .. }) => vec![
            ("output_text.done", content(Piece::Text(text))),
            ("content_part.done", content(Piece::Part(OutputPart::text(text)))),
            done(),
        ],
        (Change::Closed(_), Item::ClientCall(ToolCall { name, arguments, .. })) => {
            let (item_id, output_index) = (draft.item_id(index), index);
            let all = Subject::Arguments { item_id, output_index, name, arguments };
            vec![("function_call_arguments.done", all), done()]
        }
        (Change::Closed(_), _) => vec![done()],
    }
}

impl Sequence {
    fn send(&mut self, name: &str, subject: Subject, draft: &ResponseDraft, out: &mut Frames) {
        if self.next >= self.first_wanted {
            let name = format!("response.{name}");
            let event = ResponseEvent { r#type: &name, sequence_number: self.next, subject };
            match draft.has_client_calls() {
                true => out.named(&name).data_unabridged(event),
                false => out.named(&name).data_with_answer(event, draft.answer()),
            }
        }
        self.next = self.next.saturating_add(1);
    }
}

impl Render<EventKind> for ResponseStream {
    fn open(&mut self, out: &mut Frames) {
        for name in ["created", "in_progress"] {
            let subject = Subject::Response { response: self.draft.object(0).into() };
            self.sequence.send(name, subject, &self.draft, out);
        }
    }

    async fn item(&mut self, event: EventKind, out: &mut Frames) {
        for change in self.draft.apply(event) {
            for (name, subject) in events(&self.draft, &change) {
                self.sequence.send(name, subject, &self.draft, out);
            }
        }
    }

    fn close(&mut self, out: &mut Frames) {
        let response = Box::new(self.draft.object(TOOL_TEXT_IN_CLOSING));
        // OpenAI's libraries know no `response.cancelled`.
        let name = if response.status == "cancelled" { "incomplete" } else { response.status };
        self.sequence.send(name, Subject::Response { response }, &self.draft, out);
    }
}

impl Render<hermes_runs::Result<Event>> for Rejoinable {
    fn open(&mut self, out: &mut Frames) {
        out.comment("open");
        self.stream.open(out);
    }

    async fn item(&mut self, event: hermes_runs::Result<Event>, out: &mut Frames) {
        let Event { seq, kind, .. } = match event {
            Ok(event) => event,
            Err(error) => {
                tracing::error!("a response's events could not be read: {error}");
                return out.comment("the events could not be read; resume with starting_after");
            }
        };
        // A client may have seen frames of events that a crash then lost. No number comes twice.
        let has_leapt = seq > std::mem::replace(&mut self.next_seq, seq + 1);
        let sequence = &mut self.stream.sequence;
        sequence.next = sequence.next.max(match &kind {
            _ if has_leapt => seq.saturating_mul(FRAMES_PER_EVENT),
            EventKind::Finished(ending) if ending.reason == Reason::Crash => sequence.first_wanted,
            _ => 0,
        });
        self.stream.item(kind, out).await;
    }

    fn close(&mut self, out: &mut Frames) {
        if self.stream.draft.has_ended() {
            self.stream.close(out);
        }
    }
}
