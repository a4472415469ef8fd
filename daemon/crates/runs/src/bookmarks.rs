//! Finds the turn that a client's history leads up to, when the history is not simply a session's
//! whole conversation.
//!
//! Chat clients go back to regenerate or edit, join a continuation to the answer before it, and
//! add retrieved text to the newest prompt but resend that prompt without it. So each turn leaves
//! a bookmark under a digest of the history before it and of its answer. The prompt is left out of
//! the digest, and is compared line by line.

use hermes_core::{Message, Part, Principal, SessionId};
use hermes_store::{NewBookmark, Store};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Result;
use crate::digest::{Content, Digest};

/// How many of a history's last exchanges are looked up.
const LOOK_BACK: usize = 8;
/// A digest with this many bookmarks is too common to tell conversations apart.
const TOO_COMMON: u32 = 256;
/// How many lines are kept from each end of a prompt.
const KEPT_LINES: usize = 128;
/// How much of the start of a stopped answer is compared.
const KEPT_CHARS: usize = 256;

/// What is stored with a bookmark.
#[derive(Serialize, Deserialize)]
pub(crate) struct BookmarkDetail {
    /// The id of the conversation's first session, which its forks share.
    pub family: String,
    /// The session's directories when the turn ended.
    pub directories: Option<Value>,
    prompt: Lines,
    /// The start of the answer of a stopped turn.
    stopped_answer: Option<String>,
}

impl BookmarkDetail {
    /// For a bookmark whose digest says all.
    pub fn new(family: &str, directories: &Option<Value>) -> Self {
        let (family, directories) = (family.to_owned(), directories.clone());
        Self { family, directories, prompt: Lines::default(), stopped_answer: None }
    }
}

/// A bookmark that fits a client's history.
pub(crate) struct Bookmark {
    pub record: hermes_store::Bookmark,
    pub detail: BookmarkDetail,
    /// How many of the client's messages lead up to it.
    pub covers: usize,
    /// The prompt had more lines than the client now shows.
    pub rewritten: bool,
}

/// Short hashes of the first and last lines of a prompt. An image counts as a line.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Lines(Vec<u32>);

impl Lines {
    fn of<'a>(parts: impl DoubleEndedIterator<Item = &'a Part>) -> Self {
        let texts = parts.map(|(Part::Text(text) | Part::Image { url: text, .. })| text);
        let mut lines = texts.flat_map(|text| text.lines()).filter(|line| !line.trim().is_empty());
        let mut kept: Vec<_> = lines.by_ref().take(KEPT_LINES).collect();
        let last: Vec<_> = lines.rev().take(KEPT_LINES).collect();
        kept.extend(last.into_iter().rev());
        Self(kept.into_iter().map(|line| Content::of_text(line).short()).collect())
    }

    /// Whether `resent` is this prompt, or is what remains when lines are taken out of it.
    fn includes(&self, resent: &Self) -> bool {
        let (mut own, from) = (self.0.iter(), resent.0.len().saturating_sub(KEPT_LINES));
        // A client's own greeting answers no prompt, so it is no turn of any session.
        self.0.is_empty() == resent.0.is_empty()
            && resent.0[from..].iter().all(|line| own.any(|each| each == line))
    }
}

/// The user's messages in a row, and the assistant's messages that follow them.
#[derive(Clone)]
struct Exchange {
    before: Digest,
    prompt: Lines,
    answer: Content,
    answer_start: String,
    /// The position in the history after its last message.
    end: usize,
}

impl Exchange {
    fn digest(&self, answer: Content) -> Digest {
        self.before.clone().assistant(answer)
    }

    /// A client that stops a turn may have read only the start of the answer.
    fn stopped_digest(&self) -> Digest {
        self.before.clone().stopped()
    }

    async fn bookmarks(
        &self,
        store: &dyn Store,
        owner: &Principal,
        session_key: Option<&str>,
    ) -> Result<Option<Vec<Bookmark>>> {
        let mut found = Vec::new();
        for digest in [self.digest(self.answer.clone()), self.stopped_digest()] {
            let records = store.bookmarks(owner, digest.scoped(session_key), TOO_COMMON).await?;
            if records.len() >= TOO_COMMON as usize {
                return Ok(None);
            }
            found.extend(records.into_iter().filter_map(|record| self.fitting(record)));
            if !found.is_empty() {
                break;
            }
        }
        Ok(Some(found))
    }

    fn fitting(&self, record: hermes_store::Bookmark) -> Option<Bookmark> {
        let detail = BookmarkDetail::deserialize(&record.detail).ok()?;
        let fits = detail.prompt.includes(&self.prompt)
            && detail.stopped_answer.as_ref().is_none_or(|it| it.starts_with(&self.answer_start));
        let rewritten = detail.prompt != self.prompt;
        fits.then_some(Bookmark { record, detail, covers: self.end, rewritten })
    }
}

/// A conversation as its client holds it.
#[derive(Clone)]
pub(crate) struct ClientView {
    /// The last exchanges of the history, oldest first.
    answered: Vec<Exchange>,
    /// The exchange that this turn answers, unless it only goes on with the last one.
    open: Option<Exchange>,
    session_key: Option<String>,
    /// See [`BookmarkDetail::family`]. `None` until it is known to continue a bookmark.
    family: Option<String>,
}

