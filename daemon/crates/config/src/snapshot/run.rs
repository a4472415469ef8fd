//! What a run adds to the settings.

use std::collections::BTreeMap;
use std::sync::Arc;

use hermes_core::{Policy, Principal};
use hermes_secret::Secret;

/// Whom a run is for, and what they may use.
#[derive(Debug)]
pub struct User {
    pub principal: Principal,
    pub policy: Arc<Policy>,
    /// Their own variables. Only their commands get them, so they change no setting.
    pub secrets: BTreeMap<String, Secret>,
}

impl User {
    /// For work of hermesd's own among the user's files.
    pub fn without_grants(principal: Principal) -> Self {
        Self { principal, policy: Arc::default(), secrets: BTreeMap::new() }
    }
}

/// Such a run gets no grants, and `terminal.backend` and `terminal.cwd` do not apply to it.
#[derive(Clone, Debug)]
pub struct CallerMachine {
    /// Names the shells that the caller has lent.
    pub loan: u64,
    /// The same for all turns of one program.
    pub client_id: String,
    /// Where commands start there.
    pub directory: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ChatFlags {
    /// The managed settings and `.env` still apply. No MCP server's tools are offered.
    pub ignore_user_config: bool,
    /// No SOUL.md, project instructions or memory in the prompt.
    pub ignore_rules: bool,
    /// The prompt names the session's id.
    pub pass_session_id: bool,
}
