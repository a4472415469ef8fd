//! Reads a JSON request body, with errors that name the field at fault.

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use axum::body::Body;
use http::StatusCode;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::error::{ApiError, Result};
use super::text::clip;

pub(super) const MAX_BODY_BYTES: usize = 10_000_000;
/// Parsed, a two-byte value takes a hundred, so the size in bytes alone does not bound memory.
const MAX_VALUES: usize = 250_000;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);
/// Larger bodies take long enough to parse that it would hold up other connections.
const INLINE_PARSE_BYTES: usize = 256 * 1024;

pub(super) fn too_large() -> ApiError {
    let message = format!(
        "The request body is over {MAX_BODY_BYTES} bytes. Send less history or smaller images."
    );
    ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message).code("body_too_large")
}

/// The body as a `T`.
pub(super) async fn read<T: DeserializeOwned>(body: Body) -> Result<T> {
    decode(read_object(body).await?)
}

/// The body as a JSON object, whatever the `Content-Type`. No body at all reads as `{}`.
pub(super) async fn read_object(body: Body) -> Result<Value> {
    let bytes = match tokio::time::timeout(
        BODY_TIMEOUT,
        Limited::new(body, MAX_BODY_BYTES).collect(),
    )
    .await
    {
        Ok(Ok(collected)) => collected.to_bytes(),
        Ok(Err(error)) if error.is::<LengthLimitError>() => return Err(too_large()),
        Ok(Err(error)) => {
            return Err(ApiError::bad_request(format!(
                "The request body could not be read: {error}."
            )));
        }
        Err(_) => {
            let message = format!(
                "The request body did not arrive within {} seconds.",
                BODY_TIMEOUT.as_secs()
            );
            return Err(ApiError::new(StatusCode::REQUEST_TIMEOUT, message).code("request_timeout"));
        }
    };
    if bytes.len() <= INLINE_PARSE_BYTES {
        return parse_object(&bytes);
    }
    tokio::task::spawn_blocking(move || parse_object(&bytes)).await.map_err(ApiError::internal)?
}

fn parse_object(bytes: &[u8]) -> Result<Value> {
    let bytes = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes);
    if bytes.trim_ascii().is_empty() {
        return Ok(Value::Object(Map::new()));
    }
    if count_values(bytes) > MAX_VALUES {
        let message =
            format!("The request body holds over {MAX_VALUES} JSON values. Send less history.");
        return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message).code("body_too_large"));
    }
    match serde_json::from_slice(bytes) {
        Ok(object @ Value::Object(_)) => Ok(object),
        Ok(_) => Err(ApiError::bad_request("The request body must be a JSON object.")),
        Err(error) => {
            // Only a body that fails pays for tracking where.
            let again = serde_path_to_error::deserialize::<_, Value>(
                &mut serde_json::Deserializer::from_slice(bytes),
            );
            let field = again.err().and_then(|tracked| field_name(tracked.path()));
            let cause = error
                .to_string()
                .replace("recursion limit exceeded", "nested more than 127 levels deep")
                .replace("unexpected end of hex escape", "half of a surrogate pair");
            Err(match field {
                Some(field) => ApiError::invalid(field, format!("is not valid JSON: {cause}")),
                None => {
                    ApiError::bad_request(format!("The request body is not valid JSON: {cause}."))
                }
            })
        }
    }
}

