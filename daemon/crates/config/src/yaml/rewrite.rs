//! Changes a YAML text until it reads as a given tree, keeping the bytes of all that is unchanged.

use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};
use yaml_edit::{Mapping, MappingEntry, Sequence, YamlFile, YamlNode};

use super::{Document, emit, plain};
use crate::text;

/// An edit to an anchored value spreads to its aliases, and later passes put those back.
const MAX_PASSES: usize = 6;
/// Each edit of an entry walks its map or list, so with more than this that is written anew.
const MAX_SINGLE_EDITS: usize = 100;

pub(crate) struct Rewritten {
    pub text: String,
    /// Whether an alias had to be given its own copy of a value.
    pub split_aliases: bool,
}

/// Gives nothing unless the result reads back as `want`. Overridden copies of `touched` go too.
pub(crate) fn rewrite(original: &str, want: &Value, touched: &[String]) -> Option<Rewritten> {
    let newline = text::newline(original);
    let unix = original.replace(newline, "\n");
    // CR CR LF is two line ends, and would become one.
    let uniform = unix.replace('\n', newline) == original && !original.contains("\r\r\n");
    let mut current = if uniform { unix } else { original.to_owned() };
    let document = Document::parse(&current).ok()?;
    if !document.warnings.is_empty() && !touched.is_empty() {
        current = with_root(&current, |root| drop_overridden(root, touched, true).map(drop))?;
    }
    let mut have = document.into_tree();
    let mut passes = 0;
    loop {
        if have != *want {
            current = pass(&current, have.as_object()?, want.as_object()?)?;
        }
        // Two trees of a large file are never held at once.
        drop(have);
        have = Document::parse(&current).ok()?.into_tree();
        passes += 1;
        if have == *want {
            drop(have);
            break;
        } else if passes == MAX_PASSES {
            return None;
        }
    }
    let text = if uniform { current.replace('\n', newline) } else { current };
    (libyaml_accepts(&text) || !libyaml_accepts(original))
        .then_some(Rewritten { text, split_aliases: passes > 1 })
}

/// PyYAML shares its grammar with the parser behind serde_yaml.
pub(super) fn libyaml_accepts(text: &str) -> bool {
    serde_yaml::from_str::<IgnoredAny>(text).is_ok()
}

fn pass(text: &str, have: &Map<String, Value>, want: &Map<String, Value>) -> Option<String> {
    if !have.is_empty() {
        let edited = with_root(text, |root| edit_map(root, have, want))?;
        // Python Hermes leaves `{}` in a file that it empties.
        return if want.is_empty() { pass(&edited, want, want) } else { Some(edited) };
    }
    let is_placeholder = |line: &&str| ["{}", "null", "~", "..."].contains(&line.trim());
    let mut kept: String =
        text.split_inclusive('\n').filter(|line| !is_placeholder(line)).collect();
    if !kept.is_empty() && !kept.ends_with('\n') {
        kept.push('\n');
    }
    let appended = kept + &emit::block(&want.clone().into());
    match Document::parse(&appended) {
        Ok(_) => Some(appended),
        Err(_) => with_root(text, |root| edit_map(root, have, want)),
    }
}

fn with_root(text: &str, edit: impl FnOnce(&Mapping) -> Option<()>) -> Option<String> {
    let file = YamlFile::parse(text).tree();
    edit(&file.documents().find_map(|document| document.as_mapping())?)?;
    Some(file.to_string())
}

/// The entries that `mapping` itself has for `name`, in order.
fn entries(mapping: &Mapping, name: &str) -> Vec<MappingEntry> {
    let is_named = |entry: &MappingEntry| {
        entry.key_node().as_ref().and_then(YamlNode::as_scalar).is_some_and(|key| {
            let text = key.as_string();
            match plain::resolve(&text) {
                typed if !key.is_quoted() && !typed.is_string() => {
                    typed.to_string().as_str() == name
                }
                _ => text == name,
            }
        })
    };
    mapping.entries().filter(is_named).collect()
}

/// Removes the copy of a key at `position`. `MappingEntry::remove` would leave its indent behind.
fn remove(mapping: &Mapping, entry: &MappingEntry, position: usize) {
    entry.key_node().and_then(|key| mapping.remove_nth_occurrence(key, position));
}

/// The key and value nodes of `name: value`, written our way.
fn nodes(name: &str, value: &Value, in_flow: bool) -> Option<(YamlNode, YamlNode)> {
    let pair = json!({ name: value });
    let text = if in_flow { emit::flow(&pair) } else { emit::block(&pair) };
    let entry = YamlFile::parse(&text).tree().document()?.as_mapping()?.entries().next()?;
    entry.key_node().zip(entry.value_node())
}

