//! The secret values that a masker looks for.

use std::sync::{Arc, OnceLock};

use percent_encoding::percent_decode_str;

use crate::finder::Finder;
use crate::{Secret, url_password};

/// Shorter values would match ordinary text.
pub const MIN_MASKED_CHARS: usize = 8;

/// Lines of a multi-line secret from this length are masked on their own too, since a terminal or
/// a line-numbered listing changes what stands between them.
const MIN_MASKED_LINE_BYTES: usize = 24;

#[derive(Default)]
pub(crate) struct Values {
    pub sorted: Vec<Secret>,
    finder: OnceLock<Finder>,
}

impl Values {
    /// These and more values.
    pub fn with(self: &Arc<Self>, values: impl IntoIterator<Item = impl AsRef<str>>) -> Arc<Self> {
        let mut added = Vec::new();
        for value in values {
            let value = value.as_ref().trim();
            let lines = value
                .lines()
                .map(str::trim)
                .filter(|line| line.len() >= MIN_MASKED_LINE_BYTES && !line.starts_with("-----"));
            let password = url_password(value);
            let decoded = password.map(|password| percent_decode_str(password).decode_utf8_lossy());
            let forms = [value].into_iter().chain(password).chain(decoded.as_deref()).chain(lines);
            added.extend(
                forms
                    .filter(|form| form.chars().count() >= MIN_MASKED_CHARS && !self.holds(form))
                    .map(Secret::new),
            );
        }
        if added.is_empty() {
            return self.clone();
        }
        added.extend_from_slice(&self.sorted);
        added.sort_by(|a, b| a.expose().cmp(b.expose()));
        added.dedup();
        Arc::new(Self { sorted: added, finder: OnceLock::new() })
    }

    pub fn holds(&self, value: &str) -> bool {
        self.sorted.binary_search_by(|known| known.expose().cmp(value.trim())).is_ok()
    }

    /// None if there is nothing to find.
    pub fn finder(&self) -> Option<&Finder> {
        (!self.sorted.is_empty()).then(|| self.finder.get_or_init(|| Finder::new(&self.sorted)))
    }
}
