//! A daemon that has answered.

use std::path::PathBuf;
use std::time::Duration;

use hermes_proto::v1::control_client::ControlClient;
use hermes_proto::v1::{Caller, HelloRequest, HelloResponse};

use super::channel::Channel;

/// How long a daemon may take to start, or to answer.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);

pub struct Connection {
    pub channel: Channel,
    pub daemon: HelloResponse,
    pub place: Place,
}

pub enum Place {
    Socket(PathBuf),
    /// Its URL.
    Server(String),
}

impl std::fmt::Display for Place {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Socket(path) => path.display().fmt(out),
            Self::Server(url) => url.fmt(out),
        }
    }
}

impl Connection {
    /// Our environment, which only a daemon of the same user gets to see.
    pub fn caller(&self) -> Option<Caller> {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        self.is_same_user().then(|| Caller { environment: variables.collect() })
    }

    pub fn is_same_user(&self) -> bool {
        !self.is_remote() && self.daemon.uid == nix::unistd::geteuid().as_raw()
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.place, Place::Server(_))
    }

    /// Whether the daemon still answers, and still takes runs.
    pub async fn is_usable(&self) -> bool {
        let hello = ControlClient::new(self.channel.clone()).hello(HelloRequest {}).await;
        hello.is_ok_and(|response| !response.get_ref().draining)
    }
}
