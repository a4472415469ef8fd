//! The key table as a JSON Schema and as the reference page.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::keys::{self, Kind, Spec};

/// A JSON Schema for config.yaml. Unknown keys are allowed, as hermesd keeps them.
pub fn json_schema() -> Value {
    let mut root = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "hermesd config.yaml",
        "type": ["object", "null"],
    });
    for (spelling, spec) in keys::spellings() {
        let node = spelling.split('.').fold(&mut root, |node, step| {
            node["type"] = json!(["object", "null"]);
            &mut node["properties"][step]
        });
        *node = describe(spec);
    }
    // These are one value or a section.
    for (name, kind) in [("model", "string"), ("checkpoints", "boolean")] {
        let node = &mut root["properties"][name];
        *node = json!({ "type": [kind, "object", "null"], "properties": node["properties"] });
    }
    root
}

fn describe(spec: &Spec) -> Value {
    let scalar = json!({ "type": ["string", "number", "boolean"] });
    let mut shape = match spec.kind {
        _ if !spec.choices.is_empty() => {
            let off = spec.accept(&false.into()).map(|_| false.into());
            json!({ "enum": spec.choices.iter().map(|&choice| choice.into()).chain(off).collect::<Vec<Value>>() })
        }
        Kind::Bool => json!({ "type": "boolean" }),
        Kind::Integer => json!({ "type": "integer", "minimum": 0 }),
        Kind::Number => json!({ "type": "number" }),
        Kind::Text => scalar,
        Kind::TextList => json!({ "type": ["array", "string"], "items": scalar }),
        Kind::TextMap => json!({ "type": "object", "additionalProperties": scalar }),
        Kind::List => json!({ "type": "array" }),
        Kind::Map => json!({ "type": "object" }),
        Kind::Any => json!({}),
    };
    if let Some(entries) = spec.entries {
        let place = if spec.kind == Kind::List { "items" } else { "additionalProperties" };
        let entry = if entries == Kind::Map { "object" } else { "array" };
        shape[place] = json!({ "type": [entry, "null"] });
    }
    for (name, limit) in [("minimum", spec.min), ("maximum", spec.max)] {
        if let Some(limit) = limit {
            shape[name] = limit.into();
        }
    }
    let unset_or_reference = json!({ "type": ["string", "null"], "pattern": r"^$|\$\{.+\}" });
    let mut schema = json!({ "description": spec.help, "anyOf": [shape, unset_or_reference] });
    if spec.unlimited
        && let Some(shapes) = schema["anyOf"].as_array_mut()
    {
        shapes.extend([
            json!({ "enum": keys::UNLIMITED }),
            json!({ "type": "number", "maximum": 0 }),
        ]);
    }
    if !spec.default.is_empty() {
        schema["default"] = spec.default_value();
    }
    schema
}

/// The text of docs/settings.md.
pub fn settings_page() -> String {
    let mut page = "# Settings\n\n\
        Every key that hermesd reads. Each applies without a restart, unless its row says otherwise.\n\
        [configuration.md](configuration.md) says how to set them and which layer wins.\n\n\
        This page is generated from `daemon/crates/config/src/keys`:\n\
        `UPDATE_DOCS=1 cargo test -p hermes-config settings_page` rewrites it.\n"
        .to_owned();
    for (area, rows) in keys::AREAS {
        let _ =
            write!(page, "\n## {area}\n\n| Key | Takes | Default | Meaning |\n|---|---|---|---|\n");
        for spec in *rows {
            let default = if spec.default.is_empty() {
                String::new()
            } else {
                format!(
                    "`{}`",
                    crate::scalar::text(&spec.default_value())
                        .unwrap_or_else(|| spec.default.to_owned())
                )
            };
            let others: Vec<_> = spec
                .aliases
                .iter()
                .copied()
                .chain(spec.variable)
                .map(|name| format!("`{name}`"))
                .collect();
            let also = if others.is_empty() {
                String::new()
            } else {
                format!(" Also {}.", others.join(", "))
            };
            let _ = writeln!(
                page,
                "| `{}` | {} | {default} | {}{also} |",
                spec.path,
                spec.allowed(),
                spec.help.replace('|', "\\|")
            );
        }
    }
    page
}
