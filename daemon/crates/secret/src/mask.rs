//! Replaces secrets in text, by value and by shape.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::finder::Found;
use crate::known::Values;
use crate::{Issued, shapes, wrapped};

/// What stands in a secret's place. It cannot be mistaken for a usable value.
pub const MASK: &str = "[hermesd:masked]";

pub fn contains_mask(text: &str) -> bool {
    text.contains(MASK)
}

/// A secret as an operator sees it in settings: `sk-l...cret`, or `***` when it is short.
pub fn abbreviate(value: &str) -> String {
    let chars: Vec<char> = value.chars().collect();
    match chars.len() {
        0..12 => "***".to_owned(),
        n => format!("{}...{}", String::from_iter(&chars[..4]), String::from_iter(&chars[n - 4..])),
    }
}

/// A set of secret values. Cheap to clone; the default one masks by shape alone.
#[derive(Clone, Default)]
pub struct Masker(Arc<Values>, Option<Issued>);

impl Masker {
    pub fn new(values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self::default().with(values)
    }

    /// This masker and whatever `issued` holds at the time of each use.
    pub fn following(self, issued: &Issued) -> Self {
        Self(self.0, Some(issued.clone()))
    }

    /// This masker and more values.
    pub fn with(&self, values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self(self.0.with(values), self.1.clone())
    }

    /// Whether `value` is, as a whole, one of the known secrets.
    pub fn knows(&self, value: &str) -> bool {
        self.0.holds(value) || self.1.as_ref().is_some_and(|issued| issued.values().holds(value))
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let secrets = self.secrets(text);
        if secrets.is_empty() {
            return Cow::Borrowed(text);
        }
        Cow::Owned(replace(text, &secrets, 0).0)
    }

    /// Masks each line of a secret on its own, so that line numbers stay true.
    pub fn mask_lines<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut lines = Vec::new();
        for secret in self.secrets(text) {
            let mut start = secret.start;
            for line in text[secret].split_inclusive('\n') {
                let length = line.trim_end_matches(['\r', '\n']).len();
                lines.extend((length > 0).then_some(start..start + length));
                start += line.len();
            }
        }
        if lines.is_empty() {
            return Cow::Borrowed(text);
        }
        lines.sort_by_key(|line| line.start);
        Cow::Owned(replace(text, &lines, 0).0)
    }

    /// Finds the secrets in `text`, by shape and by value, in time linear in its length.
    pub(crate) fn scan(&self, text: &str, before: Before, more_follows: bool) -> Found {
        let mut found = shapes::scan(text, before.in_word);
        let issued = self.1.as_ref().map(Issued::values);
        for finder in [&self.0].into_iter().chain(&issued).filter_map(|values| values.finder()) {
            found.add(finder.find(text, before.base64_run, more_follows));
        }
        found
    }

    fn secrets(&self, text: &str) -> Vec<Range<usize>> {
        self.scan(text, Before::default(), false).secrets
    }
}

/// What a scan needs to know of the text that came before.
#[derive(Clone, Copy, Default)]
pub(crate) struct Before {
    in_word: bool,
    base64_run: usize,
}

impl Before {
    pub fn followed_by(self, text: &str) -> Self {
        Self {
            in_word: text.bytes().last().map_or(self.in_word, shapes::is_key_byte),
            base64_run: wrapped::trailing_run(text, self.base64_run),
        }
    }
}

/// Masks the sorted `secrets` that start in `text`, whose first `covered` bytes belong to a mask
/// already written. Also returns how far the last mask reaches past the end of `text`.
pub(crate) fn replace(text: &str, secrets: &[Range<usize>], mut covered: usize) -> (String, usize) {
    let mut masked = String::with_capacity(text.len());
    for secret in secrets.iter().take_while(|secret| secret.start < text.len()) {
        if secret.start >= covered {
            masked.push_str(&text[covered..secret.start]);
            masked.push_str(MASK);
        }
        covered = covered.max(secret.end);
    }
    masked.push_str(text.get(covered..).unwrap_or_default());
    (masked, covered.saturating_sub(text.len()))
}

impl fmt::Debug for Masker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Masker({} values)", self.0.sorted.len())
    }
}
