//! Finds known values in text, in any of their spellings.

use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use crate::wrapped::Unwrapped;
use crate::{Secret, encodings};

/// A longer value is found only as it is written.
const MAX_ENCODED_BYTES: usize = 16 * 1024;

pub(crate) struct Finder {
    /// Sorted.
    forms: Vec<Secret>,
    longest: usize,
    automaton: Option<AhoCorasick>,
}

impl Finder {
    pub fn new(values: &[Secret]) -> Self {
        let short = values.iter().map(Secret::expose).filter(|v| v.len() <= MAX_ENCODED_BYTES);
        let encoded = short.flat_map(|v| encodings::escaped(v).chain(encodings::base64(v)));
        let mut forms: Vec<_> = encoded.map(Secret::new).chain(values.iter().cloned()).collect();
        forms.sort_by(|a, b| a.expose().cmp(b.expose()));
        forms.dedup_by(|a, b| a.expose() == b.expose());
        // One is built for many a command, and a DFA takes ten times as long to build.
        let mut builder = AhoCorasick::builder();
        builder.kind(Some(AhoCorasickKind::ContiguousNFA));
        Self {
            longest: forms.iter().map(|form| form.expose().len()).max().unwrap_or(0),
            automaton: builder.build(forms.iter().map(Secret::expose)).ok(),
            forms,
        }
    }

    /// The places of values in `text`, and where one starts that the end of `text` cuts short.
    /// `base64_run` is [`crate::wrapped::trailing_run`] of what came before.
    pub fn find(&self, text: &str, base64_run: usize, more_follows: bool) -> Found {
        let cut = |text: &str| if more_follows { self.cut_short(text) } else { None };
        let mut found = Found { secrets: self.places(text), open: cut(text) };
        if let Some(joined) = Unwrapped::new(text, base64_run) {
            let original = |at| joined.original(at);
            let secrets = self.places(&joined.text).into_iter();
            found.add(Found {
                secrets: secrets.map(|at| original(at.start)..original(at.end - 1) + 1).collect(),
                open: cut(&joined.text).map(original),
            });
        }
        found
    }

    fn places(&self, text: &str) -> Vec<Range<usize>> {
        let Some(automaton) = &self.automaton else {
            // Too many values for an automaton: slower, but nothing may go unmasked.
            let found = self.forms.iter().flat_map(|form| text.match_indices(form.expose()));
            return found.map(|(at, form)| at..at + form.len()).collect();
        };
        let mut places: Vec<Range<usize>> = Vec::new();
        for hit in automaton.find_overlapping_iter(text) {
            match places.last_mut() {
                // A value such as `aaaaaaaa` would otherwise cost a range for each byte of a run.
                Some(last) if hit.start() < last.end => {
                    *last = last.start.min(hit.start())..hit.end()
                }
                _ => places.push(hit.range()),
            }
        }
        places
    }

    fn cut_short(&self, text: &str) -> Option<usize> {
        let text = text.as_bytes();
        ((text.len() + 1).saturating_sub(self.longest)..text.len()).find(|&at| {
            let next = self.forms.partition_point(|form| form.expose().as_bytes() <= &text[at..]);
            self.forms
                .get(next)
                .is_some_and(|form| form.expose().as_bytes().starts_with(&text[at..]))
        })
    }
}

/// What a scan found in a piece of text.
#[derive(Default)]
pub(crate) struct Found {
    pub secrets: Vec<Range<usize>>,
    /// Where a secret starts that more text could complete or extend.
    pub open: Option<usize>,
}

impl Found {
    /// Leaves the secrets sorted by where they start.
    pub fn add(&mut self, other: Self) {
        self.secrets.extend(other.secrets);
        self.secrets.sort_by_key(|range| range.start);
        self.open = self.open.into_iter().chain(other.open).min();
    }
}
