//! What the global flags mean for a command: which daemon, and which profile.

use std::env;
use std::path::PathBuf;

use hermes_proto::home::Home;
use hermes_proto::socket;

use crate::connect::{self, Channel, Connection, Server, Start};
use crate::exit::Exit;

// Where the daemon is. As a doc comment, this would replace the program's summary in the help.
#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct DaemonFlags {
    /// The control socket to use instead of the home's [env: HERMESD_SOCKET]
    #[arg(long, global = true, value_name = "PATH")]
    socket: Option<PathBuf>,

    /// Use the hermesd at this URL, with the key in HERMESD_API_KEY [env: HERMESD_SERVER]
    #[arg(long, global = true, value_name = "URL")]
    server: Option<String>,

    /// Trust this CA for --server, instead of the system's [env: HERMESD_CA_FILE]
    #[arg(long, global = true, value_name = "PATH")]
    ca_file: Option<PathBuf>,
}

pub struct Context {
    profile: Option<String>,
    socket: Option<PathBuf>,
    server: Option<Server>,
}

impl Context {
    /// A flag beats either variable.
    pub fn new(profile: Option<String>, flags: DaemonFlags) -> anyhow::Result<Self> {
        let DaemonFlags { socket, server, ca_file } = flags;
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        let from_variable = variable(connect::SERVER_VARIABLE).filter(|_| socket.is_none());
        let server = match server.or(from_variable.map(|url| url.to_string_lossy().into_owned())) {
            Some(_) if socket.is_some() => {
                return Err(Exit::USAGE.because("give either --server or --socket"));
            }
            Some(url) => Some(Server::new(&url, profile.as_deref(), ca_file)?),
            None if ca_file.is_some() => {
                return Err(Exit::USAGE.because("--ca-file needs --server"));
            }
            None => None,
        };
        let socket = socket.or_else(|| variable(socket::VARIABLE).map(PathBuf::from));
        Ok(Self { profile, socket, server })
    }

    pub fn is_remote(&self) -> bool {
        self.server.is_some()
    }

    /// The global flags that lead to the same profile again, each after a space.
    pub fn flags(&self) -> String {
        match (&self.server, self.profile()) {
            (Some(server), _) => format!(" --server {}", server.url()),
            (None, name) if name.is_empty() => name,
            (None, name) => format!(" -p {name}"),
        }
    }

    /// Fails for what only the socket offers.
    pub fn need_socket(&self, what: &str) -> anyhow::Result<()> {
        let Some(server) = &self.server else { return Ok(()) };
        Err(Exit::USAGE.because(format!(
            "{what} needs hermesd's socket, so it cannot be used with {}. Run it on the daemon's \
             machine, without --server or {}",
            server.url(),
            connect::SERVER_VARIABLE
        )))
    }

    /// The `profile` field of a request: `-p`, else the profile that `$HERMES_HOME` names, else
    /// empty for the daemon's active one. A server's is part of its URL.
    pub fn profile(&self) -> String {
        if self.is_remote() {
            return String::new();
        }
        self.profile.clone().or_else(|| Home::from_environment().ok()?.profile).unwrap_or_default()
    }

    /// A channel to the daemon, which is started on demand where that is allowed.
    pub async fn channel(&self) -> anyhow::Result<Channel> {
        Ok(self.connect(Start::OnDemand).await?.channel)
    }

    pub async fn connect(&self, start: Start) -> anyhow::Result<Connection> {
        match &self.server {
            Some(server) => server.connect().await,
            None => connect::connect(self.socket.as_deref(), start).await,
        }
    }
}
