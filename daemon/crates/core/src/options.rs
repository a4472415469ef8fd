//! What a caller may ask of a run that nobody watches: limits, a checked result and a workspace.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Cost;

/// The default asks for nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunOptions {
    /// Of all the run's model calls together. The setting is `agent.max_total_tokens`.
    pub max_total_tokens: Option<u64>,
    /// The setting is `agent.max_cost_usd`; see [`crate::Platform::limit`].
    pub max_cost: Option<Cost>,
    /// A JSON Schema that the answer must match.
    pub output_schema: Option<Value>,
    pub verify: Option<Verify>,
    pub workspace: Workspace,
}

/// A command that must succeed for the run to be completed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verify {
    pub command: String,
    /// How often it is run at most.
    pub attempts: u32,
}

impl Verify {
    pub const DEFAULT_ATTEMPTS: u32 = 3;
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Workspace {
    /// The session gets a git worktree and a branch of its own.
    pub worktree: bool,
    /// Replaces `checkpoints.enabled`.
    pub checkpoint: Option<bool>,
    /// Put into the workspace before the model is called.
    pub files: Vec<InputFile>,
    /// Globs of the files to keep when the run ends.
    pub artifacts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InputFile {
    /// Relative to the workspace.
    pub path: String,
    #[serde(with = "as_base64")]
    pub content: Vec<u8>,
    /// If another file has the path, this one gets a numbered name beside it.
    #[serde(default)]
    pub never_replaces: bool,
}

mod as_base64 {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
