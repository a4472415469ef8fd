//! Skills: finding them, telling the model about them, and loading one into a session.

mod catalog;
mod declaration;
mod error;
mod frontmatter;
#[cfg(test)]
mod fuzz;
mod index;
mod inspect;
mod install;
mod load;
pub(crate) mod manage;
mod scan;
pub(crate) mod search;
mod shared;
mod skill;
pub(crate) mod support;
mod trust;
mod written;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hermes_config::keys::skills as keys;
use hermes_config::{Profile, Snapshot};
use hermes_store::Store;
use parking_lot::Mutex;

pub use self::catalog::{Broken, Catalog};
pub use self::declaration::{Need, Setting};
pub use self::error::SkillError;
use self::error::at;
pub use self::inspect::{Inspection, Requirement, RequirementStatus};
pub use self::install::{Package, PackageFile};
pub use self::load::load_requested;
pub(crate) use self::load::{Loaded, load};
use self::scan::{Root, Scanner};
pub use self::skill::{Location, Skill};
use self::trust::TrustFile;
use self::written::Written;
use crate::Platform;

/// How many names an error for an unknown skill offers.
const SUGGESTIONS: usize = 20;

/// One profile's skills. Nothing is read until it is asked for.
#[derive(Clone)]
pub struct Skills {
    directory: PathBuf,
    scanner: Arc<Mutex<Scanner>>,
    trust_file: Arc<TrustFile>,
    /// Held for the length of a change, so that a skill and the trust file are always read as a pair.
    changing: Arc<tokio::sync::RwLock<()>>,
    store: Arc<dyn Store>,
    /// The shared skills and their revisions, as of the last pull that brought them all.
    pulled: Arc<Mutex<Vec<(String, i64)>>>,
}

impl Skills {
    pub fn new(profile: Arc<Profile>, store: Arc<dyn Store>) -> Self {
        let home = profile.home();
        Self {
            directory: home.join("skills"),
            scanner: Arc::default(),
            trust_file: Arc::new(TrustFile::new(home)),
            changing: Arc::default(),
            store,
            pulled: Arc::default(),
        }
    }

    /// Everything on disk now, including what is turned off or broken.
    pub async fn catalog(&self, snapshot: &Snapshot) -> Arc<Catalog> {
        if let Err(error) = self.pull().await {
            tracing::warn!("the skills that other replicas wrote are not all here: {error}");
        }
        self.scan(snapshot).await
    }

    async fn scan(&self, snapshot: &Snapshot) -> Arc<Catalog> {
        let external = hermes_sandbox::external_skill_directories(snapshot).into_iter().enumerate();
        let mut roots: Vec<Root> = vec![(self.directory.clone(), None)];
        roots.extend(external.map(|(index, directory)| (directory, Some(index))));
        let scanner = self.scanner.clone();
        let scan = tokio::task::spawn_blocking(move || scanner.lock().catalog(&roots));
        scan.await.unwrap_or_default()
    }

    /// The skills that a run on `platform` can load, sorted by category and name.
    pub async fn list(&self, snapshot: &Snapshot, platform: Platform) -> Vec<Arc<Skill>> {
        let disabled = Disabled::new(snapshot, platform);
        let catalog = self.catalog(snapshot).await;
        catalog.skills.iter().filter(|skill| disabled.admit(skill).is_ok()).cloned().collect()
    }

    /// Finds a skill by any of its names, whether or not it may be loaded.
    pub async fn find(&self, snapshot: &Snapshot, name: &str) -> Result<Arc<Skill>, SkillError> {
        self.find_in(self.catalog(snapshot).await, name).await
    }

    async fn find_in(&self, catalog: Arc<Catalog>, name: &str) -> Result<Arc<Skill>, SkillError> {
        if let Some(skill) = catalog.find(name)? {
            return Ok(skill.clone());
        }
        let (directory, wanted) = (self.directory.clone(), name.to_owned());
        tokio::task::spawn_blocking(move || {
            if let Some(skill) = flat_skill(&directory, &wanted) {
                return Ok(Arc::new(skill));
            }
            let is_meant = |broken: &&Broken| {
                broken.path.ends_with(Path::new(&wanted).join(skill::SKILL_FILE))
            };
            if let Some(broken) = catalog.broken.iter().find(is_meant) {
                return Err(at(&broken.path)(io::Error::other(broken.problem.clone())));
            }
            let name = skill::one_line(&wanted, skill::MAX_NAME_CHARS);
            let mut available: Vec<String> =
                catalog.skills.iter().map(|skill| skill.name.clone()).collect();
            available.sort_by_cached_key(|known| strsim::levenshtein(known, &name));
            available.truncate(SUGGESTIONS);
            Err(SkillError::Unknown { name, available })
        })
        .await?
    }

