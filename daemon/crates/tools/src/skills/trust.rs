//! The record of declarations that the agent wrote and the operator has not yet trusted.
//!
//! It lists what is withheld rather than what is trusted, so that a skill which the operator
//! copies in or edits works at once. It lies in the home, where confined commands cannot see it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::declaration::{Declaration, Need};
use super::{SkillError, at, support};

const FILE_NAME: &str = "skill-trust.json";
const VERSION: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Names {
    pub variables: BTreeSet<String>,
    pub files: BTreeSet<String>,
}

impl Names {
    pub fn of(declaration: &Declaration) -> Self {
        let names = |needs: &[Need]| needs.iter().map(|need| need.name.clone()).collect();
        Self { variables: names(&declaration.variables), files: names(&declaration.files) }
    }

    /// Those of `old` whose hosts `new` leaves as they were. Any other change could send a value
    /// somewhere else.
    pub fn unchanged(old: &Declaration, new: &Declaration) -> Self {
        let mut names = Self::of(old);
        for need in &new.variables {
            if old.variables.iter().any(|was| was.name == need.name && was.hosts != need.hosts) {
                names.variables.remove(&need.name);
            }
        }
        names
    }

    pub fn without(&self, other: &Names) -> Self {
        Self { variables: &self.variables - &other.variables, files: &self.files - &other.files }
    }

    pub fn with(&self, other: &Names) -> Self {
        Self { variables: &self.variables | &other.variables, files: &self.files | &other.files }
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    /// By the path of the SKILL.md.
    untrusted: BTreeMap<String, Names>,
}

/// Writers hold [`Skills::changing`](super::Skills). All methods block.
pub(super) struct TrustFile {
    file: PathBuf,
    skills: PathBuf,
}

impl TrustFile {
    pub fn new(home: &Path) -> Self {
        Self { file: home.join(FILE_NAME), skills: home.join("skills") }
    }

    pub fn withheld(&self, skill_file: &Path) -> Result<Names, SkillError> {
        Ok(self.read()?.untrusted.remove(&self.key(skill_file)).unwrap_or_default())
    }

    pub fn set(&self, skill_file: &Path, withheld: Names) -> Result<(), SkillError> {
        let mut stored = self.read()?;
        let key = self.key(skill_file);
        if stored.untrusted.remove(&key).unwrap_or_default() == withheld {
            return Ok(());
        }
        if withheld != Names::default() {
            stored.untrusted.insert(key, withheld);
        }
        let text = serde_json::to_string_pretty(&stored)
            .map_err(io::Error::other)
            .map_err(at(&self.file))?;
        support::replace(&self.file, (text + "\n").as_bytes(), 0o600)
    }

    /// A record that cannot be read is an error, never an empty one: that would trust everything.
    fn read(&self) -> Result<Stored, SkillError> {
        let unusable = |cause: String| {
            at(&self.file)(io::Error::other(format!(
                "{cause}; mend it, or delete it to trust every skill as it stands"
            )))
        };
        let bytes = match std::fs::read(&self.file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Ok(Stored { version: VERSION, untrusted: BTreeMap::new() });
            }
            read => read.map_err(at(&self.file))?,
        };
        match serde_json::from_slice::<Stored>(&bytes) {
            Ok(stored) if stored.version == VERSION => Ok(stored),
            Ok(stored) => {
                Err(unusable(format!("its version, {}, is from a newer hermesd", stored.version)))
            }
            Err(error) => Err(unusable(error.to_string())),
        }
    }

    /// The same for every link to the file, and relative where it can be, so a home can move.
    fn key(&self, skill_file: &Path) -> String {
        let real = support::resolve(skill_file);
        real.strip_prefix(support::resolve(&self.skills))
            .unwrap_or(&real)
            .to_string_lossy()
            .into_owned()
    }
}
