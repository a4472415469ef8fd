//! Putting back what a run changed.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use hermes_core::{ChangedFile, Principal, RunId};
use hermes_sandbox::{Declared, Directories};
use hermes_store::{RunFile, Store, StoreError};
use tar::{Builder, EntryType, Header};

use crate::changes::{Change, Changes, Stored};
use crate::listing::{Kind, Node};
use crate::path::InnerPath;
use crate::scan::MOST_FILES;
use crate::script::{self, Channel, Found, Start, wait_for};
use crate::workspaces::is_live;
use crate::{Error, Result, Site, Workspaces, stored};

/// What a run that has ended changed.
pub struct Undo {
    store: Arc<dyn Store>,
    owner: Principal,
    run: RunId,
    changes: Changes,
}

pub enum Undone {
    /// With what the run had done to each. Those that were as before already are not among them.
    Restored(Vec<ChangedFile>),
    /// Nothing was changed, as these paths were edited after the run.
    Edited(Vec<String>),
    /// Nothing was changed, as the files to remove or overwrite may be all that is left of these,
    /// which were never recorded.
    MayHaveMoved(Vec<String>),
    /// Nothing was changed, as these runs worked in the directory at the same time, or do now.
    Shared(Vec<RunId>),
    /// Nothing was changed, as another replica recorded the run, and nothing shows that this one
    /// has the same files.
    NotHere,
}

/// What is at each path now. `None` is something that is neither as before nor as after.
type Present = BTreeMap<InnerPath, Option<Node>>;

#[derive(Default)]
struct Plan {
    edited: BTreeSet<InnerPath>,
    remove: BTreeSet<InnerPath>,
    remove_if_empty: BTreeSet<InnerPath>,
    restore: Vec<(InnerPath, Node)>,
    files: Vec<ChangedFile>,
    /// Some file is as the run wrote it.
    finds_the_run: bool,
}

impl Workspaces {
    /// None if the run changed nothing.
    pub async fn undo_of(&self, owner: &Principal, run: &RunId) -> Result<Option<Undo>> {
        if self.store.file_piece(owner, run, &RunFile::Changes, 0).await?.is_none() {
            return Ok(None);
        }
        let bytes = stored::read_whole(&self.store, owner, run, RunFile::Changes).await?;
        let parsed = tokio::task::spawn_blocking(move || serde_json::from_slice(&bytes)).await?;
        let Stored::Current(changes) = parsed.map_err(|_| {
            StoreError::unreadable(format!("checkpoint of run {run}"), "it has the wrong shape")
        })?;
        Ok(Some(Undo {
            store: self.store.clone(),
            owner: owner.clone(),
            run: run.clone(),
            changes,
        }))
    }

