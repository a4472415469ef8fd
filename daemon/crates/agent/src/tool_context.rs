//! What a tool can reach while it runs.

use std::sync::Arc;

use hermes_config::Snapshot;
use hermes_model::Choice;
use hermes_sandbox::{Context, Directories, Session, SessionSpec};
use hermes_store::StoreError;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::toolbox::Toolbox;
use crate::{Agent, Host, Scope, TurnError, directory};

/// The session's directory on each backend, as a map from the backend's name.
pub const DIRECTORIES_STATE: &str = "directories";

/// One per run. `agent` leads to the store, the profile, the models and the skills.
pub(crate) struct ToolContext {
    pub agent: Arc<Agent>,
    pub scope: Scope,
    pub host: Arc<dyn Host>,
    pub sandbox: Arc<Session>,
    /// The model that the run asked for.
    pub choice: Choice,
    /// The tools offered in this turn.
    pub tools: Toolbox,
    saved_directories: Mutex<Directories>,
}

impl ToolContext {
    /// Brings the session back to its stored directory, or moves it to the caller's. No tool is offered yet.
    pub async fn open(
        agent: Arc<Agent>,
        scope: Scope,
        host: Arc<dyn Host>,
        choice: Choice,
    ) -> Result<Self, TurnError> {
        let spec =
            SessionSpec { id: scope.session_id.clone(), key: scope.session_key.clone(), cwd: None };
        let sandbox = agent.sandboxes().session(spec);
        let cx = Self {
            agent,
            scope,
            host,
            sandbox,
            choice,
            tools: Toolbox::default(),
            saved_directories: Mutex::default(),
        };
        let stored: Directories = cx.state(DIRECTORIES_STATE).await?;
        cx.sandbox.restore(stored.clone());
        *cx.saved_directories.lock() = stored;
        if let Some(cwd) = &cx.scope.cwd {
            cx.sandbox.set_cwd(directory::usable(cwd, &cx.snapshot()).await?);
            cx.save_directories().await?;
        }
        Ok(cx)
    }

    /// Stores where the session is, if it has moved.
    pub async fn save_directories(&self) -> Result<(), StoreError> {
        let now = self.sandbox.directories();
        if std::mem::replace(&mut *self.saved_directories.lock(), now.clone()) == now {
            return Ok(());
        }
        self.set_state(DIRECTORIES_STATE, &now).await
    }

    /// The newest settings.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.scope.live.now()
    }

    /// What the next command runs under, with the grants that the session has now.
    pub async fn sandbox_context(&self) -> Result<Context, StoreError> {
        Ok(Context {
            live: self.scope.live.clone(),
            run_id: self.scope.run_id.clone(),
            grants: self.state("grants").await?,
            linked_skills: self.agent.skills().catalog(&self.snapshot()).await.linked.clone(),
            cancel: self.scope.cancel.clone(),
        })
    }

    /// What the session has stored under `key`, or the default.
    pub async fn state<T: DeserializeOwned + Default>(&self, key: &str) -> Result<T, StoreError> {
        let stored = self.agent.store().session_state(&self.scope.session_id, key).await?;
        Ok(stored.and_then(|value| serde_json::from_value(value).ok()).unwrap_or_default())
    }

    pub async fn set_state(
        &self,
        key: &str,
        value: &(impl Serialize + Sync),
    ) -> Result<(), StoreError> {
        let value = serde_json::to_value(value).unwrap_or_default();
        self.agent.store().set_session_state(&self.scope.session_id, key, value).await
    }

    /// Calls another offered tool as the model would, approvals and masking included.
    pub async fn call_tool(&self, name: &str, args: Value) -> Value {
        crate::dispatch::invoke(self, name, args).await.value
    }
}
