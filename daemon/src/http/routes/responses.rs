//! `/v1/responses`.

use axum::Json;
use axum::response::{IntoResponse, Response};
use hermes_config::keys::api;
use hermes_core::RunOptions;
use hermes_runs::{EventKind, History, ModelRequest, NewResponse, Prompt, SessionChoice};
use http::HeaderMap;
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::response_items::{Envelope, ResponseDraft, WHOLE};
use super::response_object::ResponseObject;
use super::response_stream::ResponseStream;
use super::stored_response::{self, Stored};
use crate::http::body::{JsonBody, Payload};
use crate::http::client_tools::ToolFields;
use crate::http::content::{self, Input, InputMessage, Items, SentInput};
use crate::http::decode::{self, Deferred, flag};
use crate::http::error::{ApiError, Result};
use crate::http::extract::{Caller, Id, Query, header_flag};
use crate::http::open_webui::task;
use crate::http::output_format::{self, JsonFormat, OutputFormat, SentFormat};
use crate::http::sse::StreamEvent;
use crate::http::turn::{self, Turn};
use crate::http::turn_fields::{ModelFields, ReasoningOptions, present};
use crate::http::wire::Deleted;

/// The messages of a client's history that `truncation: "auto"` keeps.
const AUTO_TRUNCATION: usize = 100;

const TOOL_ITEMS: &str = "X-Hermes-Tool-Items";

/// How the `User-Agent` of openai-agents and of pydantic-ai starts. They fail on a call in the
/// output that is not to a tool of theirs.
const AGENT_LIBRARIES: [&str; 2] = ["Agents/", "pydantic-ai/"];

/// What this route calls the fields of a run.
const OUR_NAMES: [(&str, &str); 2] = [("output_schema", "text.format"), ("files", "input")];

#[derive(Deserialize, ToSchema)]
#[schema(examples(json!({"input": "Hello", "conversation": "notes"})))]
struct ResponseRequest {
    #[schema(value_type = Input)]
    input: SentInput,
    /// Added to the agent's own prompt, in this response and those that continue it.
    instructions: Option<String>,
    previous_response_id: Option<String>,
    /// A name that stands for its latest response.
    conversation: Option<ConversationName>,
    /// Takes the place of the chain's history.
    #[schema(value_type = Option<Vec<InputMessage>>)]
    conversation_history: Option<Items>,
    /// True by default.
    #[serde(default, deserialize_with = "flag")]
    store: Option<bool>,
    #[serde(default, deserialize_with = "flag")]
    stream: Option<bool>,
    /// Answers at once, and runs on without the client. Needs `gateway.api_server.openai_fields`,
    /// and is ignored without it, whatever its type.
    #[schema(value_type = Option<bool>)]
    background: Option<Value>,
    /// `auto` keeps the last 100 messages of the history that is sent.
    truncation: Option<String>,
    /// OpenAI's spelling of `model_options.reasoning`.
    #[serde(default, deserialize_with = "decode::object")]
    reasoning: Option<ReasoningOptions>,
    #[schema(value_type = Option<TextOptions>)]
    text: Option<Deferred<TextOptions>>,
    #[serde(flatten)]
    tools: ToolFields,
    #[serde(flatten)]
    model: ModelFields,
}

#[derive(Deserialize, ToSchema)]
struct TextOptions {
    #[schema(value_type = Option<OutputFormat>)]
    format: SentFormat,
}

impl Payload for ResponseRequest {
    fn check(body: &Value) -> Result<()> {
        ModelFields::check(body)
    }

    fn ineffective(&self) -> Vec<&'static str> {
        let mut fields = self.model.ineffective();
        fields.extend(self.text.as_ref().filter(|text| text.0.is_err()).map(|_| "text"));
        let reasoning = self.reasoning.as_ref().filter(|it| it.has_unknown_effort());
        fields.extend(reasoning.map(|_| "reasoning.effort"));
        let truncation = self.truncation.as_deref().filter(|it| !["auto", "disabled"].contains(it));
        fields.extend(truncation.map(|_| "truncation"));
        fields
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "neither a string nor an object with an `id`")]
enum ConversationName {
    Plain(String),
    Wrapped { id: String },
}

