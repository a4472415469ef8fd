//! `response_format` and `text.format`: OpenAI's ways to ask for an answer in JSON.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::decode::Deferred;
use super::error::{ApiError, Result};
use super::ignored::Ignored;

/// Chat completions put the schema's fields under `json_schema`, and Responses beside `type`.
#[derive(Deserialize, ToSchema)]
pub(super) struct OutputFormat {
    /// `text`, `json_object` or `json_schema`. Others are ignored.
    r#type: String,
    #[schema(value_type = Option<NamedSchema>)]
    json_schema: Option<Deferred<NamedSchema>>,
    #[serde(flatten)]
    own: NamedSchema,
}

#[derive(Deserialize, ToSchema)]
struct NamedSchema {
    /// A JSON Schema that the answer must match. By default any object does.
    #[schema(value_type = Option<Object>)]
    schema: Option<Value>,
    /// The schema's `title`, unless it has one.
    #[schema(value_type = Option<String>)]
    name: Option<Value>,
    /// The schema's `description`, unless it has one.
    #[schema(value_type = Option<String>)]
    description: Option<Value>,
    /// The answer is checked whatever this says.
    #[serde(rename = "strict")]
    #[schema(value_type = Option<bool>)]
    _strict: Option<Value>,
}

pub(super) type SentFormat = Option<Deferred<OutputFormat>>;

/// What was asked for, as a response repeats it. LangChain parses a streamed answer only then.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum JsonFormat {
    JsonObject,
    JsonSchema {
        name: String,
        #[schema(value_type = Object)]
        schema: Value,
    },
}

impl JsonFormat {
    pub fn into_schema(self) -> Value {
        match self {
            Self::JsonObject => json!({"type": "object"}),
            Self::JsonSchema { schema, .. } => schema,
        }
    }
}

/// The format that the request's `field` asks for, unless that is plain text.
pub(super) fn read(
    format: SentFormat,
    field: &str,
    ignored: &Ignored,
) -> Result<Option<JsonFormat>> {
    let format = match format {
        Some(Deferred(Ok(format))) if format.r#type == "text" => return Ok(None),
        Some(Deferred(Ok(format))) if matches!(&*format.r#type, "json_object" | "json_schema") => {
            format
        }
        Some(_) => {
            ignored.add(field);
            return Ok(None);
        }
        None => return Ok(None),
    };
    let named = match format.json_schema {
        Some(Deferred(named)) => {
            named.map_err(|problem| ApiError::invalid(format!("{field}.json_schema"), problem))?
        }
        None => format.own,
    };
    if format.r#type == "json_object" && named.schema.is_none() {
        return Ok(Some(JsonFormat::JsonObject));
    }
    let name = named.name.as_ref().and_then(Value::as_str).unwrap_or("answer").to_owned();
    let Value::Object(mut schema) = named.schema.unwrap_or_else(|| json!({"type": "object"}))
    else {
        return Err(ApiError::invalid(field, "needs `schema` as an object"));
    };
    for (keyword, text) in [("title", named.name), ("description", named.description)] {
        if let Some(text @ Value::String(_)) = text {
            schema.entry(keyword).or_insert(text);
        }
    }
    Ok(Some(JsonFormat::JsonSchema { name, schema: schema.into() }))
}
