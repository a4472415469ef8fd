//! `read_file`, `write_file`, `patch` and `search_files`.

mod document;
mod draft;
pub(crate) mod encoding;
pub(crate) mod endings;
#[cfg(test)]
mod fuzz;
pub(crate) mod image;
mod matching;
pub mod media;
mod page;
mod patch;
mod patch_format;
pub(crate) mod policy;
mod read;
pub(crate) mod rules;
mod search;
mod search_hints;
mod workspace;
mod write;

use std::sync::Arc;

use crate::tool::Tool;
pub use document::read_document_if_helper;

pub(crate) fn tools() -> Vec<Arc<dyn Tool>> {
    vec![
        Arc::new(read::ReadFile::new()),
        Arc::new(write::WriteFile::new()),
        Arc::new(patch::Patch::new()),
        Arc::new(search::SearchFiles::new()),
    ]
}
