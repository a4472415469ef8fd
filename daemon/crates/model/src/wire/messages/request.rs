use std::borrow::Cow;

use hermes_config::keys::model::Effort;
use hermes_core::RequiredCall;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::target::Target;
use crate::wire::cache::CacheControl;
use crate::wire::history::{Assistant, Call, Content, History, Turn};
use crate::wire::tools::Function;
use crate::wire::tuning::DEFAULT_MAX_TOKENS;
use crate::wire::{ImageId, Tuning};

const MIN_THINKING_BUDGET: u64 = 1_024;

#[derive(Serialize)]
pub(in crate::wire) struct Body<'a> {
    model: &'a str,
    stream: bool,
    max_tokens: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<Thinking>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_config: Option<OutputConfig>,
    #[serde(skip_serializing_if = "Option::is_none")]
    service_tier: Option<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<ToolChoice<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system: Option<[CachedBlock<'a>; 1]>,
    messages: Vec<Message<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Thinking {
    Disabled,
    Enabled { budget_tokens: u64 },
    Adaptive { display: &'static str },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ToolChoice<'a> {
    Any,
    Tool { name: &'a str },
}

#[derive(Serialize)]
struct OutputConfig {
    effort: &'static str,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: Cow<'a, Value>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    eager_input_streaming: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Role {
    User,
    Assistant,
}

#[derive(Serialize)]
struct Message<'a> {
    role: Role,
    content: Vec<CachedBlock<'a>>,
}

#[derive(Serialize)]
struct CachedBlock<'a> {
    #[serde(flatten)]
    block: Block<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<CacheControl>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
    },
    Image {
        #[serde(skip)]
        url: &'a str,
        source: ImageSource<'a>,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: Option<&'a RawValue>,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: ResultContent<'a>,
    },
    #[serde(untagged)]
    Opaque(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ImageSource<'a> {
    Base64 { media_type: &'a str, data: &'a str },
    Url { url: &'a str },
}

#[derive(Serialize)]
#[serde(untagged)]
enum ResultContent<'a> {
    Text(&'a str),
    Blocks(Vec<Block<'a>>),
}

impl<'a> Body<'a> {
    pub fn new(
        target: &'a Target,
        tuning: &'a Tuning,
        history: &'a History<'a>,
        functions: Vec<Function<'a>>,
    ) -> Self {
        let max_tokens = tuning.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS);
        let tool_choice = tuning.tool_choice().map(|call| match call {
            RequiredCall::Any => ToolChoice::Any,
            RequiredCall::Named(name) => ToolChoice::Tool { name },
        });
        // The protocol refuses thinking together with a required call.
        let asked = tuning.effort.filter(|&effort| tool_choice.is_none() || effort == Effort::Off);
        let thinking = asked.and_then(|effort| thinking(&target.model, effort, max_tokens));
        let effort = tuning.effort.filter(|_| matches!(thinking, Some(Thinking::Adaptive { .. })));
        let tool = |Function { name, description, parameters }| Tool {
            name,
            description,
            input_schema: parameters,
            eager_input_streaming: tuning.eager_arguments,
        };
        // The cached prefix starts with the tools, so this breakpoint covers them too.
        let system = CachedBlock {
            block: Block::Text { text: &history.system },
            cache_control: CacheControl::new(target),
        };
        let mut messages = messages(history);
        // One breakpoint writes the cache for the next call. The one before it reads what the last
        // call wrote, however many blocks have come since.
        let users = messages.iter_mut().rev().filter(|message| message.role == Role::User);
        for block in users.take(2).filter_map(|message| message.content.last_mut()) {
            block.cache_control = CacheControl::new(target);
        }
        Self {
            model: &target.model,
            stream: true,
            max_tokens,
            thinking,
            output_config: effort.map(|it| OutputConfig { effort: it.max(Effort::Low).as_str() }),
            service_tier: target.service_tier.as_deref().map(|tier| match tier {
                "auto" | "priority" => "auto",
                _ => "standard_only",
            }),
            tools: functions.into_iter().map(tool).collect(),
            tool_choice,
            system: (!history.system.trim().is_empty()).then_some([system]),
            messages,
        }
    }
}

fn thinking(model: &str, effort: Effort, cap: u64) -> Option<Thinking> {
    let budget = match effort {
        Effort::Off => return Some(Thinking::Disabled),
        _ if thinks_adaptively(model) => return Some(Thinking::Adaptive { display: "summarized" }),
        Effort::Minimal | Effort::Low => 2_048,
        Effort::Medium => 8_192,
        Effort::High => 16_384,
        Effort::ExtraHigh | Effort::Max => 24_000,
    };
    let budget_tokens = (cap - cap / 4).min(budget);
    (budget_tokens >= MIN_THINKING_BUDGET).then_some(Thinking::Enabled { budget_tokens })
}

/// Claude 4.6 and later take an effort; earlier ones, and other makers' models, take a budget.
fn thinks_adaptively(model: &str) -> bool {
    let Some((_, name)) = model.split_once("claude") else { return false };
    let mut version = name.split(['-', '.', '@']).filter_map(|word| word.parse::<u8>().ok());
    version.next().is_none_or(|major| (major, version.next().unwrap_or(0)) >= (4, 6))
}

fn messages<'a>(history: &'a History<'a>) -> Vec<Message<'a>> {
    let mut messages: Vec<Message<'a>> = Vec::new();
    let mut add = |role, blocks: Vec<Block<'a>>| {
        let blocks = blocks.into_iter().map(|block| CachedBlock { block, cache_control: None });
        match messages.last_mut() {
            _ if blocks.len() == 0 => {}
            Some(last) if last.role == role => last.content.extend(blocks),
            _ => messages.push(Message { role, content: blocks.collect() }),
        }
    };
    for turn in &history.turns {
        match turn {
            Turn::User(content) => add(Role::User, content.iter().map(block).collect()),
            Turn::Assistant(turn) => {
                add(Role::Assistant, assistant(turn));
                add(Role::User, turn.calls.iter().map(result).collect());
            }
        }
    }
    messages
}

fn assistant<'a>(turn: &'a Assistant<'a>) -> Vec<Block<'a>> {
    let text = (!turn.text.is_empty()).then_some(Block::Text { text: turn.text });
    let calls = turn.calls.iter().map(|call| Block::ToolUse {
        id: &call.id,
        name: &call.name,
        input: serde_json::from_str(call.arguments).ok(),
    });
    turn.interleave(text.into_iter().chain(calls).collect(), Block::Opaque)
}

fn result<'a>(call: &'a Call<'a>) -> Block<'a> {
    let content = match call.attachments.as_slice() {
        [] => ResultContent::Text(call.result),
        more => {
            let text = Block::Text { text: call.result };
            ResultContent::Blocks([text].into_iter().chain(more.iter().map(block)).collect())
        }
    };
    Block::ToolResult { tool_use_id: &call.id, content }
}

fn block<'a>(content: &Content<'a>) -> Block<'a> {
    let url = match *content {
        Content::Text(text) => return Block::Text { text },
        Content::Image { url, .. } => url,
    };
    let source = match url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
        Some((media_type, data)) => ImageSource::Base64 { media_type, data },
        None => ImageSource::Url { url },
    };
    Block::Image { url, source }
}