impl From<ConversationName> for String {
    fn from(
        (ConversationName::Plain(name) | ConversationName::Wrapped { id: name }): ConversationName,
    ) -> Self {
        name
    }
}

/// One agent turn in OpenAI's Responses format, which later turns can continue.
#[utoipa::path(
    post,
    path = "/v1/responses",
    request_body = ResponseRequest,
    params(
        ("X-Hermes-Session-Key" = Option<String>, Header, description = "The scope of memory"),
        (
            "X-Hermes-Tool-Items" = Option<bool>,
            Header,
            description = "Whether the output has the calls that the server made"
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
        description = "The response, or a stream of `response.*` events",
        content((ResponseObject = "application/json"), (StreamEvent = "text/event-stream"))
    ))
)]
pub async fn responses(caller: Caller, headers: HeaderMap, body: JsonBody) -> Result<Response> {
    let runs = caller.runs().await?;
    turn::check_admission(&runs, &headers).await?;
    let (request, body) = body.read::<ResponseRequest>().await?;
    let shared_result = turn::shared_result("responses", &body, &headers)?;
    let asked = match request.background {
        Some(sent) if caller.snapshot.get(&api::OPENAI_FIELDS) => {
            flag(sent).map_err(|_| ApiError::invalid("background", "must be true or false"))?
        }
        Some(_) => {
            body.ignored.add("background");
            None
        }
        None => None,
    };
    let background = asked == Some(true);
    if background && request.store == Some(false) {
        return Err(ApiError::invalid("store", "cannot be false for a background response"));
    }
    let items = content::items(request.input, "input")?;
    let mut conversation = content::split(items, "input", turn::sent_calls(&caller))?;
    let offer = request.tools.read(&caller, &body.ignored)?;
    let format = request.text.and_then(|Deferred(text)| text.ok()?.format);
    let format = output_format::read(format, "text.format", &body.ignored)?;
    let output_schema = format.clone().map(JsonFormat::into_schema);
    let is_program = offer.client_runs_calls
        || is_agent_library(&headers)
        || (output_schema.is_some() && caller.snapshot.get(&api::OPENAI_FIELDS));
    let shows_server_calls = header_flag(&headers, TOOL_ITEMS)?.unwrap_or(!is_program);
    let previous_response_id = present(request.previous_response_id);
    let session =
        match (previous_response_id.clone(), present(request.conversation.map(Into::into))) {
            (Some(_), Some(_)) => {
                return Err(ApiError::invalid(
                    "conversation",
                    "cannot be used with `previous_response_id`",
                ));
            }
            (Some(id), None) => SessionChoice::AfterResponse { id, required: true },
            (None, Some(name)) => SessionChoice::Conversation(name),
            (None, None) => SessionChoice::ByHistory,
        };
    let mut sent_history = content::history(request.conversation_history, &mut conversation.files)?
        .map(|sent| conversation.after(sent));
    // It has no calls, so it cannot take the place of a transcript that results go on from.
    if sent_history.take_if(|_| conversation.ends_with_results()).is_some() {
        body.ignored.add("conversation_history");
    }
    let without_tools = offer.is_empty();
    if sent_history.is_some() || !matches!(session, SessionChoice::ByHistory) {
        conversation.join_unanswered();
    }
    let mut history = sent_history.map_or(History::Seed(conversation.history), History::Replace);
    if let (Some("auto"), History::Seed(messages) | History::Replace(messages)) =
        (request.truncation.as_deref(), &mut history)
    {
        messages.drain(..messages.len().saturating_sub(AUTO_TRUNCATION));
    }

    let prompt = Prompt {
        input: conversation.prompt,
        instructions: turn::instructions(
            request.instructions.into_iter().chain(conversation.system),
        ),
        model: ModelRequest {
            from_generic_client: true,
            ..request.model.or_reasoning(request.reasoning).into()
        },
        toolsets: offer.toolsets,
        client: offer.client,
        attachments: conversation.files,
        options: RunOptions { output_schema, ..RunOptions::default() },
        ..Prompt::default()
    };
    let (id, streamed) = (new_id()?, request.stream == Some(true));
    let envelope = Envelope {
        alias: caller.alias(),
        streamed,
        background,
        without_tools,
        requires_call: prompt.client.required_call.is_some(),
        one_call_at_a_time: prompt.client.one_call_at_a_time,
        hides_server_calls: !shows_server_calls,
        format,
        previous_response_id,
    };
    let mut submission = turn::submission(turn::showing_images(prompt), &headers)?;
    (submission.session, submission.history) = (session, history);
    submission.idempotency = shared_result.filter(|_| !streamed);
    submission.response = (request.store != Some(false))
        .then(|| NewResponse { id: id.clone(), envelope: json!(envelope) });
    task::recognise(&mut submission, streamed, &headers, &caller.snapshot)?;
    let renamed = |error: ApiError| error.rename(&OUR_NAMES);
    if background {
        return stored_response::start(&runs, submission, id, envelope).await.map_err(renamed);
    }
    let turn = Turn::start(&caller, &runs, submission, body).await.map_err(renamed)?;

    let mut draft =
        ResponseDraft::new(turn.response_id().map_or(id, str::to_owned), turn.run(), envelope);
    if streamed {
        return Ok(turn.stream(ResponseStream::new(draft, None)));
    }
    let ended = turn.finish(|event| drop(draft.apply(event))).await?;
    draft.apply(EventKind::Finished(ended.ending.clone()));
    Ok(ended.respond(draft.object(WHOLE)))
}

