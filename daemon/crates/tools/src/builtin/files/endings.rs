//! Edits are found in text with plain line feeds, and made in the text as it is.

use std::ops::Range;

/// A replacement in the text that [`plain`] gives.
#[derive(Debug, PartialEq)]
pub(super) struct Edit {
    pub range: Range<usize>,
    pub text: String,
}

pub(crate) fn plain(text: &str) -> String {
    text.replace("\r\n", "\n")
}

/// Makes sorted, separate `edits`. A new line ends like the line on which its edit starts.
pub(super) fn apply(raw: &str, edits: &[Edit]) -> String {
    let plain = plain(raw);
    let returns: Vec<usize> =
        raw.match_indices("\r\n").enumerate().map(|(earlier, (at, _))| at - earlier).collect();
    let in_raw = |at: usize| at + returns.partition_point(|&feed| feed < at);
    let (mut result, mut done) = (String::with_capacity(raw.len()), 0);
    for edit in edits {
        // What the edit leaves as it was keeps its own line endings.
        let old = &plain[edit.range.clone()];
        let head = common_bytes(old.chars(), edit.text.chars());
        let tail = common_bytes(old[head..].chars().rev(), edit.text[head..].chars().rev());
        let (start, text) = (edit.range.start + head, &edit.text[head..edit.text.len() - tail]);
        result.push_str(&raw[done..in_raw(start)]);
        let own_feed =
            || plain[start..].find('\n').map(|at| start + at).or_else(|| plain.rfind('\n'));
        if text.contains('\n') && own_feed().is_some_and(|at| returns.binary_search(&at).is_ok()) {
            result.push_str(&text.replace('\n', "\r\n"));
        } else {
            result.push_str(text);
        }
        done = in_raw(edit.range.end - tail);
    }
    result + &raw[done..]
}

fn common_bytes(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
}

/// `content` for a file that held `old`: with CRLF if most lines had it and it has none itself.
pub(super) fn like(old: &str, content: &str) -> String {
    let mostly_crlf = old.matches("\r\n").count() * 2 > old.matches('\n').count();
    if mostly_crlf && !content.contains('\r') {
        content.replace('\n', "\r\n")
    } else {
        content.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replaced(raw: &str, old: &str, new: &str) -> String {
        let at = plain(raw).find(old).unwrap();
        apply(raw, &[Edit { range: at..at + old.len(), text: new.into() }])
    }

    #[test]
    fn every_line_keeps_its_ending() {
        assert_eq!(replaced("a\r\nb\r\nc", "b", "x\ny"), "a\r\nx\r\ny\r\nc");
        assert_eq!(replaced("a\r\nb", "b", "b\nc"), "a\r\nb\r\nc");
        assert_eq!(replaced("a\r\nb\nc\r\n", "a\nb\nc\n", "a\nB\nc\n"), "a\r\nB\nc\r\n");
        assert_eq!(replaced("a\r\nb\r\nc\r\n", "b\n", ""), "a\r\nc\r\n");
        assert_eq!(replaced("é\nb\r\n", "é", "è\nx"), "è\nx\nb\r\n");
    }

    #[test]
    fn a_rewritten_file_keeps_crlf() {
        assert_eq!(like("a\r\n", "x\ny\n"), "x\r\ny\r\n");
        assert_eq!(like("a\r\n", "x\r\ny\n"), "x\r\ny\n");
        assert_eq!(like("a\n", "x\n"), "x\n");
    }
}
