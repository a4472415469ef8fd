use hermes_core::Usage;
use serde_json::{Value, json};

use crate::call::Finish;
use crate::wire::draft::{Draft, Fault};
use crate::wire::{arguments, count, list, reader, string};

#[derive(Default)]
pub(in crate::wire) struct Decoder {
    /// For each of the draft's calls.
    slots: Vec<Slot>,
    /// Whether the item that is under way has come as deltas, so that its whole is a repeat.
    text_streamed: bool,
    reasoning_streamed: bool,
    any_item_done: bool,
}

struct Slot {
    item_id: String,
    done: bool,
}

impl reader::Decoder for Decoder {
    fn event(&mut self, event: &Value, draft: &mut Draft) -> Result<(), Fault> {
        let (item, delta) = (&event["item"], string(&event["delta"]));
        match string(&event["type"]).trim_start_matches("response.") {
            kind @ ("output_text.delta" | "refusal.delta") => {
                draft.refused |= kind == "refusal.delta";
                self.text_streamed = true;
                draft.add_text(delta);
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                self.reasoning_streamed = true;
                draft.add_reasoning(delta);
            }
            "reasoning_summary_part.added" if !draft.reasoning.is_empty() => {
                draft.add_reasoning("\n\n");
            }
            "output_item.added" if item["type"] == "function_call" => {
                self.open_call(item, draft)?;
            }
            "output_item.added" if item["type"] == "message" && !draft.text.is_empty() => {
                draft.add_text("\n\n");
            }
            "function_call_arguments.delta" => {
                let id = string(&event["item_id"]);
                let named = self.slots.iter().rposition(|slot| slot.item_id == id && !slot.done);
                if let Some(position) = named.or_else(|| self.slots.iter().rposition(|s| !s.done)) {
                    draft.add_arguments(position, delta);
                }
            }
            "output_item.done" => {
                self.any_item_done = true;
                self.item(item, draft)?;
            }
            "failed" => return Err(Fault::Reported(json!({"error": event["response"]["error"]}))),
            "completed" | "incomplete" => self.end(&event["response"], draft)?,
            _ => {}
        }
        Ok(())
    }

    fn whole(&mut self, body: &Value, draft: &mut Draft) -> Result<(), Fault> {
        if !body["output"].is_array() {
            return Err(Fault::Broken("is not a response"));
        }
        self.end(body, draft)
    }
}

impl Decoder {
    fn open_call(&mut self, item: &Value, draft: &mut Draft) -> Result<usize, Fault> {
        let call_id = string(&item["call_id"]);
        let item_id = item["id"].as_str().unwrap_or(call_id).to_owned();
        self.slots.push(Slot { item_id, done: false });
        draft.open_call(call_id, string(&item["name"]))
    }

    fn item(&mut self, item: &Value, draft: &mut Draft) -> Result<(), Fault> {
        match string(&item["type"]) {
            "function_call" => self.whole_call(item, draft)?,
            "message" => {
                draft.refused |=
                    list(&item["content"]).iter().any(|part| part["type"] == "refusal");
                if !std::mem::take(&mut self.text_streamed) {
                    for part in list(&item["content"]) {
                        draft.add_text(part["text"].as_str().unwrap_or(string(&part["refusal"])));
                    }
                }
                if item["phase"].is_string() {
                    draft.opaque.fields.insert("phase".into(), item["phase"].clone());
                }
            }
            "reasoning" => {
                let (summary, encrypted) = (list(&item["summary"]), &item["encrypted_content"]);
                if !std::mem::take(&mut self.reasoning_streamed) {
                    summary.iter().for_each(|part| draft.add_reasoning(string(&part["text"])));
                }
                // Without its id, which would be looked up among responses that were not stored.
                if !string(encrypted).is_empty() {
                    draft.keep(json!({"type": "reasoning", "summary": summary, "encrypted_content": encrypted}));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn whole_call(&mut self, item: &Value, draft: &mut Draft) -> Result<(), Fault> {
        let mut open = (0..self.slots.len()).filter(|&at| !self.slots[at].done);
        let same = |&at: &usize| {
            item["id"] == self.slots[at].item_id || string(&item["call_id"]) == draft.calls[at].id
        };
        let position = match open.find(same) {
            Some(position) => position,
            None => self.open_call(item, draft)?,
        };
        self.slots[position].done = true;
        let arguments = arguments(&item["arguments"]);
        let call = &mut draft.calls[position];
        if call.name.is_empty() {
            call.name.push_str(string(&item["name"]));
        }
        if !arguments.is_empty() {
            call.arguments.clear();
            draft.add_arguments(position, &arguments);
        }
        Ok(())
    }

    fn end(&mut self, response: &Value, draft: &mut Draft) -> Result<(), Fault> {
        if !self.any_item_done {
            list(&response["output"]).iter().try_for_each(|item| self.item(item, draft))?;
        }
        let usage = &response["usage"];
        draft.usage = Usage {
            input: count(&usage["input_tokens"]),
            output: count(&usage["output_tokens"]),
            cache_read: count(&usage["input_tokens_details"]["cached_tokens"]),
            cache_write: count(&usage["input_tokens_details"]["cache_write_tokens"]),
            reasoning: count(&usage["output_tokens_details"]["reasoning_tokens"]),
        };
        draft.finish = Some(match string(&response["status"]) {
            "incomplete" if response["incomplete_details"]["reason"] == "content_filter" => {
                Finish::Filtered
            }
            "incomplete" => Finish::Length,
            _ => Finish::Stop,
        });
        draft.ended = true;
        Ok(())
    }
}
