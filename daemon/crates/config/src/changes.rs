//! What differs between two states of the user's files.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::layers::{DOTENV_FILE, YAML_FILE};
use crate::path::{self, Steps};
use crate::{Snapshot, scalar};

/// One value that was added, changed or removed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Change {
    /// The file's name, then the key's steps.
    pub at: Steps,
    /// A list of at most one value, as JSON cannot tell an absent value from a null.
    pub before: Vec<Value>,
    pub after: Vec<Value>,
}

impl Change {
    pub fn in_dotenv(&self) -> bool {
        self.at.first().is_some_and(|file| file == DOTENV_FILE)
    }

    pub fn steps(&self) -> &[String] {
        self.at.get(1..).unwrap_or_default()
    }
}

/// `.env` as written.
pub(crate) fn dotenv(snapshot: &Snapshot, with_mirror_lines: bool) -> Value {
    let layers = &snapshot.layers;
    let entries = layers
        .dotenv
        .content
        .entries
        .iter()
        .filter(|entry| with_mirror_lines || !layers.mirrored.owns(entry));
    entries.map(|entry| (entry.name.clone(), entry.template())).collect()
}

/// The leaves that differ. A list is one leaf.
pub(crate) fn between(before: &Value, after: &Value) -> Vec<Change> {
    let mut changes = Vec::new();
    collect(&mut Vec::new(), Some(before), Some(after), &mut changes);
    changes
}

fn collect(
    at: &mut Steps,
    before: Option<&Value>,
    after: Option<&Value>,
    changes: &mut Vec<Change>,
) {
    if before == after {
        return;
    }
    let (old, new) = (before.and_then(Value::as_object), after.and_then(Value::as_object));
    let only_maps = old.is_some() == before.is_some() && new.is_some() == after.is_some();
    let added = new
        .into_iter()
        .flat_map(Map::keys)
        .filter(|name| !old.is_some_and(|old| old.contains_key(*name)));
    let names: Vec<_> = old.into_iter().flat_map(Map::keys).chain(added).collect();
    if !only_maps || names.is_empty() {
        let held = |value: Option<&Value>| value.cloned().into_iter().collect();
        return changes.push(Change { at: at.clone(), before: held(before), after: held(after) });
    }
    for name in names {
        at.push(name.clone());
        collect(at, old.and_then(|old| old.get(name)), new.and_then(|new| new.get(name)), changes);
        at.pop();
    }
}

/// The changes from one snapshot to another, key by key and masked.
pub(crate) fn diff(before: &Snapshot, after: &Snapshot) -> String {
    let mut lines = Vec::new();
    let mut heading = None;
    let mut changes = Vec::new();
    let trees = [before, after].map(|snapshot| &*snapshot.layers.yaml.content.tree);
    let dotenvs = [before, after].map(|snapshot| dotenv(snapshot, true));
    for (file, [old, new]) in [(YAML_FILE, trees), (DOTENV_FILE, dotenvs.each_ref())] {
        collect(&mut vec![file.to_owned()], Some(old), Some(new), &mut changes);
    }
    for change in changes {
        let file =
            if change.in_dotenv() { &after.layers.dotenv.path } else { &after.layers.yaml.path };
        if heading.replace(file) != Some(file) {
            lines.push(format!("--- {0}\n+++ {0}\n", file.display()));
        }
        let separator = if change.in_dotenv() { "=" } else { ": " };
        for (sign, snapshot, values) in [('-', before, &change.before), ('+', after, &change.after)]
        {
            for value in values.iter().map(|value| snapshot.masked(change.steps(), value)) {
                let text = scalar::text(&value)
                    .filter(|text| !text.contains('\n'))
                    .unwrap_or_else(|| scalar::spaced_json(&value));
                lines.push(format!("{sign}{}{separator}{text}\n", path::display(change.steps())));
            }
        }
    }
    lines.concat()
}
