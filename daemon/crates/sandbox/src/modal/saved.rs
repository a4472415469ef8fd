//! Remembers which of Modal's filesystem snapshots the next sandbox starts from.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::names::{DIRECTORY, NAME};
use crate::Error;
use crate::remote::unavailable;

const VERSION: u32 = 1;

#[derive(Deserialize, Serialize)]
struct Record {
    version: u32,
    image: String,
    snapshot: String,
    /// The last snapshot that could not be restored, so that its files can still be had.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    unrestored: Option<String>,
}

/// The record for one session key, or none, and one base image. Its methods block.
#[derive(Clone, PartialEq)]
pub(super) struct Saved {
    pub path: PathBuf,
    image: String,
    /// Python Hermes's record, which counts until we have made one for any image.
    inherited: Option<PathBuf>,
}

impl Saved {
    pub fn new(home: &Path, session_key: Option<&str>, image: &str) -> Self {
        let hash = |text: &str| hex::encode(&Sha256::digest(text)[..8]);
        let scope = session_key.map_or("default".to_owned(), |key| format!("key-{}", hash(key)));
        Self {
            path: home.join(DIRECTORY).join(scope).join(format!("{}.json", hash(image))),
            image: image.to_owned(),
            inherited: session_key.is_none().then(|| home.join("modal_snapshots.json")),
        }
    }

    pub fn load(&self) -> Result<Option<String>, Error> {
        match self.record() {
            Ok(Some(record)) => Ok(Some(record.snapshot)),
            Ok(None) => Ok(self.inherited_snapshot()),
            Err(error) => {
                let path = self.path.display();
                let reason = format!("cannot read {path}: {error}; remove it to start afresh");
                Err(unavailable(NAME, reason))
            }
        }
    }

    pub fn store(&self, snapshot: String, unrestored: Option<String>) -> io::Result<()> {
        let earlier = self.record()?.and_then(|record| record.unrestored);
        let (image, unrestored) = (self.image.clone(), unrestored.or(earlier));
        let record = Record { version: VERSION, image, snapshot, unrestored };
        let directory = self.path.parent().ok_or(ErrorKind::NotFound)?;
        fs::create_dir_all(directory)?;
        let mut file = NamedTempFile::new_in(directory)?;
        file.write_all(&serde_json::to_vec_pretty(&record)?)?;
        file.as_file().sync_all()?;
        file.persist(&self.path)?;
        Ok(())
    }

    fn record(&self) -> io::Result<Option<Record>> {
        let record: Record = match fs::read(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => serde_json::from_slice(&bytes?)?,
        };
        if record.version > VERSION {
            return Err(io::Error::other("a later hermesd wrote it"));
        }
        Ok(Some(record))
    }

    fn inherited_snapshot(&self) -> Option<String> {
        let is_first = !self.path.parent()?.exists();
        let bytes = fs::read(self.inherited.as_ref().filter(|_| is_first)?).ok()?;
        let tasks: Value = serde_json::from_slice(&bytes).ok()?;
        ["direct:default", "default"].iter().find_map(|key| Some(tasks[key].as_str()?.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_and_image_has_its_own_and_python_hermes_gives_the_first() {
        let home = tempfile::tempdir().unwrap();
        let saved = |key, image| Saved::new(home.path(), key, image);
        fs::write(home.path().join("modal_snapshots.json"), r#"{"direct:default": "im-old"}"#)
            .unwrap();
        assert_eq!(saved(None, "one").load().unwrap().unwrap(), "im-old");
        saved(None, "one").store("im-new".into(), None).unwrap();
        assert_eq!(saved(None, "one").load().unwrap().unwrap(), "im-new");
        assert_eq!(saved(None, "two").load().unwrap(), None);
        assert_eq!(saved(Some("key"), "one").load().unwrap(), None);
    }

    #[test]
    fn a_damaged_or_later_record_is_refused_and_kept() {
        let home = tempfile::tempdir().unwrap();
        let saved = Saved::new(home.path(), None, "one");
        saved.store("im-1".into(), None).unwrap();
        for text in ["{", r#"{"version": 2, "image": "one", "snapshot": "im-2"}"#] {
            fs::write(&saved.path, text).unwrap();
            assert!(saved.load().unwrap_err().to_string().contains("remove it"));
            assert!(saved.store("im-3".into(), None).is_err());
            assert_eq!(fs::read_to_string(&saved.path).unwrap(), text);
        }
    }
}
