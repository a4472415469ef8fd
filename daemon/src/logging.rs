//! Where log lines go: the journal under systemd, a file on demand, else standard error.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::panic::PanicHookInfo;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Context;
use tracing::Level;
use tracing_journald::{Priority, PriorityMappings};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt};

use crate::lock::Mode;

/// The log file is renamed to `hermesd.log.1` at this size.
const MAX_FILE_BYTES: u64 = 5 * 1024 * 1024;

#[derive(Clone, Debug)]
pub enum Destination {
    Journal,
    StandardError,
    File(PathBuf),
}

pub fn start(mode: Mode, root: &Path, level: Level) -> anyhow::Result<Destination> {
    let text = || fmt::layer().with_target(false);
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
    tracing_subscriber::registry().with(layer).with(filter).try_init()?;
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
    // No prefix, so that the fields are RUN_ID and PROFILE.
    Some(tracing_journald::layer().ok()?.with_field_prefix(None).with_priority_mappings(priorities))
}

struct LogFile {
    path: PathBuf,
    file: File,
    size: u64,
}

impl LogFile {
    fn open(path: &Path) -> io::Result<Self> {
        if let Some(directory) = path.parent() {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
        }
        let file = File::options().append(true).create(true).mode(0o600).open(path)?;
        Ok(Self { path: path.to_owned(), size: file.metadata()?.len(), file })
    }
}

impl Write for LogFile {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.size >= MAX_FILE_BYTES {
            // The file may have been removed by hand; a new one is opened either way.
            let _ = fs::rename(&self.path, self.path.with_extension("log.1"));
            *self = Self::open(&self.path)?;
        }
        let written = self.file.write(line)?;
        self.size += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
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
        log.write_all(&vec![b'x'; MAX_FILE_BYTES as usize]).unwrap();
        log.write_all(b"next\n").unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "next\n");
        assert_eq!(
            fs::metadata(scratch.path().join("logs/hermesd.log.1")).unwrap().len(),
            MAX_FILE_BYTES
        );
    }
}
