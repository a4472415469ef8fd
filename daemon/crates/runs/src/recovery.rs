//! Settling the runs that an earlier daemon left unfinished. None is started again: its commands
//! may already have run.

use hermes_store::{Db, Session, now};

use crate::digest::Digest;
use crate::{Ending, Event, EventKind, Reason, Result, Run};

/// Returns the ids of the runs that it marked as interrupted.
pub(crate) fn recover(db: &Db) -> Result<Vec<String>> {
    let mut ids = Vec::new();
    for record in db.unfinished_runs()? {
        let mut run = Run::from_record(record)?;
        let ending = Ending::new(Reason::Crash);
        run.end(ending.clone(), now());
        let seq = db.last_event_seq(&run.id)?.map_or(0, |last| last as u64 + 1);
        let last = Event { seq, timestamp: run.updated_at, kind: EventKind::Finished(ending) };
        db.append_events(&run.id, &[last.to_record()?])?;
        db.finish_run(&run.id, run.status.as_str(), run.updated_at, &run.to_record()?.detail)?;
        // Its transcript may hold half a turn, which no client's history accounts for.
        if let Some(session) = db.session(&run.session_id)? {
            let answered_digest = Digest::unmatchable(&run.id).0;
            db.update_session(&Session { answered_digest, streamed_digest: None, ..session })?;
        }
        ids.push(run.id);
    }
    Ok(ids)
}
