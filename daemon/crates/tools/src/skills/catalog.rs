//! The skills that one scan found, and finding one by name.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::skill::SKILL_FILE;
use super::{Location, Skill, SkillError};

/// How many skills an answer names as alternatives.
const MOST_NAMED: usize = 20;

/// A file or directory that could not be read.
#[derive(Clone, Debug)]
pub struct Broken {
    pub path: PathBuf,
    pub problem: String,
}

#[derive(Debug, Default)]
pub struct Catalog {
    /// One skill for each name, sorted by category and name.
    pub skills: Vec<Arc<Skill>>,
    /// Those whose name a nearer one has. They load by their path.
    pub shadowed: Vec<Arc<Skill>>,
    pub broken: Vec<Broken>,
    /// Where the links among the skills really lead.
    pub linked: Vec<PathBuf>,
}

impl Catalog {
    /// Of skills with one name, the home's wins, then each external directory's. Within one of
    /// those, the one with the fewest directories above it wins, then the first in `found`.
    pub(super) fn new(mut found: Vec<Arc<Skill>>, broken: Vec<Broken>) -> Self {
        found.sort_by_key(|it| (it.location.external, it.location.file.components().count()));
        let mut winners: HashMap<&str, &Arc<Skill>> = HashMap::new();
        for skill in &found {
            let winner = winners.entry(&skill.name).or_insert(skill);
            if skill.runs_here() && !winner.runs_here() {
                *winner = skill;
            }
        }
        let (mut skills, shadowed): (Vec<_>, Vec<_>) =
            found.iter().cloned().partition(|skill| Arc::ptr_eq(winners[&*skill.name], skill));
        skills.sort_by(|a, b| (&a.category, &a.name).cmp(&(&b.category, &b.name)));
        Self { skills, shadowed, broken, linked: Vec::new() }
    }

    /// Whether a file, given by its real path, would be read as a SKILL.md through a link.
    pub(crate) fn is_linked_definition(&self, file: &Path) -> bool {
        let is_named_so = file.ends_with(SKILL_FILE);
        self.linked.iter().any(|target| file == target || (is_named_so && file.starts_with(target)))
    }

    /// By name, path, `category:name`, directory name or slash command, in that order. What is
    /// written as a path (`./notes`, `notes/SKILL.md` or an absolute one) is tried as that first.
    pub(super) fn find(&self, written: &str) -> Result<Option<&Arc<Skill>>, SkillError> {
        let directory = written.trim().trim_end_matches("/SKILL.md");
        let wanted = directory.trim_start_matches("./").trim_matches('/');
        let is_path = directory != written.trim() || directory.starts_with("./");
        let path = wanted.replace(':', "/");
        let command = wanted.to_lowercase().replace('_', "-");
        let tests: [&dyn Fn(&Skill) -> bool; 7] = [
            &|skill| {
                directory.starts_with('/') && skill.location.directory() == Path::new(directory)
            },
            &|skill| is_path && skill.location.relative == wanted,
            &|skill| skill.name == wanted,
            &|skill| skill.location.relative == path,
            &|skill| {
                path.rsplit_once('/').is_some_and(|(category, name)| {
                    skill.name == name && skill.category.as_deref() == Some(category)
                })
            },
            &|skill| skill.location.directory_name() == wanted,
            &|skill| !command.is_empty() && skill.command() == command,
        ];
        for test in tests {
            let hits: Vec<_> = self.all().filter(|skill| test(skill)).collect();
            let Some(first) = hits.first() else { continue };
            if hits.iter().all(|hit| hit.name == first.name) {
                return Ok(Some(first));
            }
            let matches = hits.iter().take(MOST_NAMED).map(|skill| self.path(skill)).collect();
            return Err(SkillError::Ambiguous { name: wanted.to_owned(), matches });
        }
        Ok(None)
    }

    /// The name of `skill`, or its path if the name means another one.
    pub(super) fn reference(&self, skill: &Skill) -> String {
        let is_shadowed = self.shadowed.iter().any(|it| it.location == skill.location);
        if is_shadowed { self.path(skill) } else { skill.name.clone() }
    }

    /// The paths of the other skills that have the name of `skill`.
    pub(super) fn namesakes(&self, skill: &Skill) -> Vec<String> {
        let others = self.all().filter(|it| it.name == skill.name && it.location != skill.location);
        others.take(MOST_NAMED).map(|other| self.path(other)).collect()
    }

    /// A path by which `find` gives this skill and no other.
    fn path(&self, skill: &Skill) -> String {
        let Location { relative, file, .. } = &skill.location;
        let mut others = self.all().filter(|other| other.location.file != *file);
        if others.any(|other| other.location.relative == *relative || other.name == *relative) {
            skill.location.directory().display().to_string()
        } else {
            relative.clone()
        }
    }

    fn all(&self) -> impl Iterator<Item = &Arc<Skill>> {
        self.skills.iter().chain(&self.shadowed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skill_is_found_by_each_of_its_names() {
        let skill = |relative: &str, name: &str| {
            Arc::new(Skill::parse(
                &format!("---\nname: {name}\n---\n"),
                Location { relative: relative.into(), ..Location::default() },
            ))
        };
        let found = vec![
            skill("media/gifs", "GIF Search"),
            skill("other/copy", "GIF Search"),
            skill("a/tool", "one"),
            skill("b/tool", "two"),
        ];
        let catalog = Catalog::new(found, Vec::new());
        let find = |name| catalog.find(name).unwrap().map(|skill| skill.location.relative.as_str());
        for name in [
            "GIF Search",
            "gifs",
            "media/gifs",
            "media:gifs",
            "media:GIF Search",
            "/gif_search",
            "media/gifs/SKILL.md",
        ] {
            assert_eq!(find(name), Some("media/gifs"), "{name}");
        }
        assert_eq!((catalog.skills.len(), find("other/copy")), (3, Some("other/copy")));
        assert_eq!((find(""), find("../gifs")), (None, None));
        assert!(
            matches!(catalog.find("tool"), Err(SkillError::Ambiguous { matches, .. }) if matches == ["a/tool", "b/tool"])
        );
    }
}
