//! Turns JSON into a request type, with errors that name the field and speak of JSON's types.

use std::fmt::{self, Display};
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::error::{ApiError, Result};
use super::text::clip;

pub(super) fn decode<T: DeserializeOwned>(value: Value) -> Result<T> {
    serde_path_to_error::deserialize(Json(value)).map_err(|error| {
        let field = match (field_name(error.path()), error.inner()) {
            (Some(parent), Mismatch::Missing(field)) => format!("{parent}.{field}"),
            (None, Mismatch::Missing(field)) => (*field).to_owned(),
            (field, _) => field.unwrap_or_else(|| "body".to_owned()),
        };
        ApiError::invalid(field, error.inner())
    })
}

pub(super) fn field_name(path: &serde_path_to_error::Path) -> Option<String> {
    let name = path.to_string();
    let name = name.trim_end_matches(['.', '?']);
    (!name.is_empty()).then(|| clip(name, 80).into_owned())
}

/// What is wrong with a value. It never quotes the value, which can be megabytes long.
#[derive(Debug, thiserror::Error)]
pub(super) enum Mismatch {
    #[error("is required")]
    Missing(&'static str),
    #[error("must be {0}")]
    Expected(String),
    #[error("has the type {0:?}")]
    UnknownType(String),
    #[error("is not valid: {0}")]
    Other(String),
}

impl de::Error for Mismatch {
    fn custom<T: Display>(cause: T) -> Self {
        Self::Other(clip(&cause.to_string(), 200).into_owned())
    }

    fn invalid_type(_: de::Unexpected, expected: &dyn de::Expected) -> Self {
        Self::Expected(expected.to_string())
    }

    fn invalid_value(_: de::Unexpected, expected: &dyn de::Expected) -> Self {
        Self::Expected(expected.to_string())
    }

    fn missing_field(field: &'static str) -> Self {
        Self::Missing(field)
    }

    fn unknown_variant(name: &str, _: &[&str]) -> Self {
        Self::UnknownType(clip(name, 40).into_owned())
    }
}

/// A deserializer of a value whose errors are a [`Mismatch`].
pub(super) struct Json(pub Value);

impl IntoDeserializer<'_, Mismatch> for Json {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl Json {
    fn only_if<'de, V: Visitor<'de>>(
        self,
        is: fn(&Value) -> bool,
        name: &str,
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        if is(&self.0) {
            self.deserialize_any(visitor)
        } else {
            Err(Mismatch::Expected(name.into()))
        }
    }
}

impl<'de> Deserializer<'de> for Json {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(value) => visitor.visit_bool(value),
            Value::Number(number) => match (number.as_u64(), number.as_i64()) {
                (Some(whole), _) => visitor.visit_u64(whole),
                (_, Some(negative)) => visitor.visit_i64(negative),
                _ => visitor.visit_f64(number.as_f64().unwrap_or_default()),
            },
            Value::String(text) => visitor.visit_string(text),
            Value::Array(items) => {
                visitor.visit_seq(SeqDeserializer::new(items.into_iter().map(Json)))
            }
            Value::Object(fields) => visitor.visit_map(MapDeserializer::new(
                fields.into_iter().map(|(name, value)| (name, Json(value))),
            )),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.only_if(Value::is_number, "a number", visitor)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.only_if(Value::is_u64, "a whole number, 0 or more", visitor)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.only_if(Value::is_array, "an array", visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.only_if(Value::is_object, "an object", visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        self.deserialize_map(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u128 f32 char str string bytes byte_buf unit
        unit_struct newtype_struct tuple tuple_struct enum identifier ignored_any
    }
}

/// A field that is only judged when it is used, because whether it matters, or how to word its
/// error, depends on the fields around it. An absent one reads as null.
pub(super) struct Deferred<T>(pub Result<T, Mismatch>);

impl<T: DeserializeOwned> From<Value> for Deferred<T> {
    fn from(value: Value) -> Self {
        Self(T::deserialize(Json(value)))
    }
}

impl<T: DeserializeOwned> Default for Deferred<T> {
    fn default() -> Self {
        Value::Null.into()
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Deferred<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(Self::from)
    }
}

/// For `deserialize_with`, with `default`: tells a null, which is `Some`, from an absent field.
pub(super) fn given<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// For `deserialize_with`: a boolean that may also be written as a number or a word.
pub(super) fn flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<bool>, D::Error> {
    let known = match Value::deserialize(deserializer)? {
        Value::Null => return Ok(None),
        Value::Bool(value) => Some(value),
        Value::Number(number) => Some(number.as_f64() != Some(0.0)),
        Value::String(word) => hermes_config::parse_bool(&word),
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
