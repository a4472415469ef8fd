//! Every profile under one root.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::watch;

use crate::layers::Layers;
use crate::{DEFAULT_PROFILE, Environment, Error, Profile, Result};

/// The profiles of one home. Cheap to clone.
#[derive(Clone)]
pub struct Config {
    root: PathBuf,
    profiles: watch::Sender<BTreeMap<String, Arc<Profile>>>,
}

impl Config {
    pub async fn open(root: PathBuf, inherited: Environment) -> Result<Self> {
        let profile =
            Profile::load(Layers::empty(DEFAULT_PROFILE, &root, &root, Arc::new(inherited)));
        Ok(Self {
            root,
            profiles: watch::channel([(DEFAULT_PROFILE.into(), Arc::new(profile))].into()).0,
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The named profile, or else the active one.
    pub fn profile(&self, name: Option<&str>) -> Result<Arc<Profile>> {
        let name = name.unwrap_or(DEFAULT_PROFILE);
        self.profiles.borrow().get(name).cloned().ok_or_else(|| Error::NoProfile(name.to_owned()))
    }

    pub fn profiles(&self) -> watch::Receiver<BTreeMap<String, Arc<Profile>>> {
        self.profiles.subscribe()
    }

    /// Reads every file again.
    pub async fn reload(&self) {
        self.profiles.borrow().values().for_each(|profile| profile.reload());
    }
}
