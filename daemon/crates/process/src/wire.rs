//! What the daemon and a keeper say to each other, one JSON line at a time.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use nix::time::ClockId;
use serde::{Deserialize, Serialize};

use crate::Mounts;

/// The variable that makes this executable a helper, and its values.
pub(crate) const ROLE: &str = "HERMESD_SUPERVISOR";
pub(crate) const PLAIN: &str = "plain";
pub(crate) const CONFINED: &str = "confined";
pub(crate) const OWN_NETWORK: &str = "confined-network";
pub(crate) const PROBE: &str = "probe";

/// Still names this program after an upgrade has replaced its file.
pub(crate) const OWN_EXECUTABLE: &str = "/proc/self/exe";

/// Not `Debug`: the environment holds secrets.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Launch {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<PathBuf>,
    pub pty: bool,
    pub mounts: Mounts,
    /// The program writes `0` to each of these files, and so enters their cgroups.
    pub cgroups: Vec<PathBuf>,
    /// The program is ended at this time of [`clock`]. The daemon sends each later one as eight
    /// bytes, in microseconds.
    pub deadline: Option<Duration>,
}

/// The same in the daemon and in its keepers.
pub(crate) fn clock() -> Duration {
    ClockId::CLOCK_MONOTONIC.now().map_or(Duration::MAX, Duration::from)
}

pub(crate) fn on_clock(moment: Instant) -> Duration {
    // In this order, a pause between the two readings makes it earlier and never later.
    clock().saturating_add(moment.saturating_duration_since(Instant::now()))
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Report {
    Started { pid: u32 },
    Failed(Failure),
    Exited { status: i32, unsaved: Vec<PathBuf> },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub stage: Stage,
    pub errno: i32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Stage {
    Keeper,
    Confinement(String),
    Directory,
    Program,
}

impl Failure {
    pub fn new(stage: Stage, error: impl Into<io::Error>) -> Self {
        Self { stage, errno: error.into().raw_os_error().unwrap_or(libc::EINVAL) }
    }
}

/// Names the step of confinement that an error belongs to.
pub(crate) trait Step<T> {
    fn step(self, name: impl std::fmt::Display) -> Result<T, Failure>;
}

impl<T, E: Into<io::Error>> Step<T> for Result<T, E> {
    fn step(self, name: impl std::fmt::Display) -> Result<T, Failure> {
        self.map_err(|error| Failure::new(Stage::Confinement(name.to_string()), error))
    }
}

pub(crate) fn line(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}
