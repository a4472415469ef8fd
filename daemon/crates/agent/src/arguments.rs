//! Checks a call's arguments against the tool's schema, forgiving the slips that models make.

use serde_json::Value;

use crate::tool::ToolError;

/// Drops nulls, unquotes values whose declared type is not a string, and checks required names.
pub(crate) fn prepare(mut args: Value, schema: &Value) -> Result<Value, ToolError> {
    let Some(fields) = args.as_object_mut() else {
        return Err(ToolError::new("the arguments must be a JSON object"));
    };
    let declared_type = |name: &str| schema["properties"][name]["type"].as_str();
    // With no single declared type, null may be a value that the tool wants.
    fields
        .retain(|name, value| !value.is_null() || declared_type(name).is_none_or(|t| t == "null"));
    for (name, value) in fields.iter_mut() {
        if let Some(unquoted) =
            declared_type(name).zip(value.as_str()).and_then(|(t, text)| unquote(t, text))
        {
            *value = unquoted;
        }
    }
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let missing: Vec<&str> = required.filter(|name| !fields.contains_key(*name)).collect();
    if missing.is_empty() {
        Ok(args)
    } else {
        Err(ToolError::new(format!("missing required parameter: {}", missing.join(", "))))
    }
}

fn unquote(declared_type: &str, text: &str) -> Option<Value> {
    let fits: fn(&Value) -> bool = match declared_type {
        "boolean" => return text.to_ascii_lowercase().parse().ok().map(Value::Bool),
        "integer" | "number" => Value::is_number,
        "array" => Value::is_array,
        "object" => Value::is_object,
        _ => return None,
    };
    serde_json::from_str(text).ok().filter(fits)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn schema() -> Value {
        json!({"required": ["command"], "properties": {
            "command": {"type": "string"}, "timeout": {"type": "integer"},
            "pty": {"type": "boolean"}, "urls": {"type": "array"}, "workdir": {"type": "string"},
        }})
    }

    #[test]
    fn quoted_values_take_their_declared_type_and_strings_stay() {
        let args =
            json!({"command": "7", "timeout": "7", "pty": "True", "urls": "[1]", "workdir": null});
        let expected = json!({"command": "7", "timeout": 7, "pty": true, "urls": [1]});
        assert_eq!(prepare(args, &schema()).unwrap(), expected);
    }

    #[test]
    fn a_missing_or_null_required_parameter_is_named() {
        for args in [json!({}), json!({"command": null})] {
            let error = prepare(args, &schema()).unwrap_err();
            assert_eq!(error.to_string(), "missing required parameter: command");
        }
    }
}
