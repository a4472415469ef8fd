//! Key names, as the events that pressing them sends.

use serde_json::json;

use super::page::Command;
use crate::tool::ToolError;

const SHIFT: u8 = 8;

/// The DOM's name, another spelling, the virtual key code, and the text that it types.
const KEYS: &[(&str, &str, u32, &str)] = &[
    ("Enter", "Return", 13, "\r"),
    ("Tab", "Tab", 9, ""),
    ("Escape", "Esc", 27, ""),
    ("Backspace", "Backspace", 8, ""),
    ("Delete", "Del", 46, ""),
    ("Space", " ", 32, " "),
    ("PageUp", "PgUp", 33, ""),
    ("PageDown", "PgDn", 34, ""),
    ("End", "End", 35, ""),
    ("Home", "Home", 36, ""),
    ("ArrowLeft", "Left", 37, ""),
    ("ArrowUp", "Up", 38, ""),
    ("ArrowRight", "Right", 39, ""),
    ("ArrowDown", "Down", 40, ""),
];

/// `chord` is a key, after any modifiers: `Enter`, `a`, `Control+Shift+ArrowLeft`.
pub(super) fn events(chord: &str) -> Result<Vec<Command>, ToolError> {
    let unknown = || {
        let names = KEYS.iter().map(|key| key.0).collect::<Vec<_>>().join(", ");
        ToolError::new(format!(
            "unknown key {chord:?}. Give one character or one of {names}, after any of Control+, \
             Shift+, Alt+ and Meta+"
        ))
    };
    let (mut name, mut modifiers) = (chord, 0);
    while let Some((modifier, rest)) = name.split_once('+').filter(|(held, _)| !held.is_empty()) {
        modifiers |= match modifier.to_lowercase().as_str() {
            "alt" => 1,
            "control" | "ctrl" => 2,
            "meta" | "cmd" => 4,
            "shift" => SHIFT,
            _ => return Err(unknown()),
        };
        name = rest;
    }
    let is = |spelling: &str| spelling.eq_ignore_ascii_case(name);
    let shifted = if modifiers == SHIFT { name.to_uppercase() } else { name.to_owned() };
    let (key, code, number, text) = match KEYS.iter().find(|key| is(key.0) || is(key.1)) {
        Some(&(key, _, number, text)) => {
            (if key == "Space" { " " } else { key }, key.to_owned(), number, text)
        }
        None => {
            let (code, number) = match name.parse::<char>().map_err(|_| unknown())? {
                digit @ '0'..='9' => (format!("Digit{digit}"), digit.into()),
                letter if letter.is_ascii_alphabetic() => {
                    let capital = letter.to_ascii_uppercase();
                    (format!("Key{capital}"), capital.into())
                }
                _ => (String::new(), 0),
            };
            (shifted.as_str(), code, number, shifted.as_str())
        }
    };
    let event = |kind: &str, text: &str| {
        let event = json!({
            "type": kind, "key": key, "code": code, "windowsVirtualKeyCode": number,
            "modifiers": modifiers, "text": text,
        });
        ("Input.dispatchKeyEvent", event)
    };
    let types = !text.is_empty() && modifiers & !SHIFT == 0;
    let down = if types { event("keyDown", text) } else { event("rawKeyDown", "") };
    Ok(vec![down, event("keyUp", "")])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chords_are_read() {
        let down = |chord| events(chord).unwrap().remove(0).1;
        assert_eq!(down("return")["text"], "\r");
        assert_eq!(down("+")["text"], "+");
        assert_eq!(down("Shift+a")["text"], "A");
        let select_all = down("Ctrl+a");
        assert!(select_all["modifiers"] == 2 && select_all["text"] == "");
        assert!(["", "Hyper+a", "Control+", "hello"].iter().all(|chord| events(chord).is_err()));
    }
}
