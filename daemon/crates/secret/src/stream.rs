//! Masking for text that arrives in pieces, which may split a secret or a character.

use crate::mask::replace;
use crate::{Masker, shapes};

/// Gives, in pieces, the text that [`Masker::mask`] gives for the whole.
///
/// It holds back only what may be the start of a secret. Invalid UTF-8 becomes U+FFFD.
pub struct StreamMasker {
    masker: Masker,
    cut_character: Vec<u8>,
    held: String,
    /// Bytes at the start of `held` that a mask already given out stands for.
    covered: usize,
    after_word: bool,
}

impl StreamMasker {
    pub(crate) fn new(masker: Masker) -> Self {
        Self {
            masker,
            cut_character: Vec::new(),
            held: String::new(),
            covered: 0,
            after_word: false,
        }
    }

    /// Takes the next piece and returns the text that is now safe to show.
    pub fn push(&mut self, piece: impl AsRef<[u8]>) -> String {
        let mut bytes = std::mem::take(&mut self.cut_character);
        bytes.extend_from_slice(piece.as_ref());
        let cut = bytes.utf8_chunks().last().map_or(0, |chunk| {
            let unfinished =
                str::from_utf8(chunk.invalid()).is_err_and(|e| e.error_len().is_none());
            if unfinished { chunk.invalid().len() } else { 0 }
        });
        self.cut_character = bytes.split_off(bytes.len() - cut);
        self.held.push_str(&String::from_utf8_lossy(&bytes));

        let found = shapes::scan(&self.held, self.after_word);
        let open = found.open.into_iter().chain(self.masker.cut_value(&self.held)).min();
        self.release(open.unwrap_or(self.held.len()), found)
    }

    /// Ends the stream and returns what was held back. The masker can then start another.
    pub fn finish(&mut self) -> String {
        self.held.push_str(&String::from_utf8_lossy(&std::mem::take(&mut self.cut_character)));
        let rest = self.release(self.held.len(), shapes::scan(&self.held, self.after_word));
        self.after_word = false;
        rest
    }

    fn release(&mut self, length: usize, found: shapes::Found) -> String {
        let secrets = self.masker.with_values(&self.held, found.keys);
        let released = &self.held[..length];
        let (masked, covered) = replace(released, &secrets, self.covered);
        self.covered = covered;
        self.after_word = released.bytes().last().map_or(self.after_word, shapes::is_key_byte);
        self.held.drain(..length);
        masked
    }
}
