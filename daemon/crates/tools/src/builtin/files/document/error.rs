//! The limits on a document, and why one gave no text.

use serde::{Deserialize, Serialize};

pub(crate) const MAX_DOCUMENT_BYTES: u64 = 32 * 1024 * 1024;
pub(super) const MAX_TEXT_BYTES: usize = 16 * 1024 * 1024;
pub(super) const MAX_UNPACKED_BYTES: usize = 128 * 1024 * 1024;
const MAX_CAUSE_CHARS: usize = 200;

/// Why a document gave no text. The message follows the file's path.
#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
pub(crate) enum DocumentError {
    #[error("is damaged, or is not what its name says ({0})")]
    Damaged(String),
    #[error("is encrypted; ask for a copy without a password")]
    Encrypted,
    #[error(
        "is encrypted, or in the old binary Office format; ask for a copy in today's format without a password"
    )]
    NotZipped,
    #[error(
        "has no text that can be read, and may be a scan; use OCR, or turn its pages into images (pdftoppm -png) and read those"
    )]
    NoText,
    #[error("is over {} MiB; take out the part you need with a command", MAX_DOCUMENT_BYTES >> 20)]
    TooLarge,
    #[error("unpacks to over {} MiB, which is too much to read", MAX_UNPACKED_BYTES >> 20)]
    UnpacksTooLarge,
    #[error("has over {} MiB of text; take out the part you need with a command", MAX_TEXT_BYTES >> 20)]
    TooMuchText,
    #[error("is damaged, or needs too much memory or time to read; convert it with a command")]
    Failed,
}

pub(super) type Result<T, E = DocumentError> = std::result::Result<T, E>;

pub(super) fn damaged(cause: impl ToString) -> DocumentError {
    // A parser may quote the file. Whole words are kept, so that the masker knows a secret in them.
    let cause = cause.to_string();
    let mut room = MAX_CAUSE_CHARS;
    let fits = |word: &&str| room.checked_sub(word.len() + 1).map(|left| room = left).is_some();
    DocumentError::Damaged(cause.split_whitespace().take_while(fits).collect::<Vec<_>>().join(" "))
}

pub(super) fn check_size(text: &str) -> Result<()> {
    if text.len() > MAX_TEXT_BYTES { Err(DocumentError::TooMuchText) } else { Ok(()) }
}