    pub async fn undo(&self, site: &Site, undo: Undo, force: bool) -> Result<Undone> {
        let checkpoint = undo.changes.checkpoint.clone();
        site.require(&checkpoint.file_system)?;
        let copy = self.checkpoints.copy_of(&checkpoint.file_system, &checkpoint.root);
        let (undo, script) = (Arc::new(undo), (script::FILES, Start::Anywhere));
        let looking = undo.clone();
        let look = move |channel: &mut Channel| {
            let (list, is_live) = (&looking.changes.list, is_live(&looking.store));
            let exists = channel.is_ready()?;
            let (present, checkouts) =
                if exists { look(channel, list)? } else { Default::default() };
            let live = copy.pins().into_iter().filter(|(run, pin)| is_live(pin, run));
            let others = live.map(|(run, _)| run).chain(looking.changes.overlaps.clone());
            Ok((Plan::new(list, &present), checkouts, others.collect::<BTreeSet<_>>(), exists))
        };
        let (mut plan, checkouts, mut others, exists) =
            script::exchange(site, script, &["read", &checkpoint.root], look).await?;
        others.extend(self.occupants(&undo.owner, &checkpoint).await?.0.into_keys());
        if !force && !plan.finds_the_run && self.is_other(site, undo.changes.replica.as_deref()) {
            return Ok(Undone::NotHere);
        }
        // Only a directory that the run left nothing of can be made again whole.
        let Changes { has_remains, list, .. } = &undo.changes;
        if !exists && (*has_remains || list.iter().any(|change| change.after.is_some())) {
            let root = &checkpoint.root;
            return Err(Error::Failed(format!(
                "{root} no longer exists; if it was moved, move it back and undo again"
            )));
        }

        let masker = site.masker().await;
        let shown = |path: &InnerPath| masker.mask(&path.to_string()).into_owned();
        if !force && !plan.edited.is_empty() {
            return Ok(Undone::Edited(plan.edited.iter().map(shown).collect()));
        }
        if !force && !checkouts.is_empty() {
            let repositories = checkouts.iter().map(|path| format!("{}/.git", shown(path)));
            return Ok(Undone::MayHaveMoved(repositories.collect()));
        }
        let loses_content = !plan.remove.is_empty() || plan.finds_the_run;
        if !force && loses_content && !undo.changes.vanished.is_empty() {
            return Ok(Undone::MayHaveMoved(undo.changes.vanished.iter().map(shown).collect()));
        }
        if plan.remove.is_empty() && plan.remove_if_empty.is_empty() && plan.restore.is_empty() {
            return Ok(Undone::Restored(Vec::new()));
        }
        if !force && !others.is_empty() {
            return Ok(Undone::Shared(others.into_iter().collect()));
        }
        let mut files = std::mem::take(&mut plan.files);
        let restore = move |channel: &mut Channel| undo.send(channel, &plan);
        script::exchange(site, script, &["restore", &checkpoint.root], restore).await?;
        files.iter_mut().for_each(|file| file.path = masker.mask(&file.path).into_owned());
        Ok(Undone::Restored(files))
    }
}

/// Looks at each changed path, its parents, and all in a directory that stands where a file was.
/// Also returns the directories there that hold a `.git`, which would go with them.
fn look(channel: &mut Channel, changes: &[Change]) -> Result<(Present, BTreeSet<InnerPath>)> {
    let mut checkouts = BTreeSet::new();
    let (mut shallow, mut deep) = (BTreeSet::new(), Vec::new());
    for change in changes {
        shallow.extend(change.path.parents());
        match change.before.as_ref().is_some_and(Node::has_content) {
            true => deep.push(&change.path),
            false => drop(shallow.insert(change.path.clone())),
        }
    }
    let sizes = |path: &InnerPath| {
        let change = changes.binary_search_by_key(&path, |change| &change.path).ok();
        let nodes = change.into_iter().flat_map(|at| [&changes[at].before, &changes[at].after]);
        nodes.flatten().map(|node| node.size).collect::<Vec<_>>()
    };
    let (mut present, mut wanted, mut largest) = (Present::new(), BTreeSet::new(), 0);
    for (depth, paths) in [("0", shallow.iter().collect()), ("4096", deep)] {
        channel.send_line(depth)?;
        channel.send_paths(paths)?;
        while let Some(field) = channel.item()? {
            checkouts.extend(field.strip_prefix(b"g ").and_then(InnerPath::new));
            let Some(Found { path, kind, mode, size, .. }) = Found::parse(&field) else { continue };
            if matches!(kind, Some(Kind::File | Kind::Link)) && sizes(&path).contains(&size) {
                largest = largest.max(size);
                wanted.insert(path.clone());
            }
            present.insert(path, (kind == Some(Kind::Directory)).then(|| Node::directory(mode)));
            if present.len() > 4 * MOST_FILES {
                return Err(Error::TooManyFiles(MOST_FILES));
            }
        }
    }
    channel.send_line("")?;
    channel.send_paths(&wanted)?;
    channel.receive_files((largest, u64::MAX), |path, node, _| {
        if wanted.remove(&path) {
            present.insert(path, Some(node));
        }
        Ok(())
    })?;
    Ok((present, checkouts))
}

