//! What callers need to know about the configured backend, without knowing which one it is.

use hermes_config::Snapshot;
use hermes_config::keys::terminal;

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
    /// A command's `HOME` is the session's workspace, and holds nothing of a user's.
    pub home_is_workspace: bool,
}

impl Capabilities {
    pub fn of(snapshot: &Snapshot) -> Self {
        let copied_home = match BackendKind::configured(snapshot) {
            Ok(BackendKind::Local) => None,
            // It differs with each connection.
            Ok(BackendKind::Ssh | BackendKind::Caller) => Some("$HERMES_HOME"),
            Ok(BackendKind::Kubernetes) => Some(POD_HOME),
            Ok(BackendKind::Docker | BackendKind::Modal) | Err(_) => Some(CONTAINER_HOME),
        };
        let home_is_workspace = copied_home == Some(POD_HOME);
        Self { runs_on_host: copied_home.is_none(), copied_home, home_is_workspace }
    }
}

/// Whether the next daemon finds a session's files. With `may_move`, it may be on another machine.
pub fn keeps_files(snapshot: &Snapshot, may_move: bool) -> bool {
    let persists = snapshot.get(&terminal::CONTAINER_PERSISTENT);
    match BackendKind::configured(snapshot) {
        Ok(BackendKind::Ssh | BackendKind::Caller) => true,
        Ok(BackendKind::Kubernetes) => {
            persists
                && snapshot.get(&terminal::KUBERNETES_VOLUME_SIZE).is_some()
                && (!may_move || snapshot.get(&terminal::KUBERNETES_INSTANCE).is_some())
        }
        Ok(BackendKind::Local) => !may_move,
        Ok(BackendKind::Docker) => {
            !may_move && (persists || snapshot.get(&terminal::DOCKER_MOUNT_CWD_TO_WORKSPACE))
        }
        // Modal saves them only when it releases the sandbox.
        Ok(BackendKind::Modal) | Err(_) => false,
    }
}

/// The configured backend's name, to show to people and models.
pub fn backend_name(snapshot: &Snapshot) -> String {
    match snapshot.caller_machine() {
        Some(_) => BackendKind::Caller.name().to_owned(),
        None => snapshot.get(&terminal::BACKEND),
    }
}
