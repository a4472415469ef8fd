//! Limits on the memory and the number of a set of programs, which a cgroup holds together.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::{AccessFlags, Pid, access};

use crate::cgroup;

/// Followed by the daemon's process id and a number.
const PREFIX: &str = "hermesd-session-";
/// Processes may start in a cgroup while it is being emptied.
const MOVE_ATTEMPTS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    /// In bytes.
    Memory,
    /// Processes and threads.
    Processes,
}

impl Resource {
    /// Why this machine cannot limit it, with the next step. The first call blocks.
    pub fn refusal(self) -> Option<&'static str> {
        self.hierarchy().err()
    }

    fn controller(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Processes => "pids",
        }
    }

    fn hierarchy(self) -> Result<&'static Hierarchy, &'static str> {
        static FOUND: [OnceLock<Result<Hierarchy, String>>; 2] = [const { OnceLock::new() }; 2];
        let found = FOUND[self as usize].get_or_init(|| Hierarchy::find(self.controller()));
        found.as_ref().map_err(String::as_str)
    }
}

/// Where cgroups with one controller can be made.
struct Hierarchy {
    directory: PathBuf,
    /// It is cgroup v2.
    unified: bool,
}

impl Hierarchy {
    fn find(controller: &str) -> Result<Self, String> {
        let found = match (cgroup::delegated(), own_v1_cgroup(controller)) {
            (_, Some(directory)) => Self { directory, unified: false },
            (Some(directory), None) => {
                enable(directory, controller).map_err(|error| {
                    format!(
                        "the unit's cgroup cannot use the {controller} controller ({error}); \
                         that needs cgroup v2, and `Delegate={controller}` in the units above it"
                    )
                })?;
                Self { directory: directory.into(), unified: true }
            }
            (None, None) => {
                return Err("hermesd has no cgroup of its own; run it as a systemd service".into());
            }
        };
        found.remove_stale();
        Ok(found)
    }

    /// Those of daemons that were killed. One that is in use cannot be removed.
    fn remove_stale(&self) {
        for entry in fs::read_dir(&self.directory).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let owner = name.to_str().and_then(|name| name.strip_prefix(PREFIX)?.split_once('-'));
            let owner = owner.and_then(|(pid, _)| pid.parse().ok()).map(Pid::from_raw);
            if owner.is_some_and(|pid| kill(pid, None) == Err(Errno::ESRCH)) {
                let _ = fs::remove_dir(entry.path());
            }
        }
    }
}

fn own_v1_cgroup(controller: &str) -> Option<PathBuf> {
    let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
    let (_, own) = memberships.lines().find_map(|it| it.split_once(&format!(":{controller}:/")))?;
    let directory = Path::new("/sys/fs/cgroup").join(controller).join(own);
    access(&directory, AccessFlags::W_OK).is_ok().then_some(directory)
}

/// A cgroup hands a controller to its children only if it has no process itself, so the daemon
/// moves into a child first.
fn enable(parent: &Path, controller: &str) -> io::Result<()> {
    let available = fs::read_to_string(parent.join("cgroup.controllers"))?;
    if !available.split_whitespace().any(|name| name == controller) {
        return Err(io::Error::other("it was not delegated"));
    }
    let leaf = parent.join("daemon");
    fs::create_dir_all(&leaf)?;
    let mut enabled = Ok(());
    for _ in 0..MOVE_ATTEMPTS {
        for pid in fs::read_to_string(parent.join("cgroup.procs"))?.lines() {
            let _ = fs::write(leaf.join("cgroup.procs"), pid);
        }
        enabled = fs::write(parent.join("cgroup.subtree_control"), format!("+{controller}"));
        if enabled.is_ok() {
            break;
        }
    }
    enabled
}

/// Holds the programs that [`Spawn::cgroup`](crate::Spawn::cgroup) puts in it. Their keepers stay
/// outside, and so can always end them. Keep it for as long as they run. Its methods block.
pub struct Cgroup(Vec<Limit>);

struct Limit {
    resource: Resource,
    directory: PathBuf,
    unified: bool,
}

impl Cgroup {
    /// A resource with a [`Resource::refusal`] is left out.
    pub fn new(limits: impl IntoIterator<Item = (Resource, u64)>) -> io::Result<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        let name = format!("{PREFIX}{}-{number}", std::process::id());
        let mut cgroup = Self(Vec::new());
        for (resource, most) in limits {
            let Ok(Hierarchy { directory, unified }) = resource.hierarchy() else { continue };
            let limit = Limit { resource, directory: directory.join(&name), unified: *unified };
            fs::create_dir_all(&limit.directory)?;
            let set = limit.set(most);
            cgroup.0.push(limit);
            set?;
        }
        Ok(cgroup)
    }

    /// How often a process was killed for memory, or could not be started.
    pub fn times_reached(&self, resource: Resource) -> u64 {
        self.0.iter().filter(|it| it.resource == resource).filter_map(Limit::times_reached).sum()
    }

    /// The files through which a process enters.
    pub(crate) fn entrances(&self) -> Vec<PathBuf> {
        // `tasks` moves one thread, which spares the kernel a lock that takes milliseconds.
        let file =
            |it: &Limit| it.directory.join(if it.unified { "cgroup.procs" } else { "tasks" });
        let mut files: Vec<_> = self.0.iter().map(file).collect();
        files.dedup();
        files
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        for limit in &self.0 {
            let _ = fs::remove_dir(&limit.directory);
        }
    }
}

impl Limit {
    fn set(&self, most: u64) -> io::Result<()> {
        /// The kernel has no more process ids, and refuses a higher limit.
        const MOST_PROCESSES: u64 = 1 << 22;
        let write = |name, value: u64| fs::write(self.directory.join(name), value.to_string());
        let (limit, swap) = match (self.resource, self.unified) {
            (Resource::Processes, _) => return write("pids.max", most.min(MOST_PROCESSES)),
            (Resource::Memory, true) => ("memory.max", "memory.swap.max"),
            (Resource::Memory, false) => ("memory.limit_in_bytes", "memory.swappiness"),
        };
        // A kernel without swap has no such file.
        let _ = write(swap, 0);
        write(limit, most)
    }

    fn times_reached(&self) -> Option<u64> {
        let (file, label) = match (self.resource, self.unified) {
            (Resource::Processes, _) => ("pids.events", "max "),
            (Resource::Memory, true) => ("memory.events", "oom_kill "),
            (Resource::Memory, false) => ("memory.oom_control", "oom_kill "),
        };
        let counts = fs::read_to_string(self.directory.join(file)).ok()?;
        counts.lines().find_map(|line| line.strip_prefix(label)?.parse().ok())
    }
}
