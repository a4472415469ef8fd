//! Keeps text from models, commands and files from controlling the terminal.

use std::borrow::Cow;
use std::fmt::Write;

/// Shows control characters as symbols such as `␛`; line feeds and tabs stay.
///
/// Nothing is hidden, so a command that awaits approval reads as it will run. Each character is
/// judged alone, so it does not matter where a stream was cut.
pub fn safe(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\r' if characters.peek() == Some(&'\n') => {}
            '\x7f' => shown.push('␡'),
            _ if !is_unsafe(character) => shown.push(character),
            '\0'..' ' => shown.extend(char::from_u32(0x2400 + u32::from(character))),
            _ => shown.push(char::REPLACEMENT_CHARACTER),
        }
    }
    shown.into()
}

/// [`safe`], with each run of white space as one space.
pub fn one_line(text: &str) -> String {
    safe(&text.split_whitespace().collect::<Vec<_>>().join(" ")).into_owned()
}

/// Escapes what JSON allows bare but terminals obey or line readers split at. The value is the same.
pub(super) fn json(encoded: &str) -> Cow<'_, str> {
    let needs_escape = |c: char| is_unsafe(c) || matches!(c, '\u{2028}' | '\u{2029}');
    if !encoded.contains(needs_escape) {
        return encoded.into();
    }
    let mut escaped = String::with_capacity(encoded.len());
    for character in encoded.chars() {
        if needs_escape(character) {
            let _ = write!(escaped, "\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped.into()
}

fn is_unsafe(character: char) -> bool {
    let reorders_text = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders_text || (character.is_control() && !matches!(character, '\n' | '\t'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_become_visible() {
        assert_eq!(safe("a\x1b[2Jb\x07\rc\u{9b}\u{202e}\x7f"), "a␛[2Jb␇␍c��␡");
        assert_eq!(safe("näive\t日本\r\n"), "näive\t日本\n");
    }

    #[test]
    fn escaped_json_keeps_its_value() {
        let text = "é\u{9b}\u{2028}\x1b\x7f";
        let encoded = serde_json::to_string(text).unwrap();
        assert_eq!(json(&encoded), r#""é\u009b\u2028\u001b\u007f""#);
        assert_eq!(serde_json::from_str::<String>(&json(&encoded)).unwrap(), text);
    }
}
