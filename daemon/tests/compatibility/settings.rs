//! The facts of the settings: `hermesctl config schema`, and the names in docs/settings.md.
//!
//! Only the page has the variables. Another test keeps it equal to the table of keys.

use std::fs;

use hermes_test_support::{Home, checkout};
use serde_json::{Value, json};

use super::fact::{Facts, Relation, edited};
use super::schema::{self, Role, entries, items};

pub fn current() -> Facts {
    let page = fs::read_to_string(checkout().join("docs/settings.md")).unwrap();
    facts(&Home::new().ctl(["config", "schema"]).json(), &page)
}

fn facts(schema: &Value, page: &str) -> Facts {
    let mut facts = Facts::default();
    describe_section(&mut facts, "", schema, schema);
    for names in page.lines().filter_map(names_in_row) {
        // Under each spelling, so that any of them may become the main one.
        for key in names.iter().filter(|name| name.contains(char::is_lowercase)) {
            facts.add(key, Relation::Also, names.iter().filter(|name| *name != key));
        }
    }
    facts
}

fn describe_section(facts: &mut Facts, prefix: &str, section: &Value, document: &Value) {
    for (name, node) in entries(&section["properties"]) {
        let key = format!("{prefix}{name}");
        if node.get("properties").is_some() {
            describe_section(facts, &format!("{key}."), node, document);
            continue;
        }
        // Every key also takes `${VAR}`, which is the form with a pattern.
        let forms: Vec<_> = items(&node["anyOf"]).filter(|it| it["pattern"].is_null()).collect();
        assert!(!forms.is_empty(), "{key} has no type");
        schema::describe(facts, &key, Role::Input, &json!({"anyOf": forms}), document);
        let default = &node["default"];
        // 600.0 is 600.
        let default = default.as_f64().map_or_else(|| default.to_string(), |it| it.to_string());
        facts.add(&key, Relation::Default, [default]);
    }
}

/// The key of a table's row, and the names after its closing "Also".
fn names_in_row(row: &str) -> Option<Vec<&str>> {
    let (key, rest) = row.strip_prefix("| `")?.split_once('`')?;
    let (_, others) = rest.strip_suffix("`. |")?.rsplit_once(" Also `")?;
    Some(others.split("`, `").chain([key]).collect())
}

const SCHEMA: &str = r#"{"properties": {"shell": {"properties": {
  "timeout": {"description": "Seconds", "default": 180, "anyOf": [
    {"type": "number", "minimum": 1, "maximum": 600}, {"type": "string", "pattern": "^$"}
  ]},
  "backend": {"anyOf": [{"enum": ["local", "ssh"]}, {"type": "string", "pattern": "^$"}]},
  "image": {"anyOf": [{"type": ["string"]}]},
  "mounts": {"anyOf": [{"type": "array", "items": {"type": "object"}}]}
}}}}"#;

const PAGE: &str =
    "| `shell.timeout` | a number | `180` | Seconds. Also `timeout`, `SHELL_TIMEOUT`. |";

fn facts_of(schema: &str, page: &str) -> Facts {
    facts(&serde_json::from_str(schema).unwrap(), page)
}

#[test]
fn a_removal_a_new_type_or_default_or_a_narrower_range_is_caught() {
    let released = facts_of(SCHEMA, PAGE);
    for (from, to, fact) in [
        (r#""image""#, r#""picture""#, "shell.image: accepts string (now gone)"),
        (r#""number""#, r#""integer""#, "accepts number 1..600 (now integer 1..600)"),
        (r#""minimum": 1"#, r#""minimum": 2"#, "(now number 2..600)"),
        ("600", "599", "(now number 1..599)"),
        ("180", "120", "shell.timeout: default 180 (now 120)"),
        (r#""image": {"#, r#""image": {"default": "debian", "#, r#"default null (now "debian")"#),
        (r#", "ssh""#, "", r#"shell.backend: accepts "local" | "ssh" (now "local")"#),
        (r#""type": ["string"]"#, r#""enum": ["debian"]"#, r#"accepts string (now "debian")"#),
        (r#""object""#, r#""string""#, "shell.mounts[]: accepts object (now string)"),
    ] {
        released.assert_broken_by(&facts_of(&edited(SCHEMA, from, to), PAGE), fact);
    }
    for name in ["`timeout`", "`SHELL_TIMEOUT`"] {
        let changed = facts_of(SCHEMA, &edited(PAGE, name, "`other`"));
        released.assert_broken_by(&changed, "shell.timeout: also SHELL_TIMEOUT | timeout");
    }
}

#[test]
fn additions_and_rewording_pass() {
    let released = facts_of(SCHEMA, PAGE);
    for (from, to) in [
        (r#""image""#, r#""user": {"anyOf": [{"type": "string"}]}, "image""#),
        ("Seconds", "How long"),
        ("180", "180.0"),
        (r#""minimum": 1, "maximum": 600"#, r#""minimum": 0.5"#),
        (r#""ssh""#, r#""ssh", "docker""#),
        (r#"["string"]"#, r#"["string", "array"]"#),
        (r#""object""#, r#""object", "properties": {"path": {"type": "string"}}"#),
    ] {
        released.assert_upheld_by(&facts_of(&edited(SCHEMA, from, to), PAGE));
    }
    let renamed = "| `limit` | | | How long. Also `shell.timeout`, `timeout`, `SHELL_TIMEOUT`. |";
    released.assert_upheld_by(&facts_of(SCHEMA, renamed));
}
