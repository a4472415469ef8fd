//! A cgroup for each unconfined supervisor. Its `cgroup.kill` does what a confined one's PID
//! namespace does: end everything at once, which no fork can outrun.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use nix::unistd::{AccessFlags, access};

/// Tells a supervisor where to make its cgroup.
pub(crate) const VARIABLE: &str = "HERMESD_CGROUP";

static DELEGATED: OnceLock<PathBuf> = OnceLock::new();

/// Lets supervisors make cgroups below this process's own, if that can be written. Call it only
/// where a service manager gave the process that cgroup.
pub fn use_delegated_cgroup() {
    let memberships = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let Some(own) = memberships.lines().find_map(|line| line.strip_prefix("0::/")) else { return };
    let places = ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"].map(|root| Path::new(root).join(own));
    let is_usable = |place: &PathBuf| {
        place.join("cgroup.kill").exists() && access(place, AccessFlags::W_OK).is_ok()
    };
    if let Some(place) = places.into_iter().find(is_usable) {
        DELEGATED.get_or_init(|| place);
    }
}

pub(crate) fn delegated() -> Option<&'static Path> {
    DELEGATED.get().map(PathBuf::as_path)
}

fn of_supervisor(parent: &Path, pid: u32) -> PathBuf {
    parent.join(format!("supervisor-{pid}"))
}

/// For a supervisor. If it fails, the daemon's sweep of orphans is the backstop that remains.
pub(crate) fn enter() {
    if let Some(parent) = std::env::var_os(VARIABLE) {
        let own = of_supervisor(Path::new(&parent), std::process::id());
        let _ = fs::create_dir(&own).and_then(|()| fs::write(own.join("cgroup.procs"), "0"));
    }
}

/// Kills what a supervisor that has ended left, and removes its cgroup. It blocks.
pub(crate) fn end(parent: &Path, supervisor: u32) {
    const ROUNDS: u32 = 200;
    let cgroup = of_supervisor(parent, supervisor);
    for _ in 0..ROUNDS {
        match fs::remove_dir(&cgroup) {
            Err(error) if error.kind() == ErrorKind::ResourceBusy => {}
            _ => return,
        }
        let _ = fs::write(cgroup.join("cgroup.kill"), "1");
        std::thread::sleep(Duration::from_millis(10));
    }
}
