//! A turn with somebody at the keyboard, who can stop it, steer it and answer its questions.

use std::collections::VecDeque;
use std::mem::take;
use std::time::Duration;

use hermes_proto::v1::run_event::Kind;
use hermes_proto::v1::runs_client::RunsClient;
use hermes_proto::v1::{
    RunApprovalRequest, RunApproveRequest, RunOutcome, RunReference, RunSecretRequest,
    RunSecretWanted, RunSteerRequest,
};
use tokio::task::JoinSet;
use tonic::Status;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::editor::PROMPT;
use super::keyboard::{Key, Keyboard};
use super::slash::Input;
use crate::connect::Channel;
use crate::exit;
use crate::output::{Tone, one_line, paint_stderr, safe, truncate};
use crate::signals::{Received, Signals};
use crate::turn::{Attached, View};

const MAX_QUEUED_LINES: usize = 1000;

/// How long the replies to the last steer or answer may take after the run has ended.
const LAST_REPLIES: Duration = Duration::from_secs(2);

/// What was typed during a turn and is meant for after it.
#[derive(Default)]
pub struct TypedAhead {
    pub lines: VecDeque<String>,
    pub unfinished: String,
}

enum Question {
    Approval(RunApprovalRequest),
    Secret(RunSecretWanted),
}

struct LiveTurn<'a> {
    view: View,
    client: RunsClient<Channel>,
    run: RunReference,
    typed: &'a mut TypedAhead,
    /// The first is being asked.
    questions: VecDeque<Question>,
    /// Apart from `typed`, so that text meant for the agent cannot answer a question.
    answer: String,
    /// Calls run beside the event stream, which must be read for their replies to arrive.
    calls: JoinSet<Result<(), Status>>,
    stopping: bool,
}

/// Shows a run to its end. `None` means that hermesctl should exit; the run has been stopped.
pub async fn attend(
    mut run: Attached,
    typed: &mut TypedAhead,
    signals: &mut Signals,
) -> anyhow::Result<Option<RunOutcome>> {
    let mut keyboard = Keyboard::take()?;
    let mut turn = LiveTurn {
        view: View::new(),
        client: run.client.clone(),
        run: run.reference.clone(),
        typed,
        questions: VecDeque::new(),
        answer: String::new(),
        calls: JoinSet::new(),
        stopping: false,
    };
    turn.view.hint = " · Ctrl-C stops, /steer guides";
    loop {
        turn.redraw();
        let key = tokio::select! {
            key = keyboard.next() => key.ok(),
            signal = signals.next() => (signal == Received::Interrupt).then_some(Key::Interrupt),
            kind = run.events.next() => {
                let kind = kind.inspect_err(|_| turn.view.pause_text())?;
                if let Some(outcome) = turn.event(kind) {
                    turn.finish_calls().await;
                    return Ok(Some(outcome));
                }
                continue;
            }
            Some(Ok(reply)) = turn.calls.join_next() => {
                turn.report(reply);
                continue;
            }
            () = turn.view.next_frame() => continue,
        };
        match key {
            // A second Ctrl-C gives up on a daemon that does not answer.
            Some(key) if !(key == Key::Interrupt && turn.stopping) => turn.key(key),
            _ => break,
        }
    }
    turn.view.pause_text();
    run.stop().await;
    Ok(None)
}

