//! Servers written in Python or JavaScript can cut an emoji in two, and send `\ud83d` alone.

use std::borrow::Cow;

const ESCAPE_LENGTH: usize = 6;

/// JSON text with U+FFFD for each escape that is half of a surrogate pair.
pub(super) fn replace_lone(json: &str) -> Cow<'_, str> {
    let mut result = Cow::Borrowed(json);
    let mut at = 0;
    while let Some(offset) = json[at..].find('\\') {
        at += offset;
        at = match (code_unit(json, at), code_unit(json, at + ESCAPE_LENGTH)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => at + 2 * ESCAPE_LENGTH,
            (Some(0xD800..=0xDFFF), _) => {
                result.to_mut().replace_range(at..at + ESCAPE_LENGTH, "\\ufffd");
                at + ESCAPE_LENGTH
            }
            _ if json[at..].starts_with("\\\\") => at + 2,
            _ => at + 1,
        };
    }
    result
}

fn code_unit(json: &str, at: usize) -> Option<u16> {
    u16::from_str_radix(json.get(at..at + ESCAPE_LENGTH)?.strip_prefix("\\u")?, 16).ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_halves_are_replaced() {
        let json = r#""\ud83d \ud83d\ud83d\ude00 \uDE00é \\ud83d \n\ud83d""#;
        let text: String = serde_json::from_str(&super::replace_lone(json)).unwrap();
        assert_eq!(text, "\u{fffd} \u{fffd}😀 \u{fffd}é \\ud83d \n\u{fffd}");
    }
}
