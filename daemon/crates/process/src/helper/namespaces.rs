//! The namespaces that the programs of one supervisor share.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::exit;

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, getegid, geteuid};

use super::mounts::{NONE, mount_empty};
use crate::sys;
use crate::wire::{Failure, Step};

/// Returns as PID 1 of a new PID namespace. The original process waits for that one and exits.
pub(super) fn enter() -> Result<(), Failure> {
    let (user, group) = (geteuid(), getegid());
    let shared = CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWPID;
    if user.is_root() {
        // In a user namespace root would regain every capability at exec, and lose others' files.
        unshare(shared).step("create namespaces")?;
    } else {
        unshare(shared | CloneFlags::CLONE_NEWUSER).step("create a user namespace")?;
        fs::write("/proc/self/setgroups", "deny")
            .and_then(|()| fs::write("/proc/self/uid_map", format!("{user} {user} 1")))
            .and_then(|()| fs::write("/proc/self/gid_map", format!("{group} {group} 1")))
            .step("map ids in a user namespace")?;
    }
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_SLAVE, NONE)
        .step("keep mounts from the host")?;
    if let ForkResult::Parent { child } = sys::fork().step("start a PID namespace")? {
        let _ = fs::File::open("/dev/null").map(nix::unistd::dup2_stdin);
        exit(i32::from(!matches!(waitpid(child, None), Ok(WaitStatus::Exited(_, 0)))));
    }
    prctl::set_pdeathsig(Signal::SIGKILL).step("follow the supervisor")?;
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
    mount(Some("proc"), "/proc", Some("proc"), flags, NONE).step("mount /proc")?;
    if !user.is_root() {
        // Only ssh is the worse for a failure here.
        let _ = own_ssh_drop_ins();
    }
    Ok(())
}

/// Root's files show as nobody's in a user namespace, and ssh refuses to include such a file.
fn own_ssh_drop_ins() -> std::io::Result<()> {
    let directory = Path::new("/etc/ssh/ssh_config.d");
    let files: Vec<_> = fs::read_dir(directory)?
        .flatten()
        .filter_map(|file| Some((file.path(), fs::read(file.path()).ok()?)))
        .collect();
    if files.is_empty() {
        return Ok(());
    }
    mount_empty(directory)?;
    for (path, text) in files {
        fs::write(&path, text)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o644))?;
    }
    sys::restrict_mount(directory, libc::MOUNT_ATTR_RDONLY, false)
}
