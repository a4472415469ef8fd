//! Reads a JSON request body, whatever its `Content-Type`. No body at all reads as `{}`.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequest, Request};
use http::StatusCode;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::decode::{decode, field_name};
use super::error::{ApiError, Result};
use super::headers::IDEMPOTENCY_KEY;
use super::ignored::Ignored;
use super::memory::{Budget, Lease};
use super::upload;

/// Parsed, a two-byte value takes a hundred, so the size in bytes alone does not bound memory.
const MAX_VALUES: usize = 250_000;
const BYTES_PER_VALUE: usize = 128;

/// The type of a route's body: both its parser and its schema.
pub(super) trait Payload: DeserializeOwned + ToSchema + Send + 'static {
    /// Looks at the JSON before it is decoded.
    fn check(_body: &Value) -> Result<()> {
        Ok(())
    }

    /// The fields that the schema lists, but whose value here has no effect.
    fn ineffective(&self) -> Vec<&'static str> {
        Vec::new()
    }
}

/// A body that has not been read, so that a handler can refuse the request first.
pub(super) struct JsonBody {
    body: Body,
    memory: Arc<Budget>,
    ignored: Ignored,
    has_idempotency_key: bool,
}

/// A body that has been read.
pub(super) struct Received {
    /// If there is an idempotency key: a hash that ignores spacing and the order of keys.
    pub hash: Option<Sha256>,
    pub ignored: Ignored,
    /// Keep this for as long as the request's content is in memory.
    _leases: Vec<Lease>,
}

impl<S: Sync> FromRequest<S> for JsonBody {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let (mut parts, body) = request.into_parts();
        let (memory, ignored) = (parts.extensions.remove().zip(parts.extensions.remove()))
            .ok_or_else(|| ApiError::internal("a request did not pass the gate"))?;
        let has_idempotency_key = parts.headers.contains_key(IDEMPOTENCY_KEY);
        Ok(Self { body, memory, ignored, has_idempotency_key })
    }
}

impl JsonBody {
    pub async fn read<T: Payload>(self) -> Result<(T, Received)> {
        let Self { body, memory, ignored, has_idempotency_key } = self;
        let (bytes, lease) = upload::receive(body, &memory).await?;
        let is_small = lease.is_none();
        let permit = if is_small { None } else { memory.parse_permit().await };
        let parse = move || {
            let _permit = permit;
            let (mut object, values) = parse_object(&bytes)?;
            drop(bytes);
            let mut leases = Vec::from_iter(lease);
            if !is_small {
                leases.push(memory.count(values * BYTES_PER_VALUE, Default::default()));
                leases.iter().for_each(Lease::keep);
            }
            T::check(&object)?;
            ignored.add_unlisted::<T>(&object);
            // The hash is stored with runs, so its recipe must not change.
            let hash = has_idempotency_key.then(|| {
                object.sort_all_objects();
                Sha256::new().chain_update(object.to_string())
            });
            let payload: T = decode(object)?;
            payload.ineffective().into_iter().for_each(|field| ignored.add(field));
            Ok((payload, Received { hash, ignored, _leases: leases }))
        };
        if is_small {
            return parse();
        }
        tokio::task::spawn_blocking(parse).await.map_err(ApiError::internal)?
    }
}

/// The object, and about how many values it holds.
fn parse_object(bytes: &[u8]) -> Result<(Value, usize)> {
    let bytes = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes);
    if bytes.trim_ascii().is_empty() {
        return Ok((Value::Object(Map::new()), 0));
    }
    let values = count_values(bytes);
    if values > MAX_VALUES {
        let message =
            format!("The request body holds over {MAX_VALUES} JSON values. Send less history.");
        return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message).code("body_too_large"));
    }
    match serde_json::from_slice(bytes) {
        Ok(object @ Value::Object(_)) => Ok((object, values)),
        Ok(_) => Err(ApiError::bad_request("The request body must be a JSON object.")),
        Err(error) => Err(syntax_error(bytes, &error)),
    }
}

fn syntax_error(bytes: &[u8], error: &serde_json::Error) -> ApiError {
    const MAX_DEPTH: usize = 127;
    // Only a body that fails pays for tracking where.
    let again = serde_path_to_error::deserialize::<_, Value>(
        &mut serde_json::Deserializer::from_slice(bytes),
    );
    let path = again.as_ref().err().map(|tracked| tracked.path());
    let (line, column) = (error.line(), error.column());
    let line_text = bytes.split(|byte| *byte == b'\n').nth(line.saturating_sub(1));
    let read = line_text.and_then(|text| text.get(..column)).unwrap_or_default();
    let is_deep = path.is_some_and(|path| path.iter().len() >= MAX_DEPTH);
    let cause = if is_deep && matches!(read.last(), Some(b'[' | b'{')) {
        format!("nested more than {MAX_DEPTH} levels deep at line {line} column {column}")
    } else if ends_in_half_a_pair(read) {
        format!("half of a surrogate pair at line {line} column {column}")
    } else {
        error.to_string()
    };
    match path.and_then(field_name) {
        Some(field) => ApiError::invalid(field, format!("is not valid JSON: {cause}")),
        None => ApiError::bad_request(format!("The request body is not valid JSON: {cause}.")),
    }
}

/// Whether the parser stopped just after `\ud800` to `\udbff`, as when a client cuts an emoji.
fn ends_in_half_a_pair(read: &[u8]) -> bool {
    let last = read[read.len().saturating_sub(8)..].to_ascii_lowercase();
    last.windows(7).any(|bytes| matches!(bytes, [b'\\', b'u', b'd', b'8'..=b'b', ..]))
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

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;
    use crate::http::decode::{flag, object};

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
        decode(parse_object(text.as_bytes())?.0)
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
