//! The control sockets: those that systemd passed in, and the one in the home.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use hermes_proto::socket;

/// Takes the sockets that systemd passed in. Call it before any thread starts.
pub fn activated() -> anyhow::Result<Vec<UnixListener>> {
    let mut passed = listenfd::ListenFd::from_env();
    let taken = (0..passed.len()).filter_map(|index| passed.take_unix_listener(index).transpose());
    taken.collect::<Result<_, _>>().context("the socket unit may hold only ListenStream=PATH lines")
}

/// The socket file that this daemon made. It is removed when dropped.
pub struct HomeSocket {
    path: PathBuf,
    identity: Option<(u64, u64)>,
}

impl HomeSocket {
    /// Adds the home's socket to `listeners`, unless it is among them. Needs the home's lock.
    pub fn bind(root: &Path, listeners: &mut Vec<UnixListener>) -> anyhow::Result<Option<Self>> {
        let path = socket::path(root);
        let existing = identity(&path);
        let is_home_socket = |listener: &UnixListener| {
            listener
                .local_addr()
                .is_ok_and(|address| address.as_pathname().and_then(identity) == existing)
        };
        if existing.is_some() && listeners.iter().any(is_home_socket) {
            return Ok(None);
        }
        remove_stale(&path)?;
        listeners.push(socket::bind(&path).with_context(|| unwritable(&path))?);
        Ok(Some(Self { identity: identity(&path), path }))
    }
}

impl Drop for HomeSocket {
    fn drop(&mut self) {
        // A socket unit that was started meanwhile has put its own socket at this path.
        if identity(&self.path) == self.identity {
            let _ = fs::remove_file(&self.path);
        }
    }
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

fn remove_stale(path: &Path) -> anyhow::Result<()> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Ok(found) if !found.file_type().is_socket() => {
            bail!("{} exists and is not a socket; move it away", path.display())
        }
        _ if socket::connect(path).is_ok() => bail!(
            "systemd listens on {} for this home; use `systemctl --user start hermesd`, or stop hermesd.socket first",
            path.display()
        ),
        _ => fs::remove_file(path).with_context(|| unwritable(path)),
    }
}

fn unwritable(socket: &Path) -> String {
    format!("cannot listen on {}; the home must be writable by this user", socket.display())
}
