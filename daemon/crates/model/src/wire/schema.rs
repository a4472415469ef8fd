//! Reduces a JSON Schema to the subset that Gemini and Kimi take.
//!
//! Every node gets either one `type` or an `anyOf`, references are written out, and enums hold only
//! text. The result may allow more than the original did; the tool still checks its arguments.

use serde_json::{Map, Value, json};

const KEPT: [&str; 10] = [
    "title",
    "description",
    "default",
    "pattern",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
];
/// References can multiply a schema at every level, so only this many are written out.
const MAX_EXPANSIONS: usize = 64;
const MAX_DEPTH: usize = 32;

type Node = Map<String, Value>;

pub(super) fn simplify(schema: &Value) -> Value {
    Simplifier { root: schema, open: vec!["#"], expansions: 0 }.node(schema, 0).into()
}

struct Simplifier<'a> {
    root: &'a Value,
    /// The references that are being written out. Meeting one again is recursion.
    open: Vec<&'a str>,
    expansions: usize,
}

/// What a node says once its `$ref` and `allOf` are followed. The first to say a thing counts.
struct Parts<'a>(Vec<&'a Value>);

impl<'a> Parts<'a> {
    fn get(&self, keyword: &str) -> Option<&'a Value> {
        self.0.iter().find_map(|part| part.get(keyword))
    }

    fn list(&self, keyword: &str) -> &'a [Value] {
        self.get(keyword).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    /// The values of `enum` or `const`, less null.
    fn allowed(&self) -> Vec<&'a Value> {
        let values = self.list("enum").iter().chain(self.get("const"));
        values.filter(|value| !value.is_null()).collect()
    }

    fn declared_types(&self) -> Vec<&'a str> {
        let names = self.list("type").iter().chain(self.get("type")).filter_map(Value::as_str);
        let known = ["string", "integer", "number", "boolean", "array", "object"];
        let names: Vec<_> = names.collect();
        known.into_iter().filter(|known| names.contains(known)).collect()
    }

    fn has_structure(&self) -> bool {
        ["properties", "items", "prefixItems"].iter().any(|keyword| self.get(keyword).is_some())
    }

    fn inferred_type(&self) -> &'static str {
        let has = |keywords: &[&str]| keywords.iter().any(|keyword| self.get(keyword).is_some());
        match self.allowed().first().copied().or(self.get("default")) {
            _ if has(&["properties", "additionalProperties", "required"]) => "object",
            _ if has(&["items", "prefixItems"]) => "array",
            Some(Value::Bool(_)) => "boolean",
            Some(Value::Number(_)) => "number",
            Some(Value::Array(_)) => "array",
            Some(Value::Object(_)) => "object",
            // A reference that was not written out is nearly always to an object.
            _ if has(&["$ref"]) && self.0.len() == 1 => "object",
            _ => "string",
        }
    }
}

impl<'a> Simplifier<'a> {
    fn node(&mut self, schema: &'a Value, depth: usize) -> Node {
        self.branch(schema, depth, None)
    }

    /// `outer_type` is the type that stood beside the `anyOf` of which this is a branch.
    fn branch(&mut self, schema: &'a Value, depth: usize, outer_type: Option<&'a str>) -> Node {
        let open = self.open.len();
        let mut parts = Parts(Vec::new());
        if depth < MAX_DEPTH {
            self.gather(schema, &mut parts);
        }
        let types = parts.declared_types();
        let branches = parts.list("anyOf").iter().chain(parts.list("oneOf"));
        let branches: Vec<_> = branches.filter(|branch| branch["type"] != "null").collect();
        let mut node = if !branches.is_empty() && !parts.has_structure() {
            let outer_type = types.first().copied().or(outer_type);
            any_of(branches.iter().map(|branch| self.branch(branch, depth + 1, outer_type)))
        } else if types.is_empty() {
            self.typed(outer_type.unwrap_or_else(|| parts.inferred_type()), &parts, depth)
        } else {
            any_of(types.iter().map(|name| self.typed(name, &parts, depth)))
        };
        self.open.truncate(open);
        for keyword in KEPT {
            let value = parts.get(keyword).filter(|value| !value.is_null());
            node.extend(value.map(|value| (keyword.to_owned(), value.clone())));
        }
        add_allowed(&mut node, &parts.allowed());
        node
    }

