//! The line editor between turns, with history and completion of slash commands.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::{env, thread};

use anyhow::Context as _;
use hermes_proto::home;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::Validator;
use rustyline::{CompletionType, Config, Helper};
use tokio::sync::oneshot;

use crate::connect::Connection;
use crate::output::{Tone, paint};

pub const PROMPT: &str = "› ";
const HISTORY_LINES: usize = 1000;

type Line = Result<String, ReadlineError>;

/// The editor blocks, so it has a thread of its own.
pub struct Editor(SyncSender<(String, oneshot::Sender<Line>)>);

impl Editor {
    pub fn new(connection: &Connection, completions: Vec<String>) -> anyhow::Result<Self> {
        let config = Config::builder()
            .max_history_size(HISTORY_LINES)?
            .history_ignore_space(true)
            .completion_type(CompletionType::List)
            .build();
        let mut editor = rustyline::Editor::<_, FileHistory>::with_config(config)?;
        editor.set_helper(Some(Words(completions)));
        let history = history_file(connection);
        let (requests, incoming) = sync_channel::<(String, oneshot::Sender<Line>)>(1);
        thread::Builder::new().spawn(move || {
            // History is a convenience; a conversation goes on without it.
            let _ = history.as_ref().map(|path| editor.load_history(path));
            let prompt = (PROMPT, paint(Tone::Accent, PROMPT));
            for (initial, reply) in incoming {
                let line = editor.readline_with_initial(&prompt, (&initial, ""));
                if line.as_ref().is_ok_and(|line| editor.add_history_entry(line).unwrap_or(false)) {
                    let _ = history.as_ref().map(|path| editor.append_history(path));
                }
                let _ = reply.send(line);
            }
        })?;
        Ok(Self(requests))
    }

    pub async fn read(&self, initial: String) -> anyhow::Result<Line> {
        let (reply, line) = oneshot::channel();
        let _ = self.0.try_send((initial, reply));
        line.await.context("the line editor failed")
    }
}

/// In the Hermes home if that is ours, where confined commands cannot read it.
fn history_file(connection: &Connection) -> Option<PathBuf> {
    if connection.is_same_user() {
        return Some(PathBuf::from(&connection.daemon.home).join("hermesctl.history"));
    }
    let state = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let directory =
        state.or_else(|| Some(home::user_home()?.join(".local/state")))?.join("hermesctl");
    DirBuilder::new().recursive(true).mode(0o700).create(&directory).ok()?;
    Some(directory.join("history"))
}

/// The lines that Tab can complete.
struct Words(Vec<String>);

impl Completer for Words {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &rustyline::Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let typed = &line[..cursor];
        let matches =
            self.0.iter().filter(|word| typed.starts_with('/') && word.starts_with(typed));
        Ok((0, matches.cloned().collect()))
    }
}

impl Hinter for Words {
    type Hint = String;
}

impl Highlighter for Words {}
impl Validator for Words {}
impl Helper for Words {}
