//! Every profile under one root, kept in step with the disk.

mod name;
mod profiles;

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use self::name::is_name;
use crate::layers::Layers;
use crate::profile::blocking;
use crate::watch::{Activity, POLL, Watcher};
use crate::{DEFAULT_PROFILE, Environment, Error, Profile, Result, disk, text};

const PROFILES_DIRECTORY: &str = "profiles";
const ACTIVE_FILE: &str = "active_profile";

type Profiles = BTreeMap<String, Arc<Profile>>;

/// The profiles of one home. Cheap to clone; the watching ends with the last clone.
#[derive(Clone)]
pub struct Config(Arc<Shared>);

struct Shared {
    root: PathBuf,
    /// The directory that `root` leads to, if any.
    directory: watch::Sender<Option<disk::Identity>>,
    inherited: Arc<Environment>,
    on_demand: bool,
    profiles: watch::Sender<Profiles>,
    active: Mutex<String>,
    activity: Arc<Activity>,
    /// Also keeps two scans from running at once.
    watcher: Mutex<Watcher>,
    task: OnceLock<AbortOnDropHandle<()>>,
}

impl Config {
    /// Reads every profile and starts watching. A broken file is a snapshot with a problem, not an error.
    pub async fn open(root: PathBuf, inherited: Environment) -> Result<Self> {
        Self::start(root, inherited, false).await
    }

    /// As [`Config::open`], but `inherited` is only the first caller's, and hidden from later ones.
    pub async fn open_on_demand(root: PathBuf, inherited: Environment) -> Result<Self> {
        Self::start(root, inherited, true).await
    }

    async fn start(root: PathBuf, inherited: Environment, on_demand: bool) -> Result<Self> {
        let shared = blocking(move || -> Result<_> {
            let root = std::path::absolute(&root).map_err(Error::io("find", &root))?;
            std::fs::DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&root)
                .map_err(Error::io("create", &root))?;
            let activity = Arc::<Activity>::default();
            let shared = Shared {
                directory: watch::Sender::default(),
                root,
                inherited: Arc::new(inherited),
                on_demand,
                profiles: watch::Sender::default(),
                active: Mutex::new(DEFAULT_PROFILE.to_owned()),
                watcher: Mutex::new(Watcher::new(activity.clone())),
                activity,
                task: OnceLock::new(),
            };
            shared.scan();
            Ok(Arc::new(shared))
        })
        .await??;
        let config = Self(shared);
        let fetches: Vec<_> =
            config.all().iter().map(|profile| profile.fetch_secrets(false)).collect();
        for fetch in fetches {
            fetch.finished().await;
        }
        let poll = config.0.watcher.lock().gap().map(|_| POLL);
        let following = follow(Arc::downgrade(&config.0), config.0.activity.clone(), poll);
        config.0.task.get_or_init(|| AbortOnDropHandle::new(tokio::spawn(following)));
        Ok(config)
    }

    pub fn root(&self) -> &Path {
        &self.0.root
    }

    /// Changes when the root goes, comes back, or becomes another directory.
    pub fn root_moves(&self) -> watch::Receiver<Option<(u64, u64)>> {
        self.0.directory.subscribe()
    }

    /// The named profile, or else the active one.
    pub fn profile(&self, name: Option<&str>) -> Result<Arc<Profile>> {
        let name = name.map_or_else(|| self.active_profile(), str::to_ascii_lowercase);
        self.0
            .profiles
            .borrow()
            .get(&name)
            .cloned()
            .ok_or_else(|| Error::NoProfile(name.escape_debug().to_string()))
    }

    /// The name that `profile use` chose.
    pub fn active_profile(&self) -> String {
        self.0.active.lock().clone()
    }

    pub fn profiles(&self) -> watch::Receiver<Profiles> {
        self.0.profiles.subscribe()
    }

    /// Reads every file again and runs the secret sources again.
    pub async fn reload(&self) {
        self.rescan().await;
        for profile in self.all() {
            profile.reload().await;
        }
    }

    /// Takes in profiles that were made, removed or chosen by hand since the watcher last looked.
    pub async fn rescan(&self) {
        self.scan().await;
    }

    /// Says why the watches are not complete.
    pub(crate) async fn scan(&self) -> Option<String> {
        let shared = self.0.clone();
        blocking(move || shared.scan()).await.unwrap_or_else(|error| Some(error.to_string()))
    }

    pub(crate) fn all(&self) -> Vec<Arc<Profile>> {
        self.0.profiles.borrow().values().cloned().collect()
    }
}