/// The image that an error means by `messages.M.content.B`, or by
/// `messages.M.content.B.tool_result.content.I`. `path` is those numbers.
pub(in crate::wire) fn image_at(history: &History<'_>, path: &[usize]) -> Option<ImageId> {
    let messages = messages(history);
    let (message, path) = path.split_first()?;
    let blocks = messages.get(*message)?.content.iter().map(|cached| match &cached.block {
        Block::ToolResult { content: ResultContent::Blocks(inner), .. } => inner.as_slice(),
        block => std::slice::from_ref(block),
    });
    let url = |block: &Block<'_>| match block {
        Block::Image { url, .. } => Some(ImageId::of(url)),
        _ => None,
    };
    let in_block = || match (blocks.clone().nth(*path.first()?)?, path.get(1)) {
        (inner, Some(index)) => url(inner.get(*index)?),
        ([only], None) => url(only),
        _ => None,
    };
    // Some errors count the blocks inside tool results as the message's own.
    let flattened = || url(blocks.clone().flatten().nth(*path.first()?)?);
    in_block().or_else(flattened).or_else(|| blocks.clone().flatten().find_map(url))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_in_a_model_name_decides_how_it_thinks() {
        for model in ["claude-sonnet-4-6", "claude-opus-4.7", "claude-opus-5", "claude-next"] {
            assert!(thinks_adaptively(model), "{model}");
        }
        for model in ["claude-3-7-sonnet", "claude-opus-4-20250514", "claude-haiku-4-5", "kimi-k5"]
        {
            assert!(!thinks_adaptively(model), "{model}");
        }
    }
}
