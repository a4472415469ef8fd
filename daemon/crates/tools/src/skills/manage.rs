//! Changes that the agent makes to the home's own skills.

use std::fs;
use std::path::{Path, PathBuf};

use hermes_config::Snapshot;

use super::catalog::Catalog;
use super::scan::{SUPPORT_DIRECTORIES, is_searched};
use super::skill::{
    MAX_DESCRIPTION_CHARS, MAX_FILE_BYTES, MAX_NAME_CHARS, SKILL_FILE, decode, read_bytes,
    read_text,
};
use super::trust::Names;
use super::written::Written;
use super::{Location, Skill, SkillError, Skills, at, frontmatter, support};

const MAX_SKILL_CHARS: usize = 100_000;

pub(crate) enum Change {
    Create {
        category: Option<String>,
        content: String,
    },
    Edit {
        content: String,
    },
    /// In SKILL.md unless `file` names another.
    Patch {
        file: Option<String>,
        old: String,
        new: String,
        replace_all: bool,
    },
    Delete,
    WriteFile {
        file: String,
        content: String,
    },
    RemoveFile {
        file: String,
    },
}

impl Change {
    fn writes(&self) -> Written {
        let file = match self {
            Self::Delete => return Written::Deleted,
            Self::Create { .. } | Self::Edit { .. } => None,
            Self::Patch { file, .. } => file.as_deref().filter(|file| !file.is_empty()),
            Self::WriteFile { file, .. } | Self::RemoveFile { file } => Some(file.as_str()),
        };
        // One spelling for each file.
        let parts = file.unwrap_or(SKILL_FILE).split('/').filter(|part| !matches!(*part, "" | "."));
        Written::File(parts.collect::<Vec<_>>().join("/"))
    }
}

pub(crate) struct Changed {
    pub location: Location,
    /// The variables and files that it declares and that now wait for the operator.
    pub untrusted: Vec<String>,
}

fn invalid<T>(message: impl Into<String>) -> Result<T, SkillError> {
    Err(SkillError::Invalid(message.into()))
}

impl Skills {
    pub(crate) async fn change(
        &self,
        snapshot: &Snapshot,
        name: &str,
        change: Change,
    ) -> Result<Changed, SkillError> {
        let changing = self.changing.clone().write_owned().await;
        self.pull_while_changing().await?;
        let catalog = self.scan(snapshot).await;
        let location = match &change {
            Change::Create { category, .. } => {
                self.new_location(&catalog, name, category.as_deref())?
            }
            _ => self.find_in(catalog.clone(), name).await?.location.clone(),
        };
        if location.external.is_some()
            || !location.file.ends_with(SKILL_FILE)
            || location.directory() == self.directory
        {
            return invalid(format!(
                "`{name}` is read-only, as it is external or has no directory of its own; create a skill under another name"
            ));
        }
        let (before, written) = (self.before_change(&location).await?, change.writes());
        let skills = self.clone();
        let (changed, _changing) = tokio::task::spawn_blocking(move || {
            skills.apply(&catalog, &location, change)?;
            let withheld = skills.trust_file.withheld(&location.file)?;
            let untrusted = withheld.variables.into_iter().chain(withheld.files).collect();
            Ok::<_, SkillError>((Changed { location, untrusted }, changing))
        })
        .await??;
        self.publish(&changed.location, before, written).await.map(|()| changed)
    }

    pub(super) fn new_location(
        &self,
        catalog: &Catalog,
        name: &str,
        category: Option<&str>,
    ) -> Result<Location, SkillError> {
        let mut parts: Vec<&str> = category
            .into_iter()
            .filter(|it| !it.is_empty())
            .flat_map(|it| it.splitn(4, '/'))
            .collect();
        parts.push(name);
        for part in &parts {
            let is_allowed =
                |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "._-".contains(c);
            if !part.starts_with(|c: char| c.is_ascii_alphanumeric())
                || !part.chars().all(is_allowed)
                || part.len() > MAX_NAME_CHARS
            {
                return invalid(
                    "a name or category has at most 64 lower-case letters, digits, `.`, `_` and `-`, and starts with a letter or digit",
                );
            }
            if !is_searched(part) {
                return invalid(format!(
                    "`{part}` is reserved for supporting files; choose another name"
                ));
            }
        }
        if !matches!(catalog.find(name), Ok(None)) {
            return invalid(format!(
                "there is already a skill named `{name}`; change it with `patch` or `edit`"
            ));
        }
        let relative = parts.join("/");
        Ok(Location {
            file: self.directory.join(&relative).join(SKILL_FILE),
            relative,
            external: None,
        })
    }

    fn apply(
        &self,
        catalog: &Catalog,
        location: &Location,
        change: Change,
    ) -> Result<(), SkillError> {
        match change {
            Change::Create { .. } if location.file.symlink_metadata().is_ok() => {
                invalid(format!("{} already exists", location.file.display()))
            }
            Change::Create { content, .. } | Change::Edit { content } => {
                self.write_skill(catalog, location, &content)
            }
            Change::Patch { file, old, new, replace_all } => {
                let file = file.filter(|file| !file.is_empty() && file != SKILL_FILE);
                let path = match &file {
                    Some(file) => supporting_path(location, file)?,
                    None => location.file.clone(),
                };
                let bytes = read_bytes(&path).map_err(|error| {
                    support::missing(location, file.as_deref().unwrap_or(SKILL_FILE), error)
                })?;
                let patched = patch(bytes, &old, &new, replace_all)?;
                if file.is_some() {
                    write_supporting(&path, &patched)
                } else {
                    self.write_skill(catalog, location, &patched)
                }
            }
            Change::WriteFile { file, content } => {
                write_supporting(&supporting_path(location, &file)?, &content)
            }
            Change::RemoveFile { file } => {
                supporting_path(location, &file)?;
                fs::remove_file(location.directory().join(&file))
                    .map_err(|error| support::missing(location, &file, error))
            }
            Change::Delete => self.delete(catalog, location),
        }
    }

