//! Undoing a run, on the replica that has its session's sandbox. Another one would not reach the
//! files, or would take the sandbox away.

use std::sync::Arc;
use std::time::Duration;

use hermes_core::{ChangedFile, Principal, Run};
use hermes_store::{ReplicaId, Replicas, UndoMessage, UndoRefusal};
use hermes_workspace::Undone;
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::runs::UndoOutcome;
use crate::{Error, Result, Runs, ids};

/// How often a replica that waits for another makes sure that it is still there.
const CHECK_EVERY: Duration = Duration::from_secs(1);
const REPLY_LIMIT: Duration = Duration::from_secs(600);

impl Runs {
    pub(crate) async fn undo_anywhere(
        &self,
        owner: &Principal,
        run: &Run,
        force: bool,
    ) -> Result<Vec<ChangedFile>> {
        let outcome = match self.store.replicas() {
            Some(replicas) => self.undo_at_holder(replicas, owner, run, force).await,
            None => self.undo_here(owner, run, force).await,
        };
        outcome?.map_err(|refusal| match refusal {
            UndoRefusal::Conflict(problem) => Error::Workspace { code: "undo_conflict", problem },
            UndoRefusal::Failure(problem) => Error::Workspace { code: "undo_failed", problem },
        })
    }

    /// An undo can be repeated, so it goes to the next holder if one is lost.
    async fn undo_at_holder(
        &self,
        replicas: &dyn Replicas,
        owner: &Principal,
        run: &Run,
        force: bool,
    ) -> Result<UndoOutcome> {
        let (id, (sender, mut reply)) = (ids::request_id(), oneshot::channel());
        self.awaited_undos.lock().insert(id.clone(), sender);
        let ask = async {
            let mut asked = None;
            while let Some(holder) = replicas.sandbox_holder(owner, &run.session_id).await? {
                if asked.replace(holder) != Some(holder) {
                    let (id, owner, run) = (id.clone(), owner.clone(), run.id.clone());
                    replicas.send(holder, UndoMessage::Request { id, owner, run, force }).await?;
                }
                if let Ok(outcome) = timeout(CHECK_EVERY, &mut reply).await {
                    return Ok(outcome.ok());
                }
            }
            Ok::<_, Error>(None)
        };
        let answer = self.halt.run_until_cancelled(timeout(REPLY_LIMIT, ask)).await;
        self.awaited_undos.lock().remove(&id);
        match answer.and_then(Result::ok).transpose()? {
            Some(Some(outcome)) => Ok(outcome),
            Some(None) => self.undo_here(owner, run, force).await,
            None => Ok(Err(UndoRefusal::Failure(
                "the replica that has the session's sandbox has not answered; repeat the undo"
                    .into(),
            ))),
        }
    }

    pub(crate) fn receive_undo(self: &Arc<Self>, sender: ReplicaId, message: UndoMessage) {
        match message {
            UndoMessage::Request { id, owner, run, force } => {
                let (runs, ticket) = (self.clone(), self.ticket());
                tokio::spawn(async move {
                    let _ticket = ticket;
                    let undo = async {
                        let found = runs.store.run(&owner, &run).await?;
                        let run = found.ok_or_else(|| Error::RunNotFound(run.to_string()))?;
                        runs.undo_here(&owner, &run, force).await
                    };
                    let outcome = undo.await.unwrap_or_else(|error| Err(failure(error)));
                    let Some(replicas) = runs.store.replicas() else { return };
                    if let Err(error) =
                        replicas.send(sender, UndoMessage::Reply { id, outcome }).await
                    {
                        tracing::warn!("the outcome of an undo could not be passed on: {error}");
                    }
                });
            }
            UndoMessage::Reply { id, outcome } => {
                if let Some(asker) = self.awaited_undos.lock().remove(&id) {
                    let _ = asker.send(outcome);
                }
            }
        }
    }

    async fn undo_here(&self, owner: &Principal, run: &Run, force: bool) -> Result<UndoOutcome> {
        let advice = match self.agent.undo(owner, run, force).await {
            Ok(Undone::Restored(files)) => return Ok(Ok(files)),
            Ok(Undone::Edited(paths)) => {
                format!("force it to lose what has changed since the run: {}", named(&paths))
            }
            Ok(Undone::MayHaveMoved(paths)) => format!(
                "force it if the files that the run wrote are not the only copy of what it moved or \
                 deleted unrecorded: {}",
                named(&paths)
            ),
            Ok(Undone::Shared(others)) => format!(
                "force it to risk the work of other runs in the same directory: {}",
                named(&others)
            ),
            Ok(Undone::NotHere) => "the run worked on another replica, and no file that it wrote \
                                    is here; it has been undone already, or this replica lacks its \
                                    files. Force it only if they share the directory"
                .to_owned(),
            Err(hermes_workspace::Error::Store(error)) => return Err(error.into()),
            Err(error) => return Ok(Err(failure(error))),
        };
        Ok(Err(UndoRefusal::Conflict(format!("nothing was undone; {advice}"))))
    }
}

fn failure(error: impl std::fmt::Display) -> UndoRefusal {
    UndoRefusal::Failure(format!("the run could not be undone: {error}"))
}

fn named(all: &[impl std::fmt::Debug]) -> String {
    hermes_workspace::first_of(all.iter().map(|it| format!("{it:?}")))
}