    /// Reads a skill afresh, and checks what it needs against `snapshot`.
    pub async fn inspect(
        &self,
        snapshot: &Arc<Snapshot>,
        skill: &Skill,
    ) -> Result<Inspection, SkillError> {
        let (trust_file, snapshot, location) =
            (self.trust_file.clone(), snapshot.clone(), skill.location.clone());
        let catalog = self.catalog(&snapshot).await;
        let _unchanging = self.changing.read().await;
        tokio::task::spawn_blocking(move || {
            Inspection::read(location, &catalog, &trust_file, &snapshot)
        })
        .await?
    }

    /// Each skill of `catalog` with how its variables and files stand. It reads no SKILL.md.
    pub async fn survey(
        &self,
        snapshot: &Arc<Snapshot>,
        catalog: &Arc<Catalog>,
    ) -> Result<Vec<(Skill, Vec<Requirement>)>, SkillError> {
        let (trust_file, snapshot, catalog) =
            (self.trust_file.clone(), snapshot.clone(), catalog.clone());
        let judged = move |skill: &Arc<Skill>| {
            let mut skill = Skill::clone(skill);
            let (variables, files) = inspect::judge(&mut skill, &trust_file, &snapshot);
            (skill, [variables, files].concat())
        };
        Ok(tokio::task::spawn_blocking(move || catalog.skills.iter().map(judged).collect()).await?)
    }

    /// Lets everything that the skill declares be granted. Returns the names that were waiting.
    pub async fn trust(&self, skill: &Skill) -> Result<Vec<String>, SkillError> {
        let (trust_file, file) = (self.trust_file.clone(), skill.location.file.clone());
        let changing = self.changing.clone().write_owned().await;
        let before = self.before_change(&skill.location).await?;
        let (waiting, _changing) = tokio::task::spawn_blocking(move || {
            let waiting = trust_file.withheld(&file)?;
            trust_file.set(&file, trust::Names::default()).map(|()| (waiting, changing))
        })
        .await??;
        self.publish(&skill.location, before, Written::Trust).await?;
        Ok(waiting.variables.into_iter().chain(waiting.files).collect())
    }
}

/// The skills that the settings turn off for one platform.
pub struct Disabled(Vec<String>);

impl Disabled {
    pub fn new(snapshot: &Snapshot, platform: Platform) -> Self {
        let mut names = snapshot.get(&keys::DISABLED);
        let lists = snapshot.get(&keys::PLATFORM_DISABLED);
        names.extend(lists.names(platform.name()).map(str::to_owned));
        Self(names)
    }

    /// Whether `skill` may be loaded, and why not.
    pub fn admit(&self, skill: &Skill) -> Result<(), SkillError> {
        if self.0.iter().any(|name| *name == skill.name || name == skill.location.directory_name())
        {
            Err(SkillError::Disabled(skill.name.clone()))
        } else if !skill.runs_here() {
            Err(SkillError::Unsupported(skill.name.clone()))
        } else {
            Ok(())
        }
    }
}

/// The older layout: a lone `<name>.md`. It loads by name, and is in no list.
fn flat_skill(directory: &Path, name: &str) -> Option<Skill> {
    // A supporting file must never pass for a skill, since writing one needs no trust.
    if !name.split('/').all(|part| !part.is_empty() && scan::is_searched(part)) {
        return None;
    }
    let file = directory.join(format!("{name}.md"));
    // Nor may a file in a linked directory, where any tool can write, or a skill's own SKILL.md,
    // which would escape `skills.disabled` under a second name.
    let is_behind_a_link =
        !support::resolve(file.parent()?).starts_with(support::resolve(directory));
    if is_behind_a_link || file.ends_with(skill::SKILL_FILE) {
        return None;
    }
    let text = skill::read_text(&file).ok()?;
    Some(Skill::parse(&text, Location { file, relative: name.to_owned(), external: None }))
}
