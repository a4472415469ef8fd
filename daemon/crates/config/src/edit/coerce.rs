//! From the text on a command line to a typed value.

use serde_json::Value;

use crate::keys::{self, Kind, Spec};
use crate::snapshot::{brief, is_secret_at, references};
use crate::{Error, Result, path, scalar, yaml};

/// The value that `text` means at `steps`: by the declared type first, then by its look.
pub(super) fn coerce(steps: &[String], text: &str, warnings: &mut Vec<String>) -> Value {
    let spec = keys::find(&path::display(steps));
    if spec.is_some_and(|spec| spec.default.is_empty()) && ["null", "~"].contains(&text) {
        return Value::Null;
    }
    // `model` is text as a spelling of `model.default`, but may be given as the whole section.
    let whole_model = steps == ["model"] && text.starts_with('{');
    let value = if is_text(steps, spec, text) && !whole_model {
        text.into()
    } else {
        by_look(text, warnings)
    };
    let as_declared = spec
        .filter(|spec| spec.kind != Kind::TextList || spec.variable_wins())
        .and_then(|spec| spec.accept(&value));
    as_declared.filter(|_| !has_reference(&value)).unwrap_or(value)
}

fn is_text(steps: &[String], spec: Option<&Spec>, text: &str) -> bool {
    if let Some(spec) = spec {
        return spec.kind == Kind::Text;
    }
    let parent = path::display(&steps[..steps.len().saturating_sub(1)]);
    let at: Vec<_> = steps.iter().map(String::as_str).collect();
    keys::find(&parent).is_some_and(|parent| matches!(parent.kind, Kind::TextList | Kind::TextMap))
        || keys::python::kind(&path::display(steps)) == Some(Kind::Text)
        || matches!(at[..], ["mcp_servers", _, "env" | "headers" | "args", _])
        || is_secret_at(&at, "") && !text.starts_with(['[', '{'])
}

fn by_look(text: &str, warnings: &mut Vec<String>) -> Value {
    if let Some(value) = scalar::from_word(text) {
        return value;
    }
    let first_line = text.trim_start().lines().next().unwrap_or_default();
    let is_block = text.trim().contains('\n')
        && (first_line.starts_with("- ") || first_line.contains(": ") || first_line.ends_with(':'));
    if !is_block && !first_line.starts_with(['[', '{']) {
        return text.into();
    }
    yaml::parse_collection(text).unwrap_or_else(|| {
        warnings.push(
            "The value looks like a list or map but is not valid YAML, so it is kept as text"
                .to_owned(),
        );
        text.into()
    })
}

fn has_reference(value: &Value) -> bool {
    value.as_str().is_some_and(|text| references(text).any(|found| found.name.is_some()))
}

/// Refuses a tree in which a declared key at, above or below `steps` has a value that it cannot take.
pub(super) fn validate(tree: &Value, steps: &[String]) -> Result<()> {
    let key = path::display(steps);
    for spec in keys::all() {
        for spelling in spec.spellings() {
            let overlaps = path::is_within(&spelling, &key) || path::is_within(&key, &spelling);
            let Some(value) = path::get(tree, &path::declared(&spelling)).filter(|_| overlaps)
            else {
                continue;
            };
            // A reader takes one text for a list of one, but someone who types it has usually slipped.
            let bare_item = spec.kind == Kind::TextList
                && value.is_string()
                && !has_reference(value)
                && spelling == key;
            if bare_item {
                return Err(refusal(spec, &spelling, value));
            } else if !(value.is_object() && keys::shorthand(&spelling).is_some()) {
                check(spec, &spelling, value)?;
            }
            if [Some(spec.kind), spec.entries].contains(&Some(Kind::TextList)) {
                check_items(spec, &spelling, value, &key)?;
            }
            for (step, entry, kind) in spec.misshapen(value) {
                let name = format!("{spelling}.{}", path::display(&[step]));
                if path::is_within(&name, &key) || path::is_within(&key, &name) {
                    return Err(wrong_shape(kind, kind.describe(), &name, entry));
                }
            }
        }
    }
    Ok(())
}

/// Refuses a list item at or below `key` that its reader cannot parse.
fn check_items(spec: &Spec, name: &str, value: &Value, key: &str) -> Result<()> {
    for bad in (spec.bad_fields)(value) {
        let at = format!("{name}.{}", path::display(&bad.steps));
        let item = path::get(value, &bad.steps).filter(|item| !has_reference(item));
        if let Some(item) = item.filter(|_| path::is_within(&at, key) || at == key) {
            let (item, cause) = (brief("", item), bad.cause);
            return Err(Error::Invalid(format!("Cannot set '{key}' with {item}: {cause}.")));
        }
    }
    Ok(())
}

pub(super) fn check(spec: &Spec, name: &str, value: &Value) -> Result<()> {
    let clears_text = spec.kind == Kind::Text && spec.default.is_empty() && value == "";
    match has_reference(value)
        || clears_text
        || spec.format.is_some()
        || spec.accept(value).is_some()
    {
        true => Ok(()),
        false => Err(refusal(spec, name, value)),
    }
}

/// Refuses what was put at `steps` if it is a field of an entry, and would make runs be refused.
pub(super) fn check_fields(tree: &Value, steps: &[String]) -> Result<()> {
    for spec in keys::all().filter(|spec| spec.strict) {
        let root = path::declared(spec.path);
        let Some(held) = path::get(tree, &root).filter(|_| steps.starts_with(&root)) else {
            continue;
        };
        for bad in (spec.bad_fields)(held) {
            let field = [root.as_slice(), bad.steps.as_slice()].concat();
            if field.starts_with(steps) && !path::get(tree, &field).is_some_and(has_reference) {
                let (name, cause) = (path::display(&field), bad.cause);
                return Err(Error::Invalid(format!("Cannot set '{name}': {cause}.")));
            }
        }
    }
    Ok(())
}

fn refusal(spec: &Spec, name: &str, value: &Value) -> Error {
    wrong_shape(spec.kind, &spec.allowed(), name, value)
}

fn wrong_shape(kind: Kind, allowed: &str, name: &str, value: &Value) -> Error {
    let hint = match kind {
        Kind::TextList => r#" Write it as '["a", "b"]', or add one item with --append."#,
        Kind::List => r#" Write it as '[{"name": "value"}]', or add one item with --append."#,
        Kind::TextMap | Kind::Map => r#" Write it as '{"name": "value"}', or set one entry."#,
        _ => "",
    };
    Error::Invalid(format!(
        "Cannot set '{name}' to {}: it must be {allowed}.{hint}",
        brief(name, value)
    ))
}
