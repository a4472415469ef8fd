//! Where log lines go: the journal under systemd, a file on demand, else standard error.

mod queue;

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::panic::PanicHookInfo;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use anyhow::Context;
use file_rotate::compression::Compression;
use file_rotate::suffix::AppendCount;
use file_rotate::{ContentLimit, FileRotate};
use tracing::Level;
use tracing_journald::{Priority, PriorityMappings};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt};

pub use self::queue::{dropped_lines, flush};
use crate::lock::Mode;

/// The log file is renamed to `hermesd.log.1` at this size.
const MAX_FILE_BYTES: usize = 5 * 1024 * 1024;
/// How long the journal may take to accept a first message.
const JOURNAL_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub enum Destination {
    Journal,
    StandardError,
    File(PathBuf),
}

/// Writes the lines that are still queued when `main` returns or panics.
pub struct FlushOnDrop;

impl Drop for FlushOnDrop {
    fn drop(&mut self) {
        flush();
    }
}

pub fn start(mode: Mode, root: &Path, level: Level) -> anyhow::Result<Destination> {
    let time: fn(&mut fmt::format::Writer) -> std::fmt::Result =
        |out| write!(out, "{:.6}", queue::logged_at());
    let text = || fmt::layer().with_target(false).with_timer(time);
    let (layer, destination) = if mode == Mode::OnDemand {
        let path = hermes_proto::home::log_file(root);
        let file = LogFile::open(&path).with_context(|| {
            format!("cannot write {}; the home must be writable by this user", path.display())
        })?;
        (
            text().with_writer(Mutex::new(file)).log_internal_errors(false).boxed(),
            Destination::File(path),
        )
    } else if let Some(journal) = journal() {
        (journal.boxed(), Destination::Journal)
    } else {
        (
            text().with_writer(io::stderr).log_internal_errors(false).boxed(),
            Destination::StandardError,
        )
    };
    // Libraries stay at errors: below that, some of them log what they send, keys included.
    let filter = Targets::new().with_target("hermes", level).with_default(Level::ERROR);
    // Its errors quote a server's address, which may hold a token. The MCP client logs their cause.
    let filter = filter.with_target("rmcp", LevelFilter::OFF);
    tracing_subscriber::registry()
        .with(layer)
        .with(queue::Enqueue::start()?)
        .with(filter)
        .try_init()?;
    std::panic::set_hook(Box::new(log_panic));
    Ok(destination)
}

/// A formatted message can quote a prompt or a key, as that of a bad string index does.
fn log_panic(panic: &PanicHookInfo<'_>) {
    let place = panic.location().map(ToString::to_string).unwrap_or_default();
    let message = panic.payload().downcast_ref::<&'static str>();
    let message = message.unwrap_or(&"the message may hold private text, and is left out");
    tracing::error!("hermesd has a bug: it panicked at {place}: {message}");
}

/// The journal, if standard error leads there. A shell inside a unit inherits `JOURNAL_STREAM`,
/// so its presence alone says nothing.
fn journal() -> Option<tracing_journald::Layer> {
    let stderr = nix::sys::stat::fstat(io::stderr()).ok()?;
    if std::env::var("JOURNAL_STREAM").ok()? != format!("{}:{}", stderr.st_dev, stderr.st_ino) {
        return None;
    }
    let priorities = PriorityMappings {
        info: Priority::Informational,
        debug: Priority::Debug,
        ..PriorityMappings::new()
    };
    // Connecting sends a message, which waits for as long as the journal is stuck.
    let (sender, connected) = mpsc::sync_channel(1);
    std::thread::Builder::new().spawn(move || drop(sender.send(tracing_journald::layer()))).ok()?;
    let layer = connected.recv_timeout(JOURNAL_PATIENCE).ok()?.ok()?;
    // No prefix, so that the fields are RUN_ID and PROFILE.
    Some(layer.with_field_prefix(None).with_priority_mappings(priorities))
}

struct LogFile {
    path: PathBuf,
    /// Held open, so that a named pipe in its place is not closed between lines.
    _first: File,
}

impl LogFile {
    fn options() -> OpenOptions {
        File::options().append(true).create(true).mode(0o600).clone()
    }

    fn open(path: &Path) -> io::Result<Self> {
        if let Some(directory) = path.parent() {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
        }
        Ok(Self { path: path.to_owned(), _first: Self::options().open(path)? })
    }
}

impl Write for LogFile {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        // `FileRotate` would bring back a home that was deleted.
        self.path.parent().map(fs::metadata).transpose()?;
        // A new one for each line, as it panics if the files that it has seen are removed by hand.
        let (older, limit) =
            (AppendCount::new(1), ContentLimit::BytesSurpassed(MAX_FILE_BYTES - 1));
        FileRotate::new(&self.path, older, limit, Compression::None, Some(Self::options()))
            .write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_log_file_is_set_aside() {
        let scratch = tempfile::tempdir().unwrap();
        let path = scratch.path().join("logs/hermesd.log");
        let mut log = LogFile::open(&path).unwrap();
        log.write_all(&vec![b'x'; MAX_FILE_BYTES]).unwrap();
        log.write_all(b"next\n").unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "next\n");
        assert_eq!(
            fs::metadata(scratch.path().join("logs/hermesd.log.1")).unwrap().len(),
            MAX_FILE_BYTES as u64
        );
    }
}
