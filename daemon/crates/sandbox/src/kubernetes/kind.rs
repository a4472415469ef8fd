//! What the rest of the daemon knows about this backend.

use hermes_config::keys::terminal;
use hermes_egress::Site;

use crate::kind::{BackendKind, Environment, FileSystem};

pub(super) const NAME: &str = "kubernetes";
/// Where skills and granted files are, on a volume in memory.
pub(super) const POD_HOME: &str = "/hermesd/home";

pub(crate) static KIND: BackendKind = BackendKind {
    name: NAME,
    copied_home: Some(POD_HOME),
    home_is_workspace: true,
    site: Site::Cluster,
    own_machine: true,
    own_files: true,
    is_counted: true,
    checks_limits: false,
    gets_grants: true,
    forwarded_variables: |_| Vec::new(),
    environment: |_, _| Environment::new(),
    keeps_files: |snapshot, may_move| {
        snapshot.get(&terminal::CONTAINER_PERSISTENT)
            && snapshot.get(&terminal::KUBERNETES_VOLUME_SIZE).is_some()
            && (!may_move || snapshot.get(&terminal::KUBERNETES_INSTANCE).is_some())
    },
    file_system: |_| FileSystem::Sandbox,
};
