use serde_json::{Value, json};

use crate::call::Finish;
use crate::wire::draft::{Draft, Fault};
use crate::wire::{arguments, list, reader, string};

#[derive(Default)]
pub(in crate::wire) struct Decoder {
    /// The block index of each of the draft's calls.
    call_blocks: Vec<Option<u64>>,
    thinking: Option<Thinking>,
    /// This protocol counts cached input apart from the rest.
    uncached_input: u64,
}

struct Thinking {
    text: String,
    signature: String,
}

impl reader::Decoder for Decoder {
    fn event(&mut self, event: &Value, draft: &mut Draft) -> Result<(), Fault> {
        let index = event["index"].as_u64();
        match string(&event["type"]) {
            "message_start" => self.usage(&event["message"]["usage"], draft),
            "content_block_start" => self.start(index, &event["content_block"], draft)?,
            "content_block_delta" => self.delta(index, &event["delta"], draft),
            "content_block_stop" => self.end_thinking(draft),
            "message_delta" => {
                self.usage(&event["usage"], draft);
                draft.finish = finish(&event["delta"]["stop_reason"]).or(draft.finish);
            }
            "message_stop" => draft.ended = true,
            _ => {}
        }
        Ok(())
    }

    fn whole(&mut self, body: &Value, draft: &mut Draft) -> Result<(), Fault> {
        if !body["content"].is_array() {
            return Err(Fault::Broken("is not a message"));
        }
        list(&body["content"]).iter().try_for_each(|block| self.start(None, block, draft))?;
        self.usage(&body["usage"], draft);
        draft.finish = finish(&body["stop_reason"]);
        Ok(())
    }

    fn finish(&mut self, draft: &mut Draft) -> Result<(), Fault> {
        self.end_thinking(draft);
        Ok(())
    }
}

impl Decoder {
    fn start(&mut self, index: Option<u64>, block: &Value, draft: &mut Draft) -> Result<(), Fault> {
        self.end_thinking(draft);
        match string(&block["type"]) {
            "text" => draft.add_text(string(&block["text"])),
            "thinking" => {
                self.thinking = Some(Thinking { text: String::new(), signature: String::new() });
                self.delta(index, block, draft);
            }
            "redacted_thinking" => draft.keep(block.clone()),
            "tool_use" => {
                let position = draft.open_call(string(&block["id"]), string(&block["name"]))?;
                self.call_blocks.push(index);
                // A streamed call starts with `{}` and gets its real input in deltas.
                if block["input"] != json!({}) {
                    draft.add_arguments(position, &arguments(&block["input"]));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn delta(&mut self, index: Option<u64>, delta: &Value, draft: &mut Draft) {
        draft.add_text(string(&delta["text"]));
        draft.add_reasoning(string(&delta["thinking"]));
        if let Some(thinking) = &mut self.thinking {
            thinking.text.push_str(string(&delta["thinking"]));
            thinking.signature.push_str(string(&delta["signature"]));
            draft.note_progress(string(&delta["signature"]).len());
        }
        if let Some(position) = self.call_blocks.iter().rposition(|block| *block == index) {
            draft.add_arguments(position, string(&delta["partial_json"]));
        }
    }

    fn end_thinking(&mut self, draft: &mut Draft) {
        if let Some(Thinking { text, signature }) = self.thinking.take() {
            draft.keep(json!({"type": "thinking", "thinking": text, "signature": signature}));
        }
    }

    /// Counts are running totals, and an event may leave any of them out.
    fn usage(&mut self, counts: &Value, draft: &mut Draft) {
        let usage = &mut draft.usage;
        for (total, count) in [
            (&mut self.uncached_input, &counts["input_tokens"]),
            (&mut usage.output, &counts["output_tokens"]),
            (&mut usage.cache_read, &counts["cache_read_input_tokens"]),
            (&mut usage.cache_write, &counts["cache_creation_input_tokens"]),
            (&mut usage.reasoning, &counts["output_tokens_details"]["thinking_tokens"]),
        ] {
            *total = count.as_u64().filter(|&count| count > 0).unwrap_or(*total);
        }
        let cached = usage.cache_read.saturating_add(usage.cache_write);
        usage.input = self.uncached_input.saturating_add(cached);
    }
}

fn finish(stop_reason: &Value) -> Option<Finish> {
    Some(match stop_reason.as_str()? {
        "max_tokens" | "model_context_window_exceeded" => Finish::Length,
        "refusal" => Finish::Filtered,
        _ => Finish::Stop,
    })
}
