//! What the agent writes into skills, shared between replicas.
//!
//! The store has one document for each skill that the agent has changed. It holds the files that
//! were written together with what is withheld from the skill, so no replica has one without the
//! other. A replica brings each revision into its own `skills` directory once, where commands can
//! use the files as they would on one daemon.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use hermes_core::Principal;
use hermes_store::{Refusal, Replicas, StoreError};
use serde::{Deserialize, Serialize};

use super::skill::SKILL_FILE;
use super::trust::Names;
use super::written::Written;
use super::{Location, SkillError, Skills, at, support};

const PREFIX: &str = "skills/";
/// In the home: the revision of each document that has been brought here.
const RECORD: &str = "skill-revisions.json";
/// Skills belong to the profile.
const OWNER: &Principal = Principal::OWNER;

type Revisions = BTreeMap<String, i64>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct SharedSkill {
    /// By their paths in the skill; `None` for one that was removed.
    files: BTreeMap<String, Option<String>>,
    /// It counts if `files` has the SKILL.md.
    withheld: Names,
    is_deleted: bool,
}

fn document_name(location: &Location) -> String {
    format!("{PREFIX}{}", location.relative)
}

async fn read(store: &dyn Replicas, name: &str) -> Result<(SharedSkill, Option<i64>), StoreError> {
    let Some(stored) = store.document(OWNER, name).await? else { return Ok(Default::default()) };
    let damaged = |_| StoreError::unreadable(name, "it has the wrong shape");
    Ok((serde_json::from_str(&stored.text).map_err(damaged)?, Some(stored.revision)))
}

pub(super) fn below(directory: &Path, relative: &str) -> Result<PathBuf, SkillError> {
    let mut parts = Path::new(relative).components().peekable();
    match parts.peek().is_some() && parts.all(|part| matches!(part, Component::Normal(_))) {
        true => Ok(directory.join(relative)),
        false => Err(SkillError::Invalid(format!("the stored path {relative:?} leads outside"))),
    }
}

