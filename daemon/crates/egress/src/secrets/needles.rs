//! The texts that a stream is searched for.

use std::io;

use aho_corasick::{AhoCorasick, MatchKind};

const GAPS: &[u8] = b"\0\t\n\r \",;<>[]{}";

/// Each text to find, and what replaces it.
pub(super) struct Needles {
    pub(super) finder: AhoCorasick,
    pub(super) pairs: Vec<(String, String)>,
    /// The bytes that end a word: those of [`GAPS`] that are in no needle.
    gaps: Vec<u8>,
}

impl Needles {
    pub fn new(pairs: impl Iterator<Item = (String, String)>) -> io::Result<Self> {
        let pairs: Vec<_> = pairs.filter(|(needle, _)| !needle.is_empty()).collect();
        let mut builder = AhoCorasick::builder();
        builder.match_kind(MatchKind::LeftmostLongest);
        let finder = builder.build(pairs.iter().map(|it| &it.0)).map_err(io::Error::other)?;
        let is_unused = |gap: &u8| pairs.iter().all(|it| !it.0.as_bytes().contains(gap));
        let gaps = GAPS.iter().copied().filter(is_unused).collect();
        Ok(Self { finder, pairs, gaps })
    }

    /// Where the last word of `text` starts, or as much of it as could grow into a needle.
    ///
    /// Holding back only true starts of a secret would let a command guess it byte by byte, from
    /// where the pieces of a reply end.
    pub(super) fn unfinished(&self, text: &[u8], from: usize) -> usize {
        let longest = self.finder.max_pattern_len().saturating_sub(1);
        let earliest = from.max(text.len().saturating_sub(longest));
        let last_gap = text[earliest..].iter().rposition(|byte| self.gaps.contains(byte));
        last_gap.map_or(earliest, |at| earliest + at + 1)
    }
}
