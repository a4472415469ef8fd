//! Turns a step into one protocol's event stream.

use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use serde_json::{Value, json};

use super::history::Protocol;
use super::step::{Pause, Piece, Step};

pub(super) enum Frame {
    Data(Bytes),
    Pause(Pause),
}

/// How a provider sends reasoning.
pub(super) struct Style {
    /// On chat completions.
    pub reasoning_field: Option<&'static str>,
    pub signature: String,
    /// The first call of a reply carries the signature, as Gemini's does.
    pub signs_calls: bool,
}

impl Default for Style {
    fn default() -> Self {
        let signature = "scripted-signature".to_owned();
        Self { reasoning_field: Some("reasoning_content"), signature, signs_calls: false }
    }
}

struct Writer {
    style: Style,
    protocol: Protocol,
    frames: Vec<Frame>,
    /// The number of the next content block or output item.
    index: usize,
    calls: usize,
    /// The type of the Messages block that is still open.
    open_block: Option<&'static str>,
}

pub(super) fn frames(protocol: Protocol, style: Style, step: Step) -> Vec<Frame> {
    let mut writer =
        Writer { style, protocol, frames: Vec::new(), index: 0, calls: 0, open_block: None };
    if !step.verbatim {
        writer.begin(step.usage.0);
    }
    for piece in step.pieces {
        match piece {
            Piece::Text(text) => writer.text(&text),
            Piece::Reasoning(text) => writer.reasoning(&text),
            Piece::Call { id, name, arguments } => {
                writer.call(&id.unwrap_or_else(fresh_call_id), &name, &arguments);
            }
            Piece::Bytes(bytes) => writer.frames.push(Frame::Data(bytes.into())),
            Piece::Pause(pause) => writer.frames.push(Frame::Pause(pause)),
        }
    }
    if !step.verbatim {
        writer.end(step.hit_length, step.usage, step.cost);
    }
    writer.frames
}

pub(super) fn ping(protocol: Protocol) -> Bytes {
    Bytes::from_static(match protocol {
        Protocol::Chat => {
            b": ping\n\ndata: {\"choices\":[{\"index\":0,\"delta\":{\"content\":\"\"}}]}\n\n"
        }
        Protocol::Messages => b"event: ping\ndata: {\"type\":\"ping\"}\n\n",
        Protocol::Responses => b"event: keepalive\ndata: {\"type\":\"keepalive\"}\n\n",
    })
}

