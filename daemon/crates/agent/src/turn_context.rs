//! What the steps of one turn share.

use std::sync::Arc;

use async_trait::async_trait;
use hermes_config::Snapshot;
use hermes_model::Choice;
use hermes_sandbox::{Context, Directories, Session, SessionSpec};
use hermes_store::StoreError;
use hermes_tools::toolbox::Toolbox;
use hermes_tools::{SecretRequest, ToolContext, ToolHost, ToolScope};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Agent, AgentEvent, Host, Scope, TurnError, directory};

/// The session's directory on each backend, as a map from the backend's name.
pub const DIRECTORIES_STATE: &str = "directories";

/// One per run. `agent` leads to the store, the profile, the models and the skills.
#[derive(Clone)]
pub(crate) struct TurnContext {
    pub agent: Arc<Agent>,
    pub scope: Scope,
    pub host: Arc<dyn Host>,
    pub sandbox: Arc<Session>,
    /// The model that the run asked for.
    pub choice: Choice,
    /// The tools offered in this turn.
    pub tools: Toolbox,
    saved_directories: Arc<Mutex<Directories>>,
}

impl TurnContext {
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
            saved_directories: Arc::default(),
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

    /// The part of this that a tool may see.
    pub fn for_tools(&self) -> ToolContext {
        let Scope {
            run_id, session_id, session_key, platform, live, asks_for_secrets, cancel, ..
        } = self.scope.clone();
        ToolContext {
            scope: ToolScope {
                run_id,
                session_id,
                session_key,
                platform,
                live,
                asks_for_secrets,
                cancel,
            },
            sandbox: self.sandbox.clone(),
            skills: self.agent.skills().clone(),
            host: Box::new(self.clone()),
        }
    }

    pub async fn sandbox_context(&self) -> Result<Context, StoreError> {
        self.for_tools().sandbox_context().await
    }

    /// What the session has stored under `key`, or the default.
    pub async fn state<T: DeserializeOwned + Default>(&self, key: &str) -> Result<T, StoreError> {
        self.for_tools().state(key).await
    }

    pub async fn set_state(
        &self,
        key: &str,
        value: &(impl Serialize + Sync),
    ) -> Result<(), StoreError> {
        self.for_tools().set_state(key, value).await
    }
}

#[async_trait]
impl ToolHost for TurnContext {
    async fn load_state(&self, key: &str) -> Result<Option<Value>, StoreError> {
        self.agent.store().session_state(&self.scope.session_id, key).await
    }

    async fn save_state(&self, key: &str, value: Value) -> Result<(), StoreError> {
        self.agent.store().set_session_state(&self.scope.session_id, key, value).await
    }

    fn offers(&self, name: &str) -> bool {
        self.tools.has(name)
    }

    async fn call_tool(&self, name: &str, args: Value) -> Value {
        crate::dispatch::invoke(self, name, args).await.value
    }

    async fn ask_secret(&self, request: SecretRequest) -> bool {
        let name = request.name.clone();
        let answer = self.host.ask_secret(request).await;
        let Some(value) = answer.filter(|value| !value.expose().is_empty()) else { return false };
        let actor = format!("a prompt in {}", self.scope.run_id);
        if let Err(error) = self.agent.profile().set_variable(&name, &value, actor.as_str()).await {
            self.status("skill", format!("{name} could not be saved: {error}"));
        }
        true
    }

    fn status(&self, kind: &str, text: String) {
        self.host.emit(AgentEvent::Status { kind: kind.to_owned(), text });
    }
}
