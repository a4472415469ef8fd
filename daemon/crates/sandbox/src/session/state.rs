//! What one command leaves to the next.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use hermes_secret::Masker;
use serde::{Deserialize, Serialize};

use crate::grants::Grants;
use crate::kind::{BackendKind, Environment};
use crate::local;
use crate::shell::Reports;

/// Tells a command, and any hermesctl in it, which run started it.
pub(super) const RUN_VARIABLE: &str = "HERMESD_RUN_ID";

/// All of a session's exports together. More would risk every later command failing to start.
const MAX_EXPORT_BYTES: usize = 120_000;

/// The shell's own, and ours.
const NOT_CARRIED: [&str; 7] =
    ["_", "PWD", "OLDPWD", "SHLVL", "SHELLOPTS", "BASHOPTS", RUN_VARIABLE];

/// A session's directory on each backend where it has one. This is the only shell state to store.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Directories(BTreeMap<String, PathBuf>);

/// What is stored beside the backends' directories.
#[derive(Clone, Copy)]
pub(super) enum Kept {
    /// The root of the file wall.
    Workspace,
    Worktree,
}

impl Kept {
    fn key(self) -> &'static str {
        match self {
            Self::Workspace => "local.workspace",
            Self::Worktree => "local.worktree",
        }
    }
}

impl Directories {
    /// Those with which a new session on this machine finds `root` as a session that had these
    /// did, whether or not the file wall has gone up since. None if `root` may be in that session's
    /// private home or `/tmp`, where the same path means other files to anyone else.
    pub fn reaching(&self, root: &Path) -> Option<Self> {
        let Some(workspace) = self.kept(Kept::Workspace) else {
            return Some(Self([(Kept::Workspace.key().to_owned(), root.to_owned())].into()));
        };
        let mut own = self.kept(Kept::Worktree).into_iter().chain([workspace]);
        own.any(|own| root.starts_with(own)).then(|| self.clone())
    }

    pub(super) fn kept(&self, what: Kept) -> Option<&Path> {
        self.0.get(what.key()).map(PathBuf::as_path)
    }

    pub(super) fn keep(&mut self, what: Kept, directory: Option<PathBuf>) {
        self.put(what.key(), directory);
    }

    pub(super) fn get(&self, kind: &BackendKind) -> Option<&Path> {
        self.0.get(kind.name).map(PathBuf::as_path)
    }

    pub(super) fn set(&mut self, kind: &BackendKind, directory: Option<PathBuf>) {
        self.put(kind.name, directory);
    }

    fn put(&mut self, key: &str, directory: Option<PathBuf>) {
        match directory {
            Some(directory) => self.0.insert(key.into(), directory),
            None => self.0.remove(key),
        };
    }

    pub(super) fn fill_from(&mut self, other: Self) {
        for (backend, directory) in other.0 {
            self.0.entry(backend).or_insert(directory);
        }
    }
}

/// What commands changed in their environment. Only the changes are kept, so that everything
/// else follows the live settings.
#[derive(Clone, Default)]
pub(super) struct Exports {
    pub set: Environment,
    pub unset: BTreeSet<String>,
}

#[derive(Default)]
pub(super) struct ShellState {
    pub directories: Directories,
    /// Whether a command, and not just the caller, chose a directory.
    pub moved: bool,
    pub exports: Exports,
    /// The backend that `exports` were made on.
    pub exported_on: Option<&'static BackendKind>,
}

impl ShellState {
    pub fn is_empty(&self) -> bool {
        !self.moved && self.exports.set.is_empty() && self.exports.unset.is_empty()
    }

    /// Exports that were made on another backend would name its paths, so they are dropped.
    pub fn exports_on(&mut self, kind: &'static BackendKind) -> Exports {
        if self.exported_on.replace(kind) != Some(kind) {
            self.exports = Exports::default();
        }
        self.exports.clone()
    }

    pub fn move_to(&mut self, kind: &BackendKind, directory: Option<PathBuf>) {
        self.moved = true;
        self.directories.set(kind, directory);
    }

    /// A session that was elsewhere moves there.
    pub fn fix_workspace(&mut self, root: &Path) {
        if self.directories.kept(Kept::Workspace) == Some(root) {
            return;
        }
        let own = [Some(root), self.directories.kept(Kept::Worktree)];
        let now = self.directories.get(&local::KIND);
        let now = now.filter(|now| own.iter().flatten().any(|own| now.starts_with(own)));
        self.move_to(&local::KIND, Some(now.unwrap_or(root).into()));
        self.directories.keep(Kept::Workspace, Some(root.into()));
    }

    /// Takes in where a command ended, and returns what the model should be told.
    pub fn follow_directory(&mut self, kind: &BackendKind, reports: &Reports) -> Option<String> {
        if let Some(lost) = &reports.lost {
            self.move_to(kind, Some(lost.nearest.clone()).filter(|near| near.is_absolute()));
            return Some(format!(
                "the command did not run, because the session's directory is gone or closed to \
                 it; the session is now in {}",
                lost.nearest.display()
            ));
        }
        let (before, after) = (reports.before.as_ref()?, reports.after.as_ref()?);
        if after.nearest != before.directory && after.nearest.is_absolute() {
            if after.nearest.to_str().is_none() {
                return Some("a directory whose name is not UTF-8 does not carry over".into());
            }
            self.move_to(kind, Some(after.nearest.clone()));
        }
        (after.nearest != after.directory).then(|| {
            let (gone, now) = (after.directory.display(), after.nearest.display());
            format!("{gone} no longer exists; the session is now in {now}")
        })
    }

    /// Takes in what a command exported, and returns what the model should be told.
    pub fn follow_exports(
        &mut self,
        reports: &Reports,
        grants: &Grants,
        masker: &Masker,
    ) -> Vec<String> {
        let (Some(before), Some(after)) = (&reports.before, &reports.after) else {
            return Vec::new();
        };
        let carried = |name: &&String| !NOT_CARRIED.contains(&name.as_str()) && !grants.has(name);
        let Exports { set, unset } = &mut self.exports;
        for name in before.exports.keys().filter(carried) {
            if !after.exports.contains_key(name) {
                set.remove(name);
                unset.insert(name.clone());
            }
        }
        let mut notes = Vec::new();
        let mut room = MAX_EXPORT_BYTES
            .saturating_sub(set.iter().map(|(name, value)| name.len() + value.len()).sum());
        for (name, value) in after.exports.iter().filter(|(name, _)| carried(name)) {
            if before.exports.get(name) == Some(value) {
                continue;
            }
            room += set.remove(name).map_or(0, |old| name.len() + old.len());
            if grants.appear_in(value) || masker.knows(value) {
                notes.push(format!("{name} holds a secret, so it does not carry over"));
            } else if let Some(left) = room.checked_sub(name.len() + value.len()) {
                room = left;
                unset.remove(name);
                set.insert(name.clone(), value.clone());
            } else {
                notes.push(format!("{name} is too large to carry over"));
            }
        }
        notes.truncate(10);
        notes
    }
}
