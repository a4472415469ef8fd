//! Sessions on the local backend, with real processes and real namespaces.
#![cfg(test)]

mod commands;
mod confinement;
mod grants;
mod jobs;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hermes_config::{Config, Live, Snapshot};
use hermes_sandbox::{Command, Context, Finished, Sandboxes, Session, SessionSpec};
use tempfile::TempDir;

hermes_process::helper_in_tests!();

const PATIENCE: Duration = Duration::from_secs(30);

/// A user's home with a Hermes home in it, and one session.
struct Rig {
    user: PathBuf,
    home: PathBuf,
    sandboxes: Arc<Sandboxes>,
    session: Arc<Session>,
    cx: Context,
    inherited: Vec<(&'static str, &'static str)>,
    _config: Config,
    _scratch: TempDir,
}

impl Rig {
    async fn new(yaml: &str, dotenv: &str) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let user = scratch.path().canonicalize().unwrap().join("user");
        let home = user.join(".hermes");
        write(&home.join("config.yaml"), yaml);
        write(&home.join(".env"), dotenv);
        let inherited = [("HOME".into(), user.display().to_string())].into();
        let config = Config::open(home.clone(), inherited).await.unwrap();
        let profile = config.profile(None).unwrap();
        let cx = Context {
            linked_skills: Vec::new(),
            live: profile.live(None),
            run_id: "run_1".into(),
            grants: Default::default(),
            cancel: Default::default(),
        };
        let sandboxes = Sandboxes::new(profile);
        let session = sandboxes.session(SessionSpec { id: "one".into(), ..Default::default() });
        let inherited = Vec::new();
        Self { user, home, sandboxes, session, cx, inherited, _config: config, _scratch: scratch }
    }

    /// Gives the next command other settings.
    fn configure(&mut self, yaml: &str, dotenv: &str) {
        let user = self.user.display().to_string();
        let inherited = self.inherited.iter().copied().chain([("HOME", user.as_str())]);
        let inherited = inherited.map(|(name, value)| (name.into(), value.into())).collect();
        self.cx.live = Live::fixed(Snapshot::from_text(&self.home, yaml, dotenv, inherited).into());
    }

    async fn run(&self, script: &str) -> Finished {
        self.session.run(&self.cx, Command::new(script), None).await.unwrap()
    }

    async fn output(&self, script: &str) -> String {
        self.run(script).await.output
    }

    async fn succeeds(&self, script: &str) -> bool {
        self.run(script).await.exit_code == 0
    }
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// A length of sleep that no other process on the machine uses.
fn marker() -> String {
    format!("300.{}", fastrand::u64(1 << 40..1 << 41))
}

fn sleepers(marker: &str) -> usize {
    let lines =
        fs::read_dir("/proc").unwrap().flatten().map(|p| fs::read(p.path().join("cmdline")));
    lines.flatten().filter(|line| line.ends_with(format!("sleep\0{marker}\0").as_bytes())).count()
}

async fn until(what: &str, done: impl Fn() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
