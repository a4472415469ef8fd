//! Creating, choosing and deleting profiles.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use super::name::is_name;
use super::{ACTIVE_FILE, Config, PROFILES_DIRECTORY};
use crate::edit::Draft;
use crate::layers::{DOTENV_FILE, File, YAML_FILE};
use crate::profile::blocking;
use crate::state::Stored;
use crate::{DEFAULT_PROFILE, Error, Profile, Result, disk};

const RESERVED: [&str; 6] = ["hermes", "default", "test", "tmp", "root", "sudo"];
const DIRECTORIES: [&str; 3] = ["memories", "skills", "workspace"];
/// What a clone takes besides its settings.
const CLONED: [&str; 6] = [
    "SOUL.md",
    "skills",
    "skill-trust.json",
    crate::hook_consent::FILE_NAME,
    "memories/MEMORY.md",
    "memories/USER.md",
];

impl Config {
    /// Makes a profile, empty or as a copy of `parent` without its API port and key.
    pub async fn create_profile(
        &self,
        name: &str,
        parent: Option<&Profile>,
    ) -> Result<Arc<Profile>> {
        let name = name.to_ascii_lowercase();
        if !is_name(&name) {
            let name = name.escape_debug();
            return Err(Error::Invalid(format!(
                "'{name}' is not a profile name: use up to 64 letters, digits, '-' and '_', starting with a letter or digit."
            )));
        } else if RESERVED.contains(&name.as_str()) {
            return Err(Error::Invalid(format!(
                "The profile name '{name}' is reserved. Choose another."
            )));
        }
        let draft = match parent {
            Some(parent) => Some(parent.inspect(|files| files.draft(files.snapshot())).await?),
            None => None,
        };
        let home = self.0.home(&name);
        blocking(move || create(&home, draft)).await??;
        self.rescan().await;
        let profile = self.profile(Some(&name))?;
        profile.fetch_secrets(false).finished().await;
        Ok(profile)
    }

    /// Makes `name` the profile that is meant when none is named.
    pub async fn use_profile(&self, name: &str) -> Result<Arc<Profile>> {
        self.rescan().await;
        let profile = self.profile(Some(name))?;
        let (path, name) = (self.root().join(ACTIVE_FILE), profile.name().to_owned());
        blocking(move || {
            let written = match name.as_str() {
                DEFAULT_PROFILE if !path.exists() => Ok(()),
                DEFAULT_PROFILE => fs::remove_file(&path),
                name => crate::replace::Staged::new(&path, format!("{name}\n").into_bytes(), true)
                    .and_then(crate::replace::Staged::commit),
            };
            written.map_err(Error::io("write", &path))
        })
        .await??;
        self.rescan().await;
        Ok(profile)
    }

    /// Deletes a profile's whole home. If it was the active one, the default takes over.
    pub async fn delete_profile(&self, profile: &Profile) -> Result<()> {
        if profile.name() == DEFAULT_PROFILE {
            return Err(Error::Invalid(
                "The default profile holds the others and cannot be deleted.".to_owned(),
            ));
        }
        if self.active_profile() == profile.name() {
            self.use_profile(DEFAULT_PROFILE).await?;
        }
        let (home, profiles) = (profile.home().to_owned(), self.root().join(PROFILES_DIRECTORY));
        // It is moved out of sight first, so that nothing sees half a profile.
        let deleted = blocking(move || {
            let bin = tempfile::Builder::new().prefix(".deleted-").tempdir_in(profiles)?;
            fs::rename(&home, bin.path().join("home"))?;
            bin.close()
        })
        .await?;
        self.rescan().await;
        deleted.map_err(Error::io("delete", profile.home()))
    }
}

fn create(home: &Path, mut parent: Option<Draft>) -> Result<()> {
    if home.symlink_metadata().is_ok() {
        return Err(Error::Refused(format!("The profile already exists at {}.", home.display())));
    }
    let profiles = home.parent().unwrap_or(home);
    let scratch = disk::make_directory(profiles)
        .and_then(|()| tempfile::Builder::new().prefix(".new-").tempdir_in(profiles));
    let scratch = scratch.map_err(Error::io("create", home))?;
    disk::adopt(scratch.path());
    let new = scratch.path().join("home");
    disk::make_directory(&new).map_err(Error::io("create", home))?;
    if let Some(draft) = &mut parent {
        draft.require_sound(File::Yaml)?;
        draft.drop_api_identity()?;
        draft.finish()?;
        if draft.mirrored != Default::default() {
            draft.mirrored.save(&new, true)?;
        }
    }
    fill(&new, parent.as_ref())
        .and_then(|()| fs::rename(&new, home))
        .map_err(Error::io("create", home))
}

fn fill(home: &Path, parent: Option<&Draft>) -> io::Result<()> {
    let write = |name, text: &str| {
        crate::replace::Staged::new(&home.join(name), text.into(), true)?.commit()
    };
    DIRECTORIES.iter().try_for_each(|name| disk::make_directory(&home.join(name)))?;
    write(DOTENV_FILE, parent.map_or("", |parent| &parent.texts.dotenv))?;
    let Some(parent) = parent else { return Ok(()) };
    if !parent.texts.yaml.is_empty() {
        write(YAML_FILE, &parent.texts.yaml)?;
    }
    let present = CLONED
        .iter()
        .map(|name| (parent.before.home().join(name), home.join(name)))
        .filter(|(from, _)| from.exists());
    present.into_iter().try_for_each(|(from, to)| copy(&from.canonicalize()?, &to))
}

/// Copies a tree. A symlink inside it stays a symlink.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let kind = from.symlink_metadata()?.file_type();
    if kind.is_dir() {
        disk::make_directory(to)?;
        for entry in from.read_dir()? {
            let name = entry?.file_name();
            copy(&from.join(&name), &to.join(&name))?;
        }
    } else if kind.is_symlink() {
        std::os::unix::fs::symlink(from.read_link()?, to)?;
    } else if kind.is_file() {
        fs::copy(from, to)?;
    }
    disk::adopt(to);
    Ok(())
}
