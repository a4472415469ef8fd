//! The conversation at a terminal: read a line, act on it, repeat.

mod message;
mod models;
mod past;
mod past_turn;
mod sessions;
mod skills;
mod turns;

use std::mem::take;

use anyhow::{Context as _, bail};
use rustyline::error::ReadlineError;

use self::past_turn::PastTurn;
use super::Plan;
use super::editor::{Editor, PROMPT, Request};
use super::keyboard::{BRACKETED_PASTE_OFF, SavedModes};
use super::live_turn::TypedAhead;
use super::slash::{self, Input};
use super::status::Status;
use crate::connect::{Connection, Start};
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::{self, Tone, fold, paint, safe};
use crate::signals::{Received, Signals};
use crate::turn::Screen;
use crate::turn::input::QueryFlags;

struct Conversation<'a> {
    cx: &'a Context,
    connection: Connection,
    plan: Plan,
    typed: TypedAhead,
    signals: Signals,
    status: Status,
    /// The turns that were made here in the present session, oldest first.
    turns: Vec<PastTurn>,
    /// Commands that the user ran, with their output, for the next message.
    shell_notes: Vec<String>,
}

enum Next {
    Line,
    Leave(Exit),
}

pub async fn run(mut plan: Plan, query: &QueryFlags, cx: &Context) -> Outcome {
    let opening = if query.is_given() { Some(query.read().await?) } else { None };
    let connection = cx.connect(Start::ForNewRun).await?;
    let resumed = plan.resume(cx, &connection).await?;
    plan.attended = true;
    let mut this = Conversation {
        cx,
        connection,
        plan,
        typed: TypedAhead::default(),
        signals: Signals::catch()?,
        status: Status::default(),
        turns: Vec::new(),
        shell_notes: Vec::new(),
    };

    let model = this.use_model(this.choice()).await?;
    let here = if this.plan.is_here() { " · commands run on this machine" } else { "" };
    outln!(
        "{} {}",
        paint(Tone::Bold, "Hermes"),
        paint(Tone::Dim, format!("· {model}{here} · /help for commands"))
    );
    if let Some(session) = resumed {
        this.recall(&session).await;
    }

    let _modes = SavedModes::save()?;
    let exit = this.converse(opening).await;
    if let Some(id) = &this.plan.session_id {
        let command = format!(
            "hermesctl{} chat{} --resume {id}",
            cx.flags(),
            if this.plan.is_here() { " --here" } else { "" }
        );
        errln!("{}", output::paint_stderr(Tone::Dim, format!("Continue with: {command}")));
    }
    exit
}

