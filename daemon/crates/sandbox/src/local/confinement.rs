//! Whether local commands are confined.

use hermes_config::Snapshot;
use hermes_config::keys::terminal;
use hermes_config::keys::terminal::Confine;
use hermes_process::confinement_refusal;

use crate::Error;

pub(super) enum Confinement {
    On,
    Off,
    /// Wanted, but refused by the kernel for this reason.
    Degraded(&'static str),
}

impl Confinement {
    pub(super) async fn of(snapshot: &Snapshot) -> Result<Self, Error> {
        let setting = snapshot.get(&terminal::CONFINE);
        if setting == Ok(Confine::Off) {
            return Ok(Self::Off);
        }
        match confinement_refusal().await? {
            None => Ok(Self::On),
            Some(reason) if setting == Ok(Confine::Auto) => Ok(Self::Degraded(reason)),
            Some(reason) => Err(Error::ConfinementRefused(reason.into())),
        }
    }

    /// No wall means anything to an unconfined command.
    pub(super) async fn require(snapshot: &Snapshot) -> Result<(), String> {
        match Self::of(snapshot).await.map_err(|error| error.to_string())? {
            Self::On => Ok(()),
            Self::Off => Err("terminal.confine is `off`; set it to `auto`".into()),
            Self::Degraded(reason) => Err(format!("{reason}; allow user namespaces")),
        }
    }
}
