//! File operations inside a session's sandbox, confined as its commands are.
//!
//! Each one is a short process there: locally this program, re-executed, and elsewhere a bash
//! script. Everything returned is raw; the caller masks what it shows.

mod call;
mod entry;
mod error;
mod helper;
mod pattern;
mod search;
mod wire;

use std::path::{Path, PathBuf};

use tokio::io::AsyncReadExt;

pub use self::call::Files;
pub(crate) use self::call::connect_program;
pub use entry::{Entry, Kind};
pub use error::FileError;
pub use helper::run_if_helper;
pub use search::{Hit, Listing};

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

impl Files<'_> {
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
