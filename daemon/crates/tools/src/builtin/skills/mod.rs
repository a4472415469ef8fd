//! `skills_list`, `skill_view` and `skill_manage`.

mod list;
mod manage;
mod view;

use std::sync::Arc;

use serde_json::{Value, json};

use crate::skills::SkillError;
use crate::tool::{Tool, ToolOutput};

pub(crate) fn tools() -> Vec<Arc<dyn Tool>> {
    vec![
        Arc::new(list::SkillsList::new()),
        Arc::new(view::SkillView::new()),
        Arc::new(manage::SkillManage::new()),
    ]
}

/// A result, or a failure with what the model needs in order to try again.
fn output(result: Result<Value, SkillError>) -> ToolOutput {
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
