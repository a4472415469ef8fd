//! What a tool can reach while it runs.

use std::sync::Arc;

use async_trait::async_trait;
use hermes_config::{Live, Snapshot};
use hermes_sandbox::{Context, Session};
use hermes_store::StoreError;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::skills::Skills;

pub struct ToolContext {
    pub scope: ToolScope,
    pub sandbox: Arc<Session>,
    pub skills: Skills,
    pub host: Box<dyn ToolHost>,
}

/// The run that a call belongs to.
pub struct ToolScope {
    pub run_id: String,
    pub session_id: String,
    /// The scope of memory and of session search.
    pub session_key: Option<String>,
    pub platform: Platform,
    pub live: Live,
    /// A person at a terminal can be asked for a skill's missing secret.
    pub asks_for_secrets: bool,
    pub cancel: CancellationToken,
}

/// What the agent does for a tool.
#[async_trait]
pub trait ToolHost: Send + Sync {
    /// What the session has stored under `key`.
    async fn load_state(&self, key: &str) -> Result<Option<Value>, StoreError>;

    async fn save_state(&self, key: &str, value: Value) -> Result<(), StoreError>;

    /// Whether this turn has the tool `name`.
    fn offers(&self, name: &str) -> bool;

    /// Calls another offered tool as the model would, approvals and masking included.
    async fn call_tool(&self, name: &str, args: Value) -> Value;

    /// Asks a person for a secret and saves it in `.env`. False if they gave none.
    async fn ask_secret(&self, request: SecretRequest) -> bool;

    /// Shows a line to whoever follows the run.
    fn status(&self, kind: &str, text: String);
}

impl ToolContext {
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
            linked_skills: self.skills.catalog(&self.snapshot()).await.linked.clone(),
            cancel: self.scope.cancel.clone(),
        })
    }

    /// What the session has stored under `key`, or the default.
    pub async fn state<T: DeserializeOwned + Default>(&self, key: &str) -> Result<T, StoreError> {
        let stored = self.host.load_state(key).await?;
        Ok(stored.and_then(|value| serde_json::from_value(value).ok()).unwrap_or_default())
    }

    pub async fn set_state(
        &self,
        key: &str,
        value: &(impl Serialize + Sync),
    ) -> Result<(), StoreError> {
        self.host.save_state(key, serde_json::to_value(value).unwrap_or_default()).await
    }
}

/// The door that a run came through, as `platform_toolsets` names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    Cli,
    ApiServer,
}

impl Platform {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cli => "cli",
            Self::ApiServer => "api_server",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SecretRequest {
    pub skill: String,
    /// The variable's name.
    pub name: String,
    pub prompt: String,
    pub help: Option<String>,
}
