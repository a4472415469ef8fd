use hermes_core::Usage;
use serde_json::{Value, json};

use super::calls::Calls;
use crate::call::Finish;
use crate::wire::draft::{Draft, Fault};
use crate::wire::think::ThinkFilter;
use crate::wire::{count, list, reader, string};

/// Gemini's finish reasons for a tool call that it could not read.
const BAD_CALL: [&str; 5] = [
    "malformed_function_call",
    "malformed_response",
    "unexpected_tool_call",
    "too_many_tool_calls",
    "function_call_filter",
];
const FILTERS: [&str; 8] = [
    "content_filter",
    "sensitive",
    "refusal",
    "safety",
    "recitation",
    "blocklist",
    "prohibited_content",
    "spii",
];

pub(in crate::wire) struct Decoder {
    think: ThinkFilter,
    calls: Calls,
    /// OpenRouter's `reasoning_details`, with the pieces of each joined.
    details: Vec<Value>,
    /// The last event only counted the tokens, which servers do when they have finished.
    ended_on_usage: bool,
}

impl reader::Decoder for Decoder {
    fn event(&mut self, event: &Value, draft: &mut Draft) -> Result<(), Fault> {
        let (progress, counted_before) = (draft.progress, draft.usage.output > 0);
        if event["usage"].is_object() {
            draft.usage = usage(&event["usage"]);
        }
        let choice = &event["choices"][0];
        let reason = string(&choice["finish_reason"]).to_ascii_lowercase();
        // OpenRouter passes on the reason that the provider behind it gave.
        let native = string(&choice["native_finish_reason"]).to_ascii_lowercase();
        if let Some(word) =
            BAD_CALL.iter().find(|&word| reason.contains(word) || native.contains(word))
        {
            return Err(Fault::BadCall((*word).to_owned()));
        }
        if reason == "error" || choice["error"].is_object() {
            return Err(Fault::Reported(json!({"error": choice["error"]})));
        }
        if choice["delta"].is_object() {
            self.delta(&choice["delta"], draft)?;
        } else if draft.progress == 0 {
            self.message(&choice["message"], draft)?;
        }
        // Some servers count on every chunk, and then only one without choices is the last.
        self.ended_on_usage = count(&event["usage"]["completion_tokens"]) > 0
            && draft.progress == progress
            && (choice.is_null() || !counted_before);
        draft.finish = match reason.as_str() {
            "" | "null" => draft.finish,
            "length" | "max_tokens" | "model_length" => Some(Finish::Length),
            _ if is_filter(&reason) || is_filter(&native) => Some(Finish::Filtered),
            "insufficient_system_resource" | "network_error" | "abort" => {
                return Err(Fault::Broken("was broken off by the provider"));
            }
            _ => Some(Finish::Stop),
        };
        Ok(())
    }

    fn whole(&mut self, body: &Value, draft: &mut Draft) -> Result<(), Fault> {
        if !body["choices"].is_array() {
            return Err(Fault::Broken("is not a chat completion"));
        }
        self.event(body, draft)
    }

    fn seems_complete(&self) -> bool {
        self.ended_on_usage
    }

    fn finish(&mut self, draft: &mut Draft) -> Result<(), Fault> {
        self.think.finish(draft);
        if !self.details.is_empty() {
            // These hold the reasoning, which need not go back twice.
            draft.opaque.reasoning = false;
            let details = std::mem::take(&mut self.details);
            draft.opaque.fields.insert("reasoning_details".into(), details.into());
        }
        self.calls.finish(draft)
    }
}

impl Decoder {
    pub fn new(expects_bare_close: bool) -> Self {
        let think = ThinkFilter::new(expects_bare_close);
        Self { think, calls: Calls::default(), details: Vec::new(), ended_on_usage: false }
    }

    /// A message that arrives whole: each entry of `tool_calls` is a call of its own.
    fn message(&mut self, message: &Value, draft: &mut Draft) -> Result<(), Fault> {
        let mut message = message.clone();
        let calls = message.get_mut("tool_calls").and_then(Value::as_array_mut);
        for (index, call) in
            calls.into_iter().flatten().filter_map(Value::as_object_mut).enumerate()
        {
            call.insert("index".into(), index.into());
        }
        self.delta(&message, draft)
    }

    fn delta(&mut self, delta: &Value, draft: &mut Draft) -> Result<(), Fault> {
        self.reasoning(delta, draft);
        self.think.push(string(&delta["content"]), draft);
        for part in list(&delta["content"]) {
            draft.add_reasoning(string(&part["thinking"]));
            list(&part["thinking"]).iter().for_each(|p| draft.add_reasoning(string(&p["text"])));
            self.think.push(part.as_str().unwrap_or(string(&part["text"])), draft);
        }
        draft.refused |= !string(&delta["refusal"]).is_empty();
        self.think.push(string(&delta["refusal"]), draft);
        list(&delta["tool_calls"]).iter().try_for_each(|piece| self.calls.add(piece, draft))
    }

    /// Up to three fields carry the same reasoning.
    fn reasoning(&mut self, delta: &Value, draft: &mut Draft) {
        let (content, details) = (string(&delta["reasoning_content"]), &delta["reasoning_details"]);
        draft.opaque.reasoning_content |= !content.is_empty();
        draft.opaque.reasoning |= !string(&delta["reasoning"]).is_empty();
        let text = if content.is_empty() { string(&delta["reasoning"]) } else { content };
        draft.add_reasoning(text);
        for detail in list(details).iter().filter(|detail| detail.is_object()) {
            if text.is_empty() {
                draft.add_reasoning(detail["text"].as_str().unwrap_or(string(&detail["summary"])));
            }
            self.keep_detail(detail, draft);
        }
    }

    fn keep_detail(&mut self, piece: &Value, draft: &mut Draft) {
        let continues = |last: &&mut Value| {
            piece["type"] != "reasoning.encrypted"
                && string(&last["signature"]).is_empty()
                && (&last["type"], &last["index"]) == (&piece["type"], &piece["index"])
        };
        let Some(last) = self.details.last_mut().filter(continues) else {
            draft.note_progress(piece.to_string().len());
            return self.details.push(piece.clone());
        };
        for field in ["text", "summary", "signature"] {
            let more = string(&piece[field]);
            draft.note_progress(more.len());
            match last.get_mut(field) {
                Some(Value::String(text)) => text.push_str(more),
                _ if !more.is_empty() => last[field] = more.into(),
                _ => {}
            }
        }
    }
}

/// Gemini adds its own reason, as in `content_filter: RECITATION`.
fn is_filter(reason: &str) -> bool {
    FILTERS.iter().any(|word| reason.contains(word))
}

fn usage(usage: &Value) -> Usage {
    let details = &usage["prompt_tokens_details"];
    Usage {
        input: count(&usage["prompt_tokens"]),
        output: count(&usage["completion_tokens"]),
        cache_read: count(&details["cached_tokens"]).max(count(&usage["prompt_cache_hit_tokens"])),
        cache_write: count(&details["cache_write_tokens"]),
        reasoning: count(&usage["completion_tokens_details"]["reasoning_tokens"]),
    }
}
