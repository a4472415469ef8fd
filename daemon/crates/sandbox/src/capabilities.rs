//! What callers need to know about the configured backend, without knowing which one it is.

use hermes_config::Snapshot;
use hermes_config::keys::terminal;

use crate::grants::Grants;
use crate::kind::Environment;
use crate::remote::CONTAINER_HOME;
use crate::{Declared, Walls, backends, caller};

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
        let kind = backends::configured(snapshot).ok();
        let copied_home = kind.map_or(Some(CONTAINER_HOME), |kind| kind.copied_home);
        let home_is_workspace = kind.is_some_and(|kind| kind.home_is_workspace);
        Self { runs_on_host: copied_home.is_none(), copied_home, home_is_workspace }
    }
}

impl Walls {
    /// What the settings ask for on the configured backend.
    pub fn of(snapshot: &Snapshot, declared: &Declared) -> Self {
        Self::on(snapshot, backends::configured_or_local(snapshot), declared)
    }
}

/// Whether the next daemon finds a session's files. With `may_move`, it may be on another machine.
pub fn keeps_files(snapshot: &Snapshot, may_move: bool) -> bool {
    backends::configured(snapshot).is_ok_and(|kind| (kind.keeps_files)(snapshot, may_move))
}

/// The configured backend's name, to show to people and models.
pub fn backend_name(snapshot: &Snapshot) -> String {
    match snapshot.caller_machine() {
        Some(_) => caller::KIND.name.to_owned(),
        None => snapshot.get(&terminal::BACKEND),
    }
}

/// Whether commands run on the same backend and machine, and behind the same walls, under both.
pub fn confines_alike(one: &Snapshot, other: &Snapshot) -> bool {
    let place = |snapshot: &Snapshot| {
        let walls = Walls::of(snapshot, &Declared::default());
        let login = (snapshot.get(&terminal::SSH_HOST), snapshot.get(&terminal::SSH_USER));
        (backend_name(snapshot), login, walls.files.is_some(), walls.network, walls.limits)
    };
    place(one) == place(other)
}

/// What a command on the configured backend gets for a variable, leaving out skills' grants and
/// what the sandbox or a login adds. It may be a granted secret.
pub fn command_variable(snapshot: &Snapshot, name: &str) -> Option<String> {
    let grants = Grants::of(snapshot, backends::configured(snapshot).ok()?, &Declared::default());
    grants.environment(snapshot, &Environment::new()).remove(name)
}
