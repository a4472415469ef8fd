//! The memory files, in Python Hermes's format: entries between lines that hold only `§`.
//!
//! Everything here blocks on the file system.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use hermes_config::{Snapshot, keys};
use hermes_store::Document;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::builtin::files::encoding::decode;

pub(super) const DIRECTORY: &str = "memories";
const SEPARATOR: &str = "\n§\n";
const LOCK_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Target {
    Memory,
    User,
}

/// One memory file.
#[derive(Clone)]
pub(super) struct Notes {
    /// Its path in the home, which is also its name in a shared store.
    pub name: String,
    pub path: PathBuf,
    pub max_chars: usize,
    /// The files are the owner's. Other users have only what is in the store.
    has_file: bool,
}

impl Notes {
    /// `None` if the settings turn `target` off.
    pub fn find(snapshot: &Snapshot, session_key: Option<&str>, target: Target) -> Option<Self> {
        use keys::tools::{
            MEMORY_CHAR_LIMIT, MEMORY_ENABLED, USER_CHAR_LIMIT, USER_PROFILE_ENABLED,
        };
        let (name, enabled, limit) = match target {
            Target::Memory => ("MEMORY.md", &MEMORY_ENABLED, &MEMORY_CHAR_LIMIT),
            Target::User => ("USER.md", &USER_PROFILE_ENABLED, &USER_CHAR_LIMIT),
        };
        let name = match session_key {
            // A key is any text from a client, so it is never a file name itself.
            Some(key) => format!("{DIRECTORY}/keys/{}/{name}", hex::encode(Sha256::digest(key))),
            None => format!("{DIRECTORY}/{name}"),
        };
        let notes = Self::at(snapshot.home(), name, snapshot.get(limit));
        snapshot.get(enabled).then(|| Self { has_file: snapshot.tenant().is_none(), ..notes })
    }

    pub fn at(home: &Path, name: String, max_chars: usize) -> Self {
        Self { path: home.join(&name), name, max_chars, has_file: true }
    }

    /// The entries of `shared`. Until a shared store has any, the file's count.
    pub fn read_unless(&self, shared: Option<&Document>) -> io::Result<Vec<String>> {
        match shared {
            Some(shared) => Ok(split(&shared.text)),
            None if self.has_file => self.read(),
            None => Ok(Vec::new()),
        }
    }

    pub fn read(&self) -> io::Result<Vec<String>> {
        let bytes = match fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            bytes => bytes?,
        };
        let (text, encoding) = decode(&bytes).ok_or_else(|| io::Error::other("it is not text"))?;
        Ok(split(&encoding.shown(&text)))
    }

    /// Keeps out other writers, Python Hermes included, until the result is dropped.
    pub fn lock(&self) -> io::Result<File> {
        DirBuilder::new().recursive(true).mode(0o700).create(directory_of(&self.path))?;
        let lock = File::options()
            .create(true)
            .append(true)
            .mode(0o600)
            .open(self.path.with_added_extension("lock"))?;
        let started = Instant::now();
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(_) if started.elapsed() < LOCK_PATIENCE => {
                    std::thread::sleep(Duration::from_millis(5))
                }
                Err(_) => return Err(io::Error::other("another program keeps it locked")),
            }
        }
    }

    /// Replaces the file atomically. A link to it, and its mode, stay.
    pub fn write(&self, entries: &[String]) -> io::Result<()> {
        let path = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let mut file = tempfile::NamedTempFile::new_in(directory_of(&path))?;
        if let Ok(old) = fs::metadata(&path) {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.write_all(join(entries).as_bytes())?;
        file.as_file().sync_data()?;
        file.persist(&path).map(drop).map_err(|failed| failed.error)
    }

    pub fn usage(&self, entries: &[String]) -> String {
        format!("{}/{} chars", size(entries), self.max_chars)
    }
}

fn directory_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

pub(super) fn split(text: &str) -> Vec<String> {
    let lines: Vec<&str> = text.lines().collect();
    let entries =
        lines.split(|line| line.trim() == "§").map(|lines| lines.join("\n").trim().to_owned());
    entries.filter(|entry| !entry.is_empty()).collect()
}

pub(super) fn join(entries: &[String]) -> String {
    entries.join(SEPARATOR)
}

pub(super) fn size(entries: &[String]) -> usize {
    join(entries).chars().count()
}
