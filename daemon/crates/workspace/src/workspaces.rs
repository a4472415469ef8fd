//! A run's first checkpoint, and all that happens to its workspace when it ends.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hermes_core::{Checkpoint, Principal, Receipt, Recording, RunId, WorkspaceState};
use hermes_store::{Lease, Store};
use tokio::task::spawn_blocking;

use crate::changes::{self, Change, Changes};
use crate::checkpoints::{Checkpoints, Pin};
use crate::listing::Listing;
use crate::path::InnerPath;
use crate::scan::{Limits, Scan};
use crate::script::{self, Channel, Start, wait_for};
use crate::stored::Writer;
use crate::{Error, Result, Site, artifacts, report};

pub(crate) const MOST_OVERLAPS: usize = 10;

/// One for each profile. Making it costs nothing.
pub struct Workspaces {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) checkpoints: Checkpoints,
    /// git fails if it reads the record of a worktree that is half made or half removed.
    pub(crate) changing_worktrees: tokio::sync::Mutex<()>,
}

/// Whether a pin's run has yet to end: a crash can leave a pin behind. It blocks.
pub(crate) fn is_live(store: &Arc<dyn Store>) -> impl Fn(&Pin, &RunId) -> bool + Send + use<> {
    let store = store.clone();
    move |pin, run| match wait_for(store.run(&pin.owner, run)) {
        Ok(run) => run.is_some_and(|run| !run.status.is_terminal()),
        Err(_) => true,
    }
}

impl Workspaces {
    pub fn new(home: &Path, store: Arc<dyn Store>) -> Self {
        Self { store, checkpoints: Checkpoints::new(home), changing_worktrees: Default::default() }
    }

    /// Records `chosen` as it is now. If there is none, or it is gone or a home, records the run's
    /// worktree or else its directory.
    pub async fn take_checkpoint(
        &self,
        site: &Site,
        owner: Principal,
        state: &WorkspaceState,
        chosen: Option<&Path>,
        receipt: &mut Receipt,
    ) -> Result<Checkpoint> {
        if let Some(chosen) = chosen.filter(|it| it.is_absolute()).and_then(Path::to_str) {
            // The dot lets the script follow links.
            let root = format!("{chosen}/.");
            match self.record(site, owner.clone(), &root, Start::Anywhere, receipt).await {
                Err(Error::Missing(_) | Error::Home(_)) => {}
                taken => return taken,
            }
        }
        let known = state.worktree.as_ref().map(|it| &it.path).or(state.directory.as_ref());
        let (root, start) = known.map_or((".", Start::InSession), |root| (root, Start::Anywhere));
        self.record(site, owner, root, start, receipt).await
    }

    async fn record(
        &self,
        site: &Site,
        owner: Principal,
        root: &str,
        start: Start,
        receipt: &mut Receipt,
    ) -> Result<Checkpoint> {
        let (rules, limits) = (site.rules().await?, Limits::of(&site.settings()));
        let (checkpoints, file_system) = (self.checkpoints.clone(), site.file_system());
        let (run, is_live, asked) =
            (site.context.run_id.clone(), is_live(&self.store), root.into());
        let pinned = owner.clone();
        let talk = move |channel: &mut Channel| {
            if !channel.is_ready()? {
                return Err(Error::Missing(asked));
            }
            let scan = Scan::begin(channel, rules, limits)?;
            let copy = checkpoints.copy_of(&file_system, &scan.root);
            let _lock = copy.lock()?;
            let head = scan.run(channel, &copy, None)?;
            let mut overlaps = Vec::new();
            for (other, mut pin) in copy.pins().into_iter().filter(|(other, _)| *other != run) {
                if !is_live(&pin, &other) {
                    copy.unpin(&other);
                    continue;
                }
                if pin.overlaps.len() < MOST_OVERLAPS && !pin.overlaps.contains(&run) {
                    pin.overlaps.push(run.clone());
                    copy.set_pin(&other, &pin)?;
                }
                overlaps.push(other);
            }
            overlaps.truncate(MOST_OVERLAPS);
            let listings = vec![head.listing.clone()];
            copy.set_pin(&run, &Pin { owner: pinned, listings, overlaps })?;
            let Scan { root, prefix, .. } = scan;
            Ok((Checkpoint { file_system, root, prefix, snapshot: head.listing }, head.left_out))
        };
        let (checkpoint, left_out) =
            script::exchange(site, (script::FILES, start), &["scan", root], talk).await?;
        self.occupy(&owner, &checkpoint, &site.context.run_id).await?;
        receipt.left_out = left_out;
        Ok(checkpoint)
    }

