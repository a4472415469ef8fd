//! Turns that have ended: showing more of them, and taking them back.

use anyhow::bail;
use hermes_proto::v1::runs_client::RunsClient;
use hermes_proto::v1::{RunReference, SessionReference, SessionRewindRequest, SessionRewound};

use super::message::Message;
use super::{Conversation, Next, echo, say, unless_interrupted};
use crate::connect::Channel;
use crate::output::{Tone, count, one_line, paint, safe, truncate};
use crate::turn::{self, Markdown, Screen, diff, tool};

const MOST_FILES_NAMED: usize = 20;
const MAX_DIFF_BYTES: usize = 1 << 20;
/// A longer prompt that was not typed here is not put back into the editor.
const LONGEST_RECALLED: usize = 4000;

const HOW_TO_RECORD: &str = "`hermesctl config set checkpoints.enabled true`";

/// Whether a command was given its one option.
fn has_option(given: &str, option: &str) -> anyhow::Result<bool> {
    match given.trim_start_matches('-') {
        "" => Ok(false),
        word if word == option => Ok(true),
        _ => bail!("this command takes `{option}` or nothing; see /help"),
    }
}

impl Conversation<'_> {
    /// Leaves the turn's message in the editor.
    pub(super) async fn undo(&mut self, option: &str) -> anyhow::Result<()> {
        let was_typed_here = !self.turns.is_empty();
        if let Some(message) = self.take_back(option).await? {
            say(Tone::Plain, "Took back the last turn.");
            if self.typed.unfinished.is_empty()
                && (was_typed_here || message.text.len() <= LONGEST_RECALLED)
            {
                self.typed.unfinished = message.text;
            }
        }
        Ok(())
    }

    pub(super) async fn retry(&mut self, option: &str) -> anyhow::Result<Next> {
        let Some(mut message) = self.take_back(option).await? else { return Ok(Next::Line) };
        message.text = echo(message.text);
        for note in &self.shell_notes {
            if !message.attachments.contains(note) {
                message.attachments.push(note.clone());
            }
        }
        self.turn(message).await
    }

    /// Returns the message of the turn that it took back.
    async fn take_back(&mut self, option: &str) -> anyhow::Result<Option<Message>> {
        let force = has_option(option, "force")?;
        let mut rewound = SessionRewound::default();
        let run_id = self.turns.last().map(|turn| turn.run_id.clone());
        if let Some(name) = self.plan.session_id.clone().filter(|_| run_id != Some(None)) {
            self.reconnect().await?;
            let session = Some(SessionReference { profile: self.cx.profile(), name });
            let request = SessionRewindRequest { session, run_id: run_id.flatten(), force };
            let mut client = self.sessions();
            rewound =
                unless_interrupted(&mut self.signals, client.rewind(request)).await?.into_inner();
        }
        report_files(&rewound);
        let turn = self.turns.pop();
        self.status.context = turn.as_ref().and_then(|turn| turn.context_before);
        let stored = rewound.prompt.map(|it| Message {
            text: it.content,
            images: it.images,
            ..Message::default()
        });
        let message = turn.map(|turn| turn.message).or(stored);
        if message.is_none() {
            say(Tone::Plain, "There is no turn to take back.");
        }
        Ok(message)
    }

    pub(super) async fn diff(&mut self, option: &str) -> anyhow::Result<()> {
        let most = if has_option(option, "all")? { usize::MAX } else { 1 };
        self.reconnect().await?;
        let changed: Vec<_> =
            self.turns.iter().rev().filter(|turn| turn.has_changes()).take(most).collect();
        for turn in changed.iter().rev() {
            let patch = match turn.run_id.clone().filter(|_| turn.changed_files.is_some()) {
                None => turn.record.edits.clone(),
                Some(id) => {
                    let (client, profile) =
                        (turn::client(self.connection.channel.clone()), self.cx.profile());
                    unless_interrupted(
                        &mut self.signals,
                        fetch_diff(client, RunReference { profile, id }),
                    )
                    .await?
                }
            };
            let title = format!("For: {}", one_line(&turn.message.text));
            outln!("{}", paint(Tone::Dim, truncate(&title, Screen::width())));
            diff::render(&patch, Some(self.plan.local_directory()))
                .iter()
                .for_each(|row| outln!("{row}"));
        }
        if changed.is_empty() {
            say(Tone::Plain, "No turn of this conversation is known to have changed a file.");
        }
        if self.turns.iter().any(|turn| turn.run_id.is_some() && turn.changed_files.is_none()) {
            say(Tone::Dim, &format!("To see what commands change too, run {HOW_TO_RECORD}."));
        }
        Ok(())
    }

    pub(super) fn show_output(&self) {
        match self.turns.iter().rev().map(|turn| &turn.record.output).find(|it| !it.is_empty()) {
            Some(output) => {
                output.lines().for_each(|line| outln!("{}", safe(tool::overwritten(line))))
            }
            None => say(Tone::Plain, "No command of the agent's has printed anything."),
        }
    }

    pub(super) fn show_reasoning(&self) {
        match self.turns.last().map(|turn| turn.record.reasoning.trim()) {
            None | Some("") => say(Tone::Plain, "The model sent no reasoning in the last turn."),
            Some(text) => {
                Markdown::render(text, Screen::width()).iter().for_each(|row| outln!("{row}"))
            }
        }
    }
}

async fn fetch_diff(mut client: RunsClient<Channel>, run: RunReference) -> anyhow::Result<String> {
    let (id, mut patch) = (run.id.clone(), Vec::new());
    let mut pieces = client.diff(run).await?.into_inner();
    while let Some(piece) = pieces.message().await? {
        patch.extend(piece.bytes);
        if patch.len() > MAX_DIFF_BYTES {
            bail!("the diff is over 1 MiB; save it with `hermesctl runs diff {id} > FILE`");
        }
    }
    Ok(String::from_utf8_lossy(&patch).into_owned())
}

fn report_files(rewound: &SessionRewound) {
    let Some(restored) = &rewound.restored else {
        if rewound.used_tools {
            let text = format!(
                "What its tools did to files stays. To undo that too in future, run {HOW_TO_RECORD}."
            );
            say(Tone::Warning, &text);
        }
        return;
    };
    for file in restored.files.iter().take(MOST_FILES_NAMED) {
        let verb = if file.status == "added" { "removed " } else { "restored" };
        outln!("{}", paint(Tone::Dim, format!("  {verb} {}", one_line(&file.path))));
    }
    if let more @ 1.. = restored.files.len().saturating_sub(MOST_FILES_NAMED) {
        say(Tone::Dim, &format!("  and {}", count(more, "other file")));
    }
}
