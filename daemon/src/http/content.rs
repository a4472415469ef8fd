//! The messages that clients send, in each of OpenAI's spellings.

use hermes_core::InputFile;
use hermes_model::{Message, Part, ToolCall};
use serde::Deserialize;
use utoipa::ToSchema;

use super::content_parts::{Content, SentContent, is_blank, parts};
use super::decode::{Deferred, given};
use super::error::{ApiError, Result};
use super::images;
use super::sent_calls::{self, SentCall};

/// The prompt, or a conversation that ends with it.
#[derive(Deserialize, ToSchema)]
#[serde(untagged)]
pub(super) enum Input {
    Text(String),
    Items(Vec<InputItem>),
}

pub(super) type SentInput = Deferred<Option<Input>>;
pub(super) type Items = Vec<InputItem>;

#[derive(Deserialize, ToSchema)]
#[serde(untagged)]
pub(super) enum InputItem {
    Text(String),
    #[schema(value_type = InputMessage)]
    Message(Deferred<Box<InputMessage>>),
}

#[derive(Deserialize, ToSchema)]
pub(super) struct InputMessage {
    /// `user`, `assistant`, `system`, `developer` or `tool`. Messages with other roles are left out.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = String, required, example = "user")]
    role: Option<Deferred<String>>,
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<Content>)]
    content: Option<SentContent>,
    /// `reasoning` items are left out. So are `function_call`, `function_call_output` and the role
    /// `tool`, but for chat completions and Responses with `gateway.api_server.openai_fields`.
    #[serde(default, rename = "type")]
    #[schema(value_type = Option<String>)]
    kind: Deferred<String>,
    /// Of an assistant message.
    #[schema(value_type = Option<Vec<SentCall>>)]
    tool_calls: Option<Deferred<Vec<SentCall>>>,
    /// Of a `tool` message.
    #[schema(value_type = Option<String>)]
    tool_call_id: sent_calls::Text,
    /// Of a `function_call` or a `function_call_output`.
    #[schema(value_type = Option<String>)]
    call_id: sent_calls::Text,
    /// Of a `function_call`.
    #[schema(value_type = Option<String>)]
    name: sent_calls::Text,
    /// Of a `function_call`: JSON text.
    #[schema(value_type = Option<String>)]
    arguments: sent_calls::Text,
    /// Of a `function_call_output`.
    #[schema(value_type = Option<Content>)]
    output: Option<SentContent>,
}

/// What becomes of the tool calls and results among a client's messages.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Calls {
    Kept,
    LeftOut,
}

/// What a list of messages asks for.
#[derive(Debug)]
pub(super) struct Conversation {
    /// The texts of the system messages.
    pub system: Vec<String>,
    pub history: Vec<Message>,
    /// Empty if the history ends with an answer, or results, that the model is to go on from.
    pub prompt: Vec<Part>,
    /// Those of all its messages.
    pub files: Vec<InputFile>,
}

impl Conversation {
    pub fn ends_with_results(&self) -> bool {
        self.history.last().is_some_and(is_result)
    }

    /// Moves the user messages that directly precede the prompt into it. Where the server holds
    /// the history, the rest is a repeat of it, but these are new.
    pub fn join_unanswered(&mut self) {
        let unanswered = self.history.iter().rev().take_while(|it| is_user(it)).count();
        let unanswered = self.history.drain(self.history.len() - unanswered..);
        let parts = unanswered.flat_map(|message| match message {
            Message::User { content } => content,
            _ => Vec::new(),
        });
        self.prompt = parts.chain(std::mem::take(&mut self.prompt)).collect();
    }

    /// `history`, which was sent apart, followed by any answer here that the model is to go on
    /// from, with its prompt.
    pub fn after(&self, mut history: Vec<Message>) -> Vec<Message> {
        if self.prompt.is_empty() && history.last() != self.history.last() {
            let mut exchanges = self.history.chunk_by(|a, b| is_user(a) || !is_user(b));
            let last = exchanges.next_back().unwrap_or_default();
            let repeated = usize::from(history.last() == last.first());
            history.extend(last.iter().skip(repeated).cloned());
        }
        history
    }
}

fn is_user(message: &Message) -> bool {
    matches!(message, Message::User { .. })
}

fn is_result(message: &Message) -> bool {
    matches!(message, Message::Tool { .. })
}

/// Reads a prompt, or a list of messages that ends with the prompt or with an answer.
pub(super) fn conversation(input: SentInput, field: &str) -> Result<Conversation> {
    split(items(input, field)?, field, Calls::LeftOut)
}

pub(super) fn items(Deferred(input): SentInput, field: &str) -> Result<Items> {
    Ok(match input {
        Ok(Some(Input::Items(items))) => items,
        Ok(Some(Input::Text(text))) => vec![InputItem::Text(text)],
        Ok(None) => return Err(ApiError::invalid(field, "is required")),
        Err(_) => return Err(ApiError::invalid(field, "must be a string or an array of messages")),
    })
}

