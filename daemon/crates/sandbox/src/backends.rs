//! The backends of one profile.

use crate::Error;
use crate::backend::{Backend, Kind};
use crate::local::Local;

#[derive(Default)]
pub(crate) struct Backends {
    local: Local,
}

impl Backends {
    pub fn get(&self, kind: Kind) -> Result<&dyn Backend, Error> {
        match kind {
            Kind::Local => Ok(&self.local),
            Kind::Docker | Kind::Ssh | Kind::Modal => Err(Error::Unavailable {
                backend: kind.name(),
                reason: "this build does not include it; set terminal.backend to local".into(),
            }),
        }
    }

    pub async fn shutdown(&self) {
        self.local.shutdown().await;
    }
}