impl Plan {
    /// What a forced undo does, and the later edits that it would lose.
    fn new(changes: &[Change], present: &Present) -> Self {
        let mut plan = Self::default();
        let is_directory = |path: &InnerPath| {
            present.get(path).and_then(Option::as_ref).is_some_and(|node| !node.has_content())
        };
        let is_now = |path, node: &Option<Node>| match present.get(path) {
            Some(None) => false,
            now => Node::is_same(now.and_then(Option::as_ref), node.as_ref()),
        };
        let is_changed =
            |path: &InnerPath| changes.binary_search_by_key(&path, |it| &it.path).is_ok();
        for change @ Change { path, before, after, is_after_unknown } in changes {
            if is_now(path, before) {
                continue;
            }
            let file = change.of_file();
            if file.is_none() && before.is_none() {
                plan.remove_if_empty.extend(is_directory(path).then(|| path.clone()));
                continue;
            }
            if *is_after_unknown || !is_now(path, after) {
                plan.edited.insert(path.clone());
            } else if after.as_ref().is_some_and(Node::has_content) {
                plan.finds_the_run = true;
            }
            plan.files.extend(file);
            // A file that is to be replaced stays until then, in case the undo fails half way.
            let is_replaced = before.as_ref().is_some_and(Node::has_content) && !is_directory(path);
            plan.remove.extend((present.contains_key(path) && !is_replaced).then(|| path.clone()));
            if let Some(node) = before {
                plan.restore.push((path.clone(), node.clone()));
                let obstacles =
                    path.parents().filter(|it| present.contains_key(it) && !is_directory(it));
                for obstacle in obstacles.filter(|it| !is_changed(it)) {
                    plan.edited.insert(obstacle.clone());
                    plan.remove.insert(obstacle);
                }
            }
        }
        // What someone has put into a directory that must make way for a file.
        let is_lost = |path: &&InnerPath| {
            !is_changed(path) && path.parents().any(|parent| plan.remove.contains(&parent))
        };
        let lost: Vec<_> = present.keys().filter(is_lost).cloned().collect();
        plan.edited.extend(lost);
        plan
    }
}

impl Undo {
    /// The directory that was recorded.
    pub fn root(&self) -> &Path {
        Path::new(&self.changes.checkpoint.root)
    }

    /// The session's key, directories and grants when the run ended.
    pub fn sandbox(&self) -> (Option<String>, Directories, Declared) {
        let Changes { session_key, directories, grants, .. } = &self.changes;
        (session_key.clone(), directories.clone(), grants.clone())
    }

    fn send(&self, channel: &mut Channel, plan: &Plan) -> Result<()> {
        channel.is_ready()?;
        let restored = plan.restore.iter().map(|(path, _)| path);
        let touched = restored.chain(&plan.remove).chain(&plan.remove_if_empty);
        let parents: BTreeSet<_> = touched.filter_map(|path| path.parents().next()).collect();
        channel.send_paths(&parents)?;
        channel.send_paths(&plan.remove)?;
        channel.send_paths(plan.remove_if_empty.iter().rev())?;
        channel.send_block(|block| {
            // It is used only by root, who owns what is restored.
            for (path, node) in plan.restore.iter().filter(|(_, node)| node.owner != (0, 0)) {
                write!(block, "+{}:+{}\0./", node.owner.0, node.owner.1)?;
                block.write_all(&[path.bytes(), b"\0"].concat())?;
            }
            Ok(())
        })?;
        channel.send_block(|block| {
            let mut archive = Builder::new(block);
            for (path, node) in &plan.restore {
                let mut header = Header::new_gnu();
                header.set_mode(node.mode);
                header.set_size(0);
                header.set_uid(0);
                header.set_gid(0);
                let (path, mut content) = (path.as_path(), self.content(node)?);
                match node.kind {
                    Kind::File => header.set_size(content.len() as u64),
                    Kind::Directory => header.set_entry_type(EntryType::Directory),
                    Kind::Link => {
                        header.set_entry_type(EntryType::Symlink);
                        // The other way tidies a short target, such as `a//b`.
                        let target = std::mem::take(&mut content);
                        if header.set_link_name_literal(&target).is_err() {
                            archive.append_link(&mut header, path, OsStr::from_bytes(&target))?;
                            continue;
                        }
                    }
                }
                archive.append_data(&mut header, path, content.as_slice())?;
            }
            Ok(archive.finish()?)
        })
    }

    fn content(&self, node: &Node) -> Result<Vec<u8>> {
        if !node.has_content() {
            return Ok(Vec::new());
        }
        let file = RunFile::Content(node.hash.clone());
        Ok(wait_for(stored::read_whole(&self.store, &self.owner, &self.run, file))?)
    }
}
