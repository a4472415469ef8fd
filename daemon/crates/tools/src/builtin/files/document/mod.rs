//! The text of PDF, Word and Excel files and of notebooks, read in a child process.

mod docx;
mod error;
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

pub(super) use self::error::{DocumentError, MAX_DOCUMENT_BYTES};
use self::error::{Result, check_size};
use super::encoding::decode;
use crate::tool::ToolError;

const READER: Isolated = Isolated { argument: "--internal-read-document", work: serve };

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Format {
    Pdf,
    Docx,
    Xlsx,
    Notebook,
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