pub(super) fn split(items: Items, field: &str, calls: Calls) -> Result<Conversation> {
    let mut files = Vec::new();
    let (system, history): (Vec<_>, Vec<_>) = messages(items, field, calls, &mut files)?
        .into_iter()
        .partition(|message| matches!(message, Message::System { .. }));
    let mut history = sent_calls::pair(history);
    if !history.last().is_some_and(says_something) {
        return Err(ApiError::invalid(field, "must end with a user message that is not empty"));
    }
    let prompt = match history.pop_if(|last| is_user(last)) {
        Some(Message::User { content }) => content,
        _ => Vec::new(),
    };
    history.retain(says_something);
    let system = system.iter().map(Message::text).collect();
    let mut conversation = Conversation { system, history, prompt, files };
    if conversation.history.iter().rfind(|it| !is_user(it)).is_some_and(is_result) {
        conversation.join_unanswered();
    }
    if conversation.prompt.is_empty() || conversation.ends_with_results() {
        sent_calls::check_last(&conversation.history, field)?;
    }
    Ok(conversation)
}

/// Reads `conversation_history`: its user and assistant messages, unless there are none.
pub(super) fn history(
    items: Option<Items>,
    files: &mut Vec<InputFile>,
) -> Result<Option<Vec<Message>>> {
    let items = items.unwrap_or_default();
    let mut messages = messages(items, "conversation_history", Calls::LeftOut, files)?;
    messages.retain(says_something);
    Ok(Some(messages).filter(|messages| !messages.is_empty()))
}

fn says_something(message: &Message) -> bool {
    match message {
        Message::User { content } => !is_blank(content),
        Message::Assistant { text, tool_calls, .. } => {
            !text.trim().is_empty() || !tool_calls.is_empty()
        }
        Message::Tool { .. } => true,
        Message::System { .. } => false,
    }
}

fn messages(
    items: Items,
    field: &str,
    calls: Calls,
    files: &mut Vec<InputFile>,
) -> Result<Vec<Message>> {
    let read = items
        .into_iter()
        .enumerate()
        .map(|(index, item)| message(item, &format!("{field}[{index}]"), calls, files));
    read.filter_map(Result::transpose).collect()
}

/// `None` for what is left out of an earlier turn's workings.
fn message(
    item: InputItem,
    field: &str,
    calls: Calls,
    files: &mut Vec<InputFile>,
) -> Result<Option<Message>> {
    let sent = *match item {
        InputItem::Text(text) => return Ok(Some(Message::user(text))),
        InputItem::Message(Deferred(message)) => message
            .map_err(|_| ApiError::invalid(field, "must be an object with `role` and `content`"))?,
    };
    let required = |text, name| sent_calls::required(text, field, name);
    let mut read = |content: Option<SentContent>, name: &str| {
        parts(content.unwrap_or_default(), &format!("{field}.{name}"), files)
    };
    match (sent.kind.0.as_deref(), calls) {
        (Ok("function_call"), Calls::Kept) => {
            let (id, name) = (required(sent.call_id, "call_id")?, required(sent.name, "name")?);
            let arguments = required(sent.arguments, "arguments").unwrap_or_default();
            return Ok(Some(Message::calling("", vec![ToolCall { id, name, arguments }])));
        }
        (Ok("function_call_output"), Calls::Kept) => {
            let id = required(sent.call_id, "call_id")?;
            return Ok(Some(sent_calls::result(id, read(sent.output, "output")?)));
        }
        (Ok("reasoning" | "function_call" | "function_call_output"), _) => return Ok(None),
        _ => {}
    }
    let role = match (&sent.role, &sent.content) {
        (Some(Deferred(Ok(role))), _) => role.as_str(),
        (None, Some(_)) => "user",
        _ => {
            let field = format!("{field}.role");
            return Err(ApiError::invalid(field, "must be a string, such as \"user\""));
        }
    };
    let content = || read(sent.content, "content");
    Ok(match role {
        "system" | "developer" => Some(Message::System { content: content()? }),
        "user" => Some(Message::User { content: content()? }),
        "assistant" => {
            let made = sent_calls::calls(sent.tool_calls.filter(|_| calls == Calls::Kept), field)?;
            Some(Message::calling(images::with_tags(&Part::join(&content()?)), made))
        }
        "tool" if calls == Calls::Kept => {
            Some(sent_calls::result(required(sent.tool_call_id, "tool_call_id")?, content()?))
        }
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_conversation_is_split_into_system_history_and_prompt() {
        let read = conversation(
            json!([
                {"role": "system", "content": "one"},
                "first",
                {"role": "assistant", "content": null, "tool_calls": []},
                {"role": "tool", "content": {"any": "shape"}},
                {"type": "reasoning", "summary": []},
                {"role": "assistant", "content": [{"type": "output_text", "text": "reply"}]},
                {"role": "developer", "content": "two"},
                {"role": "user", "content": [
                    {"type": "text", "text": "a"},
                    {"type": "input_text", "text": "b"},
                    {
                        "type": "input_image",
                        "image_url": "DATA:image/png;base64,AA==",
                        "detail": "low",
                    },
                ]},
            ])
            .into(),
            "input",
        )
        .unwrap();
        assert_eq!(read.system, ["one", "two"]);
        assert_eq!(read.history, [Message::user("first"), Message::assistant("reply")]);
        let image =
            Part::Image { url: "DATA:image/png;base64,AA==".into(), detail: Some("low".into()) };
        assert_eq!(read.prompt, [Part::Text("a\nb".into()), image]);
    }
}
