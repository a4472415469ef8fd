//! `skills_list`.

use std::collections::BTreeSet;
use std::path::Path;

use async_trait::async_trait;
use hermes_model::ToolSpec;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::skills::search::{Matches, search};
use crate::tool::{Tool, ToolError, ToolOutput, parse_args};
use crate::{ToolContext, arguments};

/// Descriptions share this many characters, so that a large library still fits in one result.
const DESCRIPTION_BUDGET: usize = 30_000;
/// With the budget, this bounds what one call adds to the context.
const MOST_LISTED: usize = 200;

pub(super) struct SkillsList(ToolSpec);

#[derive(Deserialize, JsonSchema)]
struct Args {
    #[serde(default)]
    category: String,
    #[serde(default)]
    query: String,
}

impl SkillsList {
    pub fn new() -> Self {
        Self(arguments::spec::<Args>("skills_list", "List skills, or search them by what they do."))
    }
}

#[async_trait]
impl Tool for SkillsList {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn toolset(&self) -> &str {
        "skills"
    }

    fn read_only(&self, _args: &Value) -> bool {
        true
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let Args { category, query } = parse_args(args)?;
        let snapshot = cx.snapshot();
        let mut all = cx.skills.list(&snapshot, cx.scope.platform).await;
        let categories: BTreeSet<_> =
            all.iter().filter_map(|skill| skill.category.clone()).collect();
        all.retain(|skill| {
            Path::new(skill.category.as_deref().unwrap_or("general")).starts_with(&category)
        });
        let Matches { skills: mut chosen, partial } =
            tokio::task::spawn_blocking(move || search(all, &query)).await?;
        let count = chosen.len();
        chosen.truncate(MOST_LISTED);
        let is_large =
            chosen.iter().map(|skill| skill.description.len()).sum::<usize>() > DESCRIPTION_BUDGET;
        let max_chars = if is_large { DESCRIPTION_BUDGET / chosen.len() } else { usize::MAX };
        let skills = chosen.iter().map(|skill| {
            let description: String = skill.description.chars().take(max_chars).collect();
            json!({"name": skill.name, "description": description, "category": skill.category})
        });
        let hint = if count == 0 {
            "No skill matches. Other words, or no category, may find one."
        } else if partial {
            "No skill has all of these words; these are the closest. Load one with skill_view."
        } else if is_large || count > MOST_LISTED {
            "The list is cut; narrow it with category or query."
        } else {
            "Load one with skill_view."
        };
        let mut result = json!({
            "success": true,
            "skills": skills.collect::<Vec<_>>(),
            "categories": categories,
            "count": count,
            "hint": hint,
        });
        let catalog = cx.skills.catalog(&snapshot).await;
        if !catalog.broken.is_empty() {
            result["broken"] = catalog.broken.iter().take(MOST_LISTED).map(|broken| json!({"path": broken.path.to_string_lossy(), "error": broken.problem})).collect();
        }
        Ok(ToolOutput::ok(result))
    }
}
