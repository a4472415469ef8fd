//! What a store that daemons can share adds to the interface.

use std::time::Instant;

use async_trait::async_trait;
use hermes_core::{ChangedFile, Inbox, Principal, RunId, SessionId, Time};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::sleep_until;
use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::{Counts, Result};

/// Each daemon is a replica, and holds one lease that covers all the runs that it works on.
#[async_trait]
pub trait Replicas: Send + Sync {
    /// A worker holds this for as long as it may have processes.
    fn tenure(&self) -> Tenure;

    /// When this replica's commands must begin to end. Each renewal of the lease moves it.
    fn deadline(&self) -> watch::Receiver<Instant>;

    /// The live runs that have no worker and are this replica's to take up or to end.
    fn own_counts(&self) -> Counts;

    /// Returns when another replica may have changed something.
    async fn until_changed(&self);

    /// Brings the counts up to date, and tells how the given runs stand. Each comes with the
    /// revision of its inbox that is known here. Their workers elsewhere learn that they are read.
    async fn changes(&self, followed: Vec<(RunId, u64)>) -> Result<Changes>;

    /// Asks every other replica to do these.
    async fn ask_others(&self, cleanups: Vec<Cleanup>) -> Result<()>;

    /// The other replica that has the session's sandbox. With none, the session is now this one's.
    async fn sandbox_holder(&self, owner: &Principal, session: &str) -> Result<Option<ReplicaId>>;

    async fn send(&self, to: ReplicaId, message: UndoMessage) -> Result<()>;

    /// This replica is stopping, so its sessions and the runs that can resume go to the others.
    async fn hand_over(&self) -> Result<()>;

    /// Those whose leases hold, oldest first.
    async fn list(&self) -> Result<Vec<Replica>>;

    /// What one daemon alone would keep in a file, such as its memory.
    async fn document(&self, owner: &Principal, name: &str) -> Result<Option<Document>>;

    /// The names that start with `prefix`, in order, each with its revision.
    async fn documents(&self, owner: &Principal, prefix: &str) -> Result<Vec<(String, i64)>>;

    /// [`crate::Refusal::Stale`] unless the stored one still has the revision `replaces`.
    async fn save_document(
        &self,
        owner: &Principal,
        name: &str,
        text: &str,
        replaces: Option<i64>,
    ) -> Result<()>;

    /// [`crate::Refusal::Stale`] unless the stored one still has `revision`.
    async fn delete_document(&self, owner: &Principal, name: &str, revision: i64) -> Result<()>;
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ReplicaId(pub(crate) i64);

/// A replica that has lost its lease takes a new one only when every tenure has been dropped.
pub struct Tenure {
    pub(crate) lost: CancellationToken,
    pub(crate) deadline: watch::Receiver<Instant>,
    pub(crate) _held: TaskTrackerToken,
}

impl Tenure {
    pub async fn until_lost(&self) {
        let deadline = || *self.deadline.borrow();
        let passed = async {
            while Instant::now() < deadline() {
                sleep_until(deadline().into()).await;
            }
        };
        self.lost.run_until_cancelled(passed).await;
    }
}

#[derive(Debug, Default)]
pub struct Changes {
    pub runs: Vec<RunChange>,
    /// What other replicas have asked of this one. Each is given once.
    pub cleanups: Vec<Cleanup>,
    /// Each with its sender.
    pub undos: Vec<(ReplicaId, UndoMessage)>,
}

#[derive(Debug)]
pub struct RunChange {
    pub id: RunId,
    /// No event below this number is still to be stored.
    pub next_seq: u64,
    pub has_ended: bool,
    /// A replica other than its worker's is reading its events.
    pub is_watched: bool,
    /// If it is newer than the known one.
    pub inbox: Option<Inbox>,
}

/// Ends processes that outlive their runs, on whichever replica they are.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cleanup {
    Run(RunId),
    Session(SessionId),
    BackgroundJobs,
    JobsOfUser(Principal),
    /// Of the runs that the key of this name started.
    JobsOfKey(String),
}

/// Between a replica that was asked to undo a run and the one that has the sandbox.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UndoMessage {
    Request { id: String, owner: Principal, run: RunId, force: bool },
    Reply { id: String, outcome: Result<Vec<ChangedFile>, UndoRefusal> },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UndoRefusal {
    /// Force would overcome it.
    Conflict(String),
    Failure(String),
}

#[derive(Debug, Clone)]
pub struct Replica {
    /// Its host and process id.
    pub name: String,
    pub version: String,
    pub joined_at: Time,
    pub working_runs: u64,
    pub is_draining: bool,
    pub is_this: bool,
}

#[derive(Debug, Clone)]
pub struct Document {
    pub text: String,
    /// Differs after each change.
    pub revision: i64,
}
