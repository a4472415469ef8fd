//! The messages that clients send: roles, text and images, in each of OpenAI's spellings.

use hermes_model::{Message, Part};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::error::{ApiError, Result};
use super::text::clip;

/// These types describe the accepted shapes in the OpenAPI document. Reading is done by hand,
/// as serde cannot say which field of an untagged enum is wrong.
#[expect(dead_code, reason = "only described")]
pub(super) mod schema {
    use super::ToSchema;
    use serde::Serialize;

    #[derive(Serialize, ToSchema)]
    pub struct InputMessage {
        /// `user`, `assistant`, `system` or `developer`. Messages with other roles are left out.
        #[schema(example = "user")]
        role: String,
        content: Option<Content>,
    }

    #[derive(Serialize, ToSchema)]
    #[serde(untagged)]
    pub enum Content {
        Text(String),
        Parts(Vec<ContentPart>),
    }

    #[derive(Serialize, ToSchema)]
    #[serde(tag = "type", rename_all = "snake_case")]
    pub enum ContentPart {
        Text { text: String },
        InputText { text: String },
        OutputText { text: String },
        ImageUrl { image_url: ImageUrl },
        InputImage { image_url: ImageUrl, detail: Option<String> },
    }

    /// An `http://`, `https://` or `data:image/` URL.
    #[derive(Serialize, ToSchema)]
    #[serde(untagged)]
    pub enum ImageUrl {
        Plain(String),
        Detailed { url: String, detail: Option<String> },
    }

    /// The prompt, or a conversation that ends with it.
    #[derive(Serialize, ToSchema)]
    #[serde(untagged)]
    pub enum Input {
        Text(String),
        Items(Vec<InputItem>),
    }

    #[derive(Serialize, ToSchema)]
    #[serde(untagged)]
    pub enum InputItem {
        Text(String),
        Message(InputMessage),
    }
}

/// What a list of messages asks for.
#[derive(Debug)]
pub(super) struct Conversation {
    /// The texts of the system messages.
    pub system: Vec<String>,
    pub history: Vec<Message>,
    /// Empty if the history ends with an answer that the model is to go on from.
    pub prompt: Vec<Part>,
}