/// About how many values a JSON text holds, without building them.
fn count_values(json: &[u8]) -> usize {
    let (mut bytes, mut in_string, mut count) = (json.iter(), false, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => _ = bytes.next(),
            b',' | b'[' | b'{' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}

pub(super) fn decode<'de, T: Deserialize<'de>>(object: impl Deserializer<'de>) -> Result<T> {
    serde_path_to_error::deserialize(object).map_err(|error| {
        let cause = error.inner().to_string();
        let parent = field_name(error.path());
        if let Some(missing) =
            cause.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`'))
        {
            let field =
                parent.map_or_else(|| missing.to_owned(), |parent| format!("{parent}.{missing}"));
            return ApiError::invalid(field, "is required");
        }
        // serde quotes the offending value first, and that can be megabytes long.
        let problem = match cause.rsplit_once(", expected ") {
            Some((_, wanted)) => format!("must be {}", in_json_terms(wanted)),
            None => format!("is not valid: {}", clip(&cause, 200)),
        };
        ApiError::invalid(parent.unwrap_or_else(|| "body".to_owned()), problem)
    })
}

/// serde names what it expected by the Rust type, which means nothing to a client.
fn in_json_terms(wanted: &str) -> &str {
    match wanted {
        "a sequence" => "an array",
        "a map" => "an object",
        "f64" => "a number",
        _ if wanted.starts_with("struct ") => "an object",
        _ => wanted,
    }
}

fn field_name(path: &serde_path_to_error::Path) -> Option<String> {
    let name = path.to_string();
    let name = name.trim_end_matches(['.', '?']);
    (!name.is_empty()).then(|| clip(name, 80).into_owned())
}

/// The truth value of a word such as `yes` or `0`.
pub(super) fn truth(word: &str) -> Option<bool> {
    match word.trim().to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// For `deserialize_with`: a boolean that may also be written as a number or a word.
pub(super) fn flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<bool>, D::Error> {
    let known = match Value::deserialize(deserializer)? {
        Value::Null => return Ok(None),
        Value::Bool(value) => Some(value),
        Value::Number(number) => Some(number.as_f64() != Some(0.0)),
        Value::String(word) => truth(&word),
        Value::Array(_) | Value::Object(_) => None,
    };
    known
        .map(Some)
        .ok_or_else(|| de::Error::invalid_value(de::Unexpected::Other("value"), &"true or false"))
}

/// For `deserialize_with`: a nested struct, which serde would also fill from an array, by position.
pub(super) fn object<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    deserializer.deserialize_any(ObjectOrNull(PhantomData))
}

struct ObjectOrNull<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ObjectOrNull<T> {
    type Value = Option<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(fields)).map(Some)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Deserialize)]
    struct Sample {
        items: Vec<Item>,
        #[serde(default, deserialize_with = "flag")]
        stream: Option<bool>,
    }

    #[derive(Debug, Deserialize)]
    struct Item {
        name: String,
    }

    fn sample(text: &str) -> Result<Sample> {
        parse_object(text.as_bytes()).and_then(decode)
    }

    #[test]
    fn errors_name_the_field() {
        for (text, message) in [
            ("", "`items` is required."),
            (
                r#"{"items": "\ud83d!"}"#,
                "`items` is not valid JSON: half of a surrogate pair at line 1 column 18.",
            ),
            ("[]", "The request body must be a JSON object."),
            (r#"{"items": 3}"#, "`items` must be an array."),
            (r#"{"items": [{"name": "a"}, {"name": 1}]}"#, "`items[1].name` must be a string."),
            (r#"{"items": [{}]}"#, "`items[0].name` is required."),
            (r#"{"items": [], "stream": "perhaps"}"#, "`stream` must be true or false."),
        ] {
            assert_eq!(sample(text).unwrap_err().message(), message, "{text}");
        }
    }

    #[test]
    fn errors_name_no_rust_type() {
        fn refusal<T: DeserializeOwned + std::fmt::Debug>() -> String {
            decode::<T>(Value::from("text")).unwrap_err().message().to_owned()
        }
        assert_eq!(refusal::<f64>(), "`body` must be a number.");
        assert_eq!(refusal::<Item>(), "`body` must be an object.");
        assert_eq!(refusal::<Map<String, Value>>(), "`body` must be an object.");
    }

    #[test]
    fn a_nested_object_may_be_null_but_not_an_array() {
        let name = |text| {
            let item: serde_json::Result<Option<Item>> =
                object(serde_json::from_str::<Value>(text).unwrap());
            item.map(|item| item.map(|item| item.name)).ok()
        };
        assert_eq!(name(r#"{"name": "a"}"#), Some(Some("a".to_owned())));
        assert_eq!(name("null"), Some(None));
        assert_eq!(name(r#"["a"]"#), None);
    }

    #[test]
    fn errors_stay_short_whatever_the_body_holds() {
        let deep = sample(&format!(r#"{{"unknown": {}"#, "[".repeat(100_000))).unwrap_err();
        assert!(
            deep.message().starts_with("`unknown[0]") && deep.message().contains("levels deep"),
            "{deep:?}"
        );
        assert!(deep.message().len() < 300);
        let long = sample(&format!(r#"{{"items": "{}"}}"#, "x".repeat(100_000))).unwrap_err();
        assert_eq!(long.message(), "`items` must be an array.");
    }

    #[test]
    fn punctuation_inside_strings_is_not_counted_as_values() {
        assert_eq!(count_values(br#"{"a,": ["[\",{", "\\", 1]}"#), 4);
    }

    #[test]
    fn a_byte_order_mark_and_loose_booleans_are_read() {
        for (written, read) in
            [("1", true), ("0", false), (r#""Yes""#, true), (r#"" off ""#, false)]
        {
            let parsed = sample(&format!(
                "\u{feff}{{\"items\": [{{\"name\": \"a\"}}], \"stream\": {written}}}"
            ))
            .unwrap();
            assert_eq!((parsed.items[0].name.as_str(), parsed.stream), ("a", Some(read)));
        }
    }
}