/// Gives nothing, having changed nothing, when the map can only be replaced whole.
fn edit_map(mapping: &Mapping, have: &Map<String, Value>, want: &Map<String, Value>) -> Option<()> {
    let gone: Vec<_> = have.keys().filter(|name| !want.contains_key(*name)).collect();
    // A key that has no entry here came in through `<<`.
    if gone.iter().any(|name| entries(mapping, name).is_empty()) {
        return None;
    }
    let in_flow = mapping.is_flow_style();
    for (name, new) in want.iter().filter(|(name, new)| have.get(*name) != Some(new)) {
        let entry = entries(mapping, name).pop();
        let held = entry.as_ref().and_then(MappingEntry::value_node);
        if held.zip(have.get(name)).and_then(|(node, old)| edit_inside(&node, old, new)).is_some() {
            continue;
        }
        let (key, value) = nodes(name, new, in_flow)?;
        match entry {
            Some(entry) => entry.set_value(value, in_flow),
            None => mapping.set(key, value),
        }
    }
    for entry in gone.into_iter().flat_map(|name| entries(mapping, name)) {
        remove(mapping, &entry, 0);
    }
    Some(())
}

fn edit_inside(node: &YamlNode, have: &Value, want: &Value) -> Option<()> {
    match (have, want) {
        _ if single_edits(have, want) > MAX_SINGLE_EDITS => None,
        (Value::Object(have), Value::Object(want)) if !have.is_empty() => {
            edit_map(node.as_mapping()?, have, want)
        }
        (Value::Array(have), Value::Array(want)) if !have.is_empty() => {
            edit_list(node.as_sequence()?, have, want)
        }
        _ => None,
    }
}

fn single_edits(have: &Value, want: &Value) -> usize {
    match (have, want) {
        (Value::Object(have), Value::Object(want)) => {
            have.keys().filter(|name| !want.contains_key(*name)).count()
                + want.iter().filter(|(name, new)| have.get(*name) != Some(new)).count()
        }
        (Value::Array(have), Value::Array(want)) if want.len() >= have.len() => {
            want.iter().enumerate().filter(|(index, new)| have.get(*index) != Some(new)).count()
        }
        _ => 0,
    }
}

fn edit_list(list: &Sequence, have: &[Value], want: &[Value]) -> Option<()> {
    let item = |value| nodes("item", value, list.is_flow_style()).map(|(_, node)| node);
    if want.len() < have.len() {
        let first = have.iter().zip(want).take_while(|(old, new)| old == new).count();
        return (have[first + 1..] == want[first..]).then(|| list.remove(first))?.map(drop);
    }
    for (index, new) in want.iter().enumerate() {
        match have.get(index) {
            None => list.push(item(new)?),
            Some(old) if old == new => {}
            Some(old) => {
                if list.get(index).and_then(|node| edit_inside(&node, old, new)).is_none() {
                    list.set(index, item(new)?);
                }
            }
        }
    }
    Some(())
}

/// Removes the copies of a key that a later one overrides, and says whether none of `mapping` is left.
/// Each removal walks the map, so a key with very many copies is left to an editor.
fn drop_overridden(mapping: &Mapping, steps: &[String], in_force: bool) -> Option<bool> {
    let Some((name, below)) = steps.split_first() else { return Some(false) };
    let copies = Some(entries(mapping, name)).filter(|it| it.len() <= MAX_SINGLE_EDITS)?;
    for (position, entry) in copies.iter().enumerate().rev() {
        let in_force = in_force && position + 1 == copies.len();
        let emptied = match entry.value_node().as_ref().and_then(YamlNode::as_mapping) {
            Some(inner) => drop_overridden(inner, below, in_force)?,
            None => false,
        };
        if !in_force && (below.is_empty() || emptied) {
            remove(mapping, entry, position);
        }
    }
    Some(mapping.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cr_before_crlf_stays_a_line_end_of_its_own() {
        let text = "a: |\r\n\r\r\n b";
        let tree = Document::parse(text).unwrap().into_tree();
        assert_eq!(rewrite(text, &tree, &[]).unwrap().text, text);
    }

    #[test]
    fn a_key_with_more_than_a_hundred_copies_is_not_edited() {
        let edit = |copies| rewrite(&"a: 1\n".repeat(copies), &json!({"a": 2}), &["a".into()]);
        assert_eq!(edit(100).unwrap().text, "a: 2\n");
        assert!(edit(101).is_none());
    }
}
