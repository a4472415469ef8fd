//! `skill_view`: loads a skill, or reads one of its files.

use std::collections::BTreeMap;
use std::path::Path;

use async_trait::async_trait;
use hermes_model::ToolSpec;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::skills::{self, Disabled, Loaded, Requirement, RequirementStatus, SkillError, support};
use crate::tool::{Tool, ToolError, ToolOutput, parse_args};
use crate::{ToolContext, arguments};

pub(super) struct SkillView(ToolSpec);

#[derive(Deserialize, JsonSchema)]
struct Args {
    name: String,
    #[serde(default)]
    file_path: String,
}

impl SkillView {
    pub fn new() -> Self {
        let description = "Load a skill: returns its instructions, and gives later commands the credentials it declares. \
            With file_path, read one of its linked files instead.";
        Self(arguments::spec::<Args>("skill_view", description))
    }
}

#[async_trait]
impl Tool for SkillView {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn toolset(&self) -> &str {
        "skills"
    }

    /// Loading changes the session's grants, and may prompt.
    fn read_only(&self, args: &Value) -> bool {
        args["file_path"].as_str().is_some_and(|path| !path.is_empty())
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let Args { name, file_path } = parse_args(args)?;
        Ok(super::reply::output(match file_path.is_empty() {
            true => skills::load(cx, &name)
                .await
                .map(|loaded| describe(&loaded, cx.scope.asks_for_secrets)),
            false => read_file(cx, &name, file_path).await,
        }))
    }
}

async fn read_file(cx: &ToolContext, name: &str, file: String) -> Result<Value, SkillError> {
    let snapshot = cx.snapshot();
    let skill = cx.skills.find(&snapshot, name).await?;
    Disabled::new(&snapshot, cx.scope.platform).admit(&skill)?;
    tokio::task::spawn_blocking(move || {
        let mut result = json!({"success": true, "name": skill.name, "file": file});
        if let Some(text) = support::read(&skill.location, &file)? {
            result["content"] = text.into();
            result["file_type"] = Path::new(&file)
                .extension()
                .map_or(String::new(), |it| format!(".{}", it.display()))
                .into();
        } else {
            result["content"] = "[binary file]".into();
            result["is_binary"] = true.into();
        }
        Ok(result)
    })
    .await?
}

fn describe(loaded: &Loaded, can_ask: bool) -> Value {
    let it = &loaded.inspection;
    let mut linked: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for file in &it.supporting {
        linked.entry(file.split('/').next().unwrap_or_default()).or_default().push(file);
    }
    let unmet = |all: &[Requirement]| {
        all.iter().filter(|it| it.is_unmet()).map(|it| it.need.name.clone()).collect::<Vec<_>>()
    };
    let file_name = it.skill.location.file.file_name().unwrap_or_default().to_string_lossy();
    let mut result = json!({
        "success": true,
        "name": it.skill.name,
        "description": it.skill.description,
        "tags": it.skill.tags,
        "related_skills": it.related,
        "content": it.text,
        "path": if file_name == "SKILL.md" { format!("{}/SKILL.md", it.skill.location.relative) } else { format!("{}.md", it.skill.location.relative) },
        "skill_dir": loaded.directory,
        "linked_files": (!linked.is_empty()).then_some(&linked),
        "usage_hint": (!linked.is_empty()).then_some("Read a linked file with skill_view(name, file_path)."),
        "required_environment_variables": it.variables.iter().map(variable).collect::<Vec<_>>(),
        "missing_required_environment_variables": unmet(&it.variables),
        "missing_credential_files": unmet(&it.files),
        "required_commands": [],
        "missing_required_commands": [],
        "setup_needed": it.needs_setup(),
        "setup_skipped": loaded.setup_skipped,
        "readiness_status": it.readiness(),
    });

    let all = || it.variables.iter().chain(&it.files);
    let refused = all().filter_map(|it| match &it.standing {
        RequirementStatus::Refused(reason) => Some(json!({"name": it.need.name, "reason": reason})),
        _ => None,
    });
    let untrusted = all()
        .filter(|it| it.standing == RequirementStatus::Untrusted)
        .map(|it| it.need.name.as_str());
    let hint = loaded.setup_note.as_ref().filter(|_| it.needs_setup() && !can_ask);
    let hint = hint.map(|note| {
        format!(
            "Never ask for a secret in the conversation. The operator does this on the host: {note}"
        )
    });
    let help = it
        .setup_help
        .as_ref()
        .or_else(|| all().filter(|it| it.is_unmet()).find_map(|it| it.need.help.as_ref()));
    let extras: [(&str, Value); 10] = [
        ("others_with_this_name", json!(it.namesakes)),
        ("refused", refused.collect()),
        ("untrusted", untrusted.collect()),
        ("setup_help", json!(help)),
        ("setup_note", json!(loaded.setup_note)),
        ("gateway_setup_hint", hint.into()),
        (
            "config",
            it.settings
                .iter()
                .map(|setting| (setting.key.clone(), setting.value.clone()))
                .collect(),
        ),
        ("warnings", json!(it.skill.problems)),
        ("compatibility", it.fields["compatibility"].clone()),
        ("metadata", it.fields["metadata"].clone()),
    ];
    for (key, value) in extras {
        if !value.is_null() && value != json!([]) && value != json!({}) {
            result[key] = value;
        }
    }
    result
}

fn variable(requirement: &Requirement) -> Value {
    let need = &requirement.need;
    let mut entry = json!({"name": need.name, "prompt": need.prompt});
    let extras = [
        ("help", json!(need.help)),
        ("required_for", json!(need.required_for)),
        ("hosts", json!(need.hosts)),
        ("optional", json!(need.optional.then_some(true))),
    ];
    for (key, value) in extras.into_iter().filter(|(_, value)| !value.is_null()) {
        entry[key] = value;
    }
    entry
}
