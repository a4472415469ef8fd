//! The stored responses of `/v1/responses`. Each becomes an ended run, and a point in a session.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use hermes_core::{
    AgentEvent, Ending, Event, EventKind, Message, MessageId, OnRestart, Platform, Principal,
    Reason, Run, Selection, SessionId, Time, Usage, WorkKind, preview,
};
use hermes_secret::Masker;
use hermes_store::{
    ImportMark, ImportedMessage, ImportedResponse, MessagePage, Response, ResponseName, Session,
    SessionPiece,
};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::NoteKind;
use crate::database::{Database, text};
use crate::error::Result;
use crate::importer::{Importer, wait};
use crate::message::{PythonMessage, plausible_time};
use crate::session_record::{as_imported, usable_id};
use crate::sessions::Renamed;
use crate::transcript::MOST_BYTES;

pub(crate) const FILE: &str = "response_store.db";

/// How much older than its response an answer's row in state.db can be.
const ANSWER_LEAD: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
struct Stored {
    response: ResponseObject,
    conversation_history: Vec<PythonMessage>,
    instructions: Option<String>,
    session_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResponseObject {
    status: String,
    created_at: Option<f64>,
    model: Option<String>,
    output: Vec<Value>,
    usage: Value,
    error: Value,
}

/// A response's session, and the message that it ends with.
type Place = (SessionId, MessageId);

pub(crate) fn import(importer: &mut Importer, renamed: &Renamed) -> Result<()> {
    let opened = Database::open(importer.home(), FILE);
    let Some(Some(database)) = importer.unless_damaged(FILE, opened)? else { return Ok(()) };
    let sql = "SELECT response_id,
                 (SELECT name FROM conversations c WHERE c.response_id = responses.response_id)
               FROM responses ORDER BY accessed_at DESC";
    let listed = database.all(sql, [], |row| Ok((text(row, 0).unwrap_or_default(), text(row, 1))));
    for (id, conversation) in importer.unless_damaged(FILE, listed)?.unwrap_or_default() {
        let subject = format!("response {id:.256}");
        if importer.mark(&subject)?.is_some() {
            continue;
        }
        let stored = read(&database, &id);
        database.check_unchanged()?;
        let Some(stored) = importer.unless_damaged(&subject, stored)? else { continue };
        let conversation = free_name(importer, conversation, &subject)?;
        importer.counts.responses += 1;
        if importer.dry_run {
            continue;
        }

        let Stored { response: object, conversation_history, instructions, session_id } = stored;
        let convert = |it: PythonMessage| it.convert(&importer.masker).ok().flatten();
        let history: Vec<_> = conversation_history.into_iter().filter_map(convert).collect();
        let created_at = plausible_time(object.created_at).unwrap_or_else(Time::now);
        let session = session_id.as_deref().map(|id| SessionId::from(renamed.id(id)));
        let (session_id, last_message) =
            match find_end(importer, session.clone(), &history, created_at)? {
                Some(place) => place,
                None => store_history(importer, &id, session, &history, created_at)?,
            };
        let run = object.run(&id, session_id.clone(), &history, created_at);
        let response = Response {
            id,
            run_id: run.id.clone(),
            session_id,
            conversation,
            last_message: Some(last_message),
            instructions,
            envelope: json!({"alias": object.model.as_deref().unwrap_or_default()}),
        };
        let events = object.events(&run, &importer.masker);
        let mark = ImportMark { name: subject, position: 0 };
        let imported = ImportedResponse { response, run, events, mark };
        wait(importer.runs.store().imports().add_response(imported))?;
    }
    Ok(())
}

fn read(database: &Database, id: &str) -> Result<Stored, String> {
    hermes_runs::check_session_id(id).map_err(|_| "its id cannot be used")?;
    let sql = "SELECT CASE WHEN octet_length(data) <= ?2 THEN data END FROM responses
               WHERE response_id = ?1";
    let data = database.one(sql, (id, MOST_BYTES as i64), |row| Ok(text(row, 0)));
    let data = data.map_err(|it| it.to_string())?.ok_or("it is empty, or larger than 32 MiB")?;
    // Serde's own message may quote what was said.
    serde_json::from_str(&data).map_err(|it| format!("bad JSON at column {}", it.column()))
}

/// A name that hermesd's own clients have used since stays theirs.
fn free_name(
    importer: &mut Importer,
    name: Option<String>,
    subject: &str,
) -> Result<Option<String>> {
    let Some(name) = name else { return Ok(None) };
    let wanted = ResponseName::Conversation(name.clone());
    match wait(importer.runs.store().response(Principal::OWNER, wanted))? {
        Some(holder) if importer.mark(&format!("response {}", holder.id))?.is_none() => {
            let reason =
                format!("the conversation {name:?} has gone on under hermesd, and stays so");
            importer.note(NoteKind::Changed, subject, reason).map(|()| None)
        }
        _ => Ok(Some(name)),
    }
}

/// What the model said and called in a message.
fn utterance(message: &Message) -> Option<(String, Vec<&str>)> {
    let calls = message.tool_calls().iter().map(|call| call.id.as_str());
    matches!(message, Message::Assistant { .. }).then(|| (message.text(), calls.collect()))
}

/// Where the imported session had all that the model says in `history`, and no more. The session
/// is the better record: Python repeats a conversation's earlier turns in each response's history.
fn find_end(
    importer: &Importer,
    session: Option<SessionId>,
    history: &[Message],
    created_at: Time,
) -> Result<Option<Place>> {
    let (Some(session), Some(answer)) = (session, history.last().and_then(utterance)) else {
        return Ok(None);
    };
    let whole = MessagePage::default().into();
    let transcript = wait(importer.runs.store().messages(Principal::OWNER, &session, whole))?;
    let wanted: BTreeSet<_> = history.iter().filter_map(utterance).collect();
    let (mut seen, mut candidates) = (BTreeSet::new(), Vec::new());
    for stored in &transcript {
        let Some(said) = utterance(&stored.message) else { continue };
        let is_answer = said == answer && stored.timestamp >= created_at - ANSWER_LEAD;
        if !wanted.contains(&said) {
            break;
        }
        seen.insert(said);
        if is_answer && seen.len() == wanted.len() {
            candidates.push(stored);
        }
    }
    // A model can give the same answer twice.
    let distance = |time: Time| time.micros().abs_diff(created_at.micros());
    let nearest = candidates.into_iter().min_by_key(|stored| distance(stored.timestamp));
    Ok(nearest.map(|stored| (session, stored.id)))
}

/// Makes a hidden session of the response's own history.
fn store_history(
    importer: &Importer,
    response: &str,
    parent_id: Option<SessionId>,
    history: &[Message],
    timestamp: Time,
) -> Result<Place> {
    let (id, store) = (usable_id(response), importer.runs.store());
    if importer.session(&id)?.is_none() {
        let session = Session {
            preview: history.first().map(|message| preview(&message.text())),
            parent_id,
            started_at: timestamp,
            last_active: timestamp,
            hidden: true,
            digests: as_imported(&id),
            ..Session::new(id.as_str(), Platform::ApiServer.name())
        };
        let imported =
            |it: &Message| ImportedMessage { message: it.clone(), timestamp, compacted: false };
        wait(store.imports().add_sessions(vec![SessionPiece {
            session,
            state: Default::default(),
            after: None,
            mark: ImportMark { name: format!("history {id}"), position: 0 },
            hides_earlier: false,
            messages: history.iter().map(imported).collect(),
        }]))?;
    }
    let last = MessagePage { limit: Some(1), from_end: true, ..MessagePage::default() };
    let last = wait(store.messages(Principal::OWNER, &id, last.into()))?.pop();
    Ok((id.into(), last.map_or(MessageId(0), |stored| stored.id)))
}

/// A string, or a list of parts that have text.
fn text_of(value: &Value) -> String {
    let parts = value.as_array().into_iter().flatten().filter_map(|part| part["text"].as_str());
    value.as_str().into_iter().chain(parts).collect()
}

impl ResponseObject {
    fn run(&self, id: &str, session_id: SessionId, history: &[Message], at: Time) -> Run {
        let reason = match self.status.as_str() {
            "completed" => Reason::Answered,
            "failed" => Reason::Error {
                code: "server_error".to_owned(),
                message: text_of(&self.error["message"]),
            },
            _ => Reason::Stopped,
        };
        let tokens = |name: &str| self.usage[name].as_u64().unwrap_or_default();
        let answer = self.output.iter().rfind(|item| item["type"] == "message");
        let ending = Ending {
            text: answer.map(|item| text_of(&item["content"])).unwrap_or_default(),
            usage: Usage {
                input: tokens("input_tokens"),
                output: tokens("output_tokens"),
                ..Usage::default()
            },
            ..Ending::new(reason)
        };
        let prompt = history.iter().rfind(|message| matches!(message, Message::User { .. }));
        Run {
            id: format!("run_{}", hex::encode(&Sha256::digest(id)[..16])).into(),
            session_id,
            status: ending.status(),
            kind: WorkKind::Prompt,
            on_restart: OnRestart::Interrupt,
            source: Platform::ApiServer.name().to_owned(),
            preview: prompt.map(|message| preview(&message.text())).unwrap_or_default(),
            selection: Selection::default(),
            created_at: at,
            updated_at: at,
            last_event: Some(ending.event_name()),
            approval: None,
            question: None,
            parent: None,
            shutdown_requested_at: None,
            ending: Some(ending),
        }
    }

    /// The events from which hermesd shows the same output.
    fn events(&self, run: &Run, masker: &Masker) -> Vec<Arc<Event>> {
        let step = |item: &Value| {
            let call_id = text_of(&item["call_id"]);
            let call = self.output.iter().find(|call| call["call_id"] == item["call_id"])?;
            let name = text_of(&call["name"]);
            Some(EventKind::Agent(match item["type"].as_str()? {
                "function_call" => {
                    let arguments = masker.mask(item["arguments"].as_str()?);
                    let arguments = serde_json::from_str(&arguments).unwrap_or_default();
                    AgentEvent::ToolStarted { call_id, name, arguments, preview: String::new() }
                }
                "function_call_output" => {
                    let output = masker.mask(&text_of(&item["output"])).into_owned();
                    AgentEvent::ToolFinished {
                        call_id,
                        name,
                        output,
                        is_error: false,
                        duration: 0.0,
                    }
                }
                _ => return None,
            }))
        };
        let kinds =
            self.output.iter().filter_map(step).chain(run.ending.clone().map(EventKind::Finished));
        let event = |(kind, seq)| Arc::new(Event { seq, timestamp: run.created_at, kind });
        kinds.zip(0..).map(event).collect()
    }
}
