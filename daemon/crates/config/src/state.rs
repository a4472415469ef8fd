//! The versioned JSON files in a home's `config-state` directory.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::replace::Staged;
use crate::{Error, Result, disk};

const DIRECTORY: &str = "config-state";

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    version: u32,
    content: T,
}

pub(crate) trait Stored: Default + Serialize + DeserializeOwned {
    const FILE: &str;
    const VERSION: u32;

    fn path(home: &Path) -> PathBuf {
        home.join(DIRECTORY).join(Self::FILE)
    }

    /// A missing or damaged file reads as empty, since no setting depends on it alone.
    fn load(home: &Path) -> Result<Self> {
        let path = Self::path(home);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            read => read.map_err(Error::io("read", &path))?,
        };
        let header = serde_json::from_slice::<Envelope<serde::de::IgnoredAny>>(&bytes);
        if header.is_ok_and(|header| header.version > Self::VERSION) {
            return Err(Error::Refused(format!(
                "{} is from a newer hermesd; upgrade, or delete it",
                path.display()
            )));
        }
        Ok(serde_json::from_slice(&bytes)
            .map(|envelope: Envelope<Self>| envelope.content)
            .unwrap_or_else(|error| {
                tracing::warn!("{} is damaged and starts again: {error}", path.display());
                Self::default()
            }))
    }

    fn save(&self, home: &Path, durable: bool) -> Result<()> {
        let path = Self::path(home);
        let write = || {
            disk::make_directory(&home.join(DIRECTORY))?;
            let bytes = serde_json::to_vec(&Envelope { version: Self::VERSION, content: self })?;
            Staged::new(&path, bytes, durable)?.commit()
        };
        write().map_err(Error::io("write", &path))
    }
}
