//! The inside of a [`NetworkNamespace`].

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::exit;

use nix::sched::{CloneFlags, unshare};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};

use crate::network::send_descriptors;
use crate::wire::{Failure, Step};
use crate::{NetworkNamespace, sys};

/// With it, root's programs could add an interface that leads out.
const NET_ADMIN: libc::c_ulong = 12;

/// Moves to a new namespace, which has a loopback interface and no other.
pub(super) fn enter() -> Result<(), Failure> {
    unshare(CloneFlags::CLONE_NEWNET).step("create a network namespace")?;
    tcp_socket(AddressFamily::Inet)
        .and_then(|socket| sys::bring_up_loopback(&socket))
        .step("bring up the loopback interface")?;
    sys::withhold_capabilities(&[NET_ADMIN]).step("drop capabilities")
}

/// Sends a new socket of each family. If that fails, the daemon sees `reply` close.
pub(super) fn answer(reply: &OwnedFd) {
    let sockets = [AddressFamily::Inet, AddressFamily::Inet6].map(tcp_socket);
    let sockets: Vec<_> = sockets.iter().flatten().map(AsRawFd::as_raw_fd).collect();
    let _ = send_descriptors(reply.as_raw_fd(), &sockets);
}

fn tcp_socket(family: AddressFamily) -> nix::Result<OwnedFd> {
    socket(family, SockType::Stream, SockFlag::SOCK_CLOEXEC, None)
}

/// For a namespace that something else made, such as a container's.
pub(super) fn serve_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_some_and(|first| first == NetworkNamespace::HELPER_ARGUMENT) {
        let served = serve(&arguments.next().unwrap_or_default());
        exit(i32::from(served.inspect_err(|error| eprintln!("network helper: {error}")).is_err()));
    }
}

fn serve(path: &OsStr) -> io::Result<()> {
    // Commands of the same user must not take over its connection to the daemon.
    nix::sys::prctl::set_dumpable(false)?;
    let daemon = UnixStream::connect(path)?;
    while let Some(replies) = sys::receive_descriptors(daemon.as_raw_fd())? {
        replies.iter().for_each(answer);
    }
    Ok(())
}
