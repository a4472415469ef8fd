//! Who is at the other end of a connection, and whether they are let in.

use std::any::Any;
use std::collections::VecDeque;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::{fs, io};

use hermes_core::Identity;
use nix::unistd::geteuid;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{UnixListener, UnixStream};
use tonic::transport::server::Connected;
use tonic::{Request, Status};

use crate::Daemon;
use crate::state::ClientGuard;

/// Past this many runs on one connection, what the oldest left running is ended early.
const MAX_HELD: usize = 1000;

/// What lasts as long as a connection does.
pub type Held = Mutex<VecDeque<Box<dyn Any + Send>>>;

/// The caller of a request, as the kernel reported it when they connected.
#[derive(Clone)]
pub struct Peer {
    pub uid: u32,
    pub is_daemon_user: bool,
    pub identity: Identity,
    /// The profile whose key or token it has. A client of the socket may use any.
    pub profile: Option<Arc<str>>,
    refusal: Option<&'static str>,
    held: Weak<Held>,
}

impl Peer {
    pub fn of<T>(request: &Request<T>) -> Self {
        request.extensions().get().cloned().unwrap_or(Self {
            uid: u32::MAX,
            is_daemon_user: false,
            identity: Identity::socket(u32::MAX),
            profile: None,
            refusal: Some("hermesd cannot tell who is calling"),
            held: Weak::new(),
        })
    }

    /// A caller on the API's listener, who has a key or token of `profile`.
    pub fn remote(identity: Identity, profile: &str, held: &Arc<Held>) -> Self {
        let (profile, held) = (Some(profile.into()), Arc::downgrade(held));
        Self { uid: u32::MAX, is_daemon_user: false, identity, profile, refusal: None, held }
    }

    /// Fails for a peer that is not let in.
    pub fn check(&self) -> Result<(), Status> {
        self.refusal.map_or(Ok(()), |reason| Err(Status::permission_denied(reason)))
    }

    /// Keeps `guard` until the connection closes.
    pub fn hold(&self, guard: impl Any + Send) {
        if let Some(held) = self.held.upgrade() {
            let mut held = held.lock();
            if held.len() == MAX_HELD {
                held.pop_front();
            }
            held.push_back(Box::new(guard));
        }
    }
}

/// Stands before every service. A refused peer is told why, rather than hung up on.
pub fn admit(request: Request<()>) -> Result<Request<()>, Status> {
    Peer::of(&request).check().map(|()| request)
}

/// Who one socket admits, besides the daemon's user and root.
pub struct Admission {
    /// The socket file and its group, if it was made for that group, as the system unit's is.
    shared: Option<(PathBuf, u32)>,
}

impl Admission {
    pub fn of(listener: &UnixListener) -> Self {
        let path = listener.local_addr().ok().and_then(|a| Some(a.as_pathname()?.to_owned()));
        Self { shared: path.and_then(|path| sole_group(&path).map(|group| (path, group))) }
    }

    pub fn judge(&self, stream: UnixStream, daemon: &Daemon) -> io::Result<Connection> {
        let credentials = stream.peer_cred()?;
        let (uid, pid) = (credentials.uid(), credentials.pid().unwrap_or_default());
        let is_daemon_user = uid == geteuid().as_raw();
        let refusal = if hermes_process::is_agent_command(pid) {
            Some("an agent's command cannot operate hermesd; run hermesctl from your own shell")
        } else if is_daemon_user || uid == 0 || self.admits_group() {
            None
        } else {
            Some(
                "this hermesd belongs to another user. Run hermesctl as that user or, for the \
                 system service, join group hermes",
            )
        };
        if let Some(reason) = refusal {
            tracing::warn!(uid, pid, "refused a control client: {reason}");
        }
        let held = Arc::default();
        Ok(Connection {
            stream,
            peer: Peer {
                uid,
                is_daemon_user,
                identity: Identity::socket(uid),
                profile: None,
                refusal,
                held: Arc::downgrade(&held),
            },
            _held: held,
            _counted: refusal.is_none().then(|| daemon.client()),
        })
    }

    /// Credentials carry only the primary group. But while the file is open to that one group and
    /// to nobody else, the kernel has checked the peer's groups, or it could not have connected.
    fn admits_group(&self) -> bool {
        self.shared.as_ref().is_some_and(|(path, group)| sole_group(path) == Some(*group))
    }
}

/// The group that may connect to a socket, unless none may or everybody may.
fn sole_group(socket: &Path) -> Option<u32> {
    let metadata = fs::metadata(socket).ok()?;
    (metadata.mode() & 0o022 == 0o020).then(|| metadata.gid())
}

/// A client's stream, with what lasts as long as it does.
pub struct Connection {
    stream: UnixStream,
    peer: Peer,
    _held: Arc<Held>,
    _counted: Option<ClientGuard>,
}

impl Connected for Connection {
    type ConnectInfo = Peer;

    fn connect_info(&self) -> Peer {
        self.peer.clone()
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[tokio::test]
    async fn a_group_is_admitted_only_while_the_socket_is_as_it_was_made_for_it() {
        let scratch = tempfile::tempdir().unwrap();
        let path = scratch.path().join("hermesd.sock");
        let listener = UnixListener::bind(&path).unwrap();
        let set_mode = |mode| fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
        for (made, now, admitted) in [
            (0o660, 0o660, true),
            (0o660, 0o666, false),
            (0o600, 0o660, false),
            (0o666, 0o666, false),
        ] {
            set_mode(made);
            let admission = Admission::of(&listener);
            set_mode(now);
            assert_eq!(admission.admits_group(), admitted, "{made:o} then {now:o}");
        }
    }
}
