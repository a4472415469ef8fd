//! `skill_manage`.

use async_trait::async_trait;
use hermes_model::ToolSpec;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::ToolContext;
use crate::skills::manage::{Change, Changed};
use crate::skills::{Disabled, SkillError};
use crate::tool::{Tool, ToolError, ToolOutput, parse_args};

pub(super) struct SkillManage(ToolSpec);

#[derive(Deserialize)]
struct Arguments {
    action: String,
    name: String,
    content: Option<String>,
    category: Option<String>,
    old_string: Option<String>,
    new_string: Option<String>,
    #[serde(default)]
    replace_all: bool,
    file_path: Option<String>,
    file_content: Option<String>,
    absorbed_into: Option<String>,
}

impl SkillManage {
    pub fn new() -> Self {
        let description = "Save a reusable procedure as a skill, or correct one. create and edit take content; \
            patch takes old_string and new_string; write_file and remove_file take file_path.";
        let properties = json!({
            "action": {"type": "string", "enum": ["create", "patch", "edit", "delete", "write_file", "remove_file"]},
            "name": {"type": "string", "description": "Lower-case, with hyphens"},
            "content": {"type": "string", "description": "The whole SKILL.md: YAML with name and description between --- lines, then Markdown"},
            "category": {"type": "string"},
            "old_string": {"type": "string"},
            "new_string": {"type": "string"},
            "replace_all": {"type": "boolean"},
            "file_path": {"type": "string", "description": "In references/, templates/, scripts/ or assets/"},
            "file_content": {"type": "string"},
            "absorbed_into": {"type": "string", "description": "For delete: the skill that replaces it"},
        });
        Self(super::spec("skill_manage", description, properties, &["action", "name"]))
    }
}

#[async_trait]
impl Tool for SkillManage {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn toolset(&self) -> &str {
        super::TOOLSET
    }

    fn preview(&self, args: &Value) -> String {
        ["action", "name"].map(|key| args[key].as_str().unwrap_or_default()).join(" ")
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let args: Arguments = parse_args(args)?;
        let (skills, snapshot) = (&cx.skills, cx.snapshot());
        let need = |value: Option<String>, key: &str| {
            value.ok_or_else(|| ToolError::new(format!("`{}` needs `{key}`", args.action)))
        };
        let (change, done) = match args.action.as_str() {
            "create" => (
                Change::Create { category: args.category, content: need(args.content, "content")? },
                "Created",
            ),
            "edit" => (Change::Edit { content: need(args.content, "content")? }, "Rewrote"),
            "patch" => {
                let (old, new) =
                    (need(args.old_string, "old_string")?, need(args.new_string, "new_string")?);
                (
                    Change::Patch { file: args.file_path, old, new, replace_all: args.replace_all },
                    "Patched",
                )
            }
            "write_file" => {
                let (file, content) =
                    (need(args.file_path, "file_path")?, need(args.file_content, "file_content")?);
                (Change::WriteFile { file, content }, "Wrote the file in")
            }
            "remove_file" => (
                Change::RemoveFile { file: need(args.file_path, "file_path")? },
                "Removed the file from",
            ),
            "delete" => {
                if let Some(heir) = args.absorbed_into.filter(|heir| !heir.is_empty())
                    && (heir == args.name || skills.find(&snapshot, &heir).await.is_err())
                {
                    return Err(ToolError::new(
                        "absorbed_into must name another skill that exists; create that first",
                    ));
                }
                (Change::Delete, "Deleted")
            }
            _ => {
                return Err(ToolError::new(
                    "action must be create, patch, edit, delete, write_file or remove_file",
                ));
            }
        };
        // Renaming a skill that is turned off would turn it on, with all that it declares.
        if let Ok(skill) = skills.find(&snapshot, &args.name).await
            && let Err(error @ SkillError::Disabled(_)) =
                Disabled::new(&snapshot, cx.scope.platform).admit(&skill)
        {
            return Ok(super::output(Err(error)));
        }
        let changed = skills.change(&snapshot, &args.name, change).await;
        Ok(super::output(changed.map(|changed| describe(changed, done, &args.name))))
    }
}

fn describe(Changed { location, untrusted }: Changed, done: &str, name: &str) -> Value {
    let mut message = format!("{done} the skill `{name}`.");
    if !untrusted.is_empty() {
        message += &format!(
            " Commands will not get {} until the operator runs `hermesctl skills trust {name}`.",
            untrusted.join(", ")
        );
    }
    let mut result = json!({"success": true, "message": message, "path": location.relative, "skill_md": location.file.to_string_lossy()});
    if let Some((category, _)) = location.relative.rsplit_once('/') {
        result["category"] = category.into();
    }
    result
}
