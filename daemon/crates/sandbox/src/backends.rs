//! The backends of one profile.

use crate::Error;
use crate::backend::{Backend, Kind};
use crate::docker::Docker;
use crate::local::Local;
use crate::modal::Modal;
use crate::ssh::Ssh;

#[derive(Default)]
pub(crate) struct Backends {
    local: Local,
    docker: Docker,
    ssh: Ssh,
    modal: Modal,
}

impl Backends {
    pub fn get(&self, kind: Kind) -> Result<&dyn Backend, Error> {
        match kind {
            Kind::Local => Ok(&self.local),
            Kind::Docker => Ok(&self.docker),
            Kind::Ssh => Ok(&self.ssh),
            Kind::Modal => Ok(&self.modal),
        }
    }
}
