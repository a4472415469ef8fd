//! The settings as they hold for a run that a key or a token started.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use hermes_core::Principal;
use hermes_secret::Secret;
use sha2::{Digest, Sha256};

use super::{Snapshot, User};

impl Snapshot {
    pub(crate) fn for_user(&self, user: &Arc<User>) -> Arc<Self> {
        let mut secrets = self.secrets().clone();
        secrets.masker = secrets.masker.with(user.secrets.values().map(Secret::expose));
        Arc::new(Self { secrets: secrets.into(), user: Some(user.clone()), ..self.copy() })
    }

    pub(super) fn copy(&self) -> Self {
        Self {
            version: self.version,
            layers: self.layers.clone(),
            tree: self.tree.clone(),
            own_tree: self.own_tree.clone(),
            variables: self.variables.clone(),
            settings: self.settings.clone(),
            findings: self.findings.clone(),
            refusal: self.refusal.clone(),
            drift: OnceLock::new(),
            secrets: self.secrets().clone().into(),
            user: self.user.clone(),
            caller_machine: self.caller_machine.clone(),
            chat_flags: self.chat_flags,
        }
    }

    /// Present in a run that a key or a token started.
    pub fn user(&self) -> Option<&User> {
        self.user.as_deref()
    }

    /// The user, unless it is the owner.
    pub fn tenant(&self) -> Option<&User> {
        self.user().filter(|user| !user.principal.is_owner())
    }

    /// Where a user other than the owner works on this machine.
    pub fn workspace_of(&self, user: &Principal) -> PathBuf {
        // A name may be any text from a client, so it is never a file name itself.
        let name = hex::encode(&Sha256::digest(user.as_str())[..16]);
        self.home().join("users").join(name).join("workspace")
    }
}
