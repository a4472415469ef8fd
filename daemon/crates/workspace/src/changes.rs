//! What a run changed, and storing that with it: the diff, and all that undo needs.

use std::collections::{BTreeSet, HashSet};

use hermes_core::{ChangedFile, Checkpoint, FileStatus, LeftOut, Omission, RunId};
use hermes_sandbox::{Declared, Directories};
use hermes_secret::Masker;
use hermes_store::{RunFile, StoreError};
use serde::{Deserialize, Serialize};

use crate::checkpoints::Copy;
use crate::listing::{Listing, Node};
use crate::path::InnerPath;
use crate::stored::Writer;
use crate::{Result, patch, report};

const MAX_DIFF_BYTES: usize = 64 << 20;

/// Stored with the run. The tag is its version.
#[derive(Serialize, Deserialize)]
pub(crate) enum Stored {
    #[serde(rename = "v1")]
    Current(Changes),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Changes {
    pub checkpoint: Checkpoint,
    /// With `directories` and `grants`, this opens the same sandbox again.
    pub session_key: Option<String>,
    pub directories: Directories,
    pub grants: Declared,
    /// Runs whose changes cannot be told from this one's.
    pub overlaps: Vec<RunId>,
    /// In the order of their paths.
    pub list: Vec<Change>,
    /// What the first checkpoint left out, and is gone. It may be among the added files.
    pub vanished: Vec<InnerPath>,
    /// The directory was neither gone nor empty when the run ended. Older records lack this.
    #[serde(default)]
    pub has_remains: bool,
    /// Among replicas, the one that recorded this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replica: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Change {
    pub path: InnerPath,
    pub before: Option<Node>,
    pub after: Option<Node>,
    /// Something is there that the last checkpoint left out.
    pub is_after_unknown: bool,
}

impl Change {
    /// None if it concerns only a directory.
    pub fn of_file(&self) -> Option<ChangedFile> {
        let is_file = |node: &Option<Node>| node.as_ref().is_some_and(Node::has_content);
        let status = match (is_file(&self.before), is_file(&self.after) || self.is_after_unknown) {
            (false, true) => FileStatus::Added,
            (true, true) => FileStatus::Modified,
            (true, false) => FileStatus::Deleted,
            (false, false) => return None,
        };
        Some(ChangedFile { path: self.path.to_string(), status })
    }
}

/// What `before` left out is no change, or undo would delete a file that was there all along.
pub(crate) fn between(before: &Listing, after: &Listing) -> Vec<Change> {
    let paths: BTreeSet<_> = before.nodes.keys().chain(after.nodes.keys()).collect();
    let changes = paths.into_iter().filter_map(|path| {
        let (old, new) = (before.nodes.get(path), after.nodes.get(path));
        if Node::is_same(old, new) || before.omits(path) {
            return None;
        }
        let is_after_unknown = new.is_none() && after.left_out.contains_key(path);
        let is_hidden_directory = is_after_unknown && !old.is_some_and(Node::has_content);
        let (path, before, after) = (path.clone(), old.cloned(), new.cloned());
        (!is_hidden_directory).then_some(Change { path, before, after, is_after_unknown })
    });
    changes.collect()
}

pub(crate) fn vanished(before: &Listing, after: &Listing) -> Vec<InnerPath> {
    let is_gone = |path: &&InnerPath| !after.nodes.contains_key(*path) && !after.omits(path);
    before.left_out.keys().filter(is_gone).cloned().collect()
}

pub(crate) fn new_and_too_large(before: &Listing, after: &Listing) -> Vec<InnerPath> {
    let large = after.left_out.iter().filter(|(_, reason)| **reason == Omission::Size);
    let is_new = |path: &&InnerPath| !before.nodes.contains_key(*path) && !before.omits(path);
    large.map(|(path, _)| path).filter(is_new).cloned().collect()
}

#[derive(Default)]
pub(crate) struct Gaps {
    pub not_in_diff: Vec<InnerPath>,
    /// Those of them for which the checkpoint has given no reason.
    pub left_out: Vec<LeftOut>,
}

/// It blocks.
pub(crate) fn store(
    changes: Changes,
    copy: &Copy,
    masker: &Masker,
    writer: &mut Writer,
) -> Result<Gaps> {
    let (mut notes, mut diff) = (String::new(), String::new());
    let (mut gaps, mut kept) = (Gaps::default(), HashSet::new());
    for change in &changes.list {
        let [old, new] = [&change.before, &change.after].map(|node| {
            let node = node.as_ref().filter(|node| node.has_content());
            node.map(|node| Ok::<_, crate::Error>((node, copy.get(&node.hash)?))).transpose()
        });
        let (old, new) = (old?, new?);
        if let Some((node, content)) = old.as_ref().filter(|(node, _)| kept.insert(&node.hash)) {
            writer.add(&RunFile::Content(node.hash.clone()), content)?;
        }
        let path = [changes.checkpoint.prefix.as_bytes(), change.path.bytes()].concat();
        let [old, new] = [&old, &new].map(|side| side.as_ref().map(|(node, it)| (*node, &it[..])));
        let part = match change.is_after_unknown || diff.len() >= MAX_DIFF_BYTES {
            true => Err(Omission::Size),
            false => patch::of_file(&path, old, new, masker).ok_or(Omission::Secret),
        };
        match part {
            Ok(part) if diff.len() + part.len() <= MAX_DIFF_BYTES => diff += &part,
            part => {
                let name = masker.mask(&String::from_utf8_lossy(&path)).into_owned();
                notes +=
                    &format!("# Left out of this patch: {}\n", patch::quoted("", name.as_bytes()));
                gaps.not_in_diff.push(change.path.clone());
                if !change.is_after_unknown {
                    gaps.left_out
                        .push(report::left_out(&change.path, part.err().unwrap_or(Omission::Size)));
                }
            }
        }
    }
    diff.insert_str(0, &notes);
    writer.add(&RunFile::Diff, diff.as_bytes())?;
    let list = serde_json::to_vec(&Stored::Current(changes)).map_err(StoreError::from)?;
    writer.add(&RunFile::Changes, &list)?;
    writer.flush().map(|()| gaps)
}