    /// Whatever the new text declares and the old one did not is withheld before it is written,
    /// so that a crash between the two grants nothing.
    fn write_skill(
        &self,
        catalog: &Catalog,
        location: &Location,
        content: &str,
    ) -> Result<(), SkillError> {
        let new = validated(content, location)?;
        let old = read_text(&location.file).ok().map(|text| Skill::parse(&text, location.clone()));
        let is_taken = catalog
            .skills
            .iter()
            .any(|other| other.name == new.name && other.location.file != location.file);
        if is_taken && old.as_ref().is_none_or(|old| old.name != new.name) {
            return invalid(format!(
                "another skill is named `{}`; change `name` in the frontmatter",
                new.name
            ));
        }
        let withheld = self.trust_file.withheld(&location.file)?;
        let kept = old.map(|old| Names::unchanged(&old.declaration, &new.declaration));
        let trusted = kept.unwrap_or_default().without(&withheld);
        let untrusted = Names::of(&new.declaration).without(&trusted);
        self.trust_file.set(&location.file, untrusted.with(&withheld))?;
        support::replace(&support::resolve(&location.file), content.as_bytes(), 0o644)?;
        self.trust_file.set(&location.file, untrusted)
    }

    pub(super) fn delete(&self, catalog: &Catalog, location: &Location) -> Result<(), SkillError> {
        let directory = location.directory();
        let mut all = catalog.skills.iter().chain(&catalog.shadowed);
        if let Some(nested) = all.find(|other| {
            other.location.file != location.file && other.location.file.starts_with(directory)
        }) {
            return invalid(format!(
                "the skill `{}` lies inside it; delete that first",
                nested.name
            ));
        }
        // Of a linked directory, only the link goes.
        fs::remove_dir_all(directory).map_err(at(directory))?;
        self.trust_file.set(&location.file, Names::default())
    }
}

fn validated(content: &str, location: &Location) -> Result<Skill, SkillError> {
    refuse_mask(content)?;
    if content.chars().count() > MAX_SKILL_CHARS {
        return invalid("SKILL.md is limited to 100,000 characters; move detail into references/");
    }
    let Some(text) = decode(content.as_bytes()) else { return invalid("SKILL.md must be text") };
    let document = frontmatter::parse(&text);
    if let Some(flaw) = document.flaw {
        return invalid(flaw);
    }
    for (field, limit) in [("name", MAX_NAME_CHARS), ("description", MAX_DESCRIPTION_CHARS)] {
        if frontmatter::text(&document.fields[field])
            .is_none_or(|value| value.chars().count() > limit)
        {
            return invalid(format!(
                "SKILL.md must start with YAML between `---` lines that has a `{field}` of at most {limit} characters"
            ));
        }
    }
    if document.body.trim().is_empty() {
        return invalid("SKILL.md needs instructions after its frontmatter");
    }
    Ok(Skill::parse(&text, location.clone()))
}

fn refuse_mask(content: &str) -> Result<(), SkillError> {
    match hermes_secret::contains_mask(content) {
        true => invalid(
            "the text holds a mask where a secret was; patch around it, or declare the secret as a variable",
        ),
        false => Ok(()),
    }
}

/// A path that stays, links resolved, in one of the four supporting directories.
fn supporting_path(location: &Location, file: &str) -> Result<PathBuf, SkillError> {
    let path = support::inside(location, file)?;
    let directory = support::resolve(location.directory());
    let is_supporting =
        |name: &&str| path.parent().is_some_and(|parent| parent.starts_with(directory.join(name)));
    if !SUPPORT_DIRECTORIES.iter().any(is_supporting) || path == support::resolve(&location.file) {
        return invalid(
            "file_path must be in references/, templates/, scripts/ or assets/; change SKILL.md with `patch` or `edit`",
        );
    }
    Ok(path)
}

fn write_supporting(path: &Path, content: &str) -> Result<(), SkillError> {
    refuse_mask(content)?;
    if content.len() > MAX_FILE_BYTES {
        return invalid("a supporting file is limited to 1 MiB");
    }
    support::replace(path, content.as_bytes(), support::mode_for(content))
}

/// Replaces exact text, keeping the file's line ends and byte-order mark.
fn patch(bytes: Vec<u8>, old: &str, new: &str, replace_all: bool) -> Result<String, SkillError> {
    let Ok(text) = String::from_utf8(bytes) else {
        return invalid("the file is not UTF-8; write it whole instead");
    };
    let as_in_file = |part: &str| match text.contains("\r\n") {
        true => part.replace("\r\n", "\n").replace('\n', "\r\n"),
        false => part.to_owned(),
    };
    let (old, new) = (as_in_file(old), as_in_file(new));
    match text.matches(&old).count() {
        _ if old.is_empty() => invalid("old_string is empty"),
        0 => invalid(
            "old_string is not in the file. It must match exactly; note that skill_view shows ${HERMES_SKILL_DIR} filled in",
        ),
        count if count > 1 && !replace_all => {
            invalid(format!("old_string occurs {count} times; give more of it, or set replace_all"))
        }
        count if count * new.len() > MAX_FILE_BYTES => invalid("the file would grow past 1 MiB"),
        _ => Ok(text.replace(&old, &new)),
    }
}
