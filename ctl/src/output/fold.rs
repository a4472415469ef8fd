//! Breaks a message between words, where the terminal would break it inside one.

use unicode_width::UnicodeWidthStr;

/// `text` in lines of at most `width` columns, the first of which has `taken` in use already.
///
/// What stands in backticks is never broken, so that a command can be copied.
pub fn fold(text: &str, width: usize, taken: usize) -> String {
    let mut folded = String::new();
    let mut column = taken;
    for line in text.split_inclusive('\n') {
        let mut quoted = false;
        let words = line.split_inclusive(|character| {
            quoted ^= character == '`';
            character == ' ' && !quoted
        });
        for (index, word) in words.enumerate() {
            if index > 0 && column + word.trim_end().width() > width && !word.trim().is_empty() {
                folded.truncate(folded.trim_end_matches(' ').len());
                folded.push('\n');
                column = 0;
            }
            folded += word;
            column += word.width();
        }
        column = 0;
    }
    folded
}

#[cfg(test)]
mod tests {
    use super::fold;

    #[test]
    fn lines_break_between_words_and_never_inside_a_command() {
        assert_eq!(fold("one two three\n  four five", 12, 5), "one two\nthree\n  four five");
        assert_eq!(
            fold("run `hermesctl config check` now", 12, 0),
            "run\n`hermesctl config check`\nnow"
        );
    }
}
