//! Sessions go from state.db to the store in batches, so memory does not grow with the history.

use std::collections::HashMap;
use std::path::Path;

use hermes_core::{Message, preview};
use hermes_store::{ImportMark, ImportedMessage, SessionPiece};

use crate::copies::Fate;
use crate::database::{Database, text};
use crate::error::Result;
use crate::importer::{Importer, wait};
use crate::session_record::{Record, SessionRecords, as_imported, usable_id};
use crate::transcript::{Entry, Transcripts};
use crate::{NoteKind, Report};

pub const FILE: &str = "state.db";

/// What one transaction takes. Runs wait for no longer than that.
const BATCH_BYTES: usize = 1 << 20;
/// What a row counts for besides its text.
const ROW_BYTES: usize = 256;

/// hermesd's ids for the sessions that do not have Python's.
#[derive(Default)]
pub(crate) struct Renamed(HashMap<String, String>);

impl Renamed {
    pub fn id<'a>(&'a self, python_id: &'a str) -> &'a str {
        self.0.get(python_id).map_or(python_id, String::as_str)
    }
}

/// 0 if there is none, or the file cannot be read.
pub(crate) fn newest_message(home: &Path) -> i64 {
    let newest = |it: Database| it.one("SELECT max(id) FROM messages", [], |row| row.get(0)).ok();
    Database::open(home, FILE).ok().flatten().and_then(newest).unwrap_or(0)
}

pub(crate) fn import(importer: &mut Importer) -> Result<Renamed> {
    let opened = Database::open(importer.home(), FILE);
    let Some(Some(database)) = importer.unless_damaged(FILE, opened)? else {
        return Ok(Renamed::default());
    };
    let tables = SessionRecords::new(&database).and_then(|records| {
        Ok((records.ids()?, records, Transcripts::new(&database, importer.masker.clone())?))
    });
    let Some((ids, records, transcripts)) = importer.unless_damaged(FILE, tables)? else {
        return Ok(Renamed::default());
    };
    let total = database.one("SELECT count(*) FROM messages", [], |row| row.get::<_, i64>(0));
    let mut sessions = Sessions {
        importer,
        database: &database,
        records,
        transcripts,
        renamed: Renamed::default(),
        batch: Vec::new(),
        batch_bytes: 0,
        done: 0,
        total: total.unwrap_or(0).unsigned_abs(),
    };
    for id in ids.iter().flatten() {
        sessions.import(id)?;
    }
    if sessions.done < sessions.total {
        sessions.name_orphans()?;
    }
    sessions.flush()?;
    Ok(sessions.renamed)
}

struct Sessions<'a> {
    importer: &'a mut Importer,
    database: &'a Database,
    records: SessionRecords<'a>,
    transcripts: Transcripts<'a>,
    renamed: Renamed,
    batch: Vec<SessionPiece>,
    batch_bytes: usize,
    done: u64,
    total: u64,
}

/// The session that one of Python's goes into.
struct Target {
    id: String,
    mark: String,
    /// Python's last message that it has; `None` if it is yet to be made.
    after: Option<i64>,
}

