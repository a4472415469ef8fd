//! A turn as the Responses API's events.

use hermes_runs::EventKind;
use serde::Serialize;

use super::response_items::{Change, Item, ResponseDraft};
use super::response_object::{OutputItem, OutputPart, ResponseObject};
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
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Piece<'a> {
    Part(OutputPart),
    Delta(&'a str),
    Text(&'a str),
}

pub struct ResponseStream {
    draft: ResponseDraft,
    sequence_number: u64,
}

impl ResponseStream {
    pub fn new(draft: ResponseDraft) -> Self {
        Self { draft, sequence_number: 0 }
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
        (Change::Opened(_), _) => vec![added()],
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
        (Change::Closed(_), _) => vec![done()],
    }
}

fn send(sequence: &mut u64, name: &str, subject: Subject, answer: &str, out: &mut Frames) {
    let name = format!("response.{name}");
    let event = ResponseEvent { r#type: &name, sequence_number: *sequence, subject };
    out.named(&name).data_with_answer(event, answer);
    *sequence += 1;
}

impl Render<EventKind> for ResponseStream {
    fn open(&mut self, out: &mut Frames) {
        for name in ["created", "in_progress"] {
            let subject = Subject::Response { response: self.draft.object(0).into() };
            send(&mut self.sequence_number, name, subject, "", out);
        }
    }

    async fn item(&mut self, event: EventKind, out: &mut Frames) {
        for change in self.draft.apply(event) {
            for (name, subject) in events(&self.draft, &change) {
                send(&mut self.sequence_number, name, subject, self.draft.answer(), out);
            }
        }
    }

    fn close(&mut self, out: &mut Frames) {
        let response = Box::new(self.draft.object(TOOL_TEXT_IN_CLOSING));
        let (name, answer) = (response.status, self.draft.answer());
        send(&mut self.sequence_number, name, Subject::Response { response }, answer, out);
    }
}
