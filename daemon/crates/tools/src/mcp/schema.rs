//! Mends a tool's schema where providers would refuse it, and with it every request of the session.

use serde_json::{Map, Value, json};

const COMBINERS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// One plain object at the top. What that lets through, the server still checks.
pub(super) fn acceptable(schema: &Value) -> Value {
    let mut top = schema.as_object().cloned().unwrap_or_default();
    top.retain(|name, _| !COMBINERS.contains(&name.as_str()) && name != "enum" && name != "not");
    let branches = COMBINERS.iter().filter_map(|name| schema[name].as_array()).flatten();
    let mut properties = Map::new();
    for part in [schema].into_iter().chain(branches) {
        let target = part["$ref"].as_str().and_then(|to| schema.pointer(to.strip_prefix('#')?));
        for (name, property) in
            target.unwrap_or(part)["properties"].as_object().into_iter().flatten()
        {
            properties.entry(name).or_insert_with(|| property.clone());
        }
    }
    top.insert("type".to_owned(), "object".into());
    top.insert("properties".to_owned(), properties.into());
    top.retain(|name, value| name != "$ref" && (name != "required" || value.is_array()));
    let mut top = Value::Object(top);
    give_arrays_items(&mut top);
    top
}

fn give_arrays_items(schema: &mut Value) {
    match schema {
        Value::Object(fields) => {
            if fields.get("type").is_some_and(|declared| declared == "array") {
                fields.entry("items").or_insert_with(|| json!({}));
            }
            fields.values_mut().for_each(give_arrays_items);
        }
        Value::Array(items) => items.iter_mut().for_each(give_arrays_items),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sound_schema_is_left_alone() {
        let sound = json!({"type": "object", "required": ["a"], "additionalProperties": false,
            "properties": {"a": {"anyOf": [{"type": "string"}, {"type": "null"}]}}});
        assert_eq!(acceptable(&sound), sound);
    }

    #[test]
    fn what_providers_refuse_is_mended() {
        let bare = json!({"type": "object", "properties": {}});
        assert_eq!(acceptable(&Value::Null), bare);
        assert_eq!(acceptable(&json!({"properties": null, "required": null})), bare);

        let definitions = json!({"B": {"properties": {"b": {"type": "string"}}}});
        let either = json!({"$defs": definitions, "oneOf": [
            {"properties": {"a": {"type": "array"}}, "required": ["a"]}, {"$ref": "#/$defs/B"},
        ]});
        let expected = json!({"$defs": definitions, "type": "object",
            "properties": {"a": {"type": "array", "items": {}}, "b": {"type": "string"}}});
        assert_eq!(acceptable(&either), expected);
    }
}
