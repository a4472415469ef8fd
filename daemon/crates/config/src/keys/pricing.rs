//! What the operator says that a model costs.

use serde_json::Value;

use super::entries::spells;
use super::{Kind, Setting};

const FIELDS: [&str; 4] = ["input", "output", "cache_read", "cache_write"];

/// In dollars a million tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pricing {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
}

/// Why a `pricing` cannot be used. The text follows the setting's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PricingError {
    #[error("must be a map, such as {{input: 3, output: 15}}")]
    NotAMap,
    #[error(
        "has the unknown field {0:?}; the fields are input, output, cache_read and cache_write"
    )]
    UnknownField(String),
    #[error("needs a price for {0}")]
    Missing(&'static str),
    #[error("needs a number, 0 or more, for {0}, in dollars a million tokens")]
    NotAPrice(&'static str),
}

/// A `pricing` as it was written.
pub type StatedPricing = Result<Pricing, PricingError>;

impl Pricing {
    /// `None` if `value` says nothing.
    pub(crate) fn read(value: &Value) -> Option<StatedPricing> {
        let is_blank = is_blank(value) || value.as_object().is_some_and(|map| map.is_empty());
        (!is_blank).then(|| Self::parse(value))
    }

    fn parse(value: &Value) -> StatedPricing {
        let Some(Value::Object(map)) = Kind::Map.convert(value) else {
            return Err(PricingError::NotAMap);
        };
        if let Some(key) = map.keys().find(|key| !FIELDS.iter().any(|field| spells(key, field))) {
            return Err(PricingError::UnknownField(key.chars().take(40).collect()));
        }
        let optional = |field| {
            let found = map.iter().find(|(key, value)| spells(key, field) && !is_blank(value));
            found.map(|(_, value)| price(value).ok_or(PricingError::NotAPrice(field))).transpose()
        };
        let required = |field| optional(field)?.ok_or(PricingError::Missing(field));
        Ok(Self {
            input: required("input")?,
            output: required("output")?,
            cache_read: optional("cache_read")?,
            cache_write: optional("cache_write")?,
        })
    }
}

/// The value of `model.pricing`.
pub struct ModelPricing(pub Option<StatedPricing>);

impl Setting for ModelPricing {
    // Any shape reaches the reader, so that a wrong one is not mistaken for no price at all.
    const KIND: Kind = Kind::Any;

    fn from_value(value: &Value) -> Self {
        Self(Pricing::read(value))
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}

fn price(value: &Value) -> Option<f64> {
    Kind::Number.convert(value)?.as_f64().filter(|price| price.is_finite() && *price >= 0.0)
}
