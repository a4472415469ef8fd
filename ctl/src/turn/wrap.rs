//! Breaks streamed prose between words, where the terminal would break it inside one.

use std::mem::take;

use unicode_width::UnicodeWidthStr;

/// A longer word is let through as it comes: it is an address, or a script without spaces.
const LONGEST_HELD_WORD: usize = 30;

#[derive(Default)]
pub struct Wrap {
    column: usize,
    /// The white space before `word`.
    gap: String,
    word: String,
    /// Code stays as it is, so that it can be copied.
    in_fence: bool,
    is_indented: bool,
}

impl Wrap {
    /// What can be printed now. The last word waits for its end.
    pub fn push(&mut self, text: &str, width: usize) -> String {
        let mut ready = String::new();
        for character in text.chars() {
            match character {
                '\n' => {
                    ready += &self.flush(width);
                    ready += &take(&mut self.gap);
                    ready.push('\n');
                    self.start_line();
                }
                ' ' | '\t' => {
                    ready += &self.flush(width);
                    self.gap.push(character);
                }
                _ => {
                    self.word.push(character);
                    if self.word.len() > LONGEST_HELD_WORD {
                        ready += &self.flush(width);
                    }
                }
            }
        }
        ready
    }

    /// Gives up the word that is waiting.
    pub fn flush(&mut self, width: usize) -> String {
        if self.word.is_empty() {
            return String::new();
        }
        let (gap, word) = (take(&mut self.gap), take(&mut self.word));
        if self.column == 0 {
            self.in_fence ^= word.starts_with("```");
            self.is_indented = gap.len() >= 4 || gap.contains('\t');
        }
        let end = self.column + gap.len() + word.width();
        let can_break = self.column > 0 && !gap.is_empty() && !self.in_fence && !self.is_indented;
        if end > width && can_break {
            self.column = word.width();
            return format!("\n{word}");
        }
        self.column = end;
        gap + &word
    }

    /// Something else has moved the cursor to the start of a line.
    pub fn start_line(&mut self) {
        self.column = 0;
        self.gap.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_breaks_between_words_however_it_is_cut_and_code_stays() {
        let code = "\n```sh\nrm one two three \n```\n    four five six seven\n";
        let text = format!("one two three four{code}one two three");
        for size in 1..8 {
            let mut wrap = Wrap::default();
            let pieces = text.as_bytes().chunks(size).map(|piece| str::from_utf8(piece).unwrap());
            let wrapped: String = pieces.map(|piece| wrap.push(piece, 10)).collect();
            assert_eq!(
                wrapped + &wrap.flush(10),
                format!("one two\nthree four{code}one two\nthree")
            );
        }
    }
}
