//! The text of PDF, Word and Excel files and of notebooks, read in a child process.

mod docx;
#[cfg(test)]
mod fuzz;
mod notebook;
mod office;
mod pdf;
mod xlsx;

use std::io;

use hermes_process::Isolated;
use hermes_sandbox::files::Entry;
use serde::{Deserialize, Serialize};

use super::encoding::decode;
use crate::tool::ToolError;

pub(super) const MAX_DOCUMENT_BYTES: u64 = 32 * 1024 * 1024;
const MAX_TEXT_BYTES: usize = 16 * 1024 * 1024;
const MAX_UNPACKED_BYTES: usize = 128 * 1024 * 1024;
const MAX_CAUSE_CHARS: usize = 200;

const READER: Isolated = Isolated { argument: "--internal-read-document", work: serve };

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Format {
    Pdf,
    Docx,
    Xlsx,
    Notebook,
}

/// Why a document gave no text. The message follows the file's path.
#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
pub(super) enum DocumentError {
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

type Result<T, E = DocumentError> = std::result::Result<T, E>;

fn damaged(cause: impl ToString) -> DocumentError {
    // A parser may quote the file. Whole words are kept, so that the masker knows a secret in them.
    let cause = cause.to_string();
    let mut room = MAX_CAUSE_CHARS;
    let fits = |word: &&str| room.checked_sub(word.len() + 1).map(|left| room = left).is_some();
    DocumentError::Damaged(cause.split_whitespace().take_while(fits).collect::<Vec<_>>().join(" "))
}

fn check_size(text: &str) -> Result<()> {
    if text.len() > MAX_TEXT_BYTES { Err(DocumentError::TooMuchText) } else { Ok(()) }
}

impl Format {
    /// A text file with a document's name, such as a Git LFS pointer, is only a text file.
    pub fn of(entry: &Entry) -> Option<Self> {
        if entry.bytes.starts_with(pdf::SIGNATURE) {
            return Some(Self::Pdf);
        }
        let start = &entry.bytes[..entry.bytes.len().min(1024)];
        let is_binary = || start.contains(&0) && decode(&entry.bytes).is_none();
        let has_header = || start.windows(pdf::SIGNATURE.len()).any(|it| it == pdf::SIGNATURE);
        [&entry.own_path, &entry.path].into_iter().find_map(|path| {
            match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
                "pdf" if has_header() || is_binary() => Some(Self::Pdf),
                "docx" | "docm" | "dotx" if is_binary() => Some(Self::Docx),
                "xlsx" | "xlsm" | "xltx" if is_binary() => Some(Self::Xlsx),
                "ipynb" => Some(Self::Notebook),
                _ => None,
            }
        })
    }

    /// The outer error is a failure to start the child.
    pub async fn text(self, bytes: &[u8]) -> Result<Result<String>, ToolError> {
        let input = [bytes, &[self as u8]].concat();
        let output = READER.run(&input).await?;
        let parse = || output.and_then(|output| serde_json::from_slice(&output).ok());
        Ok(tokio::task::spawn_blocking(parse).await?.unwrap_or(Err(DocumentError::Failed)))
    }

    /// What the model should know about the text that it is given.
    pub fn hint(self) -> &'static str {
        match self {
            Self::Notebook => {
                "These are the notebook's cells. To edit it, read its JSON with raw: true and patch that."
            }
            _ => "This is text taken from the document. To change the document, use a program.",
        }
    }

    fn extract(self, bytes: &[u8]) -> Result<String> {
        let text = match self {
            Self::Pdf => pdf::text(bytes),
            Self::Docx => docx::text(bytes),
            Self::Xlsx => xlsx::text(bytes),
            Self::Notebook => notebook::text(bytes),
        }?;
        check_size(&text)?;
        Ok(text)
    }
}

/// Refuses to replace a document with what is not one, such as the text that was taken from it.
pub(super) fn check_replacement(entry: &Entry, new: &[u8]) -> Result<(), ToolError> {
    let why = match Format::of(entry) {
        None => return Ok(()),
        Some(Format::Pdf) if new.starts_with(pdf::SIGNATURE) => return Ok(()),
        Some(Format::Docx | Format::Xlsx) if new.starts_with(office::SIGNATURE) => return Ok(()),
        Some(Format::Notebook) => {
            let was_valid = !entry.whole || notebook::validate(&entry.bytes).is_ok();
            let Some(error) = notebook::validate(new).err().filter(|_| was_valid) else {
                return Ok(());
            };
            format!(
                "would no longer be a notebook ({error}). Read its JSON with raw: true, and edit that"
            )
        }
        Some(_) => "is a document, and text in its place would destroy it. Change it with a \
                    program, write to another file, or delete it first"
            .to_owned(),
    };
    Err(ToolError::new(format!("nothing was changed: {} {why}", entry.path.display())))
}

/// Call early in `main`: never returns when this process was started to read a document.
pub fn read_document_if_helper() {
    READER.serve_if_asked();
}

/// The input is the file, and then one byte for its format.
fn serve(mut input: Vec<u8>) -> io::Result<Vec<u8>> {
    let (tag, formats) = (input.pop(), [Format::Pdf, Format::Docx, Format::Xlsx, Format::Notebook]);
    let format = formats.into_iter().find(|format| Some(*format as u8) == tag);
    Ok(serde_json::to_vec(&format.ok_or(io::ErrorKind::InvalidInput)?.extract(&input))?)
}
