//! The code that runs in supervisors and keepers. It has one thread and no async runtime.

mod drafts;
mod events;
mod keeper;
mod mounts;
mod namespaces;
mod network;
mod paths;
mod root;

use std::collections::HashSet;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::process::exit;

use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::unistd::{ForkResult, Pid, setsid};

use self::events::{Events, KILL_AGAIN};
use self::keeper::Confinement;
use crate::wire::{self, Step};
use crate::{cgroup, sys, table};

/// Must be the first thing that `main` does. In a supervisor it never returns.
pub fn run_if_helper() {
    network::serve_if_asked();
    let Some(role) = std::env::var_os(wire::ROLE) else { return };
    match role.to_str() {
        Some(wire::PROBE) => exit(0),
        Some(role @ (wire::PLAIN | wire::CONFINED | wire::OWN_NETWORK)) => {
            exit(i32::from(supervise(role != wire::PLAIN, role == wire::OWN_NETWORK).is_err()))
        }
        _ => {}
    }
}

fn supervise(confined: bool, own_network: bool) -> io::Result<()> {
    // A signal meant for the daemon or for a program must not leave that program unwatched.
    SigSet::all().thread_set_mask()?;
    let _ = setsid();
    sys::reset_signal_handlers();
    sys::close_inherited_descriptors();
    cgroup::enter();
    prctl::set_name(c"hermes-keeper")?;
    let enter =
        || namespaces::enter().and_then(|()| if own_network { network::enter() } else { Ok(()) });
    let mut confinement = match confined.then(enter) {
        None => Confinement::Off,
        Some(Ok(())) => Confinement::Ready,
        Some(Err(failure)) => Confinement::Refused(failure),
    };
    prctl::set_child_subreaper(true)?;

    let stdin = io::stdin();
    let mut control = Some(stdin.as_fd());
    let events = Events::new()?;
    let mut keepers = HashSet::new();
    let mut strays = false;
    while control.is_some() || strays || !keepers.is_empty() {
        if events.wait(control, strays.then_some(KILL_AGAIN))? {
            match sys::receive_descriptors(stdin.as_raw_fd()) {
                Ok(Some(received)) if received.len() == 1 => {
                    // A supervisor that failed to confine itself is still in the host's network.
                    if matches!(confinement, Confinement::Ready) {
                        received.iter().for_each(network::answer);
                    }
                }
                Ok(Some(received)) if received.is_empty() => {
                    let scoped = sys::scope_abstract_sockets().step("close abstract sockets");
                    confinement = scoped.map_or_else(Confinement::Refused, |()| confinement);
                }
                Ok(Some(received)) => keepers.extend(start_keeper(received, &confinement)),
                Ok(None) | Err(_) => control = None,
            }
        }
        while let Ok(Some((pid, status))) = sys::reap_any() {
            let pid = Pid::from_raw(pid);
            if libc::WIFSTOPPED(status) {
                // A stopped keeper could not end its tree.
                let _ = kill(pid, Signal::SIGKILL);
            } else if keepers.remove(&pid) && status != 0 {
                strays = true;
            }
        }
        if strays {
            let left = table::descendants(|child| !keepers.contains(&child.pid));
            table::signal_all(&left, Signal::SIGKILL);
            strays = !left.is_empty();
        }
    }
    Ok(())
}

/// On failure the descriptors close, which the daemon reports.
fn start_keeper(received: Vec<OwnedFd>, confinement: &Confinement) -> Option<Pid> {
    let [daemon, stdio @ ..] = <[OwnedFd; 4]>::try_from(received).ok()?;
    match sys::fork().ok()? {
        ForkResult::Parent { child } => Some(child),
        ForkResult::Child => {
            exit(i32::from(keeper::keep(daemon.into(), stdio, confinement).is_err()))
        }
    }
}
