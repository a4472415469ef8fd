//! `POST /v1/chat/completions`.

use axum::response::Response;
use hermes_config::keys::api;
use hermes_core::RunOptions;
use hermes_runs::{
    AgentEvent, ApprovalPolicy, Attachment, EventKind, History, ModelRequest, Prompt, SessionChoice,
};
use http::{HeaderMap, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::chat_stream::{ChatStream, ChatUsage, CompletionHead, finish_reason};
use crate::http::body::{JsonBody, Payload};
use crate::http::client_tools::ToolFields;
use crate::http::content::{self, InputMessage, Items};
use crate::http::decode::flag;
use crate::http::error::{ApiError, Result};
use crate::http::extract::{Caller, header, header_flag};
use crate::http::headers::SESSION_ID;
use crate::http::open_webui::approval::{self, Reply};
use crate::http::open_webui::{self, task};
use crate::http::output_format::{self, JsonFormat, OutputFormat, SentFormat};
use crate::http::sse::StreamEvent;
use crate::http::turn::{self, Turn};
use crate::http::turn_fields::ModelFields;
use crate::http::wire::{ToolCallObject, Unfinished};

const CONTROL_EVENTS: &str = "X-Hermes-Control-Events";

/// What this route calls the fields of a run.
const OUR_NAMES: [(&str, &str); 3] =
    [("output_schema", "response_format"), ("input", "messages"), ("files", "messages")];

#[derive(Deserialize, ToSchema)]
#[schema(examples(json!({"messages": [{"role": "user", "content": "Hello"}]})))]
struct ChatRequest {
    /// The last message is the prompt, a tool's result, or an answer to go on from. System messages
    /// are added to the agent's own prompt.
    #[schema(value_type = Vec<InputMessage>)]
    messages: Items,
    #[serde(default, deserialize_with = "flag")]
    stream: Option<bool>,
    #[schema(value_type = Option<OutputFormat>)]
    response_format: SentFormat,
    #[serde(flatten)]
    tools: ToolFields,
    #[serde(flatten)]
    model: ModelFields,
}

impl Payload for ChatRequest {
    fn check(body: &Value) -> Result<()> {
        ModelFields::check(body)
    }

    fn ineffective(&self) -> Vec<&'static str> {
        self.model.ineffective()
    }
}

#[derive(Serialize, ToSchema)]
struct ChatCompletion {
    #[serde(flatten)]
    head: CompletionHead,
    choices: [ChatChoice; 1],
    usage: ChatUsage,
    #[serde(skip_serializing_if = "Option::is_none")]
    hermes: Option<Unfinished>,
}

#[derive(Serialize, ToSchema)]
struct ChatChoice {
    index: u32,
    message: ChatAnswer,
    /// `stop`, `tool_calls`, `length` or `error`.
    finish_reason: &'static str,
}

#[derive(Serialize, ToSchema)]
struct ChatAnswer {
    role: &'static str,
    content: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<String>,
    /// Calls to the client's own tools.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ToolCallObject>,
}

