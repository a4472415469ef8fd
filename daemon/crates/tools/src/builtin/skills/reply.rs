//! A skill operation's result, as the model reads it.

use serde_json::{Value, json};

use crate::skills::SkillError;
use crate::tool::ToolOutput;

/// A result, or a failure with what the model needs in order to try again.
pub(super) fn output(result: Result<Value, SkillError>) -> ToolOutput {
    let error = match result {
        Ok(value) => return ToolOutput::ok(value),
        Err(error) => error,
    };
    let mut value = json!({"success": false, "error": error.to_string()});
    match error {
        SkillError::Unknown { name, available } => {
            value["error"] =
                format!("there is no skill named `{name}`; skills_list shows them all").into();
            value["available_skills"] = available.into();
        }
        SkillError::Ambiguous { matches, .. } => value["matches"] = matches.into(),
        SkillError::NoSuchFile { available, .. } => value["available_files"] = available.into(),
        SkillError::Unsupported(_) => value["readiness_status"] = "unsupported".into(),
        _ => {}
    }
    ToolOutput::failed(value)
}
