//! The client's part in a turn. A call to one of its tools ends the run, and its result starts the
//! session's next one.

use hermes_config::{Snapshot, keys};
use hermes_core::{AgentEvent, Client, Message, Platform, RequiredCall, ToolCall};
use hermes_tools::media;
use hermes_tools::toolbox::{Selection, Toolbox};

use crate::journal::Journal;
use crate::{Agent, TurnContext, TurnError};

const IMAGES_NOTE: &str = "To show the user an image file (PNG, JPEG, GIF, WebP or BMP), write \
MEDIA: and then its path on a line of your answer, as in MEDIA:/tmp/chart.png.";

/// With `call_` and a position, this stays within the 40 characters that OpenAI allows an id.
const RUN_ID_DIGITS: usize = 24;

/// Takes out the tools whose names the client has taken.
pub(crate) fn make_room(cx: &mut TurnContext, client: &Client) -> Result<(), TurnError> {
    if !client.tools.is_empty() {
        cx.tools = cx.tools.without(|name| client.has_tool(name));
    }
    match can_meet(client, &cx.tools) {
        true => Ok(()),
        false => Err(TurnError::Setup("tool_choice asks for a tool that is not offered".into())),
    }
}

fn can_meet(client: &Client, own: &Toolbox) -> bool {
    match &client.required_call {
        None => true,
        Some(RequiredCall::Any) => !client.tools.is_empty() || own.names().next().is_some(),
        Some(RequiredCall::Named(name)) => client.has_tool(name) || own.has(name),
    }
}

impl Agent {
    /// False if the turn is sure to lack the tool that `client` requires a call to. The tools of
    /// MCP servers are known only once a turn has connected to them.
    pub fn may_meet(
        &self,
        client: &Client,
        platform: Platform,
        toolsets: Option<&[String]>,
        snapshot: &Snapshot,
    ) -> bool {
        let selection = Selection::new(snapshot, platform, toolsets);
        self.mcp().is_connecting()
            || can_meet(client, &Toolbox::choose(&self.all_tools(), &selection, snapshot))
    }
}

/// Puts the client's results into the transcript, each under the name of its call.
pub(crate) fn add_results(journal: &mut Journal, results: Vec<Message>) {
    let mut calls = None;
    for mut message in results {
        if let Message::Tool { call_id, name, .. } = &mut message {
            let calls = calls.get_or_insert_with(|| {
                let reply = journal.messages().iter().rfind(|it| !it.tool_calls().is_empty());
                reply.map(|reply| reply.tool_calls().to_vec()).unwrap_or_default()
            });
            if let Some(call) = calls.iter().find(|call| call.id == *call_id) {
                name.clone_from(&call.name);
            }
        }
        journal.push(message);
    }
}

/// What the next reply must call. A demand that the client's tools can meet holds until one does,
/// so the model may use hermesd's on the way. Any other is met by the run's first call.
pub(crate) fn required_call(client: &Client, calls_made: u64) -> Option<RequiredCall> {
    client.required_call.clone().filter(|required| match required {
        _ if calls_made == 0 => true,
        RequiredCall::Any => !client.tools.is_empty(),
        RequiredCall::Named(name) => client.has_tool(name),
    })
}

/// A call whose arguments cannot be read stays here, and gets the usual error.
fn is_theirs(client: &Client, call: &ToolCall) -> bool {
    client.has_tool(&call.name) && call.parse_arguments().is_ok()
}

/// Moves a reply's calls to the client behind the others, which are answered first. They get ids
/// that no other conversation has, since their results find the session by them.
pub(crate) fn sort_calls(cx: &TurnContext, client: &Client, reply: &mut Message) {
    let Message::Assistant { tool_calls, .. } = reply else { return };
    let theirs: Vec<_> = tool_calls.extract_if(.., |call| is_theirs(client, call)).collect();
    let kept = if client.one_call_at_a_time { 1 } else { theirs.len() };
    let run = cx.scope.run_id.trim_start_matches("run_");
    for (position, call) in theirs.into_iter().take(kept).enumerate() {
        let id = format!("call_{run:.RUN_ID_DIGITS$}{position:02x}");
        let arguments = match call.arguments.trim() {
            "" | "null" => "{}".to_owned(),
            _ => call.arguments,
        };
        tool_calls.push(ToolCall { id, name: call.name, arguments });
    }
}

/// The open calls, masked, once only the client's are left.
pub(crate) fn calls_to_hand_over(
    cx: &TurnContext,
    client: &Client,
    open: &[ToolCall],
) -> Option<Vec<ToolCall>> {
    open.first().filter(|call| is_theirs(client, call))?;
    let masked = |call: &ToolCall| {
        let written = call.parse_arguments().unwrap_or_default();
        let mut shown = written.clone();
        hermes_secret::mask_json(&mut shown, cx.snapshot().masker());
        // As the model wrote them if possible: parsing rounds very long numbers.
        if shown == written { call.clone() } else { ToolCall::new(&call.id, &call.name, &shown) }
    };
    Some(open.iter().map(masked).collect())
}

/// `instructions`, after a note on how to show an image. Without `openai_fields` the model is not
/// told, so that no program gets images that it did not get before.
pub(crate) fn with_images_note(cx: &TurnContext, instructions: Option<String>) -> Option<String> {
    if !cx.tools.has_toolset("file") || !cx.snapshot().get(&keys::api::OPENAI_FIELDS) {
        return instructions;
    }
    Some(format!("{IMAGES_NOTE}\n\n{}", instructions.unwrap_or_default()))
}

/// Sends the images that `answer` names, or says why not.
pub(crate) async fn send_images(cx: &TurnContext, answer: &str) {
    if !cx.tools.has_toolset("file") {
        return;
    }
    for (tag, image) in media::named_in(answer, &cx.for_tools()).await {
        cx.host.ready().await;
        cx.host.emit(match image {
            Ok(url) => AgentEvent::Image { tag, url },
            Err(error) => {
                let text = format!("{tag} was not sent: {error}");
                let text = cx.snapshot().masker().mask(&text).into_owned();
                AgentEvent::Status { kind: "warning".to_owned(), text }
            }
        });
    }
}
