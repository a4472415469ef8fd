//! Writes values so that YAML 1.1 and 1.2 readers both read them back.

use std::fmt::Write;

use serde_json::Value;

use super::plain;
use crate::scalar;

/// `value` in block style, with a final newline.
pub(crate) fn block(value: &Value) -> String {
    lines(value).into_iter().map(|line| line + "\n").collect()
}

/// `value` on one line, fit for use inside brackets.
pub(super) fn flow(value: &Value) -> String {
    scalar::one_line(value, &|leaf| match leaf {
        Value::String(text) => string(text, true),
        _ => inline(leaf),
    })
}

fn has_lines(value: &Value) -> bool {
    value.as_array().is_some_and(|items| !items.is_empty())
        || value.as_object().is_some_and(|entries| !entries.is_empty())
}

fn lines(value: &Value) -> Vec<String> {
    let mut out = Vec::new();
    match value {
        Value::Array(items) if has_lines(value) => {
            for (index, line) in items.iter().flat_map(|item| lines(item).into_iter().enumerate()) {
                out.push(format!("{} {line}", if index == 0 { '-' } else { ' ' }));
            }
        }
        Value::Object(entries) if has_lines(value) => {
            for (name, item) in entries {
                if has_lines(item) {
                    out.push(format!("{}:", string(name, false)));
                    out.extend(lines(item).into_iter().map(|line| format!("  {line}")));
                } else {
                    out.push(format!("{}: {}", string(name, false), inline(item)));
                }
            }
        }
        _ => out.push(inline(value)),
    }
    out
}

fn inline(value: &Value) -> String {
    let json = value.to_string();
    match (value, json.split_once('e')) {
        (Value::String(text), _) => string(text, false),
        // YAML 1.1 wants a point and a signed exponent.
        (Value::Number(_), Some((mantissa, exponent))) => {
            let point = if mantissa.contains('.') { "" } else { ".0" };
            let sign = if exponent.starts_with(['-', '+']) { "" } else { "+" };
            format!("{mantissa}{point}e{sign}{exponent}")
        }
        _ => json,
    }
}

fn needs_escape(next: char) -> bool {
    next.is_control()
        || matches!(next, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn string(text: &str, in_flow: bool) -> String {
    if text.contains(needs_escape) {
        double_quoted(text)
    } else if is_plain(text) && !(in_flow && text.contains([',', '[', ']', '{', '}', ':', '?'])) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', "''"))
    }
}

fn is_plain(text: &str) -> bool {
    let structural = text.starts_with(|first| "-?:,[]{}#&*!|>'\"%@`".contains(first))
        || text.starts_with("...")
        || text.ends_with(':')
        || text.contains(": ")
        || text.contains(" #")
        || text.trim() != text;
    !structural && plain::resolve(text).is_string() && !has_another_type(text)
}

/// Whether some reader takes it for a number, a date or a keyword.
fn has_another_type(text: &str) -> bool {
    let word = text.trim_start_matches('+').replace('_', "").to_ascii_lowercase();
    let is_date = word
        .split_once('-')
        .is_some_and(|(year, _)| year.len() == 4 && year.parse::<u16>().is_ok());
    is_date
        || word.parse::<f64>().is_ok()
        || ["0x", "0o", "0b"].iter().any(|base| word.starts_with(base))
        || word.contains(':')
            && word.chars().all(|next| next.is_ascii_digit() || ":.".contains(next))
        || ["y", "n", "=", "<<", ".", ".inf", ".nan"].contains(&word.as_str()) && text != "."
}

fn double_quoted(text: &str) -> String {
    let mut out = String::from('"');
    for next in text.chars() {
        match next {
            '"' | '\\' => out.extend(['\\', next]),
            '\n' => out.push_str("\\n"),
            '\t' => out.push_str("\\t"),
            _ if needs_escape(next) => drop(write!(out, "\\u{:04x}", u32::from(next))),
            _ => out.push(next),
        }
    }
    out + "\""
}
