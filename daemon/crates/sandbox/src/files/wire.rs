//! What the helper and the shell script are asked, and how they answer.
//!
//! A request is a list of arguments. Fields of a reply end with NUL. A failure is a non-zero exit
//! with the reason on stderr.
//!
//! | Request | Stdin | Reply |
//! |---|---|---|
//! | `open PATH MAX NAME...` | | header; the file, or the names in (or beside) it |
//! | `lines PATH FIRST COUNT CLIP` | | the number of lines; those asked for, cut to CLIP bytes |
//! | `list PATH hidden\|plain` | | header; relative names |
//! | `grep ROOT PATTERN CONTEXT\|count` | names | `NAME\0N:line`, `NAME\0N-line` or `NAME\0COUNT` lines |
//! | `commit (PATH SIZE\|remove MODE\|keep)...` | contents | the number of directories made |
//!
//! The header is kind, size, octal mode, path, own path, home, the nearby files, an empty field.

use std::path::PathBuf;

use tokio::io::{AsyncBufRead, AsyncBufReadExt};

use super::{Entry, FileError, Kind};

/// What `open` sends of a file that is over the limit: enough to tell text from binary.
pub(super) const SAMPLE_BYTES: u64 = 8192;
/// How many names `open` sends.
pub(super) const MAX_NAMES: usize = 1000;
/// How many directories, from a file's own upwards, `open` looks in for nearby files.
pub(super) const NEARBY_LEVELS: usize = 6;

const MAX_FIELD_BYTES: usize = 16 * 1024;
const KINDS: [(Kind, &str); 5] = [
    (Kind::Missing, "missing"),
    (Kind::File, "file"),
    (Kind::Directory, "directory"),
    (Kind::Special, "special"),
    (Kind::Unreadable, "unreadable"),
];

pub(super) fn kind_name(kind: Kind) -> &'static str {
    KINDS.iter().find(|(known, _)| *known == kind).map_or("special", |(_, name)| name)
}

/// Reads a reply. The far side runs the agent's commands too, so nothing it sends is trusted.
pub(super) struct Reply<R>(pub R);

impl<R: AsyncBufRead + Unpin> Reply<R> {
    /// The next record up to `end`, of which `max` bytes are kept.
    pub async fn record(&mut self, end: u8, max: usize) -> Result<Option<Vec<u8>>, FileError> {
        let mut record: Option<Vec<u8>> = None;
        loop {
            let buffer = self.0.fill_buf().await?;
            if buffer.is_empty() {
                return Ok(record);
            }
            let found = buffer.iter().position(|&byte| byte == end);
            let length = found.unwrap_or(buffer.len());
            let kept = record.get_or_insert_default();
            kept.extend_from_slice(&buffer[..length.min(max - kept.len())]);
            self.0.consume(length + usize::from(found.is_some()));
            if found.is_some() {
                return Ok(record);
            }
        }
    }

    pub async fn name(&mut self) -> Result<Option<Vec<u8>>, FileError> {
        self.record(0, MAX_FIELD_BYTES).await
    }

    async fn field(&mut self) -> Result<String, FileError> {
        let field = self.name().await?.ok_or(FileError::Garbled)?;
        String::from_utf8(field).map_err(|_| FileError::Failed("the path is not UTF-8".into()))
    }

    pub async fn number(&mut self) -> Result<u64, FileError> {
        self.field().await?.trim().parse().map_err(|_| FileError::Garbled)
    }

    pub async fn header(&mut self) -> Result<Entry, FileError> {
        let kind = self.field().await?;
        let mut entry = Entry {
            kind: KINDS.iter().find(|(_, name)| *name == kind).ok_or(FileError::Garbled)?.0,
            size: self.number().await?,
            mode: u32::from_str_radix(&self.field().await?, 8).map_err(|_| FileError::Garbled)?,
            path: self.field().await?.into(),
            own_path: self.field().await?.into(),
            home: Some(self.field().await?).filter(|home| !home.is_empty()).map(PathBuf::from),
            nearby: Vec::new(),
            bytes: Vec::new(),
            whole: false,
            names: Vec::new(),
        };
        for _ in 0..=NEARBY_LEVELS {
            match self.field().await? {
                end if end.is_empty() => return Ok(entry),
                path => entry.nearby.push(path.into()),
            }
        }
        Err(FileError::Garbled)
    }
}