fn is_agent_library(headers: &HeaderMap) -> bool {
    let mut sent = headers.get_all(http::header::USER_AGENT).iter();
    sent.any(|sent| AGENT_LIBRARIES.iter().any(|name| sent.as_bytes().starts_with(name.as_bytes())))
}

fn new_id() -> Result<String> {
    let mut bytes = [0; 14];
    getrandom::fill(&mut bytes).map_err(ApiError::internal)?;
    Ok(format!("resp_{}", hex::encode(bytes)))
}

/// A stored response, with nothing abridged. One that is still in progress has no output yet.
#[utoipa::path(
    get,
    path = "/v1/responses/{response_id}",
    params(
        ("response_id" = String, Path),
        ("stream" = Option<bool>, Query, description = "Follow a background response"),
        ("starting_after" = Option<u64>, Query, description = "The last `sequence_number` seen"),
    ),
    responses((
        status = 200,
        description = "The response, or a stream of `response.*` events",
        content((ResponseObject = "application/json"), (StreamEvent = "text/event-stream"))
    ))
)]
pub async fn response(caller: Caller, Id(id): Id, query: Query) -> Result<Response> {
    let runs = caller.runs().await?;
    let _permit = caller.memory.read_permit().await;
    let stored = Stored::find(&runs, &id).await?;
    let may_stream = stored.envelope.background || caller.snapshot.get(&api::OPENAI_FIELDS);
    if may_stream && query.flag("stream") == Some(true) {
        return stored.follow(&caller, &runs, query.number("starting_after")?).await;
    }
    Ok(Json(stored.object(&runs).await?).into_response())
}

/// Forgets a response. Its session stays.
#[utoipa::path(
    delete,
    path = "/v1/responses/{response_id}",
    params(("response_id" = String, Path)),
    responses((status = 200, description = "Deleted", body = Deleted))
)]
pub async fn response_delete(caller: Caller, Id(id): Id) -> Result<Json<Deleted>> {
    caller.runs().await?.responses().delete(&id).await?;
    Ok(Json(Deleted::new("response", id)))
}
