//! Anthropic's Messages API, with a model that binds its thinking blocks.

use std::hash::{DefaultHasher, Hasher};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::super::history::list;
use super::schema;
use super::verdict::{Verdict, refuse_if};

const MAX_IMAGE_BYTES: usize = 5 << 20;
const MAX_IMAGE_SIDE: u32 = 8_000;

pub(super) fn check(body: &Value) -> Verdict {
    refuse_if(!body["max_tokens"].is_u64(), "max_tokens: Field required")?;
    for (at, tool) in list(&body["tools"]).iter().enumerate() {
        check_schema(&tool["input_schema"])
            .map_err(|fault| format!("tools.{at}.custom.input_schema{fault}"))?;
    }
    let mut prefix = Prefix::new(body);
    for (at, message) in list(&body["messages"]).iter().enumerate() {
        for (index, block) in list(&message["content"]).iter().enumerate() {
            check_block(block, &prefix)
                .map_err(|fault| format!("messages.{at}.content.{index}{fault}"))?;
        }
        prefix.add(message);
    }
    Ok(())
}

/// What a thinking block in the reply to `body` is signed with.
pub(super) fn signature(body: &Value) -> String {
    let mut prefix = Prefix::new(body);
    list(&body["messages"]).iter().for_each(|message| prefix.add(message));
    prefix.signature()
}

/// A digest of the system prompt, the tools and the messages so far, less cache breakpoints.
struct Prefix(DefaultHasher);

impl Prefix {
    fn new(body: &Value) -> Self {
        let mut prefix = Self(DefaultHasher::new());
        prefix.add(&body["system"]);
        prefix.add(&body["tools"]);
        prefix
    }

    fn add(&mut self, value: &Value) {
        match value {
            Value::Object(fields) => {
                let fields = fields.iter().filter(|(name, _)| *name != "cache_control");
                fields.for_each(|(_, value)| self.add(value));
            }
            Value::Array(items) => items.iter().for_each(|item| self.add(item)),
            Value::String(text) => self.0.write(text.as_bytes()),
            other => self.0.write(other.to_string().as_bytes()),
        }
    }

    fn signature(&self) -> String {
        format!("bound-{:x}", self.0.finish())
    }
}

fn check_schema(schema: &Value) -> Verdict {
    schema::valid(schema).map_err(|fault| format!(": JSON schema is invalid: {fault}"))?;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    let mut names = schema["properties"].as_object().into_iter().flat_map(|map| map.keys());
    refuse_if(
        !names.all(|name| (1..=64).contains(&name.len()) && name.chars().all(is_plain)),
        ".properties: Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'",
    )
}

fn check_block(block: &Value, prefix: &Prefix) -> Verdict {
    let text = |field: &Value| field.as_str().unwrap_or_default().to_owned();
    match text(&block["type"]).as_str() {
        "text" => refuse_if(
            text(&block["text"]).trim().is_empty(),
            ": text content blocks must contain non-whitespace text",
        ),
        "thinking" => refuse_if(
            block["signature"] != prefix.signature(),
            ": Invalid `signature` in `thinking` block. The block is bound to a different conversation.",
        ),
        "tool_use" => refuse_if(
            !text(&block["id"]).chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)),
            ".tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'",
        ),
        "tool_result" => list(&block["content"]).iter().enumerate().try_for_each(|(at, inner)| {
            check_block(inner, prefix).map_err(|fault| format!(".tool_result.content.{at}{fault}"))
        }),
        "image" => check_image(&text(&block["source"]["data"])),
        _ => Ok(()),
    }
}

fn check_image(base64: &str) -> Verdict {
    refuse_if(base64.len() > MAX_IMAGE_BYTES, ".image.source.base64: image exceeds 5 MB maximum")?;
    // A PNG's width and height are its bytes 16 to 24.
    let header = STANDARD.decode(base64.get(..32).unwrap_or_default()).unwrap_or_default();
    let sides = header.get(16..).unwrap_or_default().as_chunks().0;
    refuse_if(
        sides.iter().any(|side| u32::from_be_bytes(*side) > MAX_IMAGE_SIDE),
        ".image.source.base64.data: At least one of the image dimensions exceed max allowed size: 8000 pixels",
    )
}
