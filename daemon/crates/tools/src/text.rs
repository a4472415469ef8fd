//! Shortening text without splitting a character.

use std::borrow::Cow;

/// The start and end of `text`, about `max_bytes` in all, around a note of what is left out.
pub fn head_and_tail(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return Cow::Borrowed(text);
    }
    let head = text.floor_char_boundary(max_bytes * 2 / 5);
    let tail = text.ceil_char_boundary(text.len() - max_bytes * 3 / 5);
    Cow::Owned(format!("{}\n[{} bytes left out]\n{}", &text[..head], tail - head, &text[tail..]))
}

/// `text` on one line of at most `max_chars`.
pub fn one_line(text: &str, max_chars: usize) -> String {
    let mut chars =
        text.split_whitespace().flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1);
    let mut line: String = chars.by_ref().take(max_chars).collect();
    if chars.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

/// At most `limit` characters of `text` from `offset` on, and the offset of the rest, if any.
pub(crate) fn window(text: &str, offset: usize, limit: usize) -> (&str, Option<usize>) {
    let byte = |text: &str, chars| text.char_indices().nth(chars).map(|(index, _)| index);
    let rest = &text[byte(text, offset).unwrap_or(text.len())..];
    byte(rest, limit).map_or((rest, None), |end| (&rest[..end], Some(offset + limit)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(head_and_tail("€€€€€€", 10), "€\n[9 bytes left out]\n€€");
        assert_eq!(head_and_tail("short", 5), "short");
        assert_eq!(one_line(" é\n\té é ", 5), "é é é");
        assert_eq!(one_line("é é é é", 5), "é é …");
    }

    #[test]
    fn windows_count_characters() {
        assert_eq!(window("é€abc", 0, 2), ("é€", Some(2)));
        assert_eq!(window("é€abc", 2, 3), ("abc", None));
        assert_eq!(window("é€abc", usize::MAX, 3), ("", None));
    }
}
