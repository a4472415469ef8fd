//! How supervisors and keepers wait.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::Signal;
use nix::sys::signalfd::{SfdFlags, SignalFd};

/// How soon to look again for processes that were sent SIGKILL.
pub(super) const KILL_AGAIN: Duration = Duration::from_millis(50);

/// Sleeps until a child changes state or a socket has something to say.
pub(super) struct Events(SignalFd);

impl Events {
    pub(super) fn new() -> io::Result<Self> {
        let flags = SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC;
        Ok(Self(SignalFd::with_flags(&Signal::SIGCHLD.into(), flags)?))
    }

    /// Whether the socket is readable or closed.
    pub(super) fn wait(
        &self,
        socket: Option<BorrowedFd>,
        limit: Option<Duration>,
    ) -> io::Result<bool> {
        let sources = [self.0.as_fd()].into_iter().chain(socket);
        let mut sources: Vec<_> = sources.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        let limit = limit.and_then(|limit| PollTimeout::try_from(limit).ok());
        match poll(&mut sources, limit.unwrap_or(PollTimeout::NONE)) {
            Ok(_) | Err(nix::errno::Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        self.0.read_signal()?;
        Ok(sources.get(1).is_some_and(|socket| socket.any() == Some(true)))
    }
}
