//! One daemon per home, and a service's takeover from a daemon that was started on demand.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use hermes_config::Config;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::systemd;

/// Asks an on-demand daemon to finish its runs and exit.
const TAKEOVER: Signal = Signal::SIGUSR1;

const FILE: &str = "hermesd.lock";

const RETRY: Duration = Duration::from_millis(10);

/// How long a holder may take to say who it is, or to finish dying.
const UNKNOWN_HOLDER_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Service,
    OnDemand,
}

impl Mode {
    fn name(self) -> &'static str {
        match self {
            Self::Service => "service",
            Self::OnDemand => "on-demand",
        }
    }
}

/// An flock on `hermesd.lock`, which the kernel drops however the process ends. The file says
/// `PID MODE`; nothing trusts that without checking it.
pub struct HomeLock {
    /// The home itself is locked too, since people delete lock files that they take for stale.
    directory: Option<File>,
    file: File,
}

impl HomeLock {
    /// `None` if this daemon is on demand and another one already serves the home.
    pub async fn acquire(root: &Path, mode: Mode) -> anyhow::Result<Option<Self>> {
        let path = root.join(FILE);
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .open(&path);
        let file = file.with_context(|| {
            format!("cannot open {}; the home must be writable by this user", path.display())
        })?;
        let directory = File::open(root).ok();
        let mut asked = None;
        let mut last_known = Instant::now();
        loop {
            match file.try_lock().and_then(|()| try_lock_directory(directory.as_ref())) {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) if mode == Mode::OnDemand => return Ok(None),
                Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(error)) => {
                    return Err(error).with_context(|| format!("cannot lock {}", path.display()));
                }
            }
            match holder(&file) {
                Some((pid, Mode::Service)) => bail!(
                    "another hermesd (process {pid}) already serves {}; stop it first, or set HERMES_HOME to another directory",
                    root.display()
                ),
                Some((pid, Mode::OnDemand)) => {
                    if asked.replace(pid) != Some(pid) {
                        tracing::info!(
                            "taking over from the on-demand daemon (process {pid}) once its runs have ended"
                        );
                        // If it has just gone, the lock is free at the next try.
                        let _ = kill(pid, TAKEOVER);
                    }
                    systemd::extend_timeout(Duration::from_secs(30));
                    last_known = Instant::now();
                }
                None if last_known.elapsed() > UNKNOWN_HOLDER_PATIENCE => bail!(
                    "another process, perhaps a hermesd in a container, has locked {}; stop it first",
                    root.display()
                ),
                None => {}
            }
            tokio::time::sleep(RETRY).await;
        }
        let line = format!("{} {}\n", std::process::id(), mode.name());
        if let Err(error) =
            file.write_all_at(line.as_bytes(), 0).and_then(|()| file.set_len(line.len() as u64))
        {
            tracing::warn!("cannot record this process in {}: {error}", path.display());
        }
        Ok(Some(Self { directory, file }))
    }

    /// Waits until another directory stands at the root. The lock, the socket and the databases
    /// are in the old one, so this daemon can no longer serve it.
    pub async fn until_replaced(&self, config: &Config) {
        let (root, mut moves) = (config.root(), config.root_moves());
        moves.mark_changed();
        while moves.changed().await.is_ok() {
            let held = |file: &File| file.metadata().map(identity).ok();
            let found = *moves.borrow_and_update();
            if found.is_none() {
                // A restart now would make an empty home in the way of the one that is coming.
                tracing::error!("{} is gone; put it back, or restart hermesd", root.display());
            } else if found != self.directory.as_ref().and_then(held)
                && tokio::fs::metadata(root.join(FILE)).await.map(identity).ok() != held(&self.file)
            {
                return;
            }
        }
        std::future::pending().await
    }
}

/// Some file systems cannot lock a directory; there the file's lock has to do.
fn try_lock_directory(directory: Option<&File>) -> Result<(), TryLockError> {
    match directory.map(File::try_lock) {
        Some(Err(TryLockError::WouldBlock)) => Err(TryLockError::WouldBlock),
        _ => Ok(()),
    }
}

fn identity(metadata: fs::Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

/// The process that the file names, if it really has the file open: the number may be a dead
/// daemon's, and in use again.
fn holder(file: &File) -> Option<(Pid, Mode)> {
    let mut buffer = [0; 64];
    let length = file.read_at(&mut buffer, 0).ok()?;
    let (pid, mode) = str::from_utf8(&buffer[..length]).ok()?.trim().split_once(' ')?;
    let pid = pid.parse().ok().map(Pid::from_raw).filter(|pid| *pid != Pid::this())?;
    let mode = [Mode::Service, Mode::OnDemand].into_iter().find(|known| known.name() == mode)?;
    let ours = file.metadata().ok().map(identity);
    let mut open_files = fs::read_dir(format!("/proc/{pid}/fd")).ok()?.flatten();
    open_files
        .any(|open| fs::metadata(open.path()).ok().map(identity) == ours)
        .then_some((pid, mode))
}
