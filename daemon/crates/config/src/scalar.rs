//! Values as words: reading what people type, and writing what Python Hermes prints.

use std::fmt::Write;

use serde_json::{Number, Value};

/// The boolean that `text` spells, in any case: `true`, `yes`, `on` or `1`, or their opposites.
pub fn parse_bool(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

/// The boolean, null or number that `word` spells, if any.
pub(crate) fn from_word(word: &str) -> Option<Value> {
    match word.trim().to_ascii_lowercase().as_str() {
        "null" | "none" | "~" => Some(Value::Null),
        word => number(word).or_else(|| parse_bool(word).map(Value::Bool)),
    }
}

/// A decimal number. One that would lose digits is not taken for a number.
fn number(word: &str) -> Option<Value> {
    if !word.split('_').all(|part| !part.is_empty()) {
        return None;
    }
    let digits = word.replace('_', "");
    if let Ok(whole) = digits.parse::<i128>() {
        return Number::from_i128(whole).map(Value::Number);
    }
    let float: f64 = digits.parse().ok()?;
    let significant = |text: &str| {
        let mantissa = text.split('e').next().unwrap_or_default();
        mantissa.replace(['.', '-', '+'], "").trim_matches('0').to_owned()
    };
    let exact =
        digits.contains(['.', 'e']) && significant(&digits) == significant(&format!("{float:e}"));
    Number::from_f64(float).filter(|_| exact).map(Value::Number)
}

/// Whether it is null, blank text, or an empty list or map.
pub(crate) fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// A scalar as text.
pub(crate) fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

/// A value as an environment variable holds it.
pub(crate) fn variable_text(value: &Value) -> String {
    match value {
        Value::Array(_) | Value::Object(_) => ascii(&spaced_json(value)),
        _ => python_text(value),
    }
}

/// A value as Python prints it: `True`, `None`, `['file', 'web']`.
pub(crate) fn python_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        _ => one_line(value, &|scalar| match scalar {
            Value::Null => "None".to_owned(),
            Value::Bool(true) => "True".to_owned(),
            Value::Bool(false) => "False".to_owned(),
            Value::String(text) => python_quoted(text),
            other => other.to_string(),
        }),
    }
}

/// JSON on one line, with a space after each comma and colon.
pub(crate) fn spaced_json(value: &Value) -> String {
    one_line(value, &Value::to_string)
}

pub(crate) fn one_line(value: &Value, scalar: &dyn Fn(&Value) -> String) -> String {
    match value {
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(|item| one_line(item, scalar)).collect();
            format!("[{}]", items.join(", "))
        }
        Value::Object(entries) => {
            let entry = |(key, item): (&String, &Value)| {
                format!("{}: {}", scalar(&key.as_str().into()), one_line(item, scalar))
            };
            format!("{{{}}}", entries.iter().map(entry).collect::<Vec<_>>().join(", "))
        }
        _ => scalar(value),
    }
}

fn python_quoted(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('\n', "\\n");
    if text.contains('\'') && !text.contains('"') {
        format!("\"{escaped}\"")
    } else {
        format!("'{}'", escaped.replace('\'', "\\'"))
    }
}

fn ascii(json: &str) -> String {
    json.encode_utf16().fold(String::new(), |mut out, unit| {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => out.push(byte.into()),
            _ => drop(write!(out, "\\u{unit:04x}")),
        }
        out
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn words_become_the_values_they_spell() {
        for (word, value) in [
            ("YES", json!(true)),
            ("off", json!(false)),
            ("None", json!(null)),
            ("-5", json!(-5)),
            ("+5", json!(5)),
            (" 5", json!(5)),
            ("1_000", json!(1000)),
            ("007", json!(7)),
            ("1.10", json!(1.1)),
            (".5", json!(0.5)),
            ("1.", json!(1.0)),
            ("1e3", json!(1000.0)),
        ] {
            assert_eq!(from_word(word), Some(value), "{word}");
        }
    }

    #[test]
    fn other_words_and_numbers_that_would_lose_digits_stay_text() {
        let long = ["0.12345678901234567890123", "12345678901234567890123"];
        for word in
            ["inf", "nan", "0x10", "y", "1.2.3", "a,b", "", "_1", "1e999"].iter().chain(&long)
        {
            assert_eq!(from_word(word), None, "{word}");
        }
    }

    #[test]
    fn values_print_as_python_hermes_prints_them() {
        let value = json!({"a": ["é", true, null]});
        assert_eq!(python_text(&value), "{'a': ['é', True, None]}");
        assert_eq!(variable_text(&value), r#"{"a": ["\u00e9", true, null]}"#);
    }
}