/// One agent turn in OpenAI's chat format. Tools run on the server, but for the client's own.
#[utoipa::path(
    post,
    path = "/v1/chat/completions",
    request_body = ChatRequest,
    params(
        (
            "X-Hermes-Session-Id" = Option<String>,
            Header,
            description = "The transcript to continue"
        ),
        ("X-Hermes-Session-Key" = Option<String>, Header, description = "The scope of memory"),
        (
            "X-Hermes-Control-Events" = Option<bool>,
            Header,
            description = "Stream status and approval frames"
        ),
        (
            "X-Hermes-Task" = Option<String>,
            Header,
            description = "The client asks for itself, as for a title: one model call, no tools"
        ),
        (
            "Idempotency-Key" = Option<String>,
            Header,
            description = "Equal requests share a result, unless streamed"
        ),
    ),
    responses((
        status = 200,
        description = "The answer, or a stream of chunks that ends with `[DONE]`",
        content((ChatCompletion = "application/json"), (StreamEvent = "text/event-stream"))
    ))
)]
pub async fn chat_completions(
    caller: Caller,
    headers: HeaderMap,
    body: JsonBody,
) -> Result<Response> {
    let runs = caller.runs().await?;
    // An answer to a question starts no run, so a full server must still take it.
    if !open_webui::may_approve(&caller, &headers) {
        turn::check_admission(&runs, &headers).await?;
    }
    let (request, body) = body.read::<ChatRequest>().await?;
    let shared_result = turn::shared_result("chat", &body, &headers)?;
    let mut conversation = content::split(request.messages, "messages", turn::sent_calls(&caller))?;
    let offer = request.tools.read(&caller, &body.ignored)?;
    let format = output_format::read(request.response_format, "response_format", &body.ignored)?;
    let output_schema = format.map(JsonFormat::into_schema);
    let streamed = request.stream == Some(true);
    let opted_in = header_flag(&headers, CONTROL_EVENTS)?;
    let control_events =
        streamed && opted_in.unwrap_or_else(|| caller.snapshot.get(&api::CONTROL_EVENTS));
    let is_open_webui = open_webui::is_sender(&headers);
    let asks_in_chat = streamed && open_webui::may_approve(&caller, &headers);
    match is_open_webui.then(|| approval::take_out(&mut conversation)).flatten() {
        Some(Reply::Answers(question, choice)) if asks_in_chat => {
            let (run, events) = question.answer(&runs, choice).await?;
            let stream = ChatStream::new(&caller, &run, control_events).for_open_webui();
            return Ok(turn::stream_again(&run, events, stream.asking(&runs)));
        }
        Some(Reply::Answers(..)) => return Err(cannot_answer()),
        Some(Reply::Abandons(question)) => question.abandon(&runs).await?,
        None => {}
    }

    let prompt = Prompt {
        input: conversation.prompt,
        instructions: turn::instructions(conversation.system),
        model: ModelRequest { from_generic_client: true, ..request.model.into() },
        toolsets: offer.toolsets,
        client: offer.client,
        attachments: conversation.files,
        options: RunOptions { output_schema, ..RunOptions::default() },
        ..Prompt::default()
    };
    let mut submission = turn::submission(turn::showing_images(prompt), &headers)?;
    submission.session = header(&headers, SESSION_ID)?
        .map_or(SessionChoice::ByHistory, |id| SessionChoice::Named(id.into()));
    submission.history = History::Seed(conversation.history);
    submission.idempotency = shared_result.filter(|_| !streamed);
    if control_events || asks_in_chat {
        submission.approvals = ApprovalPolicy::Ask;
    }
    if asks_in_chat {
        submission.attachment = Attachment::Watching;
    }
    task::recognise(&mut submission, streamed, &headers, &caller.snapshot)?;
    let turn = Turn::start(&caller, &runs, submission, body)
        .await
        .map_err(|error| error.blame_header("session_id", SESSION_ID).rename(&OUR_NAMES))?;

    if streamed {
        let stream = ChatStream::new(&caller, turn.run(), control_events);
        let stream = if is_open_webui { stream.for_open_webui() } else { stream };
        return Ok(turn.stream(if asks_in_chat { stream.asking(&runs) } else { stream }));
    }
    let mut reasoning_content: Option<String> = None;
    let keep_reasoning = |event| {
        if let EventKind::Agent(AgentEvent::Reasoning { text }) = event {
            reasoning_content.get_or_insert_default().push_str(&text);
        }
    };
    let ended = turn.finish(keep_reasoning).await?;
    let hermes = Unfinished::of(&ended.ending);
    let message = ChatAnswer {
        role: "assistant",
        content: ended.ending.text.clone(),
        reasoning_content,
        tool_calls: ended.ending.client_calls().iter().map(Into::into).collect(),
    };
    let completion = ChatCompletion {
        head: CompletionHead::new("chat.completion", &caller, &ended.run),
        choices: [ChatChoice { index: 0, message, finish_reason: finish_reason(&ended.ending) }],
        usage: ended.ending.usage.into(),
        hermes,
    };
    Ok(ended.respond(completion))
}

fn cannot_answer() -> ApiError {
    let message = "You cannot answer this request here. That takes a streamed chat, the `approve` \
                   scope, and a place in gateway.api_server.chat_approvals.";
    ApiError::new(StatusCode::FORBIDDEN, message).code("cannot_approve")
}
