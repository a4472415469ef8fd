//! Who changed which setting, and when. Secrets are recorded as a mark, never by value.

use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::changes::{self, Change};
use crate::layers::{DOTENV_FILE, YAML_FILE};
use crate::state::Stored;
use crate::{Result, Snapshot, mirror, path, scalar};

const MAX_ENTRIES: usize = 200;
const MAX_CHANGE_BYTES: usize = 1 << 20;
const MAX_LIST_ITEMS: usize = 10_000;
/// Starts the mark that stands for a secret. Sixteen bits of digest follow: enough to notice a
/// rotation, too few to test a guess against.
const HIDDEN: &str = "\0hidden:";
pub(crate) const BY_HAND: &str = "by hand";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct History {
    /// Both files as last recorded, so that edits made while no daemon ran are noticed.
    seen: Option<Value>,
    pub entries: Vec<Entry>,
}

impl Stored for History {
    const FILE: &str = "history.json";
    const VERSION: u32 = 1;
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Entry {
    pub id: u64,
    time: f64,
    #[serde(flatten)]
    pub cause: Cause,
    pub changes: Vec<Change>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Cause {
    /// Empty for a hand edit, whose author the file system does not tell.
    pub actor: String,
    pub action: String,
    pub undoes: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<u32>,
}

impl Cause {
    pub fn new(actor: &str, action: &str) -> Self {
        Self { actor: actor.to_owned(), action: action.to_owned(), undoes: None, uid: None }
    }
}

/// One entry of `config history`.
#[derive(Clone, Debug)]
pub struct Revision {
    pub id: u64,
    /// Unix seconds.
    pub time: f64,
    pub actor: String,
    /// Of the socket's client, if one asked for the change.
    pub uid: Option<u32>,
    /// The command, or `by hand`.
    pub action: String,
    pub changes: Vec<RevisedKey>,
}

#[derive(Clone, Debug)]
pub struct RevisedKey {
    pub file: String,
    pub key: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl History {
    /// Records the step from `before` to `after`, and first any edit that led to `before` unseen.
    pub fn record(before: &Snapshot, after: &Snapshot, cause: Cause) -> Result<Self> {
        let home = after.home();
        let mut history = Self::load(home)?;
        let unseen = history.advance(before, Cause::new("", BY_HAND), last_modified(home));
        if history.advance(after, cause, SystemTime::now()) || unseen {
            history.trim();
            history.save(home, false)?;
        }
        Ok(history)
    }

    fn advance(&mut self, snapshot: &Snapshot, cause: Cause, time: SystemTime) -> bool {
        if snapshot.layers.yaml.never_good().or(snapshot.layers.dotenv.never_good()).is_some() {
            return false;
        }
        let now = view(snapshot);
        let mut changes =
            self.seen.as_ref().map(|seen| changes::between(seen, &now)).unwrap_or_default();
        self.seen = Some(now);
        for change in &mut changes {
            // What was recorded as ordinary may have become a secret since.
            change.before = change
                .before
                .iter()
                .map(|value| snapshot.redact(change.steps(), value, &hide))
                .collect();
        }
        changes.retain(|change| !same(change.before.first(), change.after.first()));
        if changes.is_empty() {
            return false;
        }
        let id = self.entries.last().map_or(1, |last| last.id + 1);
        let time = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        self.entries.push(Entry { id, time, cause, changes });
        true
    }

    fn trim(&mut self) {
        let mut bytes = 0;
        let fits = |entry: &&Entry| {
            bytes += serde_json::to_vec(&entry.changes).map_or(0, |json| json.len());
            bytes <= MAX_CHANGE_BYTES
        };
        let kept = self.entries.iter().rev().take(MAX_ENTRIES).take_while(fits).count().max(1);
        self.entries.drain(..self.entries.len().saturating_sub(kept));
    }

    /// The newest change that is still in force and is not an undo itself.
    pub fn undoable(&self) -> Option<&Entry> {
        let undone = |id| self.entries.iter().any(|entry| entry.cause.undoes == Some(id));
        self.entries.iter().rfind(|entry| entry.cause.undoes.is_none() && !undone(entry.id))
    }
}

impl Entry {
    pub fn revision(&self) -> Revision {
        let show = |values: &[Value]| {
            let value = map_leaves(values.first()?, &|leaf| {
                if is_hidden(leaf) { "(hidden)".into() } else { leaf.clone() }
            });
            Some(scalar::text(&value).unwrap_or_else(|| scalar::spaced_json(&value)))
        };
        let key = |change: &Change| RevisedKey {
            file: change.at.first().cloned().unwrap_or_default(),
            key: path::display(change.steps()),
            before: show(&change.before),
            after: show(&change.after),
        };
        let Cause { actor, action, uid, .. } = self.cause.clone();
        Revision {
            id: self.id,
            time: self.time,
            actor,
            uid,
            action,
            changes: self.changes.iter().map(key).collect(),
        }
    }
}

/// Both files, with a mark for each secret.
pub(crate) fn view(snapshot: &Snapshot) -> Value {
    let yaml = without_long_lists(&snapshot.layers.yaml.content.tree);
    let files = [(YAML_FILE, yaml), (DOTENV_FILE, changes::dotenv(snapshot, false))];
    files.into_iter().map(|(file, tree)| (file, snapshot.redact(&[], &tree, &hide))).collect()
}

/// The history is read and written whole at each change, so it keeps only a mark for a long list.
fn without_long_lists(node: &Value) -> Value {
    match node {
        Value::Array(items) if items.len() > MAX_LIST_ITEMS => hide(&node.to_string()).into(),
        Value::Array(items) => items.iter().map(without_long_lists).collect(),
        Value::Object(entries) => {
            entries.iter().map(|(name, item)| (name.clone(), without_long_lists(item))).collect()
        }
        _ => node.clone(),
    }
}

fn hide(text: &str) -> String {
    if text.starts_with(HIDDEN) {
        text.to_owned()
    } else {
        format!("{HIDDEN}{}", &mirror::digest(text)[..4])
    }
}

/// Whether a secret was left out of `value`.
pub(crate) fn is_hidden(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(is_hidden),
        Value::Object(entries) => entries.values().any(is_hidden),
        _ => value.as_str().is_some_and(|text| text.starts_with(HIDDEN)),
    }
}

/// Whether two recorded values are one value, though only one of them may be hidden.
pub(crate) fn same(one: Option<&Value>, other: Option<&Value>) -> bool {
    let hidden = |value| map_leaves(value, &|leaf| hide(&scalar::python_text(leaf)).into());
    one == other
        || one.into_iter().chain(other).any(is_hidden) && one.map(hidden) == other.map(hidden)
}

fn map_leaves(value: &Value, map: &dyn Fn(&Value) -> Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|item| map_leaves(item, map)).collect(),
        Value::Object(entries) => {
            entries.iter().map(|(name, item)| (name.clone(), map_leaves(item, map))).collect()
        }
        _ => map(value),
    }
}

fn last_modified(home: &Path) -> SystemTime {
    let modified = |file| home.join(file).metadata().and_then(|metadata| metadata.modified()).ok();
    modified(YAML_FILE).max(modified(DOTENV_FILE)).unwrap_or_else(SystemTime::now)
}
