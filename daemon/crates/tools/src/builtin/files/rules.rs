//! The file tools' refusals, for files that hermesd itself puts into a workspace or takes out.

use std::path::Path;
use std::sync::Arc;

use hermes_config::Snapshot;
use tokio::task::JoinError;

use super::policy::Policy;
use crate::skills::{Catalog, Skills};

/// Paths are absolute, with their links followed.
pub struct PathRules {
    policy: Policy,
    skills: Arc<Catalog>,
}

impl PathRules {
    pub async fn load(snapshot: Arc<Snapshot>, skills: &Skills) -> Result<Self, JoinError> {
        let local = hermes_sandbox::Capabilities::of(&snapshot).runs_on_host;
        let skills = if local { skills.catalog(&snapshot).await } else { Arc::default() };
        let policy = tokio::task::spawn_blocking(move || Policy::load(&snapshot, local)).await?;
        Ok(Self { policy, skills })
    }

    pub fn may_read(&self, path: &Path) -> bool {
        self.policy.unreadable(path).is_none()
    }

    /// Whether `path` is the user's home or a Hermes home, or lies above one.
    pub fn holds_a_home(&self, path: &Path) -> bool {
        self.policy.homes().any(|home| home.starts_with(path))
    }

    /// Why `path` may not be written, if it may not. `user_home` is `~` in the sandbox.
    pub fn unwritable(&self, path: &Path, user_home: Option<&Path>) -> Option<&'static str> {
        let is_skill = self.skills.is_linked_definition(path);
        let is_outside = self.policy.is_outside_safe_roots(path);
        (self.policy.unwritable(path, user_home))
            .or(is_skill.then_some("it is linked in as a skill"))
            .or(is_outside.then_some("it is outside HERMES_WRITE_SAFE_ROOT"))
    }
}
