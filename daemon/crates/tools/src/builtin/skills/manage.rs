//! `skill_manage`.

use async_trait::async_trait;
use hermes_config::{Snapshot, keys};
use hermes_model::ToolSpec;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::skills::manage::{Change, Changed};
use crate::skills::{Disabled, SkillError};
use crate::tool::{Tool, ToolError, ToolOutput, parse_args};
use crate::{Proposal, ToolContext, arguments};

const DESCRIPTION: &str = "Save a reusable procedure as a skill, or correct one. create and edit \
take content; patch takes old_string and new_string; write_file and remove_file take file_path.";

pub(super) struct SkillManage(ToolSpec);

#[derive(Deserialize, JsonSchema)]
struct Args {
    action: Action,
    /// Lower-case, with hyphens
    name: String,
    /// The whole SKILL.md: YAML with name and description between --- lines, then Markdown
    content: Option<String>,
    category: Option<String>,
    old_string: Option<String>,
    new_string: Option<String>,
    #[serde(default)]
    replace_all: bool,
    /// In references/, templates/, scripts/ or assets/
    file_path: Option<String>,
    file_content: Option<String>,
    /// For delete: the skill that replaces it
    absorbed_into: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Create,
    Patch,
    Edit,
    Delete,
    WriteFile,
    RemoveFile,
}

impl Args {
    fn change(&self) -> Result<Change, ToolError> {
        let need = |value: &Option<String>, key: &str| {
            value.clone().ok_or_else(|| ToolError::new(format!("this action needs `{key}`")))
        };
        Ok(match self.action {
            Action::Create => Change::Create {
                category: self.category.clone(),
                content: need(&self.content, "content")?,
            },
            Action::Edit => Change::Edit { content: need(&self.content, "content")? },
            Action::Patch => Change::Patch {
                file: self.file_path.clone(),
                old: need(&self.old_string, "old_string")?,
                new: need(&self.new_string, "new_string")?,
                replace_all: self.replace_all,
            },
            Action::WriteFile => Change::WriteFile {
                file: need(&self.file_path, "file_path")?,
                content: need(&self.file_content, "file_content")?,
            },
            Action::RemoveFile => Change::RemoveFile { file: need(&self.file_path, "file_path")? },
            Action::Delete => Change::Delete,
        })
    }
}

impl SkillManage {
    pub fn new() -> Self {
        Self(arguments::spec::<Args>("skill_manage", DESCRIPTION))
    }
}

#[async_trait]
impl Tool for SkillManage {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn toolset(&self) -> &str {
        "skills"
    }

    /// Every user loads the same skills, so only the owner changes them.
    fn available(&self, snapshot: &Snapshot) -> bool {
        snapshot.tenant().is_none()
    }

    fn preview(&self, args: &Value) -> String {
        ["action", "name"].map(|key| args[key].as_str().unwrap_or_default()).join(" ")
    }

    fn propose(&self, args: &Value, cx: &ToolContext) -> Result<Option<Proposal>, ToolOutput> {
        if !cx.snapshot().get(&keys::skills::WRITE_APPROVAL) {
            return Ok(None);
        }
        let args: Args = parse_args(args.clone())?;
        Ok(Some(Proposal::SkillChange { diff: diff(&args.name, &args.change()?) }))
    }

    fn refused(&self, _reason: String) -> ToolOutput {
        ToolError::new("BLOCKED: skills.write_approval is on, and this change was not approved")
            .into()
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let args: Args = parse_args(args)?;
        let (skills, snapshot, change) = (&cx.skills, cx.snapshot(), args.change()?);
        if let (Action::Delete, Some(successor)) = (args.action, &args.absorbed_into)
            && !successor.is_empty()
            && (*successor == args.name || skills.find(&snapshot, successor).await.is_err())
        {
            return Err(ToolError::new(
                "absorbed_into must name another skill that exists; create that first",
            ));
        }
        // Renaming a skill that is turned off would turn it on, with all that it declares.
        if let Ok(skill) = skills.find(&snapshot, &args.name).await
            && let Err(error @ SkillError::Disabled(_)) =
                Disabled::new(&snapshot, cx.scope.platform).admit(&skill)
        {
            return Ok(super::reply::output(Err(error)));
        }
        let changed = skills.change(&snapshot, &args.name, change).await;
        Ok(super::reply::output(changed.map(|changed| describe(changed, args.action, &args.name))))
    }
}

/// What a person is asked to approve.
fn diff(name: &str, change: &Change) -> String {
    let (what, old, new) = match change {
        Change::Create { content, .. } => ("Create the skill".to_owned(), "", content.as_str()),
        Change::Edit { content } => ("Rewrite the skill".to_owned(), "", content.as_str()),
        Change::Patch { file, old, new, replace_all } => {
            let file = file.as_deref().filter(|file| !file.is_empty()).unwrap_or("SKILL.md");
            let places = if *replace_all { "every match in " } else { "" };
            (format!("Patch {places}{file:?} of the skill"), old.as_str(), new.as_str())
        }
        Change::WriteFile { file, content } => {
            (format!("Write {file:?} of the skill"), "", content.as_str())
        }
        Change::RemoveFile { file } => (format!("Remove {file:?} of the skill"), "", ""),
        Change::Delete => ("Delete the skill".to_owned(), "", ""),
    };
    let removed = old.lines().map(|line| format!("\n- {line}"));
    let added = new.lines().map(|line| format!("\n+ {line}"));
    format!("{what} {name:?}{}", removed.chain(added).collect::<String>())
}

fn describe(Changed { location, untrusted }: Changed, action: Action, name: &str) -> Value {
    let done = match action {
        Action::Create => "Created",
        Action::Edit => "Rewrote",
        Action::Patch => "Patched",
        Action::WriteFile => "Wrote the file in",
        Action::RemoveFile => "Removed the file from",
        Action::Delete => "Deleted",
    };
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