async fn follow(shared: Weak<Shared>, activity: Arc<Activity>, mut wait: Option<Duration>) {
    loop {
        activity.due(wait).await;
        let Some(config) = shared.upgrade().map(Config) else { return };
        wait = config.scan().await.map(|_| POLL);
        // Held any longer, it would keep this task at work on a home that was closed.
        drop(config);
        let Some(profiles) = shared.upgrade().map(|shared| Config(shared).all()) else { return };
        for profile in profiles {
            wait = wait.into_iter().chain(profile.sync().await).min();
            profile.fetch_secrets(false);
        }
    }
}

impl Shared {
    fn home(&self, profile: &str) -> PathBuf {
        match profile {
            DEFAULT_PROFILE => self.root.clone(),
            name => self.root.join(PROFILES_DIRECTORY).join(name),
        }
    }

    fn layers(&self, profile: &str) -> Layers {
        let mut layers =
            Layers::empty(profile, &self.root, &self.home(profile), self.inherited.clone());
        layers.service.take_if(|_| self.on_demand);
        layers
    }

    /// Whether what is known should stand until the next look, which this asks for.
    fn may_pass(&self, error: &io::Error) -> bool {
        self.activity.retry_after(error);
        disk::may_pass(error)
    }

    fn names(&self) -> Vec<String> {
        let listing = self.root.join(PROFILES_DIRECTORY).read_dir();
        let known = self.profiles.borrow().clone();
        if listing.as_ref().is_err_and(|error| self.may_pass(error)) && !known.is_empty() {
            return known.into_keys().collect();
        }
        let names = listing
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.path().is_dir())
            .filter_map(|entry| entry.file_name().into_string().ok());
        let mut names: Vec<_> =
            names.filter(|name| is_name(name) && name != DEFAULT_PROFILE).collect();
        names.push(DEFAULT_PROFILE.to_owned());
        names.sort();
        names
    }

    /// Finds the profiles and watches their files. Watches come before reads, so no edit falls between.
    fn scan(&self) -> Option<String> {
        let mut watcher = self.watcher.lock();
        let active_file = self.root.join(ACTIVE_FILE);
        let mut names = self.names();
        loop {
            let files = names.iter().flat_map(|name| self.layers(name).paths().map(Path::to_owned));
            watcher.cover(
                &files.chain([active_file.clone()]).collect::<Vec<_>>(),
                &self.root.join(PROFILES_DIRECTORY),
            );
            if std::mem::replace(&mut names, self.names()) == names {
                break;
            }
        }
        let known = self.profiles.borrow().clone();
        if !known.keys().eq(&names) {
            let profile = |name: &str| {
                known.get(name).cloned().unwrap_or_else(|| {
                    Arc::new(Profile::load(self.layers(name), self.activity.clone()))
                })
            };
            self.profiles
                .send_replace(names.iter().map(|name| (name.clone(), profile(name))).collect());
        }
        match disk::read(&active_file) {
            Err(error) if self.may_pass(&error) => {}
            read => {
                let chosen = read.ok().and_then(|bytes| text::decode(&bytes).ok());
                let chosen = chosen
                    .map(|(name, _)| name.trim().to_ascii_lowercase())
                    .filter(|name| !name.is_empty());
                *self.active.lock() = chosen.unwrap_or_else(|| DEFAULT_PROFILE.to_owned());
            }
        }
        let directory = disk::identity(&self.root);
        self.directory.send_if_modified(|known| std::mem::replace(known, directory) != directory);
        watcher.gap()
    }
}