impl LiveTurn<'_> {
    fn event(&mut self, kind: Kind) -> Option<RunOutcome> {
        self.view.show(&kind);
        match kind {
            Kind::Finished(outcome) => return Some(outcome),
            Kind::ApprovalRequested(request) => self.enqueue(Question::Approval(request)),
            Kind::SecretRequested(request) => self.enqueue(Question::Secret(request)),
            // It timed out, or another client answered.
            Kind::ApprovalSettled(settled) => {
                let position = self.questions.iter().position(
                    |question| matches!(question, Question::Approval(request) if request.request_id == settled.request_id),
                );
                match position {
                    Some(0) => self.next_question(),
                    Some(index) => drop(self.questions.remove(index)),
                    None => {}
                }
            }
            _ => {}
        }
        None
    }

    fn key(&mut self, key: Key) {
        let line =
            if self.questions.is_empty() { &mut self.typed.unfinished } else { &mut self.answer };
        match key {
            Key::Character(character) => line.push(character),
            Key::Backspace => drop(line.pop()),
            Key::EraseWord => {
                line.truncate(line.trim_end().rfind(' ').map_or(0, |index| index + 1))
            }
            Key::EraseLine => line.clear(),
            Key::Enter if self.questions.is_empty() => self.enter_line(),
            Key::Enter => self.enter_answer(),
            Key::Interrupt => self.stop(),
        }
    }

    fn stop(&mut self) {
        self.stopping = true;
        self.view.hint = " · stopping";
        self.questions.clear();
        self.typed.lines.clear();
        let (mut client, run) = (self.client.clone(), self.run.clone());
        self.calls.spawn(async move { client.stop(run).await.map(drop) });
    }

    fn enter_line(&mut self) {
        let line = take(&mut self.typed.unfinished);
        match Input::parse(&line) {
            _ if line.trim().is_empty() => {}
            Input::Steer("") => self.view.note(Tone::Dim, "Usage: /steer MESSAGE"),
            Input::Steer(text) => {
                let request =
                    RunSteerRequest { run: Some(self.run.clone()), text: text.to_owned() };
                let mut client = self.client.clone();
                self.calls.spawn(async move { client.steer(request).await.map(drop) });
            }
            _ if self.typed.lines.len() >= MAX_QUEUED_LINES => {
                self.view
                    .note(Tone::Warning, "Too much is waiting to be sent; that line was not kept");
            }
            _ => {
                self.view
                    .note(Tone::Dim, &format!("Queued for after this turn: {}", one_line(&line)));
                self.typed.lines.push_back(line);
            }
        }
    }

    fn enter_answer(&mut self) {
        let answer = take(&mut self.answer).trim().to_owned();
        let (mut client, run) = (self.client.clone(), Some(self.run.clone()));
        match self.questions.front() {
            Some(Question::Approval(request)) => {
                let Some(choice) = choose(&request.choices, &answer) else { return };
                let request =
                    RunApproveRequest { run, choice, request_id: Some(request.request_id.clone()) };
                self.calls.spawn(async move { client.approve(request).await.map(drop) });
            }
            Some(Question::Secret(wanted)) => {
                let value = (!answer.is_empty()).then_some(answer);
                self.view.note(Tone::Dim, if value.is_some() { "  Received" } else { "  Skipped" });
                let request =
                    RunSecretRequest { run, request_id: wanted.request_id.clone(), value };
                self.calls.spawn(async move { client.provide_secret(request).await.map(drop) });
            }
            None => {}
        }
        self.next_question();
    }

    fn enqueue(&mut self, question: Question) {
        self.questions.push_back(question);
        if self.questions.len() == 1 {
            self.ask();
        }
    }

    fn next_question(&mut self) {
        self.questions.pop_front();
        self.ask();
    }

    fn ask(&mut self) {
        self.answer.clear();
        match self.questions.front() {
            Some(Question::Approval(request)) => self.view.approval(request),
            Some(Question::Secret(wanted)) => {
                let (skill, name) = (&wanted.skill, &wanted.name);
                self.view.note(Tone::Warning, &format!("! The skill {skill} needs {name}"));
                for line in [Some(&wanted.prompt), wanted.help.as_ref()].into_iter().flatten() {
                    self.view.note(Tone::Plain, &format!("    {}", one_line(line)));
                }
            }
            None => {}
        }
    }

    fn report(&mut self, reply: Result<(), Status>) {
        if let Err(status) = reply {
            self.view.note(Tone::Warning, &exit::describe(&status.into()));
        }
    }

    async fn finish_calls(&mut self) {
        while let Ok(Some(Ok(reply))) =
            tokio::time::timeout(LAST_REPLIES, self.calls.join_next()).await
        {
            self.report(reply);
        }
    }

    fn redraw(&mut self) {
        let (label, text) = match self.questions.front() {
            Some(Question::Approval(request)) => {
                (approval_label(&request.choices), self.answer.as_str())
            }
            Some(Question::Secret(_)) => ("  Value (hidden; Enter alone skips): ".to_owned(), ""),
            None if self.typed.unfinished.is_empty() => return self.view.redraw(None),
            None => (PROMPT.to_owned(), self.typed.unfinished.as_str()),
        };
        let label = truncate(&label, self.view.screen.width());
        let text = safe(text).replace('\t', " ");
        let shown = tail(&text, self.view.screen.width().saturating_sub(label.width()));
        self.view.redraw(Some(&(paint_stderr(Tone::Accent, label) + shown)));
    }
}

fn approval_label(choices: &[String]) -> String {
    let marked = choices.iter().filter_map(|choice| choice.split_at_checked(1));
    let marked: Vec<_> = marked.map(|(initial, rest)| format!("[{initial}]{rest}")).collect();
    format!("  Allow? {}: ", marked.join(", "))
}

/// The offered choice that `answer` names, in full or by its first letter.
fn choose(choices: &[String], answer: &str) -> Option<String> {
    let wanted = match answer.to_lowercase().as_str() {
        "o" | "once" | "y" | "yes" => "once",
        "s" | "session" => "session",
        "a" | "always" => "always",
        "d" | "deny" | "n" | "no" => "deny",
        _ => return None,
    };
    choices.iter().find(|choice| *choice == wanted).cloned()
}

/// As much of the end of `text` as fits in `columns`.
fn tail(text: &str, columns: usize) -> &str {
    let mut used = 0;
    let fitting = text.char_indices().rev().take_while(|(_, character)| {
        used += character.width().unwrap_or(0);
        used <= columns
    });
    fitting.last().map_or("", |(start, _)| &text[start..])
}
