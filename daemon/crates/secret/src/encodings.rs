//! The other spellings in which ordinary programs print a secret.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};

/// Gives a character's replacement, if it has one.
type Escape = fn(char) -> Option<String>;

const ESCAPES: &[Escape] = &[
    // Shells: "...", '...' in two ways, $'...' in a UTF-8 and in the C locale, and `printf %q`.
    |c| backslash(c, "\"\\$`"),
    |c| (c == '\'').then(|| r"'\''".into()),
    |c| (c == '\'').then(|| r#"'"'"'"#.into()),
    |c| backslash(c, "'\\").or_else(|| control(c)),
    |c| backslash(c, "'\\").or_else(|| control(c)).or_else(|| octal(c)),
    |c| backslash(c, " !\"$&'()*,;<>?[\\]^`{|}"),
    // JSON: as most write it, then as Python, PHP and Go do.
    json,
    |c| json(c).or_else(|| (!c.is_ascii()).then(|| unicode(c))),
    |c| json(c).or_else(|| backslash(c, "/")).or_else(|| (!c.is_ascii()).then(|| unicode(c))),
    |c| json(c).or_else(|| "<>&".contains(c).then(|| unicode(c))),
    // URLs: by RFC 3986 in either case, as a path, and as JavaScript does.
    |c| percent(c, "-._~"),
    |c| percent(c, "-._~").map(|escaped| escaped.to_lowercase()),
    |c| percent(c, "-._~/"),
    |c| percent(c, "-._~!*'()"),
    // Forms: as Python and as browsers encode them.
    |c| if c == ' ' { Some("+".into()) } else { percent(c, "-._~") },
    |c| if c == ' ' { Some("+".into()) } else { percent(c, "-._*") },
];

/// `value` itself, and each form in which an ordinary program may print it.
pub fn spellings(value: &str) -> impl Iterator<Item = String> {
    std::iter::once(value.to_owned()).chain(escaped(value)).chain(base64(value))
}

/// Each escaped form that differs from `value`.
pub(crate) fn escaped(value: &str) -> impl Iterator<Item = String> {
    let is_plain = value.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._".contains(&b));
    let escapes = if is_plain { &[] } else { ESCAPES };
    let apply = move |escape: &Escape| -> String {
        value.chars().map(|c| escape(c).unwrap_or_else(|| c.into())).collect()
    };
    escapes.iter().map(apply).filter(move |form| form != value)
}

/// The base64 characters that depend on `value` alone, for each of the three offsets that it can
/// have in a longer text such as `user:password`.
pub(crate) fn base64(value: &str) -> impl Iterator<Item = String> {
    (0..3usize).flat_map(move |offset| {
        let shifted = [&[0; 2][..offset], value.as_bytes()].concat();
        let own = (offset * 8).div_ceil(6)..shifted.len() * 8 / 6;
        [STANDARD_NO_PAD, URL_SAFE_NO_PAD].map(|engine| engine.encode(&shifted)[own.clone()].into())
    })
}

fn backslash(c: char, special: &str) -> Option<String> {
    special.contains(c).then(|| format!("\\{c}"))
}

fn control(c: char) -> Option<String> {
    matches!(c, '\n' | '\r' | '\t').then(|| c.escape_default().collect())
}

fn json(c: char) -> Option<String> {
    backslash(c, "\"\\").or_else(|| control(c)).or_else(|| (c < ' ').then(|| unicode(c)))
}

fn unicode(c: char) -> String {
    c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
}

fn octal(c: char) -> Option<String> {
    (!c.is_ascii()).then(|| c.to_string().bytes().map(|byte| format!("\\{byte:03o}")).collect())
}

fn percent(c: char, safe: &str) -> Option<String> {
    let is_safe = c.is_ascii_alphanumeric() || safe.contains(c);
    (!is_safe).then(|| c.to_string().bytes().map(|byte| format!("%{byte:02X}")).collect())
}