impl Conversation<'_> {
    async fn converse(&mut self, mut opening: Option<String>) -> Outcome {
        let skills = self.skills().await.unwrap_or_default();
        let editor = Editor::new(&self.connection, &skills)?;
        loop {
            outln!();
            let step = match opening.take() {
                // A prompt from a flag is never a command, and attaches nothing.
                Some(text) => self.turn(self.message(echo(text))).await,
                None => match self.read(&editor).await? {
                    Ok(line) => self.act(&line).await,
                    Err(exit) => return Ok(exit),
                },
            };
            match step {
                Ok(Next::Line) => {}
                Ok(Next::Leave(exit)) => return Ok(exit),
                Err(error) => drop(output::report(&error)),
            }
        }
    }

    /// The next line that is not blank, or the code to leave with.
    async fn read(&mut self, editor: &Editor) -> anyhow::Result<Result<String, Exit>> {
        if let Some(message) = self.take_typed_ahead() {
            return Ok(Ok(echo(message)));
        }
        loop {
            let request = Request {
                initial: take(&mut self.typed.unfinished),
                status: self.status.clone(),
                directory: self.plan.local_directory().into(),
            };
            let terminated = async { while self.signals.next().await != Received::Termination {} };
            let line = tokio::select! {
                line = editor.read(request) => line?,
                () = terminated => {
                    errln!("{BRACKETED_PASTE_OFF}\n");
                    return Ok(Err(Exit::INTERRUPTED));
                }
            };
            match line {
                Ok(line) if line.trim().is_empty() => {}
                Ok(line) => return Ok(Ok(line)),
                Err(ReadlineError::Interrupted) => say(Tone::Dim, "Ctrl-D or /quit leaves."),
                Err(ReadlineError::Eof) => return Ok(Err(Exit::SUCCESS)),
                Err(cause) => bail!("cannot read from the terminal: {cause}"),
            }
        }
    }

    /// One command, or all the messages that follow each other.
    fn take_typed_ahead(&mut self) -> Option<String> {
        let is_message = |line: &str| matches!(Input::parse(line), Input::Message(_));
        let mut text = self.typed.lines.pop_front()?;
        if is_message(&text) {
            while let Some(line) = self.typed.lines.pop_front_if(|line| is_message(line)) {
                text = text + "\n" + &line;
            }
        }
        Some(text)
    }

    async fn act(&mut self, line: &str) -> anyhow::Result<Next> {
        match Input::parse(line) {
            Input::Message(text) => return self.send(text, Vec::new()).await,
            Input::Shell(script) => return self.shell(script).await,
            Input::Skill { name, message } => return self.skill(name, message).await,
            Input::Retry(option) => return self.retry(option).await,
            Input::Compact(focus) => return self.compact(focus).await,
            Input::Quit => return Ok(Next::Leave(Exit::SUCCESS)),
            Input::Help => help(),
            Input::New => {
                self.leave_session();
                outln!("Started a new session.");
            }
            Input::Resume(name) => self.resume(name).await?,
            Input::Undo(option) => self.undo(option).await?,
            Input::Diff(option) => self.diff(option).await?,
            Input::Output => self.show_output(),
            Input::Reasoning => self.show_reasoning(),
            Input::Usage => self.usage().await?,
            Input::Steer(_) => {
                say(Tone::Plain, "The agent is not working now; send that as a message.")
            }
            Input::Skills => self.list_skills().await?,
            Input::Model("") => self.show_model().await?,
            Input::Models(wanted) => self.list_models(wanted).await?,
            Input::Model(words) => self.switch_model(words).await?,
        }
        Ok(Next::Line)
    }

    /// The daemon may have been restarted, or be handing over, since the last line.
    async fn reconnect(&mut self) -> anyhow::Result<()> {
        let renewed = async {
            if !self.connection.is_usable().await {
                self.connection = self.cx.connect(Start::ForNewRun).await?;
            }
            anyhow::Ok(())
        };
        unless_interrupted(&mut self.signals, renewed).await
    }
}

/// So that Ctrl-C ends a wait for the daemon.
async fn unless_interrupted<T, E: Into<anyhow::Error>>(
    signals: &mut Signals,
    work: impl Future<Output = Result<T, E>>,
) -> anyhow::Result<T> {
    signals.unless_received(work).await.context("Interrupted")?.map_err(Into::into)
}

/// Prints a sentence, folded to fit.
fn say(tone: Tone, text: &str) {
    outln!("{}", paint(tone, fold(text, Screen::width(), 0)));
}

fn help() {
    const LABEL_WIDTH: usize = 26;
    let commands =
        slash::COMMANDS.map(|(name, arguments, effect)| (format!("{name} {arguments}"), effect));
    let others = slash::OTHER_INPUT.map(|(input, effect)| (input.to_owned(), effect));
    for (input, effect) in commands.into_iter().chain(others) {
        match Screen::width() >= LABEL_WIDTH + 46 {
            true => outln!("{}{effect}", paint(Tone::Bold, format!("{input:LABEL_WIDTH$}"))),
            false => outln!(
                "{}\n  {}",
                paint(Tone::Bold, input),
                fold(effect, Screen::width().saturating_sub(2), 0).replace('\n', "\n  ")
            ),
        }
    }
    outln!();
    say(
        Tone::Plain,
        "What you type during a turn is sent after it. Tab completes commands and paths.",
    );
}

/// Shows a message that was not typed at the prompt as if it had been.
fn echo(text: String) -> String {
    const MOST_SHOWN: usize = 2000;
    outln!(
        "{}{}",
        paint(Tone::Accent, PROMPT),
        output::truncate(&safe(text.trim_end()), MOST_SHOWN)
    );
    text
}
