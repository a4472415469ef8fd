//! The messages that clients send: roles, text and images, in each of OpenAI's spellings.

use hermes_model::{Message, Part};
use serde::Deserialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::decode::{Deferred, Mismatch, given};
use super::error::{ApiError, Result};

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
    Message(Deferred<InputMessage>),
}

#[derive(Deserialize, ToSchema)]
pub(super) struct InputMessage {
    /// `user`, `assistant`, `system` or `developer`. Messages with other roles are left out.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = String, required, example = "user")]
    role: Option<Deferred<String>>,
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<Content>)]
    content: Option<SentContent>,
    /// Items of the types `reasoning`, `function_call` and `function_call_output` are left out.
    #[serde(default, rename = "type")]
    #[schema(value_type = Option<String>)]
    kind: Deferred<String>,
}

pub(super) type SentContent = Deferred<Option<Content>>;

#[derive(Deserialize, ToSchema)]
#[serde(untagged)]
pub(super) enum Content {
    Text(String),
    #[schema(value_type = Vec<ContentPart>)]
    Parts(Vec<SentPart>),
}

/// A [`ContentPart`] or a bare string, or else what is wrong with it.
#[derive(Deserialize)]
#[serde(from = "Value")]
pub(super) struct SentPart(Result<Part, Problem>);

#[derive(Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum ContentPart {
    Text {
        text: String,
    },
    InputText {
        text: String,
    },
    OutputText {
        text: String,
    },
    ImageUrl {
        #[serde(default)]
        #[schema(value_type = ImageUrl, required)]
        image_url: Deferred<ImageUrl>,
        #[serde(default)]
        #[schema(value_type = Option<String>)]
        detail: ImageDetail,
    },
    InputImage {
        #[serde(default)]
        #[schema(value_type = ImageUrl, required)]
        image_url: Deferred<ImageUrl>,
        #[serde(default)]
        #[schema(value_type = Option<String>)]
        detail: ImageDetail,
    },
}

type ImageDetail = Deferred<Option<String>>;

/// An `http://`, `https://` or `data:image/` URL.
#[derive(Deserialize, ToSchema)]
#[serde(untagged)]
pub(super) enum ImageUrl {
    Plain(String),
    Detailed {
        url: String,
        #[serde(default, deserialize_with = "given")]
        #[schema(value_type = Option<String>)]
        detail: Option<ImageDetail>,
    },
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
pub(super) fn conversation(Deferred(input): SentInput, field: &str) -> Result<Conversation> {
    let items = match input {
        Ok(Some(Input::Items(items))) => items,
        Ok(Some(Input::Text(text))) => vec![InputItem::Text(text)],
        Ok(None) => return Err(ApiError::invalid(field, "is required")),
        Err(_) => return Err(ApiError::invalid(field, "must be a string or an array of messages")),
    };
    split(items, field)
}

pub(super) fn split(items: Items, field: &str) -> Result<Conversation> {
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
pub(super) fn history(items: Option<Items>) -> Result<Option<Vec<Message>>> {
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

fn messages(items: Items, field: &str) -> Result<Vec<Message>> {
    let read = items
        .into_iter()
        .enumerate()
        .map(|(index, item)| message(item, &format!("{field}[{index}]")));
    read.filter_map(Result::transpose).collect()
}

/// `None` for what a client replays of an earlier turn's workings: reasoning, tool calls and
/// results.
fn message(item: InputItem, field: &str) -> Result<Option<Message>> {
    let InputMessage { role, content, kind } = match item {
        InputItem::Text(text) => return Ok(Some(Message::user(text))),
        InputItem::Message(Deferred(message)) => message
            .map_err(|_| ApiError::invalid(field, "must be an object with `role` and `content`"))?,
    };
    if let Ok("reasoning" | "function_call" | "function_call_output") = kind.0.as_deref() {
        return Ok(None);
    }
    let role = match (&role, &content) {
        (Some(Deferred(Ok(role))), _) => role.as_str(),
        (None, Some(_)) => "user",
        _ => {
            let field = format!("{field}.role");
            return Err(ApiError::invalid(field, "must be a string, such as \"user\""));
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
pub(super) fn parts(Deferred(content): SentContent, field: &str) -> Result<Vec<Part>> {
    let items = match content {
        Ok(None) => return Ok(Vec::new()),
        Ok(Some(Content::Text(text))) => return Ok(vec![Part::Text(text)]),
        Ok(Some(Content::Parts(items))) => items,
        Err(_) => {
            return Err(ApiError::invalid(field, "must be a string or an array of content parts"));
        }
    };
    let mut parts = Vec::new();
    for (index, SentPart(part)) in items.into_iter().enumerate() {
        let part = part.map_err(|(code, problem)| {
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

fn unsupported(kind: &str) -> Problem {
    let problem = format!("has the type {kind:?}, but only text and image parts are supported");
    ("unsupported_content_type", problem)
}

impl From<Value> for SentPart {
    fn from(item: Value) -> Self {
        Self(part(item))
    }
}

fn part(item: Value) -> Result<Part, Problem> {
    let Deferred(part) = match item {
        Value::String(text) => return Ok(Part::Text(text)),
        Value::Object(_) if item["type"].is_string() => item.into(),
        Value::Object(_) => return Err(unsupported("")),
        _ => return Err(malformed("must be an object with a `type`")),
    };
    use ContentPart::*;
    match part {
        Ok(Text { text } | InputText { text } | OutputText { text }) => Ok(Part::Text(text)),
        Ok(ImageUrl { image_url, detail } | InputImage { image_url, detail }) => {
            image(image_url, detail)
        }
        Err(Mismatch::UnknownType(kind)) => Err(unsupported(&kind)),
        Err(_) => Err(malformed("needs `text` as a string")),
    }
}

fn image(Deferred(image): Deferred<ImageUrl>, outer_detail: ImageDetail) -> Result<Part, Problem> {
    let (url, detail) = match image {
        Ok(ImageUrl::Detailed { url, detail }) => (url, detail),
        Ok(ImageUrl::Plain(url)) => (url, None),
        Err(_) => Default::default(),
    };
    let url = url.trim();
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
    match detail.unwrap_or(outer_detail).0 {
        Ok(detail) if detail.as_ref().is_none_or(|word| !word.trim().is_empty()) => {
            Ok(Part::Image { url: url.to_owned(), detail })
        }
        _ => Err(malformed("needs `detail` as a word such as \"low\", \"high\" or \"auto\"")),
    }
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
