//! Structs for replies, in which servers leave out any field or give it another type.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// Declares structs whose fields take their default where they are missing or cannot be read.
/// Get them with [`read`].
macro_rules! lenient {
    ($(
        $(#[$meta:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_meta:meta])* $field_visibility:vis $field:ident: $type:ty),* $(,)?
        }
    )*) => {$(
        $(#[$meta])*
        #[derive(Default, serde::Deserialize)]
        #[serde(default)]
        $visibility struct $name {
            $(
                $(#[$field_meta])*
                #[serde(deserialize_with = "crate::wire::lenient::field")]
                $field_visibility $field: $type,
            )*
        }
    )*};
}
pub(super) use lenient;

/// From a parsed value, since in text a field that fails would leave the parser inside it.
pub(super) fn read<'de, T: Deserialize<'de> + Default>(value: &'de Value) -> T {
    T::deserialize(value).unwrap_or_default()
}

pub(super) fn field<'de, T, D>(field: D) -> Result<T, D::Error>
where
    T: Deserialize<'de> + Default,
    D: Deserializer<'de>,
{
    Ok(T::deserialize(field).unwrap_or_default())
}

/// Call arguments, which some servers send as JSON where the protocol has a string.
#[derive(Default, Deserialize)]
#[serde(from = "Value")]
pub(super) struct Arguments(pub String);

impl From<Value> for Arguments {
    fn from(value: Value) -> Self {
        Self(match value {
            Value::Null => String::new(),
            Value::String(text) => text,
            other => other.to_string(),
        })
    }
}
