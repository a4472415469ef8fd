//! What the parts of one import share. They run on a thread that may block.

use std::path::Path;

use hermes_core::Principal;
use hermes_runs::UserRuns;
use hermes_secret::Masker;
use hermes_store::{ImportMark, Session, SessionName};
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use crate::error::{Error, Result};
use crate::{Counts, Note, NoteKind, Report};

pub(crate) struct Importer {
    pub runs: UserRuns,
    pub dry_run: bool,
    pub masker: Masker,
    pub counts: Counts,
    pub has_held_back: bool,
    reports: mpsc::Sender<Report>,
}

pub(crate) fn wait<T>(work: impl Future<Output = T>) -> T {
    Handle::current().block_on(work)
}

impl Importer {
    pub fn new(runs: UserRuns, dry_run: bool, reports: mpsc::Sender<Report>) -> Self {
        let masker = runs.snapshot().masker().clone();
        Self { runs, dry_run, masker, counts: Counts::default(), has_held_back: false, reports }
    }

    pub fn home(&self) -> &Path {
        self.runs.profile().home()
    }

    pub fn report(&self, report: Report) -> Result<()> {
        self.reports.blocking_send(report).map_err(|_| Error::Abandoned)
    }

    pub fn note(&mut self, kind: NoteKind, subject: &str, reason: impl ToString) -> Result<()> {
        self.has_held_back |= kind == NoteKind::HeldBack;
        let shown = |text: &str| format!("{:.1000}", self.masker.mask(text));
        let (subject, reason) = (shown(subject), shown(&reason.to_string()));
        self.report(Report::Note(Note { kind, subject, reason }))
    }

    /// What was read, or `None` after a note that `subject` is damaged.
    pub fn unless_damaged<T>(
        &mut self,
        subject: &str,
        read: Result<T, impl ToString>,
    ) -> Result<Option<T>> {
        match read {
            Ok(value) => Ok(Some(value)),
            Err(cause) => self.note(NoteKind::Damaged, subject, cause).map(|()| None),
        }
    }

    /// Reports the check of something that comes in either way, so that it can be mended here.
    pub fn note_check(
        &mut self,
        subject: &str,
        checked: Result<Vec<String>, impl ToString>,
    ) -> Result<()> {
        match checked {
            Ok(all) => all.iter().try_for_each(|it| self.note(NoteKind::Changed, subject, it)),
            Err(problem) => self.note(NoteKind::NeedsChange, subject, problem),
        }
    }

    pub fn mark(&self, name: &str) -> Result<Option<i64>> {
        Ok(wait(self.runs.store().imports().mark(name))?)
    }

    pub fn set_mark(&self, mark: ImportMark) -> Result<()> {
        if !self.dry_run {
            wait(self.runs.store().imports().set_mark(mark))?;
        }
        Ok(())
    }

    /// Stores one thing with `save`, which says whether its name was free. Returns whether it is new.
    pub fn add<E: ToString>(
        &mut self,
        mark: String,
        subject: &str,
        save: impl FnOnce() -> Result<bool, E>,
    ) -> Result<bool> {
        let is_new = match if self.dry_run { Ok(true) } else { save() } {
            Ok(is_new) => is_new,
            Err(error) => return self.note(NoteKind::HeldBack, subject, error).map(|()| false),
        };
        if !is_new {
            self.note(NoteKind::Changed, subject, "hermesd has one of that name, which stays")?;
        }
        self.set_mark(ImportMark { name: mark, position: 0 }).map(|()| is_new)
    }

    pub fn session(&self, id: &str) -> Result<Option<Session>> {
        Ok(wait(self.runs.store().session(Principal::OWNER, SessionName::Id(id.to_owned())))?)
    }
}
