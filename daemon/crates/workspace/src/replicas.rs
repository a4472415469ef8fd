//! What changes when other daemons share the store, and perhaps the directories.

use std::collections::BTreeMap;

use hermes_core::{Checkpoint, Principal, RunId};
use hermes_store::{Refusal, StoreError};

use crate::listing::hash;
use crate::workspaces::MOST_OVERLAPS;
use crate::{Result, Site, Workspaces};

/// The runs at work in one directory, each with those that it has shared the directory with.
type Occupants = BTreeMap<RunId, Vec<RunId>>;

fn document(Checkpoint { file_system, root, .. }: &Checkpoint) -> String {
    format!("checkpoints/{}", hash(format!("{file_system}\0{root}").as_bytes()))
}

impl Workspaces {
    /// Names this daemon's home, if it has others beside it.
    pub fn replica(&self, site: &Site) -> Option<String> {
        self.store.replicas().map(|_| hermes_sandbox::home_id(&site.settings()))
    }

    /// Whether `replica`, from a record, is another than this one.
    pub(crate) fn is_other(&self, site: &Site, replica: Option<&str>) -> bool {
        replica.is_some_and(|it| it != hermes_sandbox::home_id(&site.settings()))
    }

    /// Tells the runs of every replica that `run` works in the checkpoint's directory.
    pub(crate) async fn occupy(
        &self,
        owner: &Principal,
        checkpoint: &Checkpoint,
        run: &RunId,
    ) -> Result<()> {
        let enter = |occupants: &mut Occupants| {
            occupants.remove(run);
            let others = occupants.keys().take(MOST_OVERLAPS).cloned().collect();
            for overlaps in occupants.values_mut() {
                if overlaps.len() < MOST_OVERLAPS && !overlaps.contains(run) {
                    overlaps.push(run.clone());
                }
            }
            occupants.insert(run.clone(), others);
        };
        self.change_occupants(owner, checkpoint, enter).await
    }

    pub(crate) async fn vacate(
        &self,
        owner: &Principal,
        checkpoint: &Checkpoint,
        run: &RunId,
    ) -> Result<()> {
        self.change_occupants(owner, checkpoint, |occupants| drop(occupants.remove(run))).await
    }

    /// Those that are still live, and the revision of their record.
    pub(crate) async fn occupants(
        &self,
        owner: &Principal,
        checkpoint: &Checkpoint,
    ) -> Result<(Occupants, Option<i64>)> {
        let Some(replicas) = self.store.replicas() else { return Ok(Default::default()) };
        let Some(stored) = replicas.document(owner, &document(checkpoint)).await? else {
            return Ok(Default::default());
        };
        let mut live = Occupants::new();
        let all: Occupants = serde_json::from_str(&stored.text).map_err(StoreError::from)?;
        for (id, overlaps) in all {
            let run = self.store.run(owner, &id).await;
            if !run.is_ok_and(|run| run.is_none_or(|run| run.status.is_terminal())) {
                live.insert(id, overlaps);
            }
        }
        Ok((live, Some(stored.revision)))
    }

    async fn change_occupants(
        &self,
        owner: &Principal,
        checkpoint: &Checkpoint,
        change: impl Fn(&mut Occupants),
    ) -> Result<()> {
        let Some(replicas) = self.store.replicas() else { return Ok(()) };
        let name = document(checkpoint);
        loop {
            let (mut occupants, revision) = self.occupants(owner, checkpoint).await?;
            change(&mut occupants);
            let text = serde_json::to_string(&occupants).map_err(StoreError::from)?;
            let saved = match revision {
                Some(revision) if occupants.is_empty() => {
                    replicas.delete_document(owner, &name, revision).await
                }
                None if occupants.is_empty() => Ok(()),
                _ => replicas.save_document(owner, &name, &text, revision).await,
            };
            if !matches!(saved, Err(StoreError::Refused(Refusal::Stale))) {
                return Ok(saved?);
            }
        }
    }
}
