//! Sharing the queue between users. [`crate::rows::live::next_turn`] has the rule.

use hermes_core::Principal;
use rusqlite::params;

use super::db::Db;
use crate::rows::live::next_turn;
use crate::{Limits, Result};

impl Db<'_> {
    /// Gives run `number`, which must wait, its place in the queue.
    pub(super) fn take_turn(&self, number: i64, owner: &Principal) -> Result<()> {
        let (own, first) = self.turns(owner)?;
        let sql = "UPDATE live_runs SET turn = ?2, waiter = ?3 WHERE run = ?1";
        self.execute(sql, params![number, next_turn(own, first), owner.as_str()]).map(drop)
    }

    /// See [`Limits::for_newcomer`].
    pub(super) fn is_newcomer(&self, owner: &Principal, limits: Limits) -> Result<bool> {
        if limits.queued > 0 {
            return Ok(matches!(self.turns(owner)?, (None, Some(_))));
        }
        let sql =
            "SELECT 1 FROM live_runs WHERE (SELECT principal FROM runs WHERE number = run) = ?";
        Ok(self.first(sql, [owner.as_str()], |_| Ok(()))?.is_none())
    }

    /// The owner's last turn, and the first of anyone's.
    fn turns(&self, owner: &Principal) -> Result<(Option<i64>, Option<i64>)> {
        let first = |phase| {
            format!(
                "(SELECT min(turn) FROM live_runs INDEXED BY live_by_phase
                  WHERE phase = '{phase}' AND resumes IN (0, 1) AND turn > 0)"
            )
        };
        let sql = format!(
            "SELECT (SELECT max(turn) FROM live_runs WHERE waiter = ? AND turn > 0), coalesce({}, {})",
            first("ready"),
            first("behind")
        );
        let turns = self.first(&sql, [owner.as_str()], |row| Ok((row.get(0)?, row.get(1)?)))?;
        Ok(turns.unwrap_or_default())
    }
}