fn unless_missing(outcome: io::Result<()>) -> io::Result<()> {
    outcome
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

impl Skills {
    /// Brings in what other replicas have written. A skill that fails is tried again next time.
    pub async fn pull(&self) -> Result<(), SkillError> {
        let Some(store) = self.store.replicas() else { return Ok(()) };
        let listed = store.documents(OWNER, PREFIX).await?;
        if listed.is_empty() || *self.pulled.lock() == listed {
            return Ok(());
        }
        let _changing = self.changing.write().await;
        self.pull_while_changing().await
    }

    /// The caller holds `changing`.
    pub(super) async fn pull_while_changing(&self) -> Result<(), SkillError> {
        let Some(store) = self.store.replicas() else { return Ok(()) };
        let (listed, record) =
            (store.documents(OWNER, PREFIX).await?, self.directory.with_file_name(RECORD));
        // Without a readable record, everything is brought in again.
        let text = tokio::fs::read(&record).await.unwrap_or_default();
        let known: Revisions = serde_json::from_slice(&text).unwrap_or_default();
        let (mut now, mut outcome) = (known.clone(), Ok(()));
        for (name, _) in listed.iter().filter(|(name, revision)| known.get(name) != Some(revision))
        {
            match self.bring_in(store, name).await {
                Ok(revision) => now.extend(revision.map(|revision| (name.clone(), revision))),
                Err(error) => outcome = Err(error),
            }
        }
        if now != known {
            let text = serde_json::to_vec(&now).map_err(StoreError::from)?;
            tokio::task::spawn_blocking(move || support::replace(&record, &text, 0o600)).await??;
        }
        outcome.map(|()| *self.pulled.lock() = listed)
    }

    async fn bring_in(&self, store: &dyn Replicas, name: &str) -> Result<Option<i64>, SkillError> {
        let directory = below(&self.directory, &name[PREFIX.len()..])?;
        let ((shared, revision), skills) = (read(store, name).await?, self.clone());
        tokio::task::spawn_blocking(move || skills.write_out(&directory, shared)).await??;
        Ok(revision)
    }

    fn write_out(&self, directory: &Path, shared: SharedSkill) -> Result<(), SkillError> {
        let (skill_file, trust_file) = (directory.join(SKILL_FILE), &self.trust_file);
        if shared.is_deleted {
            unless_missing(fs::remove_dir_all(directory)).map_err(at(directory))?;
            return trust_file.set(&skill_file, Names::default());
        }
        // Withheld before it is written, so that a crash between the two grants nothing.
        let is_defined = shared.files.contains_key(SKILL_FILE);
        if is_defined {
            trust_file
                .set(&skill_file, shared.withheld.with(&trust_file.withheld(&skill_file)?))?;
        }
        for (name, text) in &shared.files {
            let path = below(directory, name)?;
            match text {
                Some(text) if fs::read(&path).is_ok_and(|old| old == text.as_bytes()) => {}
                Some(text) => support::replace(&path, text.as_bytes(), support::mode_for(text))?,
                None => unless_missing(fs::remove_file(&path)).map_err(at(&path))?,
            }
        }
        if is_defined { trust_file.set(&skill_file, shared.withheld) } else { Ok(()) }
    }

    /// What the store has of a skill, read before a change to it. The caller holds `changing`.
    pub(super) async fn before_change(
        &self,
        location: &Location,
    ) -> Result<SharedSkill, SkillError> {
        let Some(store) = self.store.replicas() else { return Ok(SharedSkill::default()) };
        let (shared, _) = read(store, &document_name(location)).await?;
        // After the reading, so that the files here are at least as new.
        self.pull_while_changing().await.map(|()| shared)
    }

    /// Stores a change that has been made here, unless another replica has changed the same file
    /// since `before`. The next pull then replaces ours with that one's.
    pub(super) async fn publish(
        &self,
        location: &Location,
        before: SharedSkill,
        written: Written,
    ) -> Result<(), SkillError> {
        let Some(store) = self.store.replicas() else { return Ok(()) };
        let file = match &written {
            Written::File(file) => file.as_str(),
            // Trust in a skill that only this replica has concerns no other.
            Written::Trust if !before.files.contains_key(SKILL_FILE) => return Ok(()),
            Written::Trust | Written::Deleted => SKILL_FILE,
        };
        let (skills, path, skill_file) =
            (self.clone(), below(location.directory(), file)?, location.file.clone());
        let (text, withheld) = tokio::task::spawn_blocking(move || {
            let text = match fs::read_to_string(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => None,
                text => Some(text.map_err(at(&path))?),
            };
            Ok::<_, SkillError>((text, skills.trust_file.withheld(&skill_file)?))
        })
        .await??;
        let name = document_name(location);
        loop {
            let (mut shared, revision) = read(store, &name).await?;
            if shared.files.get(file) != before.files.get(file) {
                return Err(SkillError::Invalid(
                    "another replica changed it at the same moment; look at it again, and retry"
                        .into(),
                ));
            }
            match written {
                Written::File(_) if shared.is_deleted => {
                    shared = SharedSkill::default();
                    shared.files.insert(file.to_owned(), text.clone());
                }
                Written::File(_) => drop(shared.files.insert(file.to_owned(), text.clone())),
                Written::Trust if shared.is_deleted => return Ok(()),
                Written::Trust => {}
                Written::Deleted => shared.files.values_mut().for_each(|text| *text = None),
            }
            if file == SKILL_FILE {
                shared.withheld = withheld.clone();
                shared.is_deleted = text.is_none();
            }
            let text = serde_json::to_string(&shared).map_err(StoreError::from)?;
            match store.save_document(OWNER, &name, &text, revision).await {
                Err(StoreError::Refused(Refusal::Stale)) => {}
                saved => return Ok(saved?),
            }
        }
    }
}
