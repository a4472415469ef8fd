//! A throwaway home with its profile open.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hermes_config::{Config, Environment, Outcome, Profile, SetOptions, Snapshot};
use tempfile::TempDir;

pub const YAML: &str = "config.yaml";
pub const ENV: &str = ".env";
pub const MANAGED_YAML: &str = "../managed/config.yaml";
pub const MANAGED_ENV: &str = "../managed/.env";

/// A home that no daemon has opened.
pub struct Closed {
    scratch: TempDir,
    inherited: Environment,
}

pub struct Home {
    closed: Closed,
    pub config: Config,
    pub profile: Arc<Profile>,
}

impl Closed {
    pub fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        fs::create_dir(scratch.path().join("home")).unwrap();
        let managed = scratch.path().join("managed").display().to_string();
        let closed = Self { scratch, inherited: Environment::new() };
        closed.env("HERMES_MANAGED_DIR", &managed).env("PATH", "/usr/bin:/bin")
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.inherited.insert(name.into(), value.into());
        self
    }

    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(name, content);
        self
    }

    pub async fn open(self) -> Home {
        let config =
            Config::open(self.scratch.path().join("home"), self.inherited.clone()).await.unwrap();
        Home { profile: config.profile(None).unwrap(), config, closed: self }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join("home").join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// Saves as many editors do: a new file, renamed over the old.
    pub fn rename_over(&self, name: &str, content: &str) {
        let draft = format!("{name}.draft");
        self.write(&draft, content);
        fs::rename(self.path(&draft), self.path(name)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }
}

impl std::ops::Deref for Home {
    type Target = Closed;

    fn deref(&self) -> &Closed {
        &self.closed
    }
}

impl Home {
    pub async fn with(yaml: &str, dotenv: &str) -> Self {
        Closed::new().file(YAML, yaml).file(ENV, dotenv).open().await
    }

    pub fn close(self) -> Closed {
        self.closed
    }

    pub fn now(&self) -> Arc<Snapshot> {
        self.profile.snapshot()
    }

    pub fn get(&self, key: &str) -> String {
        self.now().read(key, true).unwrap().text
    }

    pub async fn set(&self, key: &str, value: &str) -> Outcome {
        let outcome = self.profile.set(key, value, "tester").await;
        outcome.unwrap_or_else(|error| panic!("{key} = {value:?}: {error}\n{}", self.read(YAML)))
    }

    pub async fn set_with(&self, key: &str, value: &str, options: SetOptions) -> Outcome {
        self.profile.set_with(key, value, options, "tester").await.unwrap()
    }

    pub async fn unset(&self, key: &str) -> Outcome {
        self.profile.unset(key, "tester").await.unwrap()
    }

    /// The error of a `set` that must fail and leave both files alone.
    pub async fn refused(&self, key: &str, value: &str) -> String {
        let bytes = || [YAML, ENV].map(|name| fs::read(self.path(name)).ok());
        let before = bytes();
        let error = self.profile.set(key, value, "tester").await.unwrap_err();
        assert_eq!(bytes(), before);
        error.to_string()
    }

    /// Waits for the watcher to bring a snapshot of which `holds` is true.
    pub async fn until(&self, holds: impl Fn(&Snapshot) -> bool) {
        let mut snapshots = self.profile.subscribe();
        let waited = tokio::time::timeout(
            Duration::from_secs(30),
            snapshots.wait_for(|snapshot| holds(snapshot)),
        );
        waited.await.unwrap().unwrap();
    }
}

pub fn parsed(yaml: &str, dotenv: &str) -> Snapshot {
    Snapshot::from_text("/home", yaml, dotenv, Environment::new())
}

pub fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

pub fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

pub fn lines(items: &[impl ToString]) -> String {
    items.iter().map(|item| item.to_string() + "\n").collect()
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "{part:?} is not in:\n{}", text.as_ref());
}
