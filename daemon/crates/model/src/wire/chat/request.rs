use std::borrow::Cow;

use hermes_config::keys::model::Effort;
use hermes_core::RequiredCall;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::target::{Dialect, Target};
use crate::wire::Tuning;
use crate::wire::cache::CacheControl;
use crate::wire::history::{Assistant, Content, GO_ON, History, Turn};
use crate::wire::tools::Function;

/// Google's documented stand-in, for calls that another model made.
const UNSIGNED: &str = "skip_thought_signature_validator";
/// DeepSeek and Kimi require the field, and refuse it empty.
const NO_REASONING: &str = " ";

#[derive(Serialize)]
pub(in crate::wire) struct Body<'a> {
    model: &'a str,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<StreamOptions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u64>,
    #[serde(flatten)]
    effort: Option<EffortField>,
    #[serde(skip_serializing_if = "Option::is_none")]
    service_tier: Option<&'a str>,
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<ToolChoice<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum ToolChoice<'a> {
    Mode(&'static str),
    Named { r#type: &'static str, function: FunctionName<'a> },
}

#[derive(Serialize)]
struct FunctionName<'a> {
    name: &'a str,
}

#[derive(Serialize)]
struct StreamOptions {
    include_usage: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum EffortField {
    ReasoningEffort(&'static str),
    Reasoning { effort: &'static str },
    Thinking { r#type: &'static str },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: Function<'a>,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System { content: MessageContent<'a> },
    User { content: MessageContent<'a> },
    Assistant(AssistantMessage<'a>),
    Tool { tool_call_id: &'a str, content: MessageContent<'a> },
}

#[derive(Default, Serialize)]
struct AssistantMessage<'a> {
    content: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<&'a str>,
    #[serde(flatten)]
    opaque_fields: Option<&'a Map<String, Value>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ToolCall<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct ToolCall<'a> {
    id: &'a str,
    function: FunctionCall<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<ExtraContent<'a>>,
}

#[derive(Serialize)]
struct FunctionCall<'a> {
    name: &'a str,
    arguments: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum ExtraContent<'a> {
    Google {
        thought_signature: &'static str,
    },
    #[serde(untagged)]
    Stored(&'a Value),
}

#[derive(Serialize)]
#[serde(untagged)]
enum MessageContent<'a> {
    Text(Cow<'a, str>),
    Parts(Vec<Part<'a>>),
}

#[derive(Serialize)]
struct Part<'a> {
    #[serde(flatten)]
    kind: PartKind<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<CacheControl>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum PartKind<'a> {
    Text { text: Cow<'a, str> },
    ImageUrl { image_url: ImageUrl<'a> },
}

#[derive(Serialize)]
struct ImageUrl<'a> {
    url: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<&'a str>,
}

impl<'a> Body<'a> {
    pub fn new(
        target: &'a Target,
        tuning: &'a Tuning,
        history: &'a History<'a>,
        functions: Vec<Function<'a>>,
    ) -> Self {
        let effort = tuning.effort.map(|effort| match (target.dialect, effort) {
            (Dialect::OpenRouter, _) => EffortField::Reasoning { effort: effort.as_str() },
            (Dialect::DeepSeek | Dialect::Kimi, Effort::Off) => {
                EffortField::Thinking { r#type: "disabled" }
            }
            _ => EffortField::ReasoningEffort(effort.as_str()),
        });
        Self {
            model: &target.model,
            stream: true,
            stream_options: tuning.stream_options.then_some(StreamOptions { include_usage: true }),
            max_tokens: tuning.max_tokens.filter(|_| !tuning.newer_cap_name),
            max_completion_tokens: tuning.max_tokens.filter(|_| tuning.newer_cap_name),
            effort,
            service_tier: target.service_tier.as_deref(),
            messages: messages(target, tuning, history),
            tools: functions.into_iter().map(|function| Tool { function }).collect(),
            tool_choice: tuning.tool_choice().map(|call| match call {
                RequiredCall::Any => ToolChoice::Mode("required"),
                RequiredCall::Named(name) => {
                    ToolChoice::Named { r#type: "function", function: FunctionName { name } }
                }
            }),
        }
    }
}

fn messages<'a>(target: &Target, tuning: &Tuning, history: &'a History<'a>) -> Vec<Message<'a>> {
    let mut messages = Vec::new();
    if !history.system.is_empty() {
        messages.push(Message::System { content: text(&history.system) });
    }
    for turn in &history.turns {
        match turn {
            Turn::User(content) => messages.push(user(content.iter())),
            Turn::Assistant(turn) => {
                messages.push(Message::Assistant(assistant(tuning, turn)));
                messages.extend(turn.calls.iter().map(|call| Message::Tool {
                    tool_call_id: &call.id,
                    content: text(call.result),
                }));
                // A tool message holds only text.
                let mut attachments =
                    turn.calls.iter().flat_map(|call| &call.attachments).peekable();
                if attachments.peek().is_some() {
                    let label = &Content::Text("Images from the tool results above:");
                    messages.push(user([label].into_iter().chain(attachments)));
                }
            }
        }
    }
    if tuning.alternate_roles {
        messages = alternating(messages);
    }
    // Other models behind OpenRouter cache without being asked.
    if target.dialect == Dialect::OpenRouter && target.model.contains("claude") {
        for position in [0, messages.len() - 1] {
            mark_for_cache(&mut messages[position], CacheControl::new(target));
        }
    }
    messages
}

/// Gives the other side a word wherever a stop, a failure or a summary left it without one.
fn alternating(messages: Vec<Message<'_>>) -> Vec<Message<'_>> {
    use Message::{Assistant, System, Tool, User};
    let mut result = Vec::with_capacity(messages.len());
    for message in messages {
        let filler = match (result.last(), &message) {
            (Some(User { .. } | Tool { .. }), User { .. }) => {
                Some(Assistant(AssistantMessage { content: Some("(no reply)"), ..<_>::default() }))
            }
            (None | Some(System { .. } | Assistant(_)), Assistant(_)) => {
                Some(User { content: text(GO_ON) })
            }
            _ => None,
        };
        result.extend(filler);
        result.push(message);
    }
    result
}

fn text(text: &str) -> MessageContent<'_> {
    MessageContent::Text(text.into())
}

fn user<'a>(content: impl Iterator<Item = &'a Content<'a>> + Clone) -> Message<'a> {
    let texts = content.clone().map(|part| match part {
        Content::Text(text) => Some(*text),
        Content::Image { .. } => None,
    });
    // Servers of text-only models often refuse a list of parts.
    let content = match texts.collect::<Option<Vec<_>>>().as_deref() {
        Some([one]) => text(one),
        Some(texts) => MessageContent::Text(texts.join("\n").into()),
        None => MessageContent::Parts(content.map(part).collect()),
    };
    Message::User { content }
}

fn part<'a>(content: &Content<'a>) -> Part<'a> {
    let kind = match *content {
        Content::Text(text) => PartKind::Text { text: text.into() },
        Content::Image { url, detail } => {
            PartKind::ImageUrl { image_url: ImageUrl { url, detail } }
        }
    };
    Part { kind, cache_control: None }
}

fn assistant<'a>(tuning: &Tuning, turn: &'a Assistant<'a>) -> AssistantMessage<'a> {
    // Reasoning goes back under the name that it came with, and only beside calls.
    let replayed = turn.opaque.filter(|_| !turn.calls.is_empty());
    let as_content = replayed.is_some_and(|opaque| opaque.reasoning_content);
    let reasoning = if turn.reasoning.is_empty() { NO_REASONING } else { turn.reasoning };
    let calls = turn.calls.iter().enumerate().map(|(position, call)| {
        let mut extras = turn.opaque.iter().flat_map(|opaque| &opaque.items);
        let stored = extras.find(|(at, _)| *at == position).map(|(_, extra)| extra);
        let stand_in = (tuning.sign_calls && position == 0)
            .then_some(ExtraContent::Google { thought_signature: UNSIGNED });
        ToolCall {
            id: &call.id,
            function: FunctionCall { name: &call.name, arguments: call.arguments },
            extra_content: stored.map(ExtraContent::Stored).or(stand_in),
        }
    });
    AssistantMessage {
        content: (!turn.text.is_empty()).then_some(turn.text),
        reasoning_content: (tuning.always_reasoning_content || as_content).then_some(reasoning),
        reasoning: replayed.is_some_and(|opaque| opaque.reasoning).then_some(reasoning),
        opaque_fields: turn.opaque.map(|opaque| &opaque.fields),
        tool_calls: calls.collect(),
    }
}

fn mark_for_cache(message: &mut Message<'_>, breakpoint: Option<CacheControl>) {
    use Message::{System, Tool, User};
    let (System { content } | User { content } | Tool { content, .. }) = message else { return };
    if let MessageContent::Text(text) = content {
        let kind = PartKind::Text { text: std::mem::take(text) };
        *content = MessageContent::Parts(vec![Part { kind, cache_control: None }]);
    }
    if let MessageContent::Parts(parts) = content
        && let Some(last) = parts.last_mut()
    {
        last.cache_control = breakpoint;
    }
}