    /// Those of these absolute paths that `checkpoint` leaves out.
    pub async fn unrecorded(
        &self,
        checkpoint: &Checkpoint,
        paths: Vec<PathBuf>,
    ) -> Result<Vec<String>> {
        let Checkpoint { file_system, root, snapshot, .. } = checkpoint.clone();
        let copy = self.checkpoints.copy_of(&file_system, &root);
        let listing = spawn_blocking(move || copy.listing(&snapshot)).await??;
        let inner = paths.iter().filter_map(|path| {
            InnerPath::new(path.strip_prefix(&root).ok()?.as_os_str().as_encoded_bytes())
        });
        let omitted = inner.filter(|path| listing.omits(path)).map(|path| path.to_string());
        let outside = paths.iter().filter(|path| !path.starts_with(&root));
        Ok(omitted.chain(outside.map(|path| path.display().to_string())).collect())
    }

    /// Stores the changes and the artifacts, and removes an unchanged worktree. What goes wrong,
    /// or is not done when `give_up` returns, is a warning in the receipt. It may be repeated.
    pub async fn close(
        &self,
        site: &Site,
        lease: &Lease,
        state: &WorkspaceState,
        receipt: &mut Receipt,
        give_up: impl Future<Output = ()>,
    ) {
        let worktree = state.worktree.as_ref();
        (receipt.branch, receipt.worktree) =
            worktree.map(|it| (it.branch.clone(), it.path.clone())).unzip();
        let steps = async {
            match &state.recording {
                Recording::Off => {}
                Recording::Due { .. } => receipt.changed_files = Some(Vec::new()),
                Recording::Begun(checkpoint) => {
                    let recorded =
                        self.record_changes(site, lease, state, checkpoint, receipt).await;
                    warn(receipt, "the run's changes could not be recorded", recorded);
                }
            }
            if let Some(directory) =
                state.directory.as_ref().filter(|_| !state.artifacts.is_empty())
            {
                let writer = Writer::new(self.store.clone(), lease.clone());
                let collected =
                    artifacts::collect(site, directory, &state.artifacts, writer, receipt).await;
                warn(receipt, "the artifacts could not be collected", collected);
            }
            if let Some(worktree) = worktree.filter(|_| !site.sandbox.has_background_jobs()) {
                let tidied = self.tidy_worktree(site, worktree, receipt).await;
                warn(receipt, "the worktree could not be checked for changes, and stays", tidied);
            }
            if let Recording::Begun(checkpoint) = &state.recording {
                let is_gone = worktree.is_some() && receipt.worktree.is_none();
                let vacated = self.vacate(&lease.owner, checkpoint, &lease.run).await;
                if let Err(error) = self.release(site, checkpoint, is_gone).await.and(vacated) {
                    tracing::warn!("the checkpoint store could not be tidied: {error}");
                }
            }
        };
        tokio::select! {
            biased;
            () = steps => {}
            () = give_up => receipt.warnings.push(
                "hermesd shut down before all of the changes and artifacts were recorded".to_owned(),
            ),
        }
        report::finish(receipt, &site.masker().await);
    }