    fn gather(&mut self, schema: &'a Value, parts: &mut Parts<'a>) {
        parts.0.push(schema);
        if let Some(reference) = schema["$ref"].as_str()
            && !self.open.contains(&reference)
            && self.expansions < MAX_EXPANSIONS
            && let Some(target) = reference.strip_prefix('#').and_then(|to| self.root.pointer(to))
        {
            self.expansions += 1;
            self.open.push(reference);
            self.gather(target, parts);
        }
        for part in schema["allOf"].as_array().into_iter().flatten() {
            self.gather(part, parts);
        }
    }

    fn typed(&mut self, name: &str, parts: &Parts<'a>, depth: usize) -> Node {
        let mut node = Node::from_iter([("type".to_owned(), name.into())]);
        if name == "object" {
            let mut properties = Map::new();
            let maps = parts.0.iter().filter_map(|part| part["properties"].as_object());
            for (name, schema) in maps.flatten() {
                properties.entry(name).or_insert_with(|| self.node(schema, depth + 1).into());
            }
            let lists = parts.0.iter().filter_map(|part| part["required"].as_array());
            let required = lists.flatten().filter_map(Value::as_str);
            let required: std::collections::BTreeSet<_> =
                required.filter(|name| properties.contains_key(*name)).collect();
            node.insert("properties".to_owned(), properties.into());
            node.insert("required".to_owned(), json!(required));
        } else if name == "array" {
            let one = parts.get("items").filter(|items| items.is_object());
            let items = parts.list("prefixItems").iter().chain(parts.list("items")).chain(one);
            let items = any_of(items.map(|item| self.node(item, depth + 1)));
            node.insert("items".to_owned(), items.into());
        }
        node
    }
}

fn any_of(branches: impl Iterator<Item = Node>) -> Node {
    let mut branches: Vec<_> = branches.collect();
    branches.dedup();
    if branches.len() > 1 {
        return Node::from_iter([("anyOf".to_owned(), branches.into())]);
    }
    branches.pop().unwrap_or_else(|| Node::from_iter([("type".to_owned(), "string".into())]))
}

/// As an enum where the values are all text, and otherwise in words.
fn add_allowed(node: &mut Node, allowed: &[&Value]) {
    if allowed.is_empty() {
        return;
    }
    let is_text = |value: &&Value| value.as_str().is_some_and(|text| !text.is_empty());
    if node.get("type").is_some_and(|name| name == "string") && allowed.iter().all(is_text) {
        node.insert("enum".to_owned(), json!(allowed));
    } else {
        let before = node.get("description").and_then(Value::as_str).unwrap_or_default();
        let description = format!("{before} One of {}.", json!(allowed));
        node.insert("description".to_owned(), description.trim_start().into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_refused_form_has_an_accepted_one() {
        let [text, number] = ["string", "number"].map(|name| json!({"type": name}));
        for (given, expected) in [
            (json!({"description": "d"}), json!({"type": "string", "description": "d"})),
            (json!(true), text.clone()),
            (json!({"type": ["number", "null"], "default": null}), number.clone()),
            (json!({"anyOf": [number, {"type": "null"}]}), number.clone()),
            (json!({"const": "a"}), json!({"type": "string", "enum": ["a"]})),
            (
                json!({"type": "integer", "enum": [1, 2]}),
                json!({"type": "integer", "description": "One of [1,2]."}),
            ),
            (
                json!({"type": "number", "oneOf": [{"minimum": 1}, text]}),
                json!({"anyOf": [{"type": "number", "minimum": 1}, text]}),
            ),
            (
                json!({"type": "array", "items": [number, number]}),
                json!({"type": "array", "items": number}),
            ),
            (
                json!({"allOf": [{"properties": {"a": text}}, {"required": ["a", "gone"]}]}),
                json!({"type": "object", "properties": {"a": text}, "required": ["a"]}),
            ),
        ] {
            assert_eq!(simplify(&given), expected, "{given}");
        }
    }

    #[test]
    fn references_are_written_out_but_never_without_end() {
        let next = json!({"$ref": "#/$defs/list"});
        let list =
            json!({"$ref": "#/$defs/list", "$defs": {"list": {"properties": {"next": next}}}});
        let object =
            |properties| json!({"type": "object", "properties": properties, "required": []});
        assert_eq!(simplify(&list), object(json!({"next": object(json!({}))})));

        let level = |n: usize| {
            let below = json!({"$ref": format!("#/$defs/{}", n + 1)});
            (n.to_string(), json!({"properties": {"a": below, "b": below}}))
        };
        let doubling = json!({"$ref": "#/$defs/0", "$defs": Map::from_iter((0..30).map(level))});
        assert!(simplify(&doubling).to_string().len() < 20_000);
    }
}
