//! Replaces secrets in a stream, wherever its pieces happen to end.

use std::io;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, Input, MatchKind};

use super::Placeholders;

const GAPS: &[u8] = b"\0\t\n\r \",;<>[]{}";

/// Each text to find, and what replaces it.
pub(super) struct Needles {
    finder: AhoCorasick,
    pairs: Vec<(String, String)>,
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
    fn unfinished(&self, text: &[u8], from: usize) -> usize {
        let longest = self.finder.max_pattern_len().saturating_sub(1);
        let earliest = from.max(text.len().saturating_sub(longest));
        let last_gap = text[earliest..].iter().rposition(|byte| self.gaps.contains(byte));
        last_gap.map_or(earliest, |at| earliest + at + 1)
    }
}

/// It holds back only an unfinished word, so a stream of lines or events is not delayed.
pub(crate) struct Scrubber {
    placeholders: Arc<Placeholders>,
    held: Vec<u8>,
}

impl Scrubber {
    pub fn new(placeholders: Arc<Placeholders>) -> Self {
        Self { placeholders, held: Vec::new() }
    }

    /// What can be passed on now. With `is_last` that is all, and the next piece starts afresh.
    pub fn push(&mut self, piece: &[u8], is_last: bool) -> io::Result<Vec<u8>> {
        let needles = self.placeholders.needles()?;
        self.held.extend_from_slice(piece);
        let text = &self.held;
        let safe_end = |from| if is_last { text.len() } else { needles.unfinished(text, from) };
        let (mut clean, mut done, mut end) = (Vec::with_capacity(text.len()), 0, safe_end(0));
        while let Some(found) = needles.finder.find(Input::new(text).range(done..))
            && found.start() < end
        {
            clean.extend_from_slice(&text[done..found.start()]);
            clean.extend_from_slice(needles.pairs[found.pattern().as_usize()].1.as_bytes());
            done = found.end();
            if done > end {
                end = safe_end(done);
            }
        }
        clean.extend_from_slice(&text[done..end]);
        self.held.drain(..end);
        Ok(clean)
    }
}