    async fn record_changes(
        &self,
        site: &Site,
        lease: &Lease,
        state: &WorkspaceState,
        checkpoint: &Checkpoint,
        receipt: &mut Receipt,
    ) -> Result<()> {
        site.require(&checkpoint.file_system)?;
        let copy = self.checkpoints.copy_of(&checkpoint.file_system, &checkpoint.root);
        let (rules, limits) = (site.rules().await?, Limits::of(&site.settings()));
        let (scanned, first, run) = (copy.clone(), checkpoint.snapshot.clone(), lease.run.clone());
        let talk = move |channel: &mut Channel| {
            let (copy, _lock) = (&scanned, scanned.lock()?);
            let pin = copy.pins().into_iter().find(|(pinned, _)| *pinned == run);
            let lost = || Error::Failed("its first checkpoint is not on this machine".to_owned());
            let (_, mut pin) = pin.ok_or_else(lost)?;
            let (last, left_out) = if channel.is_ready()? {
                let head = Scan::begin(channel, rules, limits)?.run(channel, copy, Some(&first))?;
                (head.listing, head.left_out)
            } else {
                (copy.put_listing(&Listing::default())?, Vec::new())
            };
            if last != first {
                pin.listings = vec![first, last.clone()];
                copy.set_pin(&run, &pin)?;
            }
            Ok((last, left_out, pin.overlaps))
        };
        let arguments = ["scan", &checkpoint.root];
        let (last, left_out, mut overlaps) =
            script::exchange(site, (script::FILES, Start::Anywhere), &arguments, talk).await?;
        receipt.left_out.extend(left_out);
        if last == checkpoint.snapshot {
            receipt.changed_files = Some(Vec::new());
            return Ok(());
        }

        let (mut occupants, _) = self.occupants(&lease.owner, checkpoint).await?;
        let mut elsewhere = occupants.remove(&lease.run).unwrap_or_default();
        elsewhere.retain(|other| !overlaps.contains(other));
        overlaps.extend(elsewhere);
        let mut changes = Changes {
            replica: self.replica(site),
            checkpoint: checkpoint.clone(),
            session_key: state.session_key.clone(),
            directories: site.sandbox.directories_in_force(&site.settings()),
            grants: site.context.grants.clone(),
            overlaps: overlaps.clone(),
            list: Vec::new(),
            vanished: Vec::new(),
            has_remains: false,
        };
        let (masker, mut writer) =
            (site.masker().await, Writer::new(self.store.clone(), lease.clone()));
        let (files, left_out, warnings) = spawn_blocking(move || {
            let (before, after) =
                (copy.listing(&changes.checkpoint.snapshot)?, copy.listing(&last)?);
            changes.list = changes::between(&before, &after);
            changes.vanished = changes::vanished(&before, &after);
            changes.has_remains = !after.nodes.is_empty();
            let files: Vec<_> = changes.list.iter().filter_map(Change::of_file).collect();
            let gone = report::naming(
                "undo cannot bring back what the checkpoint left out, and this is gone",
                &changes.vanished,
            );
            let stored = changes::store(changes, &copy, &masker, &mut writer)?;
            let lacking =
                [stored.not_in_diff, changes::new_and_too_large(&before, &after)].concat();
            let lacking = report::naming("the diff lacks changes to", &lacking).map(|text| {
                format!("{text} (a file is left out if it holds a secret, is too large or cannot be read)")
            });
            Ok::<_, Error>((files, stored.left_out, [gone, lacking]))
        })
        .await??;
        receipt.warnings.extend(warnings.into_iter().flatten());
        if !files.is_empty() && !overlaps.is_empty() {
            let others = overlaps.iter().map(RunId::as_str).collect::<Vec<_>>().join(", ");
            receipt.warnings.push(format!(
                "some changes may be those of {others}, at work in the same directory; a worktree \
                 keeps runs apart"
            ));
        }
        receipt.changed_files = Some(files);
        receipt.left_out.extend(left_out);
        Ok(())
    }

    /// Lets go of what the run needed of the checkpoint store.
    async fn release(&self, site: &Site, checkpoint: &Checkpoint, is_gone: bool) -> Result<()> {
        let (checkpoints, is_live) = (self.checkpoints.clone(), is_live(&self.store));
        let copy = checkpoints.copy_of(&checkpoint.file_system, &checkpoint.root);
        let (run, limits) = (site.context.run_id.clone(), Limits::of(&site.settings()));
        spawn_blocking(move || {
            let lock = copy.lock()?;
            copy.unpin(&run);
            let may_have_grown = !is_gone && copy.tidy()?;
            drop(lock);
            if is_gone {
                copy.remove_if_unused(&is_live);
            } else if may_have_grown {
                checkpoints.prune(Duration::MAX, limits.total, &is_live);
            }
            Ok(())
        })
        .await?
    }

    /// Deletes the copies of the directories in which no run has ended for `lifetime`.
    pub async fn expire(&self, lifetime: Duration) {
        let (checkpoints, is_live) = (self.checkpoints.clone(), is_live(&self.store));
        let _ = spawn_blocking(move || {
            checkpoints.empty_trash();
            checkpoints.prune(lifetime, u64::MAX, &is_live);
        })
        .await;
    }
}

fn warn(receipt: &mut Receipt, what: &str, result: Result<()>) {
    if let Err(error) = result {
        receipt.warnings.push(format!("{what}: {error}"));
    }
}
