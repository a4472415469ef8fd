//! The conversation at a terminal: read a line, act on it, repeat.

use std::mem::take;

use anyhow::bail;
use hermes_proto::v1::models_client::ModelsClient;
use hermes_proto::v1::{ModelChoice, ModelRequest, SkillListRequest, SkillRequest, SkillSummary};
use rustyline::error::ReadlineError;
use tonic::Code;

use super::Plan;
use super::editor::{Editor, PROMPT};
use super::keyboard::SavedModes;
use super::live_turn::{self, TypedAhead};
use super::slash::{self, Input};
use crate::connect::{Connection, Start};
use crate::context::Context;
use crate::exit::{self, Exit, Outcome};
use crate::output::{self, Table, Tone, paint, safe};
use crate::signals::{Received, Signals};
use crate::turn::input::QueryFlags;

const MOST_MODELS_SHOWN: usize = 20;

/// The line editor turns this on, and cannot turn it off if a signal ends us in mid-line.
const BRACKETED_PASTE_OFF: &str = "\x1b[?2004l";

struct Conversation<'a> {
    cx: &'a Context,
    connection: Connection,
    plan: Plan,
    typed: TypedAhead,
    signals: Signals,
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
    };

    let model = this.describe(this.choice()).await?;
    let here = if this.plan.is_here() { " · commands run on this machine" } else { "" };
    outln!(
        "{} {}",
        paint(Tone::Bold, "Hermes"),
        paint(Tone::Dim, format!("· {model}{here} · /help for commands"))
    );
    if let Some(session) = resumed {
        let messages = output::count(session.message_count as usize, "message");
        let place = session.cwd.filter(|_| !this.plan.moves()).map(|cwd| format!(" in {cwd}"));
        outln!(
            "{}",
            paint(
                Tone::Dim,
                format!("Continuing {} ({messages}){}", session.id, place.unwrap_or_default())
            )
        );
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
        let skills = skills.iter().map(|skill| format!("/{}", safe(&skill.command)));
        let completions = slash::COMMANDS.map(String::from).into_iter().chain(skills).collect();
        let editor = Editor::new(&self.connection, completions)?;
        loop {
            outln!();
            let step = match opening.take() {
                // A prompt from a flag is never a slash command.
                Some(text) => self.turn(echo(text)).await,
                None => match self.read(&editor).await? {
                    Ok(line) => self.act(&line).await,
                    Err(exit) => return Ok(exit),
                },
            };
            match step {
                Ok(Next::Line) => {}
                Ok(Next::Leave(exit)) => return Ok(exit),
                Err(error) => drop(exit::report(&error)),
            }
        }
    }

    /// The next line that is not blank, or the code to leave with.
    async fn read(&mut self, editor: &Editor) -> anyhow::Result<Result<String, Exit>> {
        if let Some(message) = self.take_typed_ahead() {
            return Ok(Ok(echo(message)));
        }
        loop {
            let terminated = async { while self.signals.next().await != Received::Termination {} };
            let line = tokio::select! {
                line = editor.read(take(&mut self.typed.unfinished)) => line?,
                () = terminated => {
                    errln!("{BRACKETED_PASTE_OFF}");
                    return Ok(Err(Exit::INTERRUPTED));
                }
            };
            match line {
                Ok(line) if line.trim().is_empty() => {}
                Ok(line) => return Ok(Ok(line)),
                Err(ReadlineError::Interrupted) => {
                    outln!("{}", paint(Tone::Dim, "Ctrl-D or /quit leaves."))
                }
                Err(ReadlineError::Eof) => return Ok(Err(Exit::SUCCESS)),
                Err(cause) => bail!("cannot read from the terminal: {cause}"),
            }
        }
    }

    /// One command, or the run of message lines that a paste became.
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
            Input::Message(text) => return self.turn(text.to_owned()).await,
            Input::Skill { name, message } => return self.skill(name, message).await,
            Input::Quit => return Ok(Next::Leave(Exit::SUCCESS)),
            Input::Help => outln!("{}", slash::HELP),
            Input::New => {
                self.plan.start_new_session();
                outln!("Started a new session.");
            }
            Input::Steer(_) => outln!("The agent is not working now; send that as a message."),
            Input::Skills => self.list_skills().await?,
            Input::Model("") => self.show_model().await?,
            Input::Models(wanted) => self.list_models(wanted).await?,
            Input::Model(words) => self.switch_model(words).await?,
        }
        Ok(Next::Line)
    }

    /// The daemon may have been restarted, or be handing over, since the last line.
    async fn reconnect(&mut self) -> anyhow::Result<()> {
        let renewed = self.signals.unless_received(async {
            if !self.connection.is_usable().await {
                self.connection = self.cx.connect(Start::ForNewRun).await?;
            }
            Ok(())
        });
        renewed.await.unwrap_or_else(|| bail!("Interrupted"))
    }

    async fn turn(&mut self, text: String) -> anyhow::Result<Next> {
        self.reconnect().await?;
        let run = self.plan.submit(text, self.cx, &mut self.connection).await?;
        let Some(outcome) = live_turn::attend(run, &mut self.typed, &mut self.signals).await?
        else {
            return Ok(Next::Leave(Exit::INTERRUPTED));
        };
        match (outcome.status.as_str(), outcome.error) {
            ("completed", _) => self.typed.lines.extend(outcome.pending_steer),
            ("cancelled", _) => outln!("{}", paint(Tone::Dim, "Stopped.")),
            (status, error) => {
                output::error(error.unwrap_or_else(|| format!("the turn ended: {status}")))
            }
        }
        Ok(Next::Line)
    }

    async fn skills(&mut self) -> anyhow::Result<Vec<SkillSummary>> {
        self.cx.need_socket("/skills")?;
        self.reconnect().await?;
        let mut client = crate::skills::client(self.connection.channel.clone());
        let mut skills =
            client.list(SkillListRequest { profile: self.cx.profile() }).await?.into_inner().skills;
        skills.retain(|skill| {
            !["disabled", "unsupported", "shadowed"].contains(&skill.status.as_str())
        });
        Ok(skills)
    }

    /// Loads `first`, and each further `/NAME` that the message starts with.
    async fn skill(&mut self, first: &str, mut message: &str) -> anyhow::Result<Next> {
        self.reconnect().await?;
        let mut names = vec![self.known_skill(first).await?];
        while let Input::Skill { name, message: rest } = Input::parse(message)
            && let Ok(name) = self.known_skill(name).await
        {
            names.push(name);
            message = rest;
        }
        let text = match message {
            "" => format!("Use the {} skill.", names.join(" skill and the ")),
            _ => message.to_owned(),
        };
        self.plan.prompt.skills.extend(names.iter().cloned());
        let next = self.turn(text).await;
        self.plan.prompt.skills.retain(|waiting| !names.contains(waiting));
        next
    }

    async fn known_skill(&self, name: &str) -> anyhow::Result<String> {
        // A server checks the name when it gets the message.
        if self.cx.is_remote() {
            return Ok(name.to_owned());
        }
        let request = SkillRequest { profile: self.cx.profile(), name: name.to_owned() };
        match crate::skills::client(self.connection.channel.clone()).show(request).await {
            Ok(_) => Ok(name.to_owned()),
            Err(status) if status.code() == Code::NotFound => {
                bail!("there is no command or skill called {name}; see /help and /skills")
            }
            Err(status) => Err(status.into()),
        }
    }

    async fn list_skills(&mut self) -> anyhow::Result<()> {
        let skills = self.skills().await?;
        if skills.is_empty() {
            outln!("There are no skills; `hermesctl skills list` says where they go.");
            return Ok(());
        }
        let mut table = Table::new(["COMMAND", "DESCRIPTION"]);
        skills
            .into_iter()
            .for_each(|skill| table.row([format!("/{}", skill.command), skill.description]));
        table.print();
        Ok(())
    }

    fn choice(&self) -> ModelChoice {
        let prompt = &self.plan.prompt;
        ModelChoice {
            model: prompt.model.clone(),
            provider: prompt.provider.clone(),
            ..Default::default()
        }
    }

    fn request(&self, choice: ModelChoice) -> ModelRequest {
        ModelRequest {
            profile: self.cx.profile(),
            choice: Some(choice),
            caller: self.connection.caller(),
        }
    }

    /// The model that `choice` comes to. A server checks a choice only when a turn uses it.
    async fn describe(&self, choice: ModelChoice) -> anyhow::Result<String> {
        if self.cx.is_remote() {
            let model = choice.model.as_deref().unwrap_or("the default model");
            return Ok(format!("{model} at {}", self.connection.place));
        }
        let mut client = ModelsClient::new(self.connection.channel.clone());
        let resolved = client.resolve(self.request(choice)).await?.into_inner();
        Ok(format!("{} ({})", resolved.model, resolved.provider))
    }

    async fn show_model(&mut self) -> anyhow::Result<()> {
        self.reconnect().await?;
        let current = self.describe(self.choice()).await?;
        outln!("Using {}. /models lists others, and /model NAME switches.", safe(&current));
        Ok(())
    }

    async fn list_models(&mut self, wanted: &str) -> anyhow::Result<()> {
        self.cx.need_socket("/models")?;
        self.reconnect().await?;
        let mut client = ModelsClient::new(self.connection.channel.clone());
        let request = self.request(self.choice());
        let Some(listed) = self.signals.unless_received(client.list(request)).await else {
            return Ok(());
        };
        let mut models = listed?.into_inner().models;
        models.retain(|model| model.to_lowercase().contains(&wanted.to_lowercase()));
        models.iter().take(MOST_MODELS_SHOWN).for_each(|model| outln!("  {}", safe(model)));
        match models.len() {
            0 => outln!("The provider lists no such model."),
            1..=MOST_MODELS_SHOWN => {}
            count => outln!("  and {} more; /models TEXT searches", count - MOST_MODELS_SHOWN),
        }
        Ok(())
    }

    async fn switch_model(&mut self, words: &str) -> anyhow::Result<()> {
        self.reconnect().await?;
        let mut choice = self.choice();
        match slash::first_word(words) {
            (model, "") => choice.model = Some(model.to_owned()),
            (provider, model) => {
                (choice.provider, choice.model) =
                    (Some(provider.to_owned()), Some(model.to_owned()));
            }
        }
        let resolved = self.describe(choice.clone()).await?;
        (self.plan.prompt.provider, self.plan.prompt.model) = (choice.provider, choice.model);
        outln!("Using {} in this conversation.", safe(&resolved));
        Ok(())
    }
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
