//! The backends of one profile.

use crate::Error;
use crate::backend::{Backend, BackendKind};
use crate::caller::Caller;
use crate::docker::Docker;
use crate::kubernetes::Kubernetes;
use crate::local::Local;
use crate::modal::Modal;
use crate::ssh::Ssh;

#[derive(Default)]
pub(crate) struct Backends {
    local: Local,
    docker: Docker,
    ssh: Ssh,
    modal: Modal,
    kubernetes: Kubernetes,
    pub caller: Caller,
}

impl Backends {
    pub fn get(&self, kind: BackendKind) -> Result<&dyn Backend, Error> {
        match kind {
            BackendKind::Local => Ok(&self.local),
            BackendKind::Docker => Ok(&self.docker),
            BackendKind::Ssh => Ok(&self.ssh),
            BackendKind::Modal => Ok(&self.modal),
            BackendKind::Kubernetes => Ok(&self.kubernetes),
            BackendKind::Caller => Ok(&self.caller),
        }
    }
}
