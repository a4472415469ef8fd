//! Files of transcripts and keys: owner-only, and in place only once they are whole.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail};
use tempfile::NamedTempFile;

use crate::output;

pub enum Destination {
    Stdout,
    File { draft: NamedTempFile, path: PathBuf, replace: bool },
}

impl Destination {
    /// `-` is stdout. An existing file is refused unless `replace` is set.
    pub fn open(path: &Path, replace: bool) -> anyhow::Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::Stdout);
        }
        match path.symlink_metadata() {
            Ok(found) if !found.is_file() => {
                bail!("{} is not a regular file; name a file, or - for stdout", path.display())
            }
            Ok(_) if !replace => bail!("{} exists; pass --force to replace it", path.display()),
            _ => {}
        }
        let directory = path.parent().unwrap_or(Path::new("."));
        let draft = tempfile::Builder::new().prefix(".hermesctl-draft-").tempfile_in(directory);
        let draft = draft
            // The cause names the draft, which means nothing to the user.
            .map_err(|cause| match cause.kind() {
                ErrorKind::NotFound => io::Error::other("its directory does not exist"),
                kind => kind.into(),
            })
            .with_context(|| cannot_write(path))?;
        Ok(Self::File { draft, path: path.to_owned(), replace })
    }

    pub fn write(&mut self, bytes: &[u8]) -> anyhow::Result<()> {
        match self {
            Self::Stdout => output::bytes(bytes),
            Self::File { draft, path, .. } => {
                draft.as_file_mut().write_all(bytes).with_context(|| cannot_write(path))?;
            }
        }
        Ok(())
    }

    /// Gives the file its name. Dropping it instead leaves nothing behind.
    pub fn finish(self) -> anyhow::Result<()> {
        let Self::File { draft, path, replace } = self else { return Ok(()) };
        draft.as_file().sync_all().with_context(|| cannot_write(&path))?;
        let placed = if replace { draft.persist(&path) } else { draft.persist_noclobber(&path) };
        placed.map_err(|failure| failure.error).with_context(|| cannot_write(&path))?;
        Ok(())
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
