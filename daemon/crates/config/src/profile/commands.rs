//! The operations that change a profile's files.

use std::sync::Arc;
use std::time::Duration;

use hermes_secret::Secret;
use tokio::time::Instant;

use super::{Files, Profile, RECHECK};
use crate::edit::{Author, Draft, Outcome, SetOptions, Statement};
use crate::history::{BY_HAND, Cause, History, Revision};
use crate::state::Stored;
use crate::target::Target;
use crate::{Error, Result, Snapshot, changes, mirror};

/// How long a change waits for another program to finish saving.
const WRITE_PATIENCE: Duration = Duration::from_secs(5);
/// The most new findings that a change reports.
const MAX_NEW_FINDINGS: usize = 20;

/// config.yaml for an editor. It is not masked.
pub struct ConfigText {
    pub text: String,
    /// Names this content, so that a save can tell whether the file has changed since.
    pub revision: String,
}

/// Completes an outcome once the new snapshot is known.
type Confirm = Box<dyn FnOnce(&Snapshot, &mut Outcome)>;

impl Profile {
    /// `config set`: routes `key` to its file and coerces `text`.
    pub async fn set(&self, key: &str, text: &str, author: impl Into<Author>) -> Result<Outcome> {
        self.set_with(key, text, SetOptions::default(), author).await
    }

    pub async fn set_with(
        &self,
        key: &str,
        text: &str,
        options: SetOptions,
        author: impl Into<Author>,
    ) -> Result<Outcome> {
        let (key, text) = (key.to_owned(), Secret::new(text));
        self.change("set", author.into(), move |draft, _| {
            let (target, key) = (draft.set(&key, text.expose(), options)?, key.clone());
            Ok(Box::new(move |after, outcome| {
                target.confirm_set(&key, options.force, after, outcome)
            }))
        })
        .await
    }

    /// Writes a variable to `.env` under exactly this name.
    pub async fn set_variable(
        &self,
        name: &str,
        value: &Secret,
        author: impl Into<Author>,
    ) -> Result<Outcome> {
        let (name, value) = (name.to_owned(), value.clone());
        self.change("set", author.into(), move |draft, _| {
            draft.set_variable(&name, value.expose())?;
            let name = name.clone();
            Ok(Box::new(move |after, outcome| {
                Target::Variable(name.clone()).confirm_set(&name, false, after, outcome)
            }))
        })
        .await
    }

    /// Adds `item` to a list, unless it is there already.
    pub async fn append_to_list(
        &self,
        key: &str,
        item: &str,
        author: impl Into<Author>,
    ) -> Result<Outcome> {
        self.set_with(key, item, SetOptions { append: true, ..SetOptions::default() }, author).await
    }

    pub async fn unset(&self, key: &str, author: impl Into<Author>) -> Result<Outcome> {
        let key = key.to_owned();
        self.change("unset", author.into(), move |draft, _| {
            let (target, key) = (draft.unset(&key)?, key.clone());
            Ok(Box::new(move |after, outcome| target.confirm_unset(&key, after, outcome)))
        })
        .await
    }

    /// Takes back the change `id`, or else the newest one that still stands.
    pub async fn undo(&self, id: Option<u64>, author: impl Into<Author>) -> Result<Outcome> {
        self.change("undo", author.into(), move |draft, files| {
            let history = files.record(&files.snapshot(), Cause::new("", BY_HAND))?;
            draft
                .undo(&history, id)
                .map(|()| Box::new(|_: &Snapshot, _: &mut Outcome| ()) as Confirm)
        })
        .await
    }

    /// The recorded changes, oldest first.
    pub async fn history(&self) -> Result<Vec<Revision>> {
        self.refresh().await;
        let history = self
            .with_files(|files| files.record(&files.snapshot(), Cause::new("", BY_HAND)))
            .await??;
        Ok(history.entries.iter().map(|entry| entry.revision()).collect())
    }

    /// The same, with no look at the files for an edit that is not recorded yet.
    pub async fn recorded_history(&self) -> Result<Vec<Revision>> {
        let history = self.with_files(|files| History::load(files.snapshot().home())).await??;
        Ok(history.entries.iter().map(|entry| entry.revision()).collect())
    }

    /// config.yaml as it is on disk, even if it does not parse.
    pub async fn config_text(&self) -> Result<ConfigText> {
        self.refresh().await;
        self.with_files(|files| read_text(files)).await?
    }

