//! Finding the daemon, and starting one when that is allowed.

mod channel;
mod connection;
mod launch;
mod server;
mod target;
mod units;

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use hermes_proto::v1::control_client::ControlClient;
use hermes_proto::v1::{HelloRequest, HelloResponse};
use hermes_proto::{VERSION, socket};
use hyper_util::rt::TokioIo;
use tokio::net::UnixStream;
use tokio::time::{Instant, sleep, timeout_at};
use tonic::transport::Endpoint;

pub use self::channel::Channel;
use self::connection::PATIENCE;
pub use self::connection::{Connection, Place};
use self::launch::Launcher;
pub use self::server::{KEY_VARIABLE, SERVER_VARIABLE, Server};
pub use self::target::Unit;
use self::target::{Machine, Target};
use crate::exit::{self, Exit};
use crate::output;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// Use a running daemon only.
    Never,
    /// Start one if none runs.
    OnDemand,
    /// Also wait for the successor of an on-demand daemon that accepts no more runs.
    ForNewRun,
}

enum Attempt {
    Connected(Connection),
    /// Nothing listens.
    Absent,
    /// Something listens but cannot serve us, as when a daemon is exiting.
    Busy,
}

pub async fn connect(named_socket: Option<&Path>, start: Start) -> anyhow::Result<Connection> {
    let machine = Machine::this();
    let target = Target::new(named_socket, &machine)?;
    let deadline = Instant::now() + PATIENCE;
    let mut launcher = None;
    let mut pause = Duration::from_millis(1);
    let mut saw_draining = false;
    while let Ok(attempt) = timeout_at(deadline, first_live(&target)).await {
        match attempt? {
            Attempt::Connected(Connection { daemon, .. })
                if start == Start::ForNewRun && daemon.on_demand && daemon.draining =>
            {
                saw_draining = true;
            }
            Attempt::Connected(connection) => {
                warn_of_other_version(&connection.daemon);
                return Ok(connection);
            }
            Attempt::Busy => {}
            Attempt::Absent => match &mut launcher {
                Some(launcher) => Launcher::keep_going(launcher)?,
                None => {
                    let root = target.home_to_start(start != Start::Never, &machine);
                    let root = root.map_err(|advice| Exit::UNREACHABLE.because(advice))?;
                    launcher = Some(Launcher::start(root)?);
                }
            },
        }
        if Instant::now() >= deadline {
            break;
        }
        sleep(pause).await;
        pause = pause.mul_f32(1.2).min(Duration::from_millis(100));
    }
    Err(Exit::UNREACHABLE.because(if saw_draining {
        "hermesd is finishing its runs before a service takes over, and accepts no more; \
         wait for them, or end them with `hermesctl runs stop --all`"
            .to_owned()
    } else {
        format!(
            "hermesd did not answer at {} within {} s; its log may say why",
            target.describe_sockets(),
            PATIENCE.as_secs()
        )
    }))
}

async fn first_live(target: &Target) -> anyhow::Result<Attempt> {
    for path in &target.sockets {
        let error = match socket::connect(path) {
            Ok(stream) => return greet(UnixStream::from_std(stream)?, path, target).await,
            Err(error) => error,
        };
        match error.kind() {
            ErrorKind::NotFound | ErrorKind::ConnectionRefused | ErrorKind::NotADirectory => {}
            ErrorKind::WouldBlock => return Ok(Attempt::Busy),
            ErrorKind::PermissionDenied => return Err(Exit::UNREACHABLE.because(denied(path))),
            _ => {
                let message = format!("cannot connect to {}: {error}", path.display());
                return Err(Exit::UNREACHABLE.because(message));
            }
        }
    }
    Ok(Attempt::Absent)
}

/// An answer proves that the daemon counts us as a client, and so will not exit for idleness.
async fn greet(stream: UnixStream, path: &Path, target: &Target) -> anyhow::Result<Attempt> {
    // The channel never reconnects: a later daemon on the same path is not the one we greeted.
    let mut stream = Some(TokioIo::new(stream));
    let connector = tower::service_fn(move |_| {
        std::future::ready(stream.take().ok_or(io::Error::from(ErrorKind::NotConnected)))
    });
    let endpoint = Endpoint::from_static("http://localhost");
    let Ok(channel) = endpoint.connect_with_connector(connector).await else {
        return Ok(Attempt::Busy);
    };
    let channel = Channel::new(channel, None);
    let daemon = match ControlClient::new(channel.clone()).hello(HelloRequest {}).await {
        Ok(response) => response.into_inner(),
        Err(status) if exit::is_connection_lost(&status) => return Ok(Attempt::Busy),
        Err(status) => return Err(Exit::UNREACHABLE.because(exit::describe(&status.into()))),
    };
    target.check_home(path, &daemon.home).map_err(|advice| Exit::UNREACHABLE.because(advice))?;
    Ok(Attempt::Connected(Connection { channel, daemon, place: Place::Socket(path.to_owned()) }))
}

fn denied(path: &Path) -> String {
    let advice = if path == Path::new(socket::SYSTEM) {
        "It admits root and group hermes: run `sudo usermod -aG hermes $USER` and log in again. \
         For a home of your own instead, set HERMES_HOME=~/.hermes"
    } else {
        "It belongs to another user: run hermesctl as that user, or set HERMES_HOME to your own home"
    };
    format!("permission denied on {}. {advice}", path.display())
}

fn warn_of_other_version(daemon: &HelloResponse) {
    if daemon.version != VERSION {
        output::warning(format_args!(
            "hermesd is version {} and hermesctl is {VERSION}. After an upgrade, restart the \
             service (`systemctl restart hermesd`, or with `--user`)",
            daemon.version
        ));
    }
}
