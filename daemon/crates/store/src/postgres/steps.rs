//! What a worker reads and writes under its lease.

use std::sync::Arc;

use futures_util::future::{join, join3, join5};
use hermes_core::{CallState, Event, MessageId, RunSpec, Status, Step, Task};

use super::claims::SANDBOX_HOLDER;
use super::db::Db;
use super::values::params;
use crate::format::{decode, encode};
use crate::rows::live;
use crate::rows::run::encode_detail;
use crate::{
    Admission, Commit, Committed, Digests, Finish, Finished, HistoryChange, Lease, Loaded,
    MessagePage, Phase, Refusal, Result,
};

/// Whether the run ties its session to files where it starts, even if it makes no call with effects.
fn has_files(spec: &RunSpec) -> bool {
    let Task::Turn(turn) = &spec.task else { return false };
    spec.cwd.is_some()
        || turn.options.workspace.worktree
        || !turn.options.workspace.files.is_empty()
}

/// A run with files is loaded all the same, which ties its session to this replica.
pub(super) fn known_at_once(admission: Admission) -> Option<Box<Loaded>> {
    Some(admission).filter(|it| !has_files(&it.spec))?.into_loaded()
}

impl Db {
    /// Only the lease's holder writes what this reads, so it needs no transaction.
    pub async fn load(&self, replica: i64, lease: &Lease) -> Result<Loaded> {
        let session = lease.session.as_str();
        let sql = "SELECT answered_digest, streamed_digest, (SELECT spec FROM hermesd.run_specs
                     WHERE run = (SELECT number FROM hermesd.runs WHERE id = $2))
                   FROM hermesd.sessions WHERE id = $1";
        let found = self.first(sql, params![session, lease.run]);
        let (row, found) = join(self.leased_unlocked(replica, lease), found).await;
        let (row, found) = (row?, found?);
        let found = found.ok_or_else(|| Refusal::NoSession(session.to_owned()))?;
        let what = || format!("request of run {}", lease.run);
        let spec: RunSpec = decode(found.plain(2)?.unwrap_or_default(), what)?;
        if has_files(&spec) {
            self.keep_session(replica, lease, row.number).await?;
        }
        let transcript = async {
            match spec.task {
                Task::Turn(_) => self.messages(session, &MessagePage::default().into()).await,
                Task::Command { .. } => Ok(Vec::new()),
            }
        };
        let (transcript, session_state) = join(transcript, self.session_state(session, None)).await;
        Ok(Loaded {
            inbox: row.inbox?,
            digests: Digests { answered: found.get(0)?, streamed: found.get(1)? },
            transcript: transcript?,
            session_state: session_state?,
            spec,
        })
    }

    /// Also returns whether another replica is reading the run's events.
    pub async fn commit(
        &self,
        replica: i64,
        lease: &Lease,
        commit: &Commit,
    ) -> Result<(Committed, bool)> {
        let row = self.leased(replica, lease).await?;
        let (mut inbox, mut message_ids) = (row.inbox.clone()?, Vec::new());
        self.append_events(&row, &commit.events).await?;
        self.enqueue(&commit.outgoing).await?;
        if let Some(history) = &commit.history {
            message_ids = self.change_history(&lease.session, history).await?;
        }
        if let Some(step) = &commit.step {
            let sql = "UPDATE hermesd.live_runs SET state = $2,
                         resumptions = CASE WHEN $3 THEN 0 ELSE resumptions END WHERE run = $1";
            let values = params![row.number, encode(&step.state)?, step.is_progress];
            let charge = self.charge(&row, &lease.owner, &step.state.spend);
            let (saved, charged, ids) =
                join3(self.execute(sql, values), charge, self.write_step(lease, step)).await;
            message_ids.extend(saved.and(charged).and(ids)?);
            if matches!(step.state.call, CallState::Started { .. } | CallState::Delegating { .. }) {
                self.keep_session(replica, lease, row.number).await?;
            }
        }
        if let Some(answer_by) = commit.answer_by() {
            let sql = "UPDATE hermesd.live_runs SET answer_by = $2 WHERE run = $1";
            self.execute(sql, params![row.number, answer_by]).await?;
        }
        if let Some(changed) = live::after_commit(&inbox, commit) {
            inbox = changed;
            self.save_inbox(row.number, Phase::Working, &inbox).await?;
        }
        for (_, child) in commit.children.iter().filter(|_| inbox.stop.is_none()) {
            self.add_child(replica, row.number, &lease.owner, child).await?;
        }
        Ok((Committed { message_ids, inbox }, row.is_watched))
    }

    /// A parked run stays with this replica, which keeps its sandbox, unless that is stopping.
    pub async fn release(
        &self,
        replica: i64,
        lease: &Lease,
        events: &[Arc<Event>],
        park: bool,
    ) -> Result<()> {
        let row = self.leased(replica, lease).await?;
        self.append_events(&row, events).await?;
        let phase = if park { Phase::Parked } else { Phase::Ready };
        self.save_inbox(row.number, phase, &live::after_release(row.inbox?, events)).await?;
        // A rolling upgrade can pass a run through every replica, and that is not the run's fault.
        let sql = "UPDATE hermesd.live_runs SET replica = NULL, resumptions = 0
                   WHERE run = $1 AND resumes
                     AND (NOT $2 OR (SELECT draining FROM hermesd.replicas WHERE id = $3))";
        self.execute(sql, params![row.number, park, replica]).await
    }

    pub async fn finish(&self, replica: i64, lease: &Lease, finish: &Finish) -> Result<Finished> {
        let row = self.leased(replica, lease).await?;
        if let Some(inbox) = row.inbox.as_ref().ok().filter(|it| it.revision > finish.revision) {
            return Ok(Finished::Signalled(inbox.clone()));
        }
        let (added, charged, appended, record, written) = join5(
            // This locks the session, so a run that is being admitted to it is either seen or sees the end.
            self.add_to_session(finish),
            self.charge(&row, &lease.owner, &finish.step.state.spend),
            self.append_events(&row, &finish.events),
            self.require_run(&lease.owner, &lease.run),
            self.write_step(lease, &finish.step),
        )
        .await;
        let record = added.and(charged).and(appended).and(record)?;
        written?;
        self.enqueue(&finish.outgoing).await?;

        // A record that cannot be read is left for whoever wants to look at it.
        let (status, detail) = match record {
            (_, None) => (finish.run.status, Some(encode_detail(&finish.run)?)),
            (_, Some(_)) => (Status::Failed, None),
        };
        let sql = format!(
            "WITH ended AS (
               UPDATE hermesd.runs SET status = $3, finished_at = $4, detail = coalesce($5, detail),
                 words = NULL
               WHERE number = $2),
             gone AS (DELETE FROM hermesd.live_runs WHERE run = $2)
             UPDATE hermesd.live_runs SET phase = 'ready',
               replica = CASE WHEN stays THEN replica
                 ELSE coalesce({SANDBOX_HOLDER}, CASE WHEN NOT resumes THEN replica END) END
             WHERE phase = 'behind'
               AND run = (SELECT min(run) FROM hermesd.live_runs WHERE session_id = $1 AND run <> $2)"
        );
        let at = finish.run.updated_at;
        let end =
            self.execute(&sql, params![lease.session, row.number, status.as_str(), at, detail]);
        let (marked, ended) = join(self.mark_end(lease, &finish.bookmarks), end).await;
        marked.and(ended)?;
        if let Some(change) = live::end_for_parent(finish, &row.inbox, row.is_child) {
            self.tell_parent(row.number, change).await?;
        }
        Ok(Finished::Stored)
    }

    /// The session's later runs go to this replica.
    async fn keep_session(&self, replica: i64, lease: &Lease, run: i64) -> Result<()> {
        let sql =
            "UPDATE hermesd.sessions SET replica = $2 WHERE id = $1 AND replica IS DISTINCT FROM $2
                     AND EXISTS (SELECT FROM hermesd.live_runs WHERE run = $3 AND replica = $2)";
        self.execute(sql, params![lease.session, replica, run]).await
    }

    async fn change_history(
        &self,
        session: &str,
        change: &HistoryChange,
    ) -> Result<Vec<MessageId>> {
        if change.replaces {
            self.hide_messages(session).await?;
        }
        if let Some(digests) = &change.digests {
            self.set_digests(session, digests).await?;
        }
        self.append_messages(session, "", &change.messages).await
    }

    async fn write_step(&self, lease: &Lease, step: &Step) -> Result<Vec<MessageId>> {
        self.set_session_state(&lease.session, &step.session_state).await?;
        let mut ids = Vec::new();
        if let Some(summary) = &step.summary {
            ids.push(self.compact(&lease.session, summary).await?);
        }
        ids.extend(self.append_messages(&lease.session, &lease.run, &step.messages).await?);
        Ok(ids)
    }

    async fn add_to_session(&self, Finish { run, step, digests, .. }: &Finish) -> Result<()> {
        // `least` keeps a provider's absurd count from overflowing.
        let sql = "UPDATE hermesd.sessions SET last_active = greatest(last_active, $2),
                     model = CASE WHEN model_config IS NULL THEN coalesce($3, model) ELSE model END,
                     api_call_count = least(api_call_count, $4 - $5) + $5,
                     tool_call_count = least(tool_call_count, $4 - $6) + $6,
                     input_tokens = least(input_tokens, $4 - $7) + $7,
                     output_tokens = least(output_tokens, $4 - $8) + $8,
                     cache_read_tokens = least(cache_read_tokens, $4 - $9) + $9,
                     cache_write_tokens = least(cache_write_tokens, $4 - $10) + $10,
                     reasoning_tokens = least(reasoning_tokens, $4 - $11) + $11,
                     answered_digest = CASE WHEN $12 THEN $13 ELSE answered_digest END,
                     streamed_digest = CASE WHEN $12 THEN $14 ELSE streamed_digest END
                   WHERE id = $1";
        let state = &step.state;
        let values = params![
            run.session_id,
            run.updated_at,
            state.runtime.as_ref().map(|runtime| &runtime.model),
            i64::MAX,
            state.model_calls,
            state.tool_calls,
            state.usage.input,
            state.usage.output,
            state.usage.cache_read,
            state.usage.cache_write,
            state.usage.reasoning,
            digests.is_some(),
            digests.as_ref().map(|digests| &digests.answered),
            digests.as_ref().map(|digests| &digests.streamed),
        ];
        self.execute(sql, values).await
    }
}
