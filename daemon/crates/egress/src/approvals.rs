//! Puts a connection to an unlisted host to whoever can ask a person.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use crate::{Destination, SessionNetwork};

/// More hosts than this in one tool call are refused without asking.
const MAX_QUESTIONS: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// For as long as the tool call lasts.
    Once,
    Session,
    /// It is not asked again in this run.
    Deny,
}

/// The sets hold [`Destination::entry`]s.
#[derive(Default)]
pub(crate) struct Approvals(Mutex<State>);

#[derive(Default)]
struct State {
    standing: HashSet<String>,
    once: HashSet<String>,
    denied: HashSet<String>,
    /// One for each tool call in progress. Only the first is asked, so questions come in turn.
    askers: Vec<mpsc::Sender<Question>>,
}

impl Approvals {
    pub fn set_standing(&self, entries: impl IntoIterator<Item = String>) {
        self.0.lock().standing = entries.into_iter().collect();
    }

    pub fn forget_denials(&self) {
        self.0.lock().denied.clear();
    }

    /// Whether a person has approved it; `None` if nobody has answered.
    pub fn known(&self, to: &Destination) -> Option<bool> {
        let (state, entry) = (self.0.lock(), to.entry());
        let approved = state.standing.contains(&entry) || state.once.contains(&entry);
        (approved || state.denied.contains(&entry)).then_some(approved)
    }

    /// `None` if nobody can be asked.
    pub async fn ask(&self, to: &Destination) -> Option<bool> {
        let asker = self.0.lock().askers.first().cloned()?;
        let (reply, answer) = oneshot::channel();
        asker.send(Question { to: to.clone(), reply }).await.ok()?;
        answer.await.ok()
    }
}

pub struct Question {
    pub to: Destination,
    reply: oneshot::Sender<bool>,
}

/// The questions that come up during one tool call.
pub struct Questions {
    network: Arc<SessionNetwork>,
    queue: mpsc::Receiver<Question>,
    asked: usize,
}

impl Questions {
    pub(crate) fn new(network: Arc<SessionNetwork>) -> Self {
        let (asker, queue) = mpsc::channel(1);
        network.approvals.0.lock().askers.push(asker);
        Self { network, queue, asked: 0 }
    }

    /// The next host that has no answer yet.
    pub async fn next(&mut self) -> Option<Question> {
        loop {
            let question = self.queue.recv().await?;
            if let Some(approved) = self.network.approvals.known(&question.to) {
                let _ = question.reply.send(approved);
            } else if self.asked < MAX_QUESTIONS && !question.reply.is_closed() {
                self.asked += 1;
                return Some(question);
            }
        }
    }

    pub fn answer(&self, Question { to, reply }: Question, answer: Answer) {
        {
            let state = &mut *self.network.approvals.0.lock();
            let set = match answer {
                Answer::Once => &mut state.once,
                Answer::Session => &mut state.standing,
                Answer::Deny => &mut state.denied,
            };
            set.insert(to.entry());
        }
        if reply.send(answer != Answer::Deny).is_err() {
            let verdict = if answer == Answer::Deny { "was refused" } else { "was approved" };
            let note = format!("{to} {verdict}, after the program had stopped waiting for it");
            self.network.reports.note(note);
        }
    }
}

impl Drop for Questions {
    fn drop(&mut self) {
        self.queue.close();
        let mut state = self.network.approvals.0.lock();
        state.askers.retain(|asker| !asker.is_closed());
        if state.askers.is_empty() {
            state.once.clear();
        }
    }
}
