//! What an unquoted scalar means in YAML 1.1.

use serde_json::{Number, Value};

pub(super) fn resolve(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        _ => {
            number(text).map(Value::Number).or_else(|| boolean(text)).unwrap_or_else(|| text.into())
        }
    }
}

/// `yes`, `Yes` and `YES` are booleans, but `yEs` is text.
fn boolean(text: &str) -> Option<Value> {
    let is_cased =
        !text.contains(char::is_lowercase) || !text.chars().skip(1).any(char::is_uppercase);
    crate::parse_bool(text).filter(|_| is_cased && text.trim() == text).map(Value::Bool)
}

fn number(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !unsigned
        .starts_with(|first: char| first.is_ascii_digit() || first == '.' && unsigned == text)
    {
        return None;
    }
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let digits = unsigned.replace('_', "");
    if digits.contains('.') {
        Number::from_f64(f64::from(sign) * float(&digits)?)
    } else {
        Number::from_i128(i128::from(sign) * i128::from(integer(&digits)?))
    }
}

fn integer(digits: &str) -> Option<u64> {
    if digits.contains('+') {
        return None;
    }
    if let Some(hexadecimal) = digits.strip_prefix("0x") {
        u64::from_str_radix(hexadecimal, 16).ok()
    } else if let Some(binary) = digits.strip_prefix("0b") {
        u64::from_str_radix(binary, 2).ok()
    } else if digits.starts_with('0') {
        u64::from_str_radix(digits, 8).ok()
    } else {
        base_sixty(digits)
    }
}

/// `12:30` is 750.
fn base_sixty(digits: &str) -> Option<u64> {
    let mut parts = digits.split(':');
    let first = parts.next()?.parse().ok()?;
    parts.try_fold(first, |total: u64, part| {
        let digit = part.parse().ok().filter(|&digit| digit < 60 && part.len() <= 2)?;
        total.checked_mul(60)?.checked_add(digit)
    })
}

fn float(digits: &str) -> Option<f64> {
    let (whole, fraction) = digits.split_once('.')?;
    if whole.contains(':') {
        return format!("{}.{fraction}", base_sixty(whole)?).parse().ok();
    }
    let unsigned_exponent = digits
        .split_once(['e', 'E'])
        .is_some_and(|(_, exponent)| !exponent.starts_with(['-', '+']));
    digits.parse().ok().filter(|_| !unsigned_exponent)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn scalars_mean_what_they_mean_to_pyyaml() {
        let numbers =
            [("0755", 493), ("1_000", 1000), ("12:30", 750), ("0x1f", 31), ("-5", -5), ("0", 0)];
        for (text, number) in numbers {
            assert_eq!(super::resolve(text), json!(number), "{text}");
        }
        assert_eq!(super::resolve("1.5e+3"), json!(1500.0));
        assert_eq!(super::resolve("Off"), json!(false));
        for text in ["1e3", "1.5e3", "0o755", "090", "y", "1.2.3", "8080:80", ".", "oFF"] {
            assert_eq!(super::resolve(text), json!(text));
        }
    }
}
