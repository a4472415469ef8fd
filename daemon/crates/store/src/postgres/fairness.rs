//! Sharing the queue between users. [`crate::rows::live::next_turn`] has the rule.

use hermes_core::Principal;

use super::db::Db;
use super::values::params;
use crate::rows::live::next_turn;
use crate::{Limits, Result};

impl Db {
    /// Gives run `number`, which must wait, its place in the queue.
    pub async fn take_turn(&self, number: i64, owner: &Principal) -> Result<()> {
        let (own, first) = self.turns(owner).await?;
        let sql = "UPDATE hermesd.live_runs SET turn = $2, waiter = $3 WHERE run = $1";
        self.execute(sql, params![number, next_turn(own, first), owner]).await
    }

    /// See [`Limits::for_newcomer`]. Run `number` is the one that is being admitted.
    pub async fn is_newcomer(
        &self,
        number: i64,
        owner: &Principal,
        limits: Limits,
    ) -> Result<bool> {
        if limits.queued > 0 {
            return Ok(matches!(self.turns(owner).await?, (None, Some(_))));
        }
        let sql = "SELECT FROM hermesd.live_runs
                   WHERE run <> $1 AND (SELECT principal FROM hermesd.runs WHERE number = run) = $2
                   LIMIT 1";
        Ok(self.first(sql, params![number, owner]).await?.is_none())
    }

    /// The owner's last turn, and the first of anyone's.
    async fn turns(&self, owner: &Principal) -> Result<(Option<i64>, Option<i64>)> {
        let sql = "SELECT (SELECT max(turn) FROM hermesd.live_runs WHERE waiter = $1 AND turn > 0),
                     coalesce((SELECT min(turn) FROM hermesd.live_runs WHERE phase = 'ready' AND turn > 0),
                       (SELECT min(turn) FROM hermesd.live_runs WHERE phase = 'behind' AND turn > 0))";
        let row = self.one(sql, params![owner]).await?;
        Ok((row.get(0)?, row.get(1)?))
    }
}
