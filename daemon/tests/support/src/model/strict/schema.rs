//! The rules for tool schemas.

use serde_json::Value;

use super::super::history::list;
use super::verdict::{Verdict, refuse_if};

const COMBINERS: [&str; 3] = ["anyOf", "oneOf", "allOf"];

/// Applies `rule` to `schema` and every schema inside it.
fn each(schema: &Value, rule: &dyn Fn(&Value) -> Verdict) -> Verdict {
    rule(schema)?;
    let maps = ["properties", "$defs", "definitions"].map(|name| schema[name].as_object());
    let named = maps.into_iter().flatten().flat_map(|map| map.values());
    let single = ["items", "additionalProperties"].into_iter().filter_map(|name| schema.get(name));
    let listed = COMBINERS.iter().flat_map(|name| list(&schema[name]));
    let inner = named.chain(single.filter(|inner| !inner.is_boolean())).chain(listed);
    inner.into_iter().try_for_each(|inner| each(inner, rule))
}

/// Draft 2020-12, with one plain object at the top.
pub(super) fn valid(root: &Value) -> Verdict {
    refuse_if(
        root["type"] != "object" || COMBINERS.iter().any(|name| root.get(name).is_some()),
        "schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf' at the top level",
    )?;
    each(root, &|node| {
        let is_schema = node.is_object() || node.is_boolean();
        refuse_if(!is_schema, format!("{node} is not of type 'object', 'boolean'"))?;
        let required = node.get("required").filter(|required| !required.is_array());
        refuse_if(required.is_some(), "required is not of type 'array'")?;
        let resolves = |to: &str| to.strip_prefix('#').and_then(|to| root.pointer(to)).is_some();
        refuse_if(node["$ref"].as_str().is_some_and(|to| !resolves(to)), "reference not found")
    })
}

pub(super) fn openai(root: &Value) -> Verdict {
    valid(root)?;
    each(root, &|node| {
        refuse_if(node["type"] == "array" && node["items"].is_null(), "array schema missing items")
    })
}

pub(super) fn gemini(root: &Value) -> Verdict {
    openai(root)?;
    each(root, &|node| {
        let is_text = |value: &Value| value.as_str().is_some_and(|text| !text.is_empty());
        refuse_if(!list(&node["enum"]).iter().all(is_text), "enum: invalid value (TYPE_STRING)")?;
        refuse_if(node["type"].is_array(), "type: Proto field is not repeating")?;
        let is_defined = |name: &Value| node["properties"].get(name.as_str()?).map(drop);
        let all_defined = list(&node["required"]).iter().all(|name| is_defined(name).is_some());
        refuse_if(!all_defined, "required: property is not defined")?;
        let unknown =
            ["$ref", "const", "prefixItems"].into_iter().find(|it| node.get(it).is_some());
        unknown.map_or(Ok(()), |name| Err(format!("Unknown name \"{name}\": Cannot find field")))
    })
}

pub(super) fn kimi(root: &Value) -> Verdict {
    valid(root)?;
    each(root, &|node| {
        let [typed, union, reference] = ["type", "anyOf", "$ref"].map(|it| node.get(it).is_some());
        refuse_if(
            typed && union,
            "type should be defined in anyOf items instead of the parent schema",
        )?;
        refuse_if(!typed && !union && !reference, "type is not defined")?;
        refuse_if(list(&node["enum"]).contains(&Value::Null), "enum value (<nil>) has no type")?;
        refuse_if(
            node["type"] == "object" && node["required"].is_null(),
            "required must be an array",
        )
    })
}
