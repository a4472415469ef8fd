//! The runs that a conversation starts: a message, `!command` and `/compact`.

use std::mem::take;
use std::path::PathBuf;

use anyhow::bail;
use hermes_proto::v1::run_submission::Work;
use hermes_proto::v1::{RunCommand, RunOutcome, RunPrompt};

use super::message::Message;
use super::past_turn::PastTurn;
use super::{Conversation, Next, say};
use crate::chat::live_turn::{self, Record, Shared};
use crate::chat::mention;
use crate::exit::Exit;
use crate::output::{self, Tone};
use crate::turn::{Attached, View, receipt};

/// What `/undo` and `/diff` know of is bounded. The daemon can take back older turns too.
const MOST_TURNS_KEPT: usize = 100;
const MOST_SHELL_NOTES: usize = 10;
const SHELL_NOTE_BYTES: usize = 16 << 10;

impl Conversation<'_> {
    /// `text`, with what has waited for a message.
    pub(super) fn message(&self, text: String) -> Message {
        let RunPrompt { images, skills, .. } = &self.plan.prompt;
        Message {
            text,
            attachments: self.shell_notes.clone(),
            images: images.clone(),
            skills: skills.clone(),
        }
    }

    /// Sends what was typed, with the files that it names.
    pub(super) async fn send(&mut self, text: &str, skills: Vec<String>) -> anyhow::Result<Next> {
        let (typed, directory) = (text.to_owned(), PathBuf::from(self.plan.local_directory()));
        let read = tokio::task::spawn_blocking(move || mention::attachments(&typed, &directory));
        let attached = read.await?.inspect_err(|_| self.typed.put_back(text))?;
        attached.notes.iter().for_each(|note| say(Tone::Dim, &format!("  {note}")));
        let mut message = self.message(text.to_owned());
        message.attachments.extend(attached.texts);
        message.images.extend(attached.images);
        message.skills.extend(skills);
        self.turn(message).await
    }

    pub(super) async fn turn(&mut self, message: Message) -> anyhow::Result<Next> {
        // Even one that is refused is the last turn, so that `/retry` does not take back another.
        self.turns.drain(..(self.turns.len() + 1).saturating_sub(MOST_TURNS_KEPT));
        self.turns.push(PastTurn::new(message.clone(), self.status.context));
        self.reconnect().await?;
        let Message { text, attachments, images, skills } = message;
        let prompt = RunPrompt {
            text,
            attachments,
            images,
            skills,
            wants_updates: true,
            clarify: true,
            ..self.plan.prompt.clone()
        };
        let run = self.plan.submit_prompt(prompt, self.cx, &mut self.connection).await?;
        self.shell_notes.clear();
        let (run_id, mut record) = (run.accepted.run_id.clone(), Record::default());
        outln!();
        let outcome = self.attend(run, &mut record).await;
        let receipt = outcome.as_ref().ok().and_then(|it| it.as_ref()?.receipt.as_ref());
        self.status.end_turn(receipt.and_then(|receipt| receipt.cost_usd));
        receipt.iter().flat_map(|receipt| &receipt.warnings).for_each(output::warning);
        receipt.and_then(|receipt| receipt.verify).iter().for_each(|verify| {
            say(Tone::Dim, &format!("Verify {}.", receipt::verdict(*verify)));
        });
        if let Some(turn) = self.turns.last_mut() {
            turn.end(run_id, record, receipt);
        }
        let Some(outcome) = outcome? else { return Ok(Next::Leave(Exit::INTERRUPTED)) };
        match (report(&outcome), outcome.pending_steer) {
            (true, unseen) => self.typed.lines.extend(unseen),
            (false, Some(unseen)) => self.typed.put_back(&unseen),
            (false, None) => {}
        }
        Ok(Next::Line)
    }

    /// Runs a command where the agent's commands run.
    pub(super) async fn shell(&mut self, script: &str) -> anyhow::Result<Next> {
        if script.is_empty() {
            bail!("a command goes after the !, as in `!git status`");
        }
        self.reconnect().await?;
        self.ensure_session().await?;
        let work = Work::Command(RunCommand { script: script.to_owned(), timeout: None });
        let run = self.plan.start(work, self.cx, &mut self.connection).await?;
        let mut record = Record::default();
        let Some(outcome) = self.attend(run, &mut record).await? else {
            return Ok(Next::Leave(Exit::INTERRUPTED));
        };
        let Some(code) = outcome.exit_code else {
            report(&outcome);
            return Ok(Next::Line);
        };
        if outcome.timed_out {
            say(Tone::Bad, "The command timed out; terminal.timeout sets the limit.");
        } else if code != 0 {
            say(Tone::Bad, &format!("exit code {code}"));
        }
        let mut output = take(&mut record.output);
        if let excess @ 1.. = output.len().saturating_sub(SHELL_NOTE_BYTES) {
            output.replace_range(..output.ceil_char_boundary(excess), "[…]");
        }
        self.shell_notes.drain(..(self.shell_notes.len() + 1).saturating_sub(MOST_SHELL_NOTES));
        self.shell_notes.push(format!(
            "[Before this message, the user ran a command, which exited with {code}:]\n$ {script}\n{output}"
        ));
        Ok(Next::Line)
    }

    pub(super) async fn compact(&mut self, focus: &str) -> anyhow::Result<Next> {
        if self.plan.session_id.is_none() {
            say(Tone::Plain, "There is nothing to summarise yet.");
            return Ok(Next::Line);
        }
        self.reconnect().await?;
        let usual = self.plan.prompt.clone();
        let prompt = RunPrompt {
            text: format!("Summarise the session. {focus}").trim_end().to_owned(),
            compact: true,
            wants_updates: true,
            model: usual.model,
            provider: usual.provider,
            toolsets: usual.toolsets,
            max_total_tokens: usual.max_total_tokens,
            max_cost_usd: usual.max_cost_usd,
            ..RunPrompt::default()
        };
        let run = self.plan.start(Work::Prompt(prompt), self.cx, &mut self.connection).await?;
        let Some(outcome) = self.attend(run, &mut Record::default()).await? else {
            return Ok(Next::Leave(Exit::INTERRUPTED));
        };
        self.status.end_turn(outcome.receipt.as_ref().and_then(|receipt| receipt.cost_usd));
        self.turns.iter_mut().for_each(|turn| turn.context_before = None);
        if report(&outcome) {
            say(Tone::Plain, &outcome.text);
        }
        Ok(Next::Line)
    }

    async fn attend(
        &mut self,
        run: Attached,
        record: &mut Record,
    ) -> anyhow::Result<Option<RunOutcome>> {
        let mut view = View::new();
        (view.directory, view.verbose) =
            (Some(self.plan.local_directory().to_owned()), self.plan.verbose);
        let shared = Shared { typed: &mut self.typed, status: &mut self.status, record };
        live_turn::attend(run, view, shared, &mut self.signals).await
    }
}

/// Says why a run did not complete. Returns whether it did.
fn report(outcome: &RunOutcome) -> bool {
    match (outcome.status.as_str(), &outcome.error) {
        ("completed", _) => return true,
        ("cancelled", _) => say(Tone::Dim, "Stopped."),
        (_, Some(error)) => output::error(error),
        (status, None) => output::error(format_args!("the turn ended: {status}")),
    }
    false
}