impl ClientView {
    pub fn new(history: &[Message], input: &[Part], session_key: Option<String>) -> Self {
        let is_reply = |message: &&Message| matches!(message, Message::Assistant { .. });
        // A tool's result lies between two replies to the same prompt.
        let is_answer = |it: &Message| is_reply(&it) || matches!(it, Message::Tool { .. });
        let mut groups: Vec<_> = history.chunk_by(|a, b| !is_answer(a) || is_answer(b)).collect();
        let unanswered = groups.pop_if(|group| !group.iter().any(is_answer)).unwrap_or_default();
        let (mut before, mut end, mut answered) = (Digest::default(), 0, Vec::new());
        for (index, group) in groups.iter().enumerate() {
            let texts = || group.iter().filter(is_reply).map(Message::text);
            let answer = texts().fold(Content::default(), |answer, text| answer.and(&text));
            end += group.len();
            if index + LOOK_BACK >= groups.len() {
                answered.push(Exchange {
                    before: before.clone(),
                    prompt: Lines::of(user_parts(group)),
                    answer: answer.clone(),
                    answer_start: start_of(texts()),
                    end,
                });
            }
            before = before.user(Content::of_parts(user_parts(group))).assistant(answer);
        }
        let open = (!input.is_empty()).then(|| Exchange {
            before,
            prompt: Lines::of(user_parts(unanswered).chain(input)),
            answer: Content::default(),
            answer_start: String::new(),
            end,
        });
        Self { answered, open, session_key, family: None }
    }

    pub fn in_family(self, family: Option<String>) -> Self {
        Self { family, ..self }
    }

    pub fn family(&self) -> Option<&str> {
        self.family.as_deref()
    }

    /// The bookmarks that fit the history's last exchange, newest first.
    pub async fn at_end(&self, store: &dyn Store, owner: &Principal) -> Result<Vec<Bookmark>> {
        let Some(last) = self.answered.last() else { return Ok(Vec::new()) };
        Ok(last.bookmarks(store, owner, self.session_key.as_deref()).await?.unwrap_or_default())
    }

    /// The bookmarks of the latest exchange that has any, newest first. There are none if they
    /// belong to more than one conversation.
    pub async fn latest(&self, store: &dyn Store, owner: &Principal) -> Result<Vec<Bookmark>> {
        for exchange in self.answered.iter().rev() {
            let Some(found) = exchange.bookmarks(store, owner, self.session_key.as_deref()).await?
            else {
                break;
            };
            let Some(newest) = found.first() else { continue };
            let one_family = found.iter().all(|it| it.detail.family == newest.detail.family);
            return Ok(if one_family { found } else { Vec::new() });
        }
        Ok(Vec::new())
    }

    /// The earlier exchange whose answer this turn may lengthen.
    fn continued(&self) -> Option<&Exchange> {
        // Open WebUI sends retrieved text as a prompt of its own when it continues an answer.
        let may_continue = self.open.as_ref().is_none_or(|open| open.prompt.0.len() > 1);
        self.answered.last().filter(|_| may_continue)
    }

    /// Whether the bookmarks depend on [`EndedTurn::remarks`].
    pub fn needs_remarks(&self, stopped: bool, answer: &str, streamed: &Content) -> bool {
        stopped || (self.continued().is_some() && *streamed != Content::of_text(answer))
    }

    /// A bookmark for each way in which the client may resend the turn that has ended.
    pub fn bookmarks(
        &self,
        session: &SessionId,
        EndedTurn { stopped, answer, streamed, remarks }: EndedTurn,
        directories: &Option<Value>,
    ) -> Vec<NewBookmark> {
        let mut bookmarks = Vec::new();
        let mut add = |digest: Digest, exchange: &Exchange, stopped_answer| {
            let detail = BookmarkDetail {
                family: self.family.clone().unwrap_or_else(|| session.to_string()),
                directories: directories.clone(),
                prompt: exchange.prompt.clone(),
                stopped_answer,
            };
            let digest = digest.scoped(self.session_key.as_deref());
            bookmarks.push(NewBookmark { digest, detail: json!(detail) });
        };
        let opened = self.open.iter().map(|open| (open, streamed.clone()));
        let continued =
            self.continued().map(|last| (last, last.answer.clone().and(&remarks.concat())));
        for (exchange, streamed) in opened.chain(continued) {
            let mut answers = vec![exchange.answer.clone().and(answer), streamed];
            answers.dedup();
            for answer in answers.into_iter().filter(|answer| *answer != exchange.answer) {
                add(exchange.digest(answer), exchange, None);
            }
        }
        if let Some(exchange) = self.open.as_ref().or(self.answered.last()).filter(|_| stopped) {
            let start = start_of([exchange.answer_start.clone()].into_iter().chain(remarks));
            add(exchange.stopped_digest(), exchange, Some(start));
        }
        bookmarks
    }
}

pub(crate) struct EndedTurn<'a> {
    pub stopped: bool,
    pub answer: &'a str,
    pub streamed: Content,
    /// The texts of all its replies.
    pub remarks: Vec<String>,
}

fn user_parts(messages: &[Message]) -> impl DoubleEndedIterator<Item = &Part> {
    messages.iter().flat_map(|message| match message {
        Message::User { content } => content.as_slice(),
        _ => &[],
    })
}

/// The start of an answer that came in pieces, without white space.
fn start_of(pieces: impl Iterator<Item = String>) -> String {
    let text: String = pieces.collect();
    text.chars().filter(|c| !c.is_whitespace()).take(KEPT_CHARS).collect()
}