fn fresh_call_id() -> String {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    format!("call_{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

impl Writer {
    fn begin(&mut self, input: u64) {
        match self.protocol {
            Protocol::Chat => self.delta(json!({"role": "assistant"})),
            Protocol::Messages => self.event(json!({"type": "message_start", "message": {
                "role": "assistant", "content": [], "usage": {"input_tokens": input, "output_tokens": 1},
            }})),
            Protocol::Responses => {
                self.event(json!({"type": "response.created", "response": {"status": "in_progress"}}));
            }
        }
    }

    fn text(&mut self, text: &str) {
        match self.protocol {
            Protocol::Chat => self.delta(json!({"content": text})),
            Protocol::Messages => {
                self.enter_block("text", json!({"type": "text", "text": ""}));
                self.block_delta(json!({"type": "text_delta", "text": text}));
            }
            Protocol::Responses => {
                self.event(json!({"type": "response.output_text.delta", "delta": text}))
            }
        }
    }

    fn reasoning(&mut self, text: &str) {
        match self.protocol {
            Protocol::Chat => {
                if let Some(field) = self.style.reasoning_field {
                    self.delta(json!({field: text}));
                }
            }
            Protocol::Messages => {
                self.enter_block("thinking", json!({"type": "thinking", "thinking": ""}));
                self.block_delta(json!({"type": "thinking_delta", "thinking": text}));
            }
            Protocol::Responses => {
                self.event(json!({"type": "response.reasoning_summary_text.delta", "delta": text}));
                self.event(json!({"type": "response.output_item.done", "item": {
                    "type": "reasoning", "id": "rs_1", "encrypted_content": "scripted-signature",
                    "summary": [{"type": "summary_text", "text": text}],
                }}));
            }
        }
    }

    /// The arguments come in two halves, as they come in pieces from real providers.
    fn call(&mut self, id: &str, name: &str, arguments: &str) {
        let (head, tail) = arguments.split_at(arguments.floor_char_boundary(arguments.len() / 2));
        let index = self.calls;
        self.calls += 1;
        match self.protocol {
            Protocol::Chat => {
                let function = json!({"name": name, "arguments": head});
                let mut call =
                    json!({"index": index, "id": id, "type": "function", "function": function});
                if self.style.signs_calls && index == 0 {
                    call["extra_content"] =
                        json!({"google": {"thought_signature": self.style.signature}});
                }
                self.delta(json!({"tool_calls": [call]}));
                self.delta(
                    json!({"tool_calls": [{"index": index, "function": {"arguments": tail}}]}),
                );
            }
            Protocol::Messages => {
                self.close_block();
                self.enter_block(
                    "tool_use",
                    json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
                );
                for half in [head, tail] {
                    self.block_delta(json!({"type": "input_json_delta", "partial_json": half}));
                }
            }
            Protocol::Responses => {
                let item_id = format!("fc_{index}");
                let item = |arguments| json!({"type": "function_call", "id": item_id, "call_id": id, "name": name, "arguments": arguments});
                self.event(json!({"type": "response.output_item.added", "item": item("")}));
                for half in [head, tail] {
                    self.event(json!({"type": "response.function_call_arguments.delta", "item_id": item_id, "delta": half}));
                }
                self.event(json!({"type": "response.output_item.done", "item": item(arguments)}));
            }
        }
    }

    fn end(&mut self, hit_length: bool, (input, output): (u64, u64), cost: Option<f64>) {
        let billed = |mut usage: Value| {
            if let Some(cost) = cost {
                usage["cost"] = cost.into();
            }
            usage
        };
        let called = self.calls > 0;
        let reason = |length, calls, stop| {
            if hit_length {
                length
            } else if called {
                calls
            } else {
                stop
            }
        };
        match self.protocol {
            Protocol::Chat => {
                let reason = reason("length", "tool_calls", "stop");
                let usage = json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": input.saturating_add(output)});
                self.chunk(
                    json!([{"index": 0, "delta": {}, "finish_reason": reason}]),
                    Value::Null,
                );
                self.chunk(json!([]), billed(usage));
                self.frames.push(Frame::Data(Bytes::from_static(b"data: [DONE]\n\n")));
            }
            Protocol::Messages => {
                self.close_block();
                let delta = json!({"stop_reason": reason("max_tokens", "tool_use", "end_turn")});
                self.event(json!({"type": "message_delta", "delta": delta, "usage": billed(json!({"output_tokens": output}))}));
                self.event(json!({"type": "message_stop"}));
            }
            Protocol::Responses => {
                let status = reason("incomplete", "completed", "completed");
                self.event(json!({"type": format!("response.{status}"), "response": {
                    "status": status,
                    "incomplete_details": hit_length.then(|| json!({"reason": "max_output_tokens"})),
                    "usage": billed(json!({"input_tokens": input, "output_tokens": output})),
                }}));
            }
        }
    }

    fn enter_block(&mut self, kind: &'static str, block: Value) {
        if self.open_block != Some(kind) {
            self.close_block();
            self.open_block = Some(kind);
            self.event(
                json!({"type": "content_block_start", "index": self.index, "content_block": block}),
            );
        }
    }

    fn close_block(&mut self) {
        let Some(kind) = self.open_block.take() else { return };
        if kind == "thinking" {
            self.block_delta(json!({"type": "signature_delta", "signature": self.style.signature}));
        }
        self.event(json!({"type": "content_block_stop", "index": self.index}));
        self.index += 1;
    }

    fn block_delta(&mut self, delta: Value) {
        self.event(json!({"type": "content_block_delta", "index": self.index, "delta": delta}));
    }

    fn delta(&mut self, delta: Value) {
        self.chunk(json!([{"index": 0, "delta": delta, "finish_reason": null}]), Value::Null);
    }

    fn chunk(&mut self, choices: Value, usage: Value) {
        let chunk = json!({
            "id": "chatcmpl-scripted", "object": "chat.completion.chunk", "created": 0,
            "model": "scripted", "choices": choices, "usage": usage,
        });
        self.frames.push(Frame::Data(format!("data: {chunk}\n\n").into()));
    }

    fn event(&mut self, event: Value) {
        let name = event["type"].as_str().unwrap_or_default();
        self.frames.push(Frame::Data(format!("event: {name}\ndata: {event}\n\n").into()));
    }
}
