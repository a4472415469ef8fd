//! What callers need to know about the configured backend, without knowing which one it is.

use hermes_config::Snapshot;

use crate::backend::BackendKind;
use crate::kubernetes::POD_HOME;
use crate::remote::CONTAINER_HOME;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capabilities {
    /// Commands run on the daemon's machine, so its paths and programs are theirs.
    pub runs_on_host: bool,
    /// How a command spells the directory that skills and granted files are copied to. None where
    /// it uses the originals.
    pub copied_home: Option<&'static str>,
}

impl Capabilities {
    pub fn of(snapshot: &Snapshot) -> Self {
        let copied_home = match BackendKind::configured(snapshot) {
            Ok(BackendKind::Local) => None,
            // It differs with each connection.
            Ok(BackendKind::Ssh) => Some("$HERMES_HOME"),
            Ok(BackendKind::Kubernetes) => Some(POD_HOME),
            Ok(BackendKind::Docker | BackendKind::Modal) | Err(_) => Some(CONTAINER_HOME),
        };
        Self { runs_on_host: copied_home.is_none(), copied_home }
    }
}

/// The configured backend's name, to show to people and models.
pub fn backend_name(snapshot: &Snapshot) -> String {
    snapshot.get(&hermes_config::keys::terminal::BACKEND)
}