impl Conversation {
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

/// Reads a prompt, or a list of messages that ends with the prompt or with an answer.
pub(super) fn conversation(value: Value, field: &str) -> Result<Conversation> {
    let items = match value {
        Value::Array(items) => items,
        text @ Value::String(_) => vec![text],
        Value::Null => return Err(ApiError::invalid(field, "is required")),
        _ => return Err(ApiError::invalid(field, "must be a string or an array of messages")),
    };
    let (system, mut history): (Vec<_>, Vec<_>) = messages(items, field)?
        .into_iter()
        .partition(|message| matches!(message, Message::System { .. }));
    if !history.last().is_some_and(says_something) {
        return Err(ApiError::invalid(field, "must end with a user message that is not empty"));
    }
    let prompt = match history.pop_if(|last| is_user(last)) {
        Some(Message::User { content }) => content,
        _ => Vec::new(),
    };
    history.retain(says_something);
    Ok(Conversation { system: system.iter().map(Message::text).collect(), history, prompt })
}

/// Reads `conversation_history`: its user and assistant messages, unless there are none.
pub(super) fn history(items: Option<Vec<Value>>) -> Result<Option<Vec<Message>>> {
    let mut messages = messages(items.unwrap_or_default(), "conversation_history")?;
    messages.retain(says_something);
    Ok(Some(messages).filter(|messages| !messages.is_empty()))
}

fn says_something(message: &Message) -> bool {
    match message {
        Message::User { content } => !is_blank(content),
        Message::Assistant { text, .. } => !text.trim().is_empty(),
        Message::System { .. } | Message::Tool { .. } => false,
    }
}

pub(super) fn is_blank(parts: &[Part]) -> bool {
    parts.iter().all(|part| matches!(part, Part::Text(text) if text.trim().is_empty()))
}

fn messages(items: Vec<Value>, field: &str) -> Result<Vec<Message>> {
    let read = items
        .into_iter()
        .enumerate()
        .map(|(index, item)| message(item, &format!("{field}[{index}]")));
    read.filter_map(Result::transpose).collect()
}

/// `None` for what a client replays of an earlier turn's workings: reasoning, tool calls and
/// results.
fn message(item: Value, field: &str) -> Result<Option<Message>> {
    let mut fields = match item {
        Value::String(text) => return Ok(Some(Message::user(text))),
        Value::Object(fields) => fields,
        _ => return Err(ApiError::invalid(field, "must be an object with `role` and `content`")),
    };
    if let Some("reasoning" | "function_call" | "function_call_output") =
        fields.get("type").and_then(Value::as_str)
    {
        return Ok(None);
    }
    let content = fields.remove("content");
    let role = match (fields.get("role"), &content) {
        (Some(Value::String(role)), _) => role.as_str(),
        (None, Some(_)) => "user",
        _ => {
            return Err(ApiError::invalid(
                format!("{field}.role"),
                "must be a string, such as \"user\"",
            ));
        }
    };
    let content = || parts(content.unwrap_or_default(), &format!("{field}.content"));
    Ok(match role {
        "system" | "developer" => Some(Message::System { content: content()? }),
        "user" => Some(Message::User { content: content()? }),
        "assistant" => Some(Message::assistant(Part::join(&content()?))),
        _ => None,
    })
}

/// Reads a message's content. Neighbouring texts are joined by a newline.
pub(super) fn parts(content: Value, field: &str) -> Result<Vec<Part>> {
    let items = match content {
        Value::Null => return Ok(Vec::new()),
        Value::String(text) => return Ok(vec![Part::Text(text)]),
        Value::Array(items) => items,
        _ => return Err(ApiError::invalid(field, "must be a string or an array of content parts")),
    };
    let mut parts = Vec::new();
    for (index, item) in items.into_iter().enumerate() {
        let part = part(item).map_err(|(code, problem)| {
            ApiError::bad_request(format!("`{field}[{index}]` {problem}.")).param(field).code(code)
        })?;
        match (parts.last_mut(), part) {
            (Some(Part::Text(before)), Part::Text(text)) => before.extend(["\n", &text]),
            (_, part) => parts.push(part),
        }
    }
    Ok(parts)
}

/// An error code and what is wrong.
type Problem = (&'static str, String);

fn malformed(problem: &str) -> Problem {
    ("invalid_content_part", problem.to_owned())
}

fn part(item: Value) -> Result<Part, Problem> {
    let mut fields = match item {
        Value::String(text) => return Ok(Part::Text(text)),
        Value::Object(fields) => fields,
        _ => return Err(malformed("must be an object with a `type`")),
    };
    match fields.get("type").and_then(Value::as_str).unwrap_or_default() {
        "text" | "input_text" | "output_text" => match fields.remove("text") {
            Some(Value::String(text)) => Ok(Part::Text(text)),
            _ => Err(malformed("needs `text` as a string")),
        },
        "image_url" | "input_image" => image(fields),
        other => Err((
            "unsupported_content_type",
            format!(
                "has the type {:?}, but only text and image parts are supported",
                clip(other, 40)
            ),
        )),
    }
}

fn image(mut fields: Map<String, Value>) -> Result<Part, Problem> {
    let (url, detail) = match fields.remove("image_url") {
        Some(Value::Object(mut image)) => (image.remove("url"), image.remove("detail")),
        url => (url, None),
    };
    let url = url.as_ref().and_then(Value::as_str).unwrap_or_default().trim();
    let starts_with = |prefix: &str| {
        url.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
    };
    if starts_with("data:") {
        if !starts_with("data:image/") || !url.contains(',') {
            return Err((
                "unsupported_content_type",
                "holds a `data:` URL that is not an image".to_owned(),
            ));
        }
    } else if !starts_with("http://") && !starts_with("https://") {
        return Err((
            "invalid_image_url",
            "needs an `http://`, `https://` or `data:image/` URL".to_owned(),
        ));
    }
    let detail = match detail.or_else(|| fields.remove("detail")) {
        None | Some(Value::Null) => None,
        Some(Value::String(detail)) if !detail.trim().is_empty() => Some(detail),
        Some(_) => {
            return Err(malformed(
                "needs `detail` as a word such as \"low\", \"high\" or \"auto\"",
            ));
        }
    };
    Ok(Part::Image { url: url.to_owned(), detail })
}

/// Content as OpenAI's chat format spells it: a string unless there are images.
pub(super) fn to_wire(parts: &[Part]) -> Value {
    if parts.iter().all(|part| matches!(part, Part::Text(_))) {
        return Part::join(parts).into();
    }
    let wire = |part: &Part| match part {
        Part::Text(text) => serde_json::json!({"type": "text", "text": text}),
        Part::Image { url, detail } => {
            serde_json::json!({"type": "image_url", "image_url": {"url": url, "detail": detail}})
        }
    };
    parts.iter().map(wire).collect()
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
            ]),
            "input",
        )
        .unwrap();
        assert_eq!(read.system, ["one", "two"]);
        assert_eq!(read.history, [Message::user("first"), Message::assistant("reply")]);
        let image =
            Part::Image { url: "DATA:image/png;base64,AA==".into(), detail: Some("low".into()) };
        assert_eq!(read.prompt, [Part::Text("a\nb".into()), image]);
    }

    #[test]
    fn bad_parts_get_their_codes() {
        for (item, code) in [
            (json!({"type": "input_file", "file_id": "f"}), "unsupported_content_type"),
            (
                json!({"type": "image_url", "image_url": "data:text/plain,hi"}),
                "unsupported_content_type",
            ),
            (
                json!({"type": "image_url", "image_url": {"url": "ftp://example.test/a.png"}}),
                "invalid_image_url",
            ),
            (json!({"type": "image_url", "image_url": "éééé"}), "invalid_image_url"),
            (json!({"type": "input_image"}), "invalid_image_url"),
            (
                json!({"type": "image_url", "image_url": {"url": "https://a.test", "detail": 3}}),
                "invalid_content_part",
            ),
            (json!({"type": "text", "text": 3}), "invalid_content_part"),
            (json!(3), "invalid_content_part"),
        ] {
            assert_eq!(part(item.clone()).unwrap_err().0, code, "{item}");
        }
    }
}
