//! What the global flags mean for a command: which daemon, and which profile.

use std::env;
use std::path::PathBuf;

use hermes_proto::home::Home;
use hermes_proto::socket;
use tonic::transport::Channel;

use crate::connect::{self, Connection, Start};

pub struct Context {
    profile: Option<String>,
    socket: Option<PathBuf>,
}

impl Context {
    pub fn new(profile: Option<String>, socket: Option<PathBuf>) -> Self {
        let from_variable = || env::var_os(socket::VARIABLE).filter(|path| !path.is_empty());
        Self { profile, socket: socket.or_else(|| from_variable().map(PathBuf::from)) }
    }

    /// The `profile` field of a request: `-p`, else the profile that `$HERMES_HOME` names, else
    /// empty for the daemon's active one.
    pub fn profile(&self) -> String {
        self.profile.clone().or_else(|| Home::from_environment().ok()?.profile).unwrap_or_default()
    }

    /// A channel to the daemon, which is started on demand where that is allowed.
    pub async fn channel(&self) -> anyhow::Result<Channel> {
        Ok(self.connect(Start::OnDemand).await?.channel)
    }

    pub async fn connect(&self, start: Start) -> anyhow::Result<Connection> {
        connect::connect(self.socket.as_deref(), start).await
    }
}
