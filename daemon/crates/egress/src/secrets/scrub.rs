//! Replaces secrets in a stream, wherever its pieces happen to end.

use std::io;
use std::sync::Arc;

use aho_corasick::Input;

use super::Placeholders;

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
