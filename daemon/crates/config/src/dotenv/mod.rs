//! `.env`: `NAME=value` lines, with `export`, comments, quotes and `${NAME}` references.

#[cfg(test)]
mod fuzz;
mod parse;
pub(crate) mod write;

use std::ops::Range;

use crate::finding::Flaw;

/// A parsed file. Lines that cannot be read are left out, each with a warning.
#[derive(Debug, Default)]
pub(crate) struct DotEnv {
    pub entries: Vec<Entry>,
    pub warnings: Vec<Flaw>,
}

#[derive(Debug)]
pub(crate) struct Entry {
    pub name: String,
    pub line: usize,
    parts: Vec<Part>,
    /// The bytes of the value as written, quotes included.
    pub value_span: Range<usize>,
    /// The bytes of all its lines, with the last line ending.
    pub span: Range<usize>,
}

#[derive(Debug)]
enum Part {
    Text(String),
    Reference { name: String, fallback: String },
}

impl DotEnv {
    /// The entry that wins for `name`.
    pub fn last(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().rfind(|entry| entry.name == name)
    }
}

impl Entry {
    /// The value, with references filled in from `lookup`; nothing if it outgrows a file.
    pub fn value<'v>(&self, lookup: impl Fn(&str) -> Option<&'v str>) -> Option<String> {
        let mut value = String::new();
        for part in &self.parts {
            value.push_str(match part {
                Part::Text(text) => text,
                Part::Reference { name, fallback } => {
                    lookup(name).filter(|found| !found.is_empty()).unwrap_or(fallback)
                }
            });
            if value.len() > crate::text::MAX_BYTES {
                return None;
            }
        }
        Some(value)
    }

    /// The value with its references left in.
    pub fn template(&self) -> String {
        let part = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Reference { name, fallback } if fallback.is_empty() => format!("${{{name}}}"),
            Part::Reference { name, fallback } => format!("${{{name}:-{fallback}}}"),
        };
        self.parts.iter().map(part).collect()
    }
}

pub(crate) fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|next| next.is_ascii_alphanumeric() || next == '_')
}

/// Variables that choose what code a program loads or runs, or which home is meant.
const LOADER_NAMES: &str = "LD_PRELOAD LD_LIBRARY_PATH LD_AUDIT LD_DEBUG DYLD_INSERT_LIBRARIES \
    DYLD_LIBRARY_PATH DYLD_FRAMEWORK_PATH DYLD_FALLBACK_LIBRARY_PATH DYLD_FALLBACK_FRAMEWORK_PATH \
    PYTHONPATH PYTHONHOME PYTHONSTARTUP PYTHONUSERBASE PYTHONEXECUTABLE PYTHONNOUSERSITE \
    NODE_OPTIONS NODE_PATH PATH SHELL BROWSER EDITOR VISUAL PAGER GIT_SSH_COMMAND GIT_EXEC_PATH \
    GIT_SHELL HERMES_HOME HERMES_PROFILE HERMES_CONFIG HERMES_ENV";

/// Whether only a hand edit of `.env` may set it.
pub(crate) fn is_loader_name(name: &str) -> bool {
    LOADER_NAMES.split(' ').any(|listed| listed == name)
}
