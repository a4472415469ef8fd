//! `GET /api/sessions/{session_id}/messages`.

use axum::Json;
use hermes_model::{Message, Part};
use hermes_runs::{MessagePage, StoredMessage};
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::error::{ApiError, Result};
use crate::http::extract::{Caller, Id, Query};
use crate::http::wire::ToolCallObject;

const MAX_PAGE: u32 = 500;

#[derive(Serialize, ToSchema)]
pub struct MessageObject {
    id: i64,
    session_id: String,
    role: &'static str,
    content: MessageContent,
    tool_call_id: Option<String>,
    tool_calls: Option<Vec<ToolCallObject>>,
    tool_name: Option<String>,
    timestamp: f64,
    /// Always null: tokens are counted by turn.
    token_count: Option<u64>,
    /// `tool_calls` on a message that makes some, else null.
    finish_reason: Option<&'static str>,
    reasoning: Option<String>,
    reasoning_content: Option<String>,
    /// `summary` stands in for messages that are `compacted`: the model no longer sees those.
    #[serde(skip_serializing_if = "Option::is_none")]
    display_kind: Option<&'static str>,
}

/// A string, or content parts if there are images.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum MessageContent {
    Text(String),
    Parts(Vec<MessagePart>),
}

#[derive(Serialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum MessagePart {
    Text { text: String },
    ImageUrl { image_url: MessageImage },
}

#[derive(Serialize, ToSchema)]
pub struct MessageImage {
    url: String,
    detail: Option<String>,
}

impl MessageContent {
    pub fn new(parts: &[Part]) -> Self {
        if parts.iter().all(|part| matches!(part, Part::Text(_))) {
            return Self::Text(Part::join(parts));
        }
        let parts = parts.iter().cloned().map(|part| match part {
            Part::Text(text) => MessagePart::Text { text },
            Part::Image { url, detail } => {
                MessagePart::ImageUrl { image_url: MessageImage { url, detail } }
            }
        });
        Self::Parts(parts.collect())
    }
}

impl MessageObject {
    pub fn new(
        session_id: &str,
        StoredMessage { id, timestamp, message, compacted, is_summary, .. }: StoredMessage,
    ) -> Self {
        let content = match &message {
            Message::System { content } | Message::User { content } => MessageContent::new(content),
            other => MessageContent::Text(other.text()),
        };
        let (tool_call_id, tool_name) = match &message {
            Message::Tool { call_id, name, .. } => (Some(call_id.clone()), Some(name.clone())),
            _ => (None, None),
        };
        let calls = Some(message.tool_calls()).filter(|calls| !calls.is_empty());
        let reasoning = Some(message.reasoning().to_owned()).filter(|text| !text.is_empty());
        Self {
            id: id.0,
            session_id: session_id.to_owned(),
            role: message.role(),
            content,
            tool_call_id,
            tool_calls: calls.map(|calls| calls.iter().map(Into::into).collect()),
            tool_name,
            timestamp: timestamp.seconds(),
            token_count: None,
            finish_reason: calls.map(|_| "tool_calls"),
            reasoning_content: reasoning.clone(),
            reasoning,
            display_kind: compacted.then_some("compacted").or(is_summary.then_some("summary")),
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct MessageList {
    object: &'static str,
    session_id: String,
    /// Oldest first, whatever the order.
    data: Vec<MessageObject>,
    pagination: Pagination,
}

#[derive(Serialize, ToSchema)]
struct Pagination {
    limit: u32,
    offset: u32,
    order: &'static str,
    returned: usize,
}

/// A page of a session's transcript. Without `limit`, the latest 500 messages.
#[utoipa::path(
    get,
    path = "/api/sessions/{session_id}/messages",
    params(
        ("session_id" = String, Path),
        ("limit" = Option<u32>, Query, description = "500 at most"),
        ("offset" = Option<u32>, Query),
        (
            "order" = Option<String>,
            Query,
            description = "The end to count from: `oldest` or `latest`"
        ),
        ("include_compacted" = Option<bool>, Query),
    ),
    responses((status = 200, description = "A page", body = MessageList))
)]
pub async fn session_messages(
    caller: Caller,
    Id(id): Id,
    query: Query,
) -> Result<Json<MessageList>> {
    let runs = caller.runs().await?;
    runs.sessions().get(&id).await?;
    let page = page(&query).map_err(|error| error.code("invalid_pagination"))?;
    let _permit = caller.memory.read_permit().await;
    let data: Vec<_> = runs
        .sessions()
        .messages(&id, page)
        .await?
        .into_iter()
        .map(|message| MessageObject::new(&id, message))
        .collect();
    let order = if page.from_end { "latest" } else { "oldest" };
    let pagination = Pagination {
        limit: page.limit.unwrap_or(MAX_PAGE),
        offset: page.offset,
        order,
        returned: data.len(),
    };
    Ok(Json(MessageList { object: "list", session_id: id, data, pagination }))
}

fn page(query: &Query) -> Result<MessagePage> {
    let limit: Option<u32> = query.number("limit")?;
    let from_end = match query.text("order") {
        None => limit.is_none(),
        Some("oldest") => false,
        Some("latest") => true,
        Some(_) => return Err(ApiError::invalid("order", "must be `oldest` or `latest`")),
    };
    Ok(MessagePage {
        limit: Some(limit.map_or(MAX_PAGE, |limit| limit.min(MAX_PAGE))),
        offset: query.number("offset")?.unwrap_or(0),
        from_end,
        include_compacted: query.flag("include_compacted") == Some(true),
    })
}
