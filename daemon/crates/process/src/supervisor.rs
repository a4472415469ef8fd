use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::sync::Arc;

use tokio::process::Command;
use tokio::sync::OnceCell;

use crate::network::{is_open, send_descriptors};
use crate::{Child, Error, Mounts, NetworkNamespace, Spawn, cgroup, orphans, wire};

/// Starts a program, supervised but not confined.
pub async fn spawn(spawn: Spawn) -> Result<Child, Error> {
    Supervisor::start(false)?.spawn(spawn).await
}

/// Why the kernel refuses confinement, if it does. The whole recipe is tried once.
///
/// A passing shortage is an error and not a refusal, so it never turns confinement off.
pub async fn confinement_refusal() -> Result<Option<&'static str>, Error> {
    static REFUSAL: OnceCell<Option<String>> = OnceCell::const_new();
    refusal(&REFUSAL, wire::CONFINED).await
}

/// As [`confinement_refusal`], for confinement with a network namespace.
pub async fn network_refusal() -> Result<Option<&'static str>, Error> {
    static REFUSAL: OnceCell<Option<String>> = OnceCell::const_new();
    refusal(&REFUSAL, wire::OWN_NETWORK).await
}

async fn refusal(
    known: &'static OnceCell<Option<String>>,
    role: &str,
) -> Result<Option<&'static str>, Error> {
    const REFUSALS: [i32; 5] =
        [libc::EPERM, libc::EACCES, libc::ENOSYS, libc::EINVAL, libc::ENOSPC];
    let probe = async || {
        let mounts = Mounts { hidden: vec!["/dev".into()], ..Mounts::default() };
        let probe = Spawn::new(wire::OWN_EXECUTABLE).env(wire::ROLE, wire::PROBE).mounts(mounts);
        match Supervisor::start_as(role)?.spawn(probe).await {
            Ok(_) => Ok(None),
            Err(Error::Confinement { step, source })
                if source.raw_os_error().is_some_and(|errno| REFUSALS.contains(&errno)) =>
            {
                Ok(Some(format!("cannot {step}: {source}")))
            }
            Err(error) => Err(error),
        }
    };
    Ok(known.get_or_try_init(probe).await?.as_deref())
}

/// A process that starts programs for us. It exits once this and all its programs are gone.
pub struct Supervisor {
    control: UnixStream,
    confined: bool,
}

impl Supervisor {
    /// With `confined`, its programs see only each other's processes, each inside its [`Mounts`].
    pub fn start(confined: bool) -> Result<Arc<Self>, Error> {
        Self::start_as(if confined { wire::CONFINED } else { wire::PLAIN })
    }

    pub(crate) fn with_namespace(self: Arc<Self>) -> Result<(Arc<Self>, NetworkNamespace), Error> {
        let namespace = NetworkNamespace::over(self.control.try_clone()?);
        Ok((self, namespace))
    }

    pub(crate) fn is_alive(&self) -> bool {
        is_open(&self.control)
    }

    pub(crate) fn start_as(role: &str) -> Result<Arc<Self>, Error> {
        let confined = role != wire::PLAIN;
        let (control, theirs) = UnixStream::pair()?;
        let cgroups = cgroup::delegated().filter(|_| !confined);
        orphans::start_supervisor(
            Command::new(wire::OWN_EXECUTABLE)
                .arg0("hermes-supervisor")
                .env_clear()
                .env(wire::ROLE, role)
                .envs(cgroups.map(|parent| (cgroup::VARIABLE, parent)))
                .stdin(OwnedFd::from(theirs))
                .stdout(Stdio::null())
                .stderr(Stdio::null()),
            cgroups,
        )?;
        Ok(Arc::new(Self { control, confined }))
    }

    pub fn is_confined(&self) -> bool {
        self.confined
    }

    /// Keeps the programs that it starts from now on from the abstract sockets of all others.
    /// If the kernel refuses, they do not start. Call it once.
    pub fn close_abstract_sockets(&self) -> Result<(), Error> {
        // A byte that brings no descriptor asks for this.
        Ok(io::Write::write_all(&mut &self.control, &[0])?)
    }

    pub async fn spawn(self: Arc<Self>, mut spawn: Spawn) -> Result<Child, Error> {
        let deadline = spawn.deadline.take();
        let (launch, stdio, streams) = spawn.open()?;
        let keeper = self.start_keeper(stdio)?;
        Child::launch(self, keeper, launch, streams, deadline).await
    }

    fn start_keeper(&self, stdio: [OwnedFd; 3]) -> io::Result<tokio::net::UnixStream> {
        let (ours, theirs) = UnixStream::pair()?;
        let [stdin, stdout, stderr] = stdio.each_ref().map(AsRawFd::as_raw_fd);
        send_descriptors(self.control.as_raw_fd(), &[theirs.as_raw_fd(), stdin, stdout, stderr])?;
        ours.set_nonblocking(true)?;
        tokio::net::UnixStream::from_std(ours)
    }
}
