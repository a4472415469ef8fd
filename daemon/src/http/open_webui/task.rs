//! The requests that a chat program makes for itself: titles, tags, suggestions and search queries.

use hermes_config::{Snapshot, keys};
use hermes_core::{Client, Part};
use hermes_runs::{History, Prompt, SessionChoice, Submission, Work};
use hermes_store::CLIENT_TASK_SOURCE;
use http::HeaderMap;

use crate::http::error::Result;
use crate::http::extract::header;

/// Open WebUI can fill it with `{{TASK}}`, which is empty for a user's own message.
const TASK: &str = "X-Hermes-Task";

/// If `submission` is such a request, makes it one call of the model alone.
pub fn recognise(
    submission: &mut Submission,
    streamed: bool,
    headers: &HeaderMap,
    snapshot: &Snapshot,
) -> Result<()> {
    let Work::Prompt(prompt) = &mut submission.work else { return Ok(()) };
    let stands_alone = matches!(submission.session, SessionChoice::ByHistory)
        && matches!(&submission.history, History::Seed(messages) if messages.is_empty());
    let is_task = header(headers, TASK)?.is_some()
        || (stands_alone && !streamed && is_default_template(prompt));
    if !is_task {
        return Ok(());
    }
    prompt.is_client_task = true;
    (prompt.toolsets, prompt.client, prompt.max_turns) =
        (Some(Vec::new()), Client::default(), Some(1));
    prompt.attachments.clear();
    if let Some(model) = snapshot.get(&keys::api::TASK_MODEL) {
        (prompt.model.model, prompt.model.provider) = (Some(model), None);
        prompt.model.from_generic_client = false;
    }
    // Only where thinking was turned on, since some providers refuse the field.
    if snapshot.is_set(&keys::model::REASONING_EFFORT) {
        prompt.model.reasoning_effort.get_or_insert_with(|| "none".to_owned());
    }
    // A scope of its own keeps these prompts, which quote the chat, out of session search.
    (submission.session, submission.session_key) =
        (SessionChoice::New, Some(CLIENT_TASK_SOURCE.to_owned()));
    Ok(())
}

/// Its prompt for a message with attachments has the same heading, but goes on with `<context>`.
fn is_default_template(prompt: &Prompt) -> bool {
    let [Part::Text(text)] = prompt.input.as_slice() else { return false };
    let task = text.strip_prefix("### Task:").and_then(|it| it.split_once("\n<chat_history>"));
    task.is_some_and(|(task, rest)| !task.contains("<context>") && rest.contains("</chat_history>"))
}
