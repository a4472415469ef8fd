//! The audit trail. An operation that changes the store writes its own entry, in its transaction.

use async_trait::async_trait;
use hermes_core::{AuditEntry, Time};

use crate::Result;

#[async_trait]
pub trait AuditTrail: Send + Sync {
    /// For what happens outside the store. An entry that it has already is left out.
    async fn record(&self, entries: Vec<AuditEntry>) -> Result<()>;

    /// Newest first.
    async fn audit(&self, filter: AuditFilter) -> Result<Vec<(AuditPosition, AuditEntry)>>;

    /// Deletes the entries from before `before`. Returns the time of the oldest that is left.
    async fn expire_audit(&self, before: Time) -> Result<Option<Time>>;
}

/// An entry's place in the trail.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AuditPosition {
    pub at: Time,
    pub id: i64,
}

#[derive(Clone, Debug, Default)]
pub struct AuditFilter {
    pub user: Option<String>,
    pub via: Option<String>,
    /// The start of the action's name.
    pub action: Option<String>,
    /// The start of the subject.
    pub subject: Option<String>,
    pub since: Option<Time>,
    /// Only those that come before this place.
    pub before: Option<AuditPosition>,
    pub limit: u32,
}

impl AuditFilter {
    /// As `(since, before.at, before.id)`, with none left open.
    pub(crate) fn range(&self) -> (f64, f64, i64) {
        let (at, id) = self.before.map_or((f64::MAX, 0), |before| (before.at.seconds(), before.id));
        (self.since.map_or(f64::MIN, Time::seconds), at, id)
    }
}
