//! Starting the `hermesd` that is installed beside this program.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use hermes_proto::home;

use crate::exit::Exit;

/// How long the daemon that won the lock gets to bind, before another is started.
const RETRY_AFTER: Duration = Duration::from_millis(100);

pub struct Launcher {
    root: PathBuf,
    child: Child,
    started: Instant,
}

impl Launcher {
    pub fn start(root: &Path) -> anyhow::Result<Self> {
        let program = env::current_exe()?.with_file_name("hermesd");
        let child = Command::new(&program)
            .arg("--on-demand")
            .env(home::VARIABLE, root)
            .current_dir("/")
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map_err(|cause| {
                Exit::UNREACHABLE.because(format!(
                    "hermesd is not running, and {} cannot be started: {cause}. \
                     Install both programs in one directory",
                    program.display()
                ))
            })?;
        Ok(Self { root: root.to_owned(), child, started: Instant::now() })
    }

    /// Called while nothing listens yet. A daemon that found the lock taken exits with success;
    /// the holder may have been on its way out, so another is started.
    pub fn keep_going(&mut self) -> anyhow::Result<()> {
        match self.child.try_wait()? {
            Some(status) if !status.success() => Err(Exit::UNREACHABLE.because(format!(
                "hermesd could not start for {} ({}). Run `hermesd` by hand to see more",
                self.root.display(),
                self.why_it_failed().unwrap_or_else(|| status.to_string()),
            ))),
            Some(_) if self.started.elapsed() >= RETRY_AFTER => {
                *self = Self::start(&self.root)?;
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// What is wrong with the home, or else the last line that the daemon has just logged.
    fn why_it_failed(&self) -> Option<String> {
        if let Err(cause) = nix::unistd::access(&self.root, nix::unistd::AccessFlags::W_OK) {
            return Some(format!("it cannot be created or written: {}", cause.desc()));
        }
        let log = home::log_file(&self.root);
        let age = fs::metadata(&log).ok()?.modified().ok()?.elapsed().unwrap_or_default();
        if age > self.started.elapsed() + Duration::from_secs(1) {
            return None;
        }
        Some(fs::read_to_string(log).ok()?.lines().next_back()?.to_owned())
    }
}
