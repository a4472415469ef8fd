//! Files that were replaced while another program may have had them open, as a shell has in
//! `slow-command >> .env`. What it writes there is carried over to the file now in their place.

use std::collections::HashSet;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use sha2::{Digest, Sha256};

use super::Staged;
use crate::disk::{self, Identity};
use crate::text::MAX_BYTES;

/// How long one is kept before we ask who has it open. An `open` under way has finished by then.
const KEPT_FOR: Duration = Duration::from_millis(500);
const RECHECK: Duration = Duration::from_millis(100);
/// With more than this many, the older half is not kept for its full time.
const CROWD: usize = 64;

#[derive(Default)]
pub(crate) struct Displaced(Vec<OldFile>);

struct OldFile {
    file: File,
    target: PathBuf,
    /// The length and digest of the content that is accounted for.
    known: (usize, Vec<u8>),
    /// Its length and time when it was last read.
    stamp: Option<(u64, SystemTime)>,
    since: Instant,
}

impl Displaced {
    pub(super) fn keep(&mut self, file: File, target: &Path, content: &[u8]) {
        let (target, known) = (target.to_owned(), fingerprint(content));
        self.0.push(OldFile { file, target, known, stamp: None, since: Instant::now() });
    }

    /// When to call `collect` again, if any file is kept.
    pub fn due(&self) -> Option<Duration> {
        (!self.0.is_empty()).then_some(RECHECK)
    }

    /// Carries late writes over, and lets go of the files that nobody has open any more.
    pub fn collect(&mut self) {
        let crowded = if self.0.len() > CROWD { self.0.len() / 2 } else { 0 };
        let expired = self.0.iter().take_while(|old| old.since.elapsed() > KEPT_FOR).count();
        let due = expired.max(crowded);
        // Asked before the last read, so that nothing can be written after it.
        let open = if due > 0 { deleted_files_open_for_writing() } else { HashSet::new() };
        for (at, mut old) in std::mem::take(&mut self.0).into_iter().enumerate() {
            let finished = at < due
                && !old.file.metadata().is_ok_and(|it| open.contains(&(it.dev(), it.ino())));
            if at < due {
                old.since = Instant::now();
            }
            if let Err(error) = old.carry_over(finished) {
                tracing::error!(
                    "another program's write to {} was lost: {error}",
                    old.target.display()
                );
            } else if !finished {
                self.0.push(old);
            }
        }
        self.0.sort_by_key(|old| old.since);
    }
}

impl OldFile {
    fn carry_over(&mut self, finished: bool) -> io::Result<()> {
        let metadata = self.file.metadata()?;
        let stamp = Some((metadata.len(), metadata.modified()?));
        if std::mem::replace(&mut self.stamp, stamp) == stamp && !finished {
            return Ok(());
        }
        let mut bytes = Vec::new();
        self.file.rewind()?;
        (&self.file).take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        match bytes.split_at_checked(self.known.0) {
            Some((start, added)) if fingerprint(start) == self.known => {
                // Half a line would mix with what others append.
                let lines = added.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
                let whole = if finished { added.len() } else { lines };
                if whole > 0 {
                    append(&self.target, &added[..whole])?;
                    self.known = fingerprint(&bytes[..start.len() + whole]);
                }
            }
            // It was rewritten. Like any editor's save, that replaces what was saved before it.
            _ if finished => Staged::new(&self.target, bytes, true)?.commit()?,
            _ => {}
        }
        Ok(())
    }
}

fn append(path: &Path, lines: &[u8]) -> io::Result<()> {
    let is_mid_line = disk::read(path)?.last().is_some_and(|last| !b"\n\r\0".contains(last));
    let mut file = OpenOptions::new().append(true).open(path)?;
    file.write_all(&[if is_mid_line { &b"\n"[..] } else { b"" }, lines].concat())?;
    file.sync_data()
}

fn fingerprint(bytes: &[u8]) -> (usize, Vec<u8>) {
    (bytes.len(), Sha256::digest(bytes).to_vec())
}

/// Of the processes that this user may inspect.
fn deleted_files_open_for_writing() -> HashSet<Identity> {
    let entries = |directory: PathBuf| fs::read_dir(directory).into_iter().flatten().flatten();
    let descriptors =
        entries("/proc".into()).flat_map(|process| entries(process.path().join("fd")));
    // The link's own mode and text are looked at first, since a file on a dead mount could hang.
    let writable =
        descriptors.filter(|link| link.metadata().is_ok_and(|it| it.mode() & 0o200 != 0));
    let is_deleted = |link: &PathBuf| {
        fs::read_link(link).is_ok_and(|path| path.to_string_lossy().ends_with(" (deleted)"))
    };
    writable
        .map(|link| link.path())
        .filter(is_deleted)
        .filter_map(|link| disk::identity(&link))
        .collect()
}
