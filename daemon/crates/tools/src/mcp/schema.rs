//! Mends a tool's schema where providers would refuse it, and with it every request of the session.

use serde_json::{Map, Value, json};

const COMBINERS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
const TYPES: [&str; 7] = ["string", "number", "integer", "boolean", "array", "object", "null"];
/// Each is a copy of part of the schema, so their number is bounded.
const MAX_MOVED_TARGETS: usize = 32;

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
    mend(&mut top);
    mend_references(&mut top, schema);
    top
}

/// The schemas directly inside `schema`. A `default` or an example is not one, however it looks.
fn subschemas(schema: &mut Value) -> Vec<&mut Value> {
    let mut found = Vec::new();
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match keyword.as_str() {
            "properties" | "patternProperties" | "$defs" | "definitions" => {
                found.extend(value.as_object_mut().into_iter().flat_map(Map::values_mut));
            }
            "allOf" | "anyOf" | "oneOf" | "prefixItems" => {
                found.extend(value.as_array_mut().into_iter().flatten());
            }
            "items"
            | "additionalProperties"
            | "propertyNames"
            | "contains"
            | "not"
            | "if"
            | "then"
            | "else" => found.push(value),
            _ => {}
        }
    }
    found
}

/// Makes `schema` valid in draft 2020-12, and gives each array its `items`.
fn mend(schema: &mut Value) {
    let is_type = |name: &Value| name.as_str().is_some_and(|name| TYPES.contains(&name));
    let fields = match schema {
        Value::Object(fields) => fields,
        Value::Bool(_) => return,
        // As in `additionalProperties: "string"`.
        word => {
            *word = if is_type(word) { json!({"type": word}) } else { json!({}) };
            return mend(word);
        }
    };
    fields.retain(|keyword, value| match keyword.as_str() {
        "type" => is_type(value) || value.as_array().is_some_and(|all| all.iter().all(is_type)),
        "required" | "enum" => value.is_array(),
        "allOf" | "anyOf" | "oneOf" => value.as_array().is_some_and(|all| !all.is_empty()),
        "properties" | "$defs" => value.is_object(),
        "description" => value.is_string(),
        // Draft 4 has flags here, where later ones have numbers.
        "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
        _ => true,
    });
    if let Some(tuple) = fields.get_mut("items").filter(|items| items.is_array()) {
        *tuple = json!({"anyOf": tuple.take()});
    }
    let is_array = |declared: &Value| {
        declared == "array" || declared.as_array().is_some_and(|all| all.contains(&"array".into()))
    };
    if fields.get("type").is_some_and(is_array) {
        fields.entry("items").or_insert_with(|| json!({}));
    }
    subschemas(schema).into_iter().for_each(mend);
}

/// Merging a union removes what a `$ref` may point into. Such a target is copied from `original`
/// to `$defs`. A reference to nothing, or to another document, is dropped.
fn mend_references(top: &mut Value, original: &Value) {
    let mut references = References { mended: &top.clone(), original, moved: Vec::new() };
    references.redirect(top);
    let mut done = 0;
    while let Some(&(_, target)) = references.moved.get(done) {
        let mut copy = target.clone();
        mend(&mut copy);
        references.redirect(&mut copy);
        top["$defs"][format!("moved{done}")] = copy;
        done += 1;
    }
}

struct References<'a> {
    mended: &'a Value,
    original: &'a Value,
    moved: Vec<(String, &'a Value)>,
}

impl References<'_> {
    fn redirect(&mut self, schema: &mut Value) {
        if let Some(fields) = schema.as_object_mut()
            && let Some(reference) = fields.get("$ref")
        {
            match reference.as_str().and_then(|reference| self.working(reference)) {
                Some(reference) => fields.insert("$ref".to_owned(), reference.into()),
                None => fields.shift_remove("$ref"),
            };
        }
        subschemas(schema).into_iter().for_each(|inner| self.redirect(inner));
    }

    fn working(&mut self, reference: &str) -> Option<String> {
        let pointer = reference.strip_prefix('#')?;
        if self.mended.pointer(pointer).is_some() {
            return Some(reference.to_owned());
        }
        let known = self.moved.iter().position(|(from, _)| from == pointer);
        let index = known.unwrap_or(self.moved.len());
        if known.is_none() {
            let target = self.original.pointer(pointer).filter(|_| index < MAX_MOVED_TARGETS)?;
            self.moved.push((pointer.to_owned(), target));
        }
        Some(format!("#/$defs/moved{index}"))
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

    #[test]
    fn invalid_keywords_and_broken_references_are_mended() {
        let text = json!({"type": "string"});
        let given = json!({"anyOf": [{"properties": {
            "a": text,
            "b": {"$ref": "#/anyOf/0/properties/a"},
            "c": {"$ref": "#/nowhere", "type": "any", "required": true},
            "d": {"additionalProperties": "string", "default": {"type": "array"}},
            "e": {"type": "array", "items": [text]},
        }}]});
        let expected = json!({"type": "object", "$defs": {"moved0": text}, "properties": {
            "a": text,
            "b": {"$ref": "#/$defs/moved0"},
            "c": {},
            "d": {"additionalProperties": text, "default": {"type": "array"}},
            "e": {"type": "array", "items": {"anyOf": [text]}},
        }});
        assert_eq!(acceptable(&given), expected);
    }
}