impl Sessions<'_> {
    fn import(&mut self, python_id: &str) -> Result<()> {
        let subject = format!("session {python_id}");
        let entries = self.transcripts.entries(python_id);
        let Some(mut entries) = self.importer.unless_damaged(&subject, entries)? else {
            return Ok(());
        };
        let last = entries.last().map_or(0, |entry| entry.id);
        let target = self.target(python_id, last)?;
        if target.id != python_id {
            self.renamed.0.insert(python_id.to_owned(), target.id.clone());
        }
        let known = entries.partition_point(|entry| Some(entry.id) <= target.after);
        self.done += known as u64;
        if target.after >= Some(last) {
            return Ok(());
        }
        let record = match hermes_runs::check_session_id(&target.id) {
            Ok(()) => self.records.read(python_id, &target.id).map_err(|it| it.to_string()),
            Err(error) => Err(error.to_string()),
        };
        let Some(Record { mut session, state }) = self.importer.unless_damaged(&subject, record)?
        else {
            self.done += (entries.len() - known) as u64;
            return Ok(());
        };
        if target.id != python_id {
            let why = match target.id == usable_id(python_id) {
                true => "an id cannot look like a path",
                false => "hermesd's session of that name has another history",
            };
            let reason = format!("its id is {} here, as {why}", target.id);
            self.importer.note(NoteKind::Changed, &subject, reason)?;
        }
        session.parent_id = session.parent_id.map(|parent| self.renamed.id(&parent).into());
        self.importer.counts.sessions += 1;

        let (earlier, new) = entries.split_at_mut(known);
        let piece = SessionPiece {
            session,
            state,
            after: target.after,
            mark: ImportMark { name: target.mark, position: last },
            // Python has compacted or rewritten what an earlier import brought.
            hides_earlier: target.after.is_some() && earlier.iter().all(|it| it.fate != Fate::Live),
            messages: Vec::new(),
        };
        self.transcripts.sift(new);
        self.add_messages(piece, new, &subject)
    }

    /// Python's own id, unless hermesd has since used or deleted that session. Two histories are
    /// never mixed: Python's then goes, whole, into a session of its own.
    fn target(&self, python_id: &str, last: i64) -> Result<Target> {
        let base = usable_id(python_id);
        let mut attempt = 0;
        loop {
            let id = match attempt {
                0 => base.clone(),
                1 => format!("{base}-imported"),
                _ => format!("{base}-imported-{attempt}"),
            };
            let mark = format!("session {attempt} {python_id:.300}");
            let after = self.importer.mark(&mark)?;
            let fits = after >= Some(last)
                || match self.importer.session(&id)? {
                    Some(session) => {
                        after.is_some()
                            && session.last_run_id.is_none()
                            && session.digests == as_imported(&id)
                    }
                    None => after.is_none() && self.batch.iter().all(|it| it.session.id != &*id),
                };
            if fits {
                return Ok(Target { id, mark, after });
            }
            attempt += 1;
        }
    }

    fn add_messages(
        &mut self,
        mut piece: SessionPiece,
        entries: &[Entry],
        subject: &str,
    ) -> Result<()> {
        let (mut damaged, mut first_damage) = (0, None);
        for entry in entries {
            self.done += 1;
            let said = match self.transcripts.read(entry.id) {
                Ok(Some(said)) if entry.fate != Fate::LeftOut => said,
                Ok(_) => continue,
                Err(cause) => {
                    damaged += 1;
                    first_damage.get_or_insert((entry.id, cause));
                    continue;
                }
            };
            let (session, message) = (&mut piece.session, said.message);
            let timestamp = said.timestamp.unwrap_or(session.last_active);
            session.last_active = session.last_active.max(timestamp);
            if session.preview.is_none() && matches!(message, Message::User { .. }) {
                session.preview = Some(preview(&message.text()));
            }
            let compacted = entry.fate == Fate::Compacted;
            piece.messages.push(ImportedMessage { message, timestamp, compacted });
            self.importer.counts.messages += 1;
            self.batch_bytes += said.bytes + ROW_BYTES;
            if self.batch_bytes >= BATCH_BYTES {
                let messages = std::mem::take(&mut piece.messages);
                let mark = ImportMark { position: entry.id, ..piece.mark.clone() };
                self.batch.push(SessionPiece { messages, mark, ..piece.clone() });
                (piece.after, piece.hides_earlier) = (Some(entry.id), false);
                self.flush()?;
            }
        }
        if let Some((id, cause)) = first_damage {
            let others =
                if damaged > 1 { format!(" and {} more", damaged - 1) } else { String::new() };
            let subject = format!("message {id}{others} of {subject}");
            self.importer.note(NoteKind::Damaged, &subject, cause)?;
        }
        self.batch.push(piece);
        self.batch_bytes += 8 * ROW_BYTES;
        if self.batch_bytes >= BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        self.database.check_unchanged()?;
        let batch = std::mem::take(&mut self.batch);
        self.batch_bytes = 0;
        if !self.importer.dry_run && !batch.is_empty() {
            wait(self.importer.runs.store().imports().add_sessions(batch))?;
        }
        self.importer.report(Report::Progress { done: self.done, total: self.total })
    }

    fn name_orphans(&mut self) -> Result<()> {
        let sql = "SELECT session_id, count(*) FROM messages GROUP BY session_id
                   HAVING NOT EXISTS (SELECT 1 FROM sessions WHERE sessions.id = session_id)";
        let found = self.database.all(sql, [], |row| Ok((text(row, 0), row.get::<_, i64>(1)?)));
        for (id, count) in self.importer.unless_damaged(FILE, found)?.unwrap_or_default() {
            let subject = format!("session {}", id.unwrap_or_default());
            let reason = format!("state.db has {count} of its messages, but not the session");
            self.importer.note(NoteKind::Damaged, &subject, reason)?;
        }
        Ok(())
    }
}
