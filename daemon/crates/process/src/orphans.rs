//! The daemon's side of the process tree: the last resort when a supervisor is killed.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::prctl;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{Pid, getpid, getsid};
use parking_lot::{Mutex, RwLock};
use tokio::process::Command;

use crate::{cgroup, table};

static SUPERVISORS: Mutex<BTreeSet<i32>> = Mutex::new(BTreeSet::new());
/// Held from a supervisor's start until it is listed, so that a sweep never takes it for a stray.
static STARTING: RwLock<()> = RwLock::new(());

/// Makes this process inherit, and end, whatever a killed supervisor leaves. Call it once.
pub fn adopt_orphans() {
    if let Err(error) = prctl::set_child_subreaper(true) {
        tracing::warn!("cannot adopt the processes of a killed supervisor: {error}");
    }
}

/// Whether the peer of a socket is something that this daemon started, however indirectly.
///
/// A peer that no longer exists counts as one: it may have handed its socket to a child.
pub fn is_agent_command(peer_pid: i32) -> bool {
    let (me, mut pid) = (getpid(), Pid::from_raw(peer_pid));
    if peer_pid <= 0 {
        return false;
    }
    while let Some(entry) = table::entry(pid) {
        if entry.parent == me {
            return true;
        }
        pid = entry.parent;
    }
    kill(Pid::from_raw(peer_pid), None) == Err(Errno::ESRCH)
}

/// Starts a supervisor, and cleans up after it should it die.
pub(crate) fn start_supervisor(
    command: &mut Command,
    cgroups: Option<&'static Path>,
) -> io::Result<()> {
    let starting = STARTING.read();
    let mut supervisor = command.spawn()?;
    let pid = supervisor.id().unwrap_or_default().cast_signed();
    SUPERVISORS.lock().insert(pid);
    drop(starting);
    tokio::spawn(async move {
        let status = supervisor.wait().await;
        SUPERVISORS.lock().remove(&pid);
        if let Some(parent) = cgroups {
            let _ =
                tokio::task::spawn_blocking(move || cgroup::end(parent, pid.cast_unsigned())).await;
        }
        if let Ok(status) = status
            && !status.success()
        {
            tracing::warn!("a supervisor ended early ({status}); ending its processes");
            tokio::task::spawn_blocking(sweep);
        }
    });
    Ok(())
}

fn sweep() {
    const ROUNDS: u32 = 200;
    let own_session = getsid(None).ok();
    for _ in 0..ROUNDS {
        let no_starts = STARTING.write();
        let supervisors = SUPERVISORS.lock().clone();
        // A child in our own session came from a shell that exec'd us, and is not ours to end.
        let strays = table::descendants(|child| {
            !supervisors.contains(&child.pid.as_raw()) && Some(child.session) != own_session
        });
        drop(no_starts);
        if strays.is_empty() {
            return;
        }
        table::signal_all(&strays, Signal::SIGKILL);
        for stray in strays {
            let _ = waitpid(stray.pid, Some(WaitPidFlag::WNOHANG));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}
