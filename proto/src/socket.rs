//! Where the control socket is, and how to reach it by a path of any length.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use nix::fcntl::{OFlag, open};
use nix::sys::socket::{self, AddressFamily, Backlog, SockFlag, SockType, UnixAddr};
use nix::sys::stat::{Mode, fchmod};

/// The socket of the system unit.
pub const SYSTEM: &str = "/run/hermesd/hermesd.sock";

/// The variable that points clients at a socket.
pub const VARIABLE: &str = "HERMESD_SOCKET";

/// What fits in `sockaddr_un`, less the final NUL.
const MAX_ADDRESS_BYTES: usize = 107;

/// The socket of the daemon that serves `root`. Open it with [`connect`] or [`bind`].
pub fn path(root: &Path) -> PathBuf {
    root.join("hermesd.sock")
}

/// Connects to a socket. The stream is non-blocking.
pub fn connect(path: &Path) -> io::Result<UnixStream> {
    let socket = new_socket()?;
    with_address(path, |address| socket::connect(socket.as_raw_fd(), address))?;
    Ok(socket.into())
}

/// Listens on a new socket that is owner-only from its first moment. The listener is non-blocking.
pub fn bind(path: &Path) -> io::Result<UnixListener> {
    let socket = new_socket()?;
    // Linux gives the file the mode that the socket had before it was bound.
    fchmod(&socket, Mode::S_IRUSR | Mode::S_IWUSR)?;
    with_address(path, |address| socket::bind(socket.as_raw_fd(), address))?;
    socket::listen(&socket, Backlog::MAXCONN)?;
    Ok(socket.into())
}

fn new_socket() -> nix::Result<OwnedFd> {
    let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
    socket::socket(AddressFamily::Unix, SockType::Stream, flags, None)
}

/// A path that is too long for an address is reached through a descriptor of its directory,
/// so the socket stays inside the home, behind the home's permissions.
fn with_address(path: &Path, action: impl FnOnce(&UnixAddr) -> nix::Result<()>) -> nix::Result<()> {
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) if path.as_os_str().len() > MAX_ADDRESS_BYTES => {
            let flags = OFlag::O_PATH | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC;
            let directory = open(parent, flags, Mode::empty())?;
            let short = PathBuf::from(format!("/proc/self/fd/{}", directory.as_raw_fd()));
            action(&UnixAddr::new(&short.join(name))?)
        }
        _ => action(&UnixAddr::new(path)?),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_socket_is_owner_only_and_reachable_at_any_depth() {
        let scratch = tempfile::tempdir().unwrap();
        for name in ["short".to_owned(), "long".repeat(50)] {
            let root = scratch.path().join(name);
            fs::create_dir(&root).unwrap();
            let listener = bind(&path(&root)).unwrap();
            assert_eq!(fs::metadata(path(&root)).unwrap().permissions().mode() & 0o777, 0o600);
            let _client = connect(&path(&root)).unwrap();
            listener.accept().unwrap();
        }
    }
}
