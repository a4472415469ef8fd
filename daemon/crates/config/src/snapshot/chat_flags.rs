//! The settings as they hold for a run whose caller gave one of `chat`'s flags for leaving things out.

use std::sync::Arc;

use serde_json::Map;

use super::{ChatFlags, Snapshot};
use crate::layers::File;

/// The sections of config.yaml that hold even when the rest is ignored: where things are stored,
/// and what protects the machine and the budget.
const NEVER_IGNORED: [&str; 7] =
    ["approvals", "budgets", "database", "hooks", "hooks_auto_accept", "security", "terminal"];

impl Snapshot {
    pub(crate) fn with_flags(self: Arc<Self>, chat_flags: ChatFlags) -> Arc<Self> {
        if chat_flags == ChatFlags::default() {
            return self;
        }
        if !chat_flags.ignore_user_config {
            return Arc::new(Self { chat_flags, ..self.copy() });
        }
        let mut layers = self.layers.clone();
        let section =
            |name: &&str| Some((name.to_string(), layers.yaml.content.tree.get(name)?.clone()));
        let kept: Map<_, _> = NEVER_IGNORED.iter().filter_map(section).collect();
        // A file that never parsed may hold protections, and goes on refusing runs.
        if layers.yaml.never_good().is_none() {
            layers.update(File::Yaml, Ok(&serde_json::Value::Object(kept).to_string()));
        }
        // What the file holds stays masked.
        let secrets = self.secrets().clone().into();
        Arc::new(Self { chat_flags, secrets, ..Self::new(self.version, layers) })
    }

    pub fn chat_flags(&self) -> ChatFlags {
        self.chat_flags
    }
}
