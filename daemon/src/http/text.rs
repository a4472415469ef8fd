//! Cutting text to size without splitting a character.

use std::borrow::Cow;

/// `text` in at most `max` characters, the last being `…` if any were left out.
pub(super) fn clip(text: &str, max: usize) -> Cow<'_, str> {
    let mut starts = text.char_indices().map(|(start, _)| start).skip(max.saturating_sub(1));
    match (starts.next(), starts.next()) {
        (Some(last), Some(_)) => Cow::Owned(format!("{}…", &text[..last])),
        _ => Cow::Borrowed(text),
    }
}

/// The first `keep` characters of `text`, and a note of how many more there were.
pub(super) fn abridge(text: &str, keep: usize) -> Cow<'_, str> {
    match text.char_indices().nth(keep) {
        Some((end, _)) => Cow::Owned(format!(
            "{}…[{} more characters]",
            &text[..end],
            text[end..].chars().count()
        )),
        None => Cow::Borrowed(text),
    }
}

/// The bytes that `character` takes inside a JSON string.
fn json_width(character: char) -> usize {
    match character {
        '"' | '\\' | '\n' | '\r' | '\t' | '\u{8}' | '\u{c}' => 2,
        ..' ' => 6,
        other => other.len_utf8(),
    }
}

/// The bytes that `text` takes inside a JSON string.
pub(super) fn json_len(text: &str) -> usize {
    text.chars().map(json_width).sum()
}

/// Splits `text` into pieces that each take at most `max` bytes inside a JSON string.
pub(super) fn json_pieces(mut text: &str, max: usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let mut width = 0;
        let over = text.char_indices().find(|&(start, character)| {
            width += json_width(character);
            width > max && start > 0
        });
        let piece;
        (piece, text) = text.split_at(over.map_or(text.len(), |(start, _)| start));
        (!piece.is_empty()).then_some(piece)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_count_characters() {
        assert_eq!([clip("ééé", 3), clip("éééé", 3)], ["ééé", "éé…"]);
        assert_eq!([abridge("ééé", 3), abridge("ééééé", 3)], ["ééé", "ééé…[2 more characters]"]);
    }

    #[test]
    fn pieces_fit_and_lose_nothing() {
        let mut random = fastrand::Rng::with_seed(4);
        let alphabet = ['a', '"', '\\', '\n', '\u{1}', '\u{c}', '\u{7f}', 'é', '語', '🦀'];
        for _ in 0..200 {
            let text: String =
                (0..random.usize(..80)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            let pieces: Vec<_> = json_pieces(&text, 16).collect();
            assert_eq!(pieces.concat(), text);
            assert_eq!(json_len(&text) + 2, serde_json::to_string(&text).unwrap().len());
            assert!(pieces.iter().all(|piece| json_len(piece) <= 16));
        }
    }
}
