//! Files that keep the whole of long output, masked, for the model to read in pieces.
//!
//! They are in the Hermes home. A session's sandbox is shown that session's files only.

use std::collections::VecDeque;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Once;

use nix::fcntl::OFlag;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::task::spawn_blocking;

/// Below the Hermes home.
pub(crate) const DIRECTORY: &str = "cache/output";

#[derive(Clone, Copy)]
struct Limits {
    file_bytes: usize,
    /// Also what a remote sandbox is sent, and Docker keeps in memory.
    session_bytes: usize,
    profile_bytes: usize,
    files: usize,
}

const LIMITS: Limits =
    Limits { file_bytes: 16 << 20, session_bytes: 32 << 20, profile_bytes: 256 << 20, files: 1000 };

/// The output files of one profile.
pub(crate) struct OutputFiles {
    home: PathBuf,
    limits: Limits,
    /// Oldest first.
    entries: Mutex<VecDeque<Entry>>,
    cleared: Once,
}

struct Entry {
    name: PathBuf,
    bytes: usize,
    /// Its size when a result last named it. A remote copy is renewed only when this changes.
    published: usize,
    is_cut: bool,
}

/// A file that a result has named.
#[derive(Clone)]
pub(crate) struct PublishedOutput {
    /// Relative to the Hermes home.
    pub name: PathBuf,
    pub bytes: usize,
}

/// A session's directory, relative to the Hermes home. A client chooses the id, so it is hashed.
pub(crate) fn session_directory(session_id: &str) -> PathBuf {
    Path::new(DIRECTORY).join(hex::encode(&Sha256::digest(session_id)[..8]))
}

impl OutputFiles {
    pub fn new(home: &Path) -> Self {
        Self { home: home.into(), limits: LIMITS, entries: Mutex::default(), cleared: Once::new() }
    }

    /// It blocks.
    pub(super) fn create(&self, name: &Path) -> io::Result<()> {
        // Whatever is there was left by a daemon that was killed.
        self.cleared.call_once(|| drop(fs::remove_dir_all(self.home.join(DIRECTORY))));
        let path = self.home.join(name);
        DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(&path))?;
        File::options().write(true).create_new(true).mode(0o600).open(path)?;
        let entry = Entry { name: name.into(), bytes: 0, published: 0, is_cut: false };
        self.entries.lock().push_back(entry);
        Ok(())
    }

    /// Returns whether all of `text` was written. It blocks.
    pub(super) fn append(&self, name: &Path, text: &str) -> bool {
        let Some((room, evicted)) = self.reserve(name, text.len()) else { return false };
        for old in evicted.iter().map(|name| self.home.join(name)) {
            let _ = fs::remove_file(&old);
            // It fails unless that was the session's last file.
            let _ = old.parent().map(fs::remove_dir);
        }
        // Opened each time, so that no descriptor keeps the space of a deleted file.
        let mut options = File::options();
        options.append(true).custom_flags(OFlag::O_NOFOLLOW.bits());
        let fitting = &text.as_bytes()[..text.floor_char_boundary(room)];
        let written =
            options.open(self.home.join(name)).and_then(|mut file| file.write_all(fitting));
        if let Err(error) = &written {
            tracing::warn!("a command's long output was not saved whole: {error}");
        }
        let is_whole = written.is_ok() && room == text.len();
        self.update(name, |entry| entry.is_cut = !is_whole);
        is_whole
    }

    /// How many of `wanted` bytes the file may take, and the oldest files that must go for that.
    fn reserve(&self, name: &Path, wanted: usize) -> Option<(usize, Vec<PathBuf>)> {
        let mut entries = self.entries.lock();
        let entry = entries.iter_mut().rfind(|entry| entry.name == name)?;
        let room = wanted.min(self.limits.file_bytes - entry.bytes);
        entry.bytes += room;

        let is_sibling = |entry: &Entry| entry.name.parent() == name.parent();
        let mut evicted = Vec::new();
        loop {
            let session: usize = entries.iter().filter(|e| is_sibling(e)).map(|e| e.bytes).sum();
            let profile: usize = entries.iter().map(|entry| entry.bytes).sum();
            let session_is_full = session > self.limits.session_bytes;
            let is_full = session_is_full
                || profile > self.limits.profile_bytes
                || entries.len() > self.limits.files;
            let makes_room =
                |entry: &Entry| entry.name != name && (!session_is_full || is_sibling(entry));
            match is_full.then(|| entries.iter().position(makes_room)).flatten() {
                Some(oldest) => evicted.extend(entries.remove(oldest).map(|entry| entry.name)),
                None => return Some((room, evicted)),
            }
        }
    }

    /// Lets the session's sandbox have the file as it is now. Returns whether it is whole, or None
    /// if there is no such file.
    pub(super) fn publish(&self, name: &Path) -> Option<bool> {
        let publish = |entry: &mut Entry| {
            entry.published = entry.bytes;
            (entry.bytes > 0).then_some(!entry.is_cut)
        };
        self.update(name, publish).flatten()
    }

    fn update<T>(&self, name: &Path, change: impl FnOnce(&mut Entry) -> T) -> Option<T> {
        self.entries.lock().iter_mut().rfind(|entry| entry.name == name).map(change)
    }

    pub fn published(&self, directory: &Path) -> Vec<PublishedOutput> {
        let entries = self.entries.lock();
        let own = entries.iter().filter(|it| it.published > 0 && it.name.starts_with(directory));
        own.map(|it| PublishedOutput { name: it.name.clone(), bytes: it.published }).collect()
    }

    /// Removes a session's directory, or [`DIRECTORY`].
    pub async fn remove(&self, directory: &Path) {
        self.entries.lock().retain(|entry| !entry.name.starts_with(directory));
        let path = self.home.join(directory);
        let _ = spawn_blocking(move || fs::remove_dir_all(path)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_files_make_room_within_a_session_and_then_within_the_profile() {
        let home = tempfile::tempdir().unwrap();
        let limits = Limits { file_bytes: 4, session_bytes: 8, profile_bytes: 16, files: 9 };
        let files = OutputFiles { limits, ..OutputFiles::new(home.path()) };
        let names = ["a/1", "b/1", "b/2", "b/3", "c/1", "c/2"].map(Path::new);
        let mut kept = Vec::new();
        for name in names {
            files.create(name).unwrap();
            assert!(files.append(name, "123") && !files.append(name, "456"));
            assert_eq!(files.publish(name), Some(false));
            kept.push(names.iter().filter(|name| home.path().join(name).exists()).count());
        }
        assert_eq!(kept, [1, 2, 3, 3, 4, 4]);
        let contents = names.map(|name| fs::read_to_string(home.path().join(name)).ok());
        assert_eq!(
            contents.map(|text| text.is_some_and(|text| text == "1234")),
            [false, false, true, true, true, true]
        );
        assert!(!home.path().join("a").exists());
    }
}
