//! What a tool is.

use std::fmt::Display;

use async_trait::async_trait;
use hermes_config::Snapshot;
use hermes_model::ToolSpec;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Proposal, ToolContext, Wait};

/// One instance serves all of a profile's sessions, so a tool may keep state between calls.
#[async_trait]
pub trait Tool: Send + Sync {
    fn spec(&self) -> &ToolSpec;

    fn toolset(&self) -> &str;

    /// What an MCP server says about all of its tools, masked.
    fn instructions(&self) -> Option<&str> {
        None
    }

    /// Whether this call has no effects, and so may be made again after a crash.
    fn read_only(&self, _args: &Value) -> bool {
        false
    }

    /// Whether this call may run at the same time as its neighbours in a reply.
    fn parallel(&self, args: &Value) -> bool {
        self.read_only(args)
    }

    /// Whether the tool can work here. It is asked at each turn, so it must be quick.
    fn available(&self, _snapshot: &Snapshot) -> bool {
        true
    }

    /// What the call is about, for people. The caller masks it and cuts it to one line.
    fn preview(&self, args: &Value) -> String {
        let required = self.spec().parameters["required"].as_array().into_iter().flatten();
        let mut values = required.filter_map(|name| args[name.as_str()?].as_str());
        values.next().unwrap_or_default().to_owned()
    }

    /// What this call would do that may need approval. It has no effects itself.
    /// An error is the call's result, and the call is not made.
    fn propose(&self, _args: &Value, _cx: &ToolContext) -> Result<Option<Proposal>, ToolOutput> {
        Ok(None)
    }

    /// What the call waits for in the place of [`Self::call`]. It has no effects itself.
    fn wait_for(&self, _args: &Value, _cx: &ToolContext) -> Result<Option<Wait>, ToolError> {
        Ok(None)
    }

    /// The result of a call whose proposal was refused.
    fn refused(&self, reason: String) -> ToolOutput {
        ToolError(reason).into()
    }

    /// `args` is an object that has the required parameters. Return soon once the run is stopped.
    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError>;

    /// Ends what a stopped run, or one whose caller has gone, left running.
    async fn release_run(&self, _run_id: &str) {}

    /// Lets go of what a deleted or abandoned session held.
    async fn end_session(&self, _session_id: &str) {}

    async fn shutdown(&self) {}
}

/// A tool's result: one JSON object. The caller masks every string in it and bounds its size.
#[derive(Debug)]
pub struct ToolOutput {
    pub value: Value,
    /// True also for a non-zero exit or a refusal.
    pub is_error: bool,
    /// `data:` URLs to show the model.
    pub images: Vec<String>,
}

impl ToolOutput {
    pub fn ok(value: Value) -> Self {
        Self { value, is_error: false, images: Vec::new() }
    }

    /// A success whose shape is a type.
    pub fn of(result: &impl Serialize) -> Result<Self, ToolError> {
        Ok(Self::ok(serde_json::to_value(result)?))
    }

    pub fn failed(value: Value) -> Self {
        Self { value, is_error: true, images: Vec::new() }
    }
}

/// A failure that the model reads as `{"success": false, "error": ...}`. Any error converts to it.
#[derive(Debug)]
pub struct ToolError(String);

impl ToolError {
    pub fn new(message: impl Display) -> Self {
        Self(message.to_string())
    }
}

impl<E: std::error::Error> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}

impl Display for ToolError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl From<ToolError> for ToolOutput {
    fn from(error: ToolError) -> Self {
        Self::failed(json!({"success": false, "error": error.0}))
    }
}

/// Reads a call's arguments. A null is no value, also for a parameter that the schema leaves out.
pub fn parse_args<T: DeserializeOwned>(mut args: Value) -> Result<T, ToolError> {
    if let Some(fields) = args.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    serde_path_to_error::deserialize(args)
        .map_err(|e| ToolError::new(format!("bad arguments: {e}")))
}

pub(crate) async fn until_stopped<T>(
    cx: &ToolContext,
    work: impl Future<Output = Result<T, ToolError>>,
) -> Result<T, ToolError> {
    let result = cx.scope.cancel.run_until_cancelled(work).await;
    result.unwrap_or_else(|| Err(ToolError::new("the run was stopped")))
}
