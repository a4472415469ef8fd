//! A turn as the Responses API's events.

use hermes_runs::EventKind;
use serde_json::{Value, json};

use super::response_items::{Change, Item, ResponseDraft, summary_part, text_part};
use crate::http::sse::{Frames, Render, pieces};
use crate::http::wire::merged;

/// The characters of a tool's arguments or result in an item's event. Escaped, they fit a line.
const TOOL_TEXT_IN_ITEM: usize = 10_000;
/// The same in the closing event, which repeats every item.
const TOOL_TEXT_IN_CLOSING: usize = 1_000;

pub struct ResponseStream {
    draft: ResponseDraft,
    sequence_number: u64,
}

impl ResponseStream {
    pub fn new(draft: ResponseDraft) -> Self {
        Self { draft, sequence_number: 0 }
    }

    /// An event's name without `response.`, and its fields.
    fn events(&self, change: Change) -> Vec<(&'static str, Value)> {
        let (Change::Opened(index) | Change::Grew(index, _) | Change::Closed(index)) = change;
        let whole = || {
            json!({
                "output_index": index,
                "item": self.draft.item_json(index, TOOL_TEXT_IN_ITEM),
            })
        };
        let opened = |empty_list: Option<&str>| {
            let mut event = whole();
            event["item"]["status"] = "in_progress".into();
            if let Some(field) = empty_list {
                event["item"][field] = json!([]);
            }
            ("output_item.added", event)
        };
        let within = |list_index: &str, fields: Value| {
            merged(
                json!({"item_id": self.draft.item_id(index), "output_index": index, list_index: 0}),
                fields,
            )
        };
        let (summary, content) =
            (|fields| within("summary_index", fields), |fields| within("content_index", fields));
        match (&change, self.draft.item(index)) {
            (Change::Opened(_), Item::Reasoning { .. }) => vec![
                opened(Some("summary")),
                ("reasoning_summary_part.added", summary(json!({"part": summary_part("")}))),
            ],
            (Change::Opened(_), Item::Message { .. }) => {
                vec![
                    opened(Some("content")),
                    ("content_part.added", content(json!({"part": text_part("")}))),
                ]
            }
            (Change::Opened(_), _) => vec![opened(None)],
            (Change::Grew(_, more), Item::Reasoning { .. }) => pieces(more)
                .map(|delta| ("reasoning_summary_text.delta", summary(json!({"delta": delta}))))
                .collect(),
            (Change::Grew(_, more), _) => pieces(more)
                .map(|delta| {
                    ("output_text.delta", content(json!({"delta": delta, "logprobs": []})))
                })
                .collect(),
            (Change::Closed(_), Item::Reasoning { text }) => vec![
                ("reasoning_summary_text.done", summary(json!({"text": text}))),
                ("reasoning_summary_part.done", summary(json!({"part": summary_part(text)}))),
                ("output_item.done", whole()),
            ],
            (Change::Closed(_), Item::Message { text, .. }) => vec![
                ("output_text.done", content(json!({"text": text, "logprobs": []}))),
                ("content_part.done", content(json!({"part": text_part(text)}))),
                ("output_item.done", whole()),
            ],
            (Change::Closed(_), _) => vec![("output_item.done", whole())],
        }
    }

    fn send(&mut self, name: &str, fields: Value, out: &mut Frames) {
        let name = format!("response.{name}");
        let event = merged(json!({"type": name, "sequence_number": self.sequence_number}), fields);
        out.named(&name).data_with_answer(event, self.draft.answer());
        self.sequence_number += 1;
    }
}

impl Render<EventKind> for ResponseStream {
    fn open(&mut self, out: &mut Frames) {
        for name in ["created", "in_progress"] {
            self.send(name, json!({"response": self.draft.object(0)}), out);
        }
    }

    async fn item(&mut self, event: EventKind, out: &mut Frames) {
        for change in self.draft.apply(event) {
            for (name, fields) in self.events(change) {
                self.send(name, fields, out);
            }
        }
    }

    fn close(&mut self, out: &mut Frames) {
        let response = self.draft.object(TOOL_TEXT_IN_CLOSING);
        self.send(response.status, json!({"response": response}), out);
    }
}
