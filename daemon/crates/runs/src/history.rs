//! What becomes of the history that a client sent, and the digests by which it finds its session.

use std::sync::Arc;

use hermes_agent::Progress;
use hermes_core::{Message, Part, ResentHistory, SentHistory, StoredMessage, Time, Turn};
use hermes_store::{Commit, Digests, HistoryChange};

use crate::bookmarks::ClientView;
use crate::digest::{Content, Digest};
use crate::live::LiveRun;
use crate::{Error, Result};

/// The prompt of a turn that has none. Many providers refuse a conversation that ends with the
/// assistant. It must not read as a "yes" to a question in that message.
pub(crate) const GO_ON: &str = "[Go on from where your last message ends, without repeating it. \
    The user has said nothing new, so this is not an answer to any question of yours.]";

/// A turn's place in its session's conversation.
pub(crate) struct Exchange {
    before: Digests,
    input: Content,
    pub view: Option<Arc<ClientView>>,
}

impl Exchange {
    pub fn digests_after(&self, answer: &str, streamed: &Content) -> Digests {
        let extend = |before: &Option<Vec<u8>>, answer: Content| {
            Digest(before.clone()).user(self.input.clone()).assistant(answer).0
        };
        let Digests { answered, streamed: shown } = &self.before;
        let streamed = extend(if shown.is_some() { shown } else { answered }, streamed.clone());
        let answered = extend(answered, Content::of_text(answer));
        Digests { streamed: streamed.filter(|it| Some(it) != answered.as_ref()), answered }
    }
}

/// Runs `work` on another thread if hashing or copying these would hold up other tasks.
pub(crate) async fn off_runtime<T: Send + 'static>(
    is_large: bool,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    if !is_large {
        return Ok(work());
    }
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Internal(error.to_string()))
}

pub(crate) fn is_large(input: &[Part], history: &[Message]) -> bool {
    const INLINE_BYTES: usize = 32 * 1024;
    const BYTES_PER_MESSAGE: usize = 128;
    let of_parts = |parts: &[Part]| -> usize {
        parts.iter().map(|(Part::Text(text) | Part::Image { url: text, .. })| text.len()).sum()
    };
    let of_message = |message: &Message| match message {
        Message::User { content } | Message::System { content } => of_parts(content),
        Message::Assistant { text, .. } | Message::Tool { content: text, .. } => text.len(),
    };
    let history = history.iter().map(|message| of_message(message) + BYTES_PER_MESSAGE);
    of_parts(input) + history.sum::<usize>() > INLINE_BYTES
}

/// The client's view, for a turn that another daemon accepted.
pub(crate) async fn view(
    ResentHistory { messages, family }: ResentHistory,
    turn: &Turn,
    session_key: &Option<String>,
) -> Result<Arc<ClientView>> {
    let (input, session_key) = (turn.input.clone(), session_key.clone());
    let is_large = is_large(&input, &messages);
    let view = move || Arc::new(ClientView::new(&messages, &input, session_key).in_family(family));
    off_runtime(is_large, view).await
}

/// Puts the turn's history into the transcript, in the store and in `progress`, unless the turn
/// has begun. Doing it twice changes nothing more.
pub(crate) async fn take_up(
    live: &LiveRun,
    turn: &mut Turn,
    progress: &mut Progress,
    digests: Digests,
    view: Option<Arc<ClientView>>,
) -> Result<Exchange> {
    let sent = turn.history.take().filter(|_| !progress.state.begun);
    let is_large = is_large(&turn.input, sent.as_ref().map_or(&[], |sent| &sent.messages));
    let (parts, transcript) =
        (std::mem::take(&mut turn.input), std::mem::take(&mut progress.transcript));
    let known = digests.clone();
    let goes_on = parts.is_empty() && turn.client.results.is_empty();
    let (input, change);
    (input, change, turn.input, progress.transcript) = off_runtime(is_large, move || {
        let change = sent.and_then(|sent| change_for(sent, goes_on, &transcript, &known));
        (Content::of_parts(&parts), change, parts, transcript)
    })
    .await?;
    let Some(change) = change else { return Ok(Exchange { before: digests, input, view }) };

    let ids = live.store(Commit { history: Some(change.clone()), ..Commit::default() }).await?;
    if change.replaces {
        progress.transcript.clear();
    }
    let (timestamp, compacted, is_summary) = (Time::now(), false, false);
    let added = ids.into_iter().zip(change.messages);
    let added =
        added.map(|(id, message)| StoredMessage { id, timestamp, message, compacted, is_summary });
    progress.transcript.extend(added);
    Ok(Exchange { before: change.digests.unwrap_or(digests), input, view })
}

/// `goes_on`: the model is to go on from the last message, so it must see that one in any case.
fn change_for(
    sent: SentHistory,
    goes_on: bool,
    transcript: &[StoredMessage],
    known: &Digests,
) -> Option<HistoryChange> {
    // A lone answer is not a version of the conversation, but its next message.
    let only_answers = goes_on && !sent.messages.iter().any(is_prompt);
    if !transcript.is_empty() && (!sent.replaces || only_answers) {
        let messages = missing_last_exchange(&sent.messages, transcript).filter(|_| goes_on)?;
        return Some(HistoryChange { messages: messages.to_vec(), ..HistoryChange::default() });
    }
    let digest = Digest::of(&sent.messages);
    // It may be the conversation as it was answered, streamed or listed.
    let is_known = digest.0.is_some() && [&known.answered, &known.streamed].contains(&&digest.0);
    let is_same = !transcript.is_empty()
        && (is_known || Digest::of(transcript.iter().map(|stored| &stored.message)) == digest);
    Some(HistoryChange {
        replaces: !is_same && !transcript.is_empty(),
        messages: if is_same { Vec::new() } else { sent.messages },
        digests: Some(Digests { answered: digest.0, streamed: None }),
    })
}

fn is_prompt(message: &Message) -> bool {
    matches!(message, Message::User { .. })
}

/// The answer to go on from, with its prompt, unless the transcript ends with it already.
fn missing_last_exchange<'a>(
    sent: &'a [Message],
    transcript: &[StoredMessage],
) -> Option<&'a [Message]> {
    let answer = sent.last()?.text();
    let is_stored = match &transcript.last()?.message {
        // A client may hold less of an answer, after a stop, or more, with the remarks before it.
        Message::Assistant { text, .. } => {
            let (own, sent) = (text.trim(), answer.trim());
            own.starts_with(sent) || (!own.is_empty() && sent.ends_with(own))
        }
        _ => false,
    };
    sent.chunk_by(|a, b| is_prompt(a) || !is_prompt(b)).next_back().filter(|_| !is_stored)
}
