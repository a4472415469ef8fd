//! File operations inside a session's sandbox, confined as its commands are.
//!
//! Each one is a short process there: locally this program, re-executed, and elsewhere a bash
//! script. Everything returned is raw; the caller masks what it shows.

mod call;
mod helper;
mod search;
mod wire;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::io::AsyncReadExt;

pub(crate) use self::call::connect_program;
pub use helper::run_if_helper;
pub use search::{Hit, Listing};

use crate::{Context, Session};

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    /// The operation's own reason, such as a denied permission.
    #[error("{0}")]
    Failed(String),
    #[error("the pattern is not valid: {0}")]
    Pattern(String),
    #[error(
        "the sandbox gave an unreadable reply; file tools need bash, GNU coreutils, grep and find there"
    )]
    Garbled,
    #[error("the file operation did not finish in {} seconds; try a narrower path", call::TIMEOUT.as_secs())]
    TimedOut,
    #[error("the run was stopped")]
    Stopped,
    #[error("lost the connection to the sandbox: {0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Sandbox(#[from] crate::Error),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Missing,
    File,
    Directory,
    /// A device, pipe or socket. It is never opened.
    Special,
    Unreadable,
}

/// What is at a path.
#[derive(Debug)]
pub struct Entry {
    pub kind: Kind,
    pub size: u64,
    pub mode: u32,
    /// Absolute, with every link followed.
    pub path: PathBuf,
    /// Where the link itself is, if the path names one. Otherwise the same as `path`.
    pub own_path: PathBuf,
    /// The home directory of the sandbox's user.
    pub home: Option<PathBuf>,
    /// The files asked for by name that lie beside or above this one, nearest first.
    pub nearby: Vec<PathBuf>,
    /// A file's content, or only its start unless `whole`.
    pub bytes: Vec<u8>,
    pub whole: bool,
    /// Names in a directory, or beside a missing file; sorted, and at most 1,000.
    pub names: Vec<String>,
}

/// One part of a [`Files::commit`]. Paths are those that [`Files::open`] gave.
#[derive(Debug)]
pub enum Change {
    /// Without `mode`, a file keeps its own and a new one gets the default.
    Write {
        path: PathBuf,
        bytes: Vec<u8>,
        mode: Option<u32>,
    },
    Remove {
        path: PathBuf,
    },
}

/// The files of one session.
pub struct Files<'a> {
    session: &'a Arc<Session>,
    context: &'a Context,
    shell: bool,
}

impl<'a> Files<'a> {
    pub fn new(session: &'a Arc<Session>, context: &'a Context) -> Self {
        Self { session, context, shell: !session.is_local(context) }
    }

    /// Uses the remote backends' script on any backend, so that it can be tested locally.
    #[doc(hidden)]
    pub fn through_shell(self) -> Self {
        Self { shell: true, ..self }
    }

    /// Describes a path, which may be relative or start with `~`, and reads it if it is a file of
    /// at most `max_bytes`. Each directory near it is searched for the first of `nearby`.
    pub async fn open(
        &self,
        path: &str,
        max_bytes: u64,
        nearby: &[&str],
    ) -> Result<Entry, FileError> {
        let max = max_bytes.to_string();
        let mut call = self.start(&[&["open", path, &max], nearby].concat(), Vec::new()).await?;
        let entry = async {
            let mut entry = call.reply.header().await?;
            if entry.kind == Kind::File {
                let mut content = (&mut call.reply.0).take(wire::SAMPLE_BYTES.max(max_bytes + 1));
                let read = content.read_to_end(&mut entry.bytes).await? as u64;
                entry.size = entry.size.max(read);
                entry.whole = entry.size <= max_bytes;
            }
            while entry.names.len() < wire::MAX_NAMES
                && let Some(name) = call.reply.name().await?
            {
                entry.names.push(String::from_utf8_lossy(&name).into_owned());
            }
            entry.names.sort_unstable();
            Ok(entry)
        };
        let entry = entry.await;
        call.finish(entry).await
    }

    /// For a file too large to open: how many lines it has, and `count` of them from `first`
    /// (counted from 1), each cut to `clip` bytes. Fewer come back once they exceed `max_bytes`.
    pub async fn lines(
        &self,
        path: &Path,
        (first, count): (u64, u64),
        clip: usize,
        max_bytes: usize,
    ) -> Result<(u64, Vec<u8>), FileError> {
        let [from, most, width] = [first.max(1), count, clip as u64].map(|n| n.to_string());
        let request = ["lines", &path.to_string_lossy(), &from, &most, &width];
        let mut call = self.start(&request, Vec::new()).await?;
        let lines = async {
            let (total, mut bytes) = (call.reply.number().await?, Vec::new());
            while let Some(line) = call.reply.record(b'\n', clip).await? {
                if bytes.len() <= max_bytes {
                    bytes.extend(line);
                    bytes.push(b'\n');
                }
            }
            Ok((total, bytes))
        };
        let lines = lines.await;
        call.finish(lines).await
    }

    /// Makes all the changes or none, each atomically. Returns whether it made a directory.
    pub async fn commit(&self, changes: Vec<Change>) -> Result<bool, FileError> {
        let (mut request, mut contents) = (vec!["commit".to_owned()], Vec::new());
        for change in changes {
            let (path, size, mode) = match change {
                Change::Write { path, bytes, mode } => {
                    contents.extend_from_slice(&bytes);
                    (path, bytes.len().to_string(), mode)
                }
                Change::Remove { path } => (path, "remove".to_owned(), None),
            };
            let mode = mode.map_or_else(|| "keep".to_owned(), |mode| format!("{mode:o}"));
            request.extend([path.to_string_lossy().into_owned(), size, mode]);
        }
        let request: Vec<&str> = request.iter().map(String::as_str).collect();
        let mut call = self.start(&request, contents).await?;
        let made = call.reply.number().await;
        Ok(call.finish(made).await? > 0)
    }
}
