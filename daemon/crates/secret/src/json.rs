//! Masks the secrets in a JSON value.

use std::borrow::Cow;

use serde_json::Value;

use crate::Masker;

/// Before it is serialised: escaping would hide a value from an exact match.
pub fn mask_json(value: &mut Value, masker: &Masker) {
    match value {
        Value::String(text) => {
            if let Cow::Owned(masked) = masker.mask(text) {
                *text = masked;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| mask_json(item, masker)),
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| mask_json(field, masker));
            // A server or a page chooses the names in its structured data too.
            if fields.keys().any(|name| masker.mask(name) != *name) {
                let masked = |(name, field): (String, Value)| (masker.mask(&name).into(), field);
                *fields = std::mem::take(fields).into_iter().map(masked).collect();
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::MASK;

    #[test]
    fn a_secret_that_json_would_escape_is_masked_in_values_and_names() {
        let secret = "made\"up\\value";
        let mut value = json!({"rows": [{"text": format!("x {secret} y"), secret: 1}]});
        mask_json(&mut value, &Masker::new([secret]));
        assert_eq!(value["rows"][0], json!({"text": format!("x {MASK} y"), MASK: 1}));
    }
}