    /// Replaces config.yaml, if it is still at `revision` and `text` brings no error.
    pub async fn replace_config_text(
        &self,
        new: ConfigText,
        author: impl Into<Author>,
    ) -> Result<Outcome> {
        self.change("edit", author.into(), move |draft, files| {
            draft.outcome.file = draft.layers().yaml.path.clone();
            if read_text(files)?.revision != new.revision {
                return Err(Error::Refused(format!(
                    "{} has changed since it was opened.",
                    draft.outcome.file.display()
                )));
            }
            draft.replace_yaml(&new.text)?;
            Ok(Box::new(|_, outcome| outcome.statements.push(Statement::Saved)))
        })
        .await
    }

    /// Runs `edit` on the files as they are now, and again if they change before it is written.
    pub(crate) async fn change(
        &self,
        action: &'static str,
        author: Author,
        edit: impl Fn(&mut Draft, &Files) -> Result<Confirm> + Send + Sync + 'static,
    ) -> Result<Outcome> {
        crate::edit::require_unpackaged(&self.snapshot(), &author)?;
        let shared = Arc::new((author, edit));
        let mut deadline = None;
        loop {
            let shared = shared.clone();
            if let Some(outcome) =
                self.with_files(move |files| attempt(files, action, &shared.0, &shared.1)).await??
            {
                self.fetch_secrets(false).finished().await;
                return Ok(outcome);
            }
            if Instant::now() > *deadline.get_or_insert_with(|| Instant::now() + WRITE_PATIENCE) {
                let home = self.home().display();
                return Err(Error::Refused(format!(
                    "Another program is still writing config.yaml or .env in {home}, so nothing was changed. Try again when it has finished."
                )));
            }
            tokio::time::sleep(RECHECK).await;
        }
    }

    /// Runs `read` on the files as they are now.
    pub(crate) async fn inspect<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Files) -> T + Send + 'static,
    ) -> Result<T> {
        self.refresh().await;
        self.with_files(|files| read(files)).await
    }
}

fn read_text(files: &Files) -> Result<ConfigText> {
    let broken = |flaw: crate::finding::Flaw| {
        Error::Broken(flaw.in_file(&files.snapshot().layers.yaml.path, crate::Severity::Error))
    };
    let text = files.yaml_text().map_err(broken)?;
    Ok(ConfigText { text: text.to_owned(), revision: mirror::digest(text) })
}

/// Gives nothing if another program is writing.
fn attempt(
    files: &mut Files,
    action: &str,
    author: &Author,
    edit: &dyn Fn(&mut Draft, &Files) -> Result<Confirm>,
) -> Result<Option<Outcome>> {
    if files.sync().is_some() {
        return Ok(None);
    }
    let before = files.snapshot();
    let mut draft = files.draft(before.clone());
    let confirm = edit(&mut draft, files)?;
    let layers = draft.finish()?;
    let after = if author.dry_run {
        Arc::new(Snapshot::new(0, layers))
    } else {
        let Some(layers) = files.write(&draft, layers)? else { return Ok(None) };
        files.publish(layers);
        if let Err(error) = files.record(
            &before,
            Cause { undoes: draft.undoes, uid: author.uid, ..Cause::new(&author.name, action) },
        ) {
            draft.outcome.warnings.push(format!("The history was not updated: {error}"));
        }
        files.snapshot()
    };
    let environment = author.environment.clone().map(Arc::new);
    let [before, after] = [before, after].map(|snapshot| {
        environment.as_ref().map_or(snapshot.clone(), |own| snapshot.for_caller(own))
    });
    let mut outcome = draft.outcome;
    confirm(&after, &mut outcome);
    let findings = after.findings_since(&before);
    outcome.warnings.extend(findings.iter().take(MAX_NEW_FINDINGS).map(ToString::to_string));
    if findings.len() > MAX_NEW_FINDINGS {
        outcome.warnings.push("There is more; `hermesctl config check` lists it all".to_owned());
    }
    if author.dry_run {
        outcome.diff = changes::diff(&before, &after);
        outcome.notes.clear();
    }
    let said = outcome.statements.iter();
    outcome.lines =
        said.flat_map(|statement| statement.lines(&outcome.file, author.dry_run)).collect();
    Ok(Some(outcome))
}
