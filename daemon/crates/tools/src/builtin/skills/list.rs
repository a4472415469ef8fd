//! `skills_list`.

use std::collections::BTreeSet;

use async_trait::async_trait;
use hermes_model::ToolSpec;
use serde_json::{Value, json};

use crate::ToolContext;
use crate::tool::{Tool, ToolError, ToolOutput};

/// Descriptions share this many characters, so that a large library still fits in one result.
const DESCRIPTION_BUDGET: usize = 30_000;
/// With the budget, this bounds what one call adds to the context.
const MOST_LISTED: usize = 200;

pub(super) struct SkillsList(ToolSpec);

impl SkillsList {
    pub fn new() -> Self {
        let properties = json!({"category": {"type": "string"}, "query": {"type": "string"}});
        Self(super::spec(
            "skills_list",
            "List skills, or those with all of query's words.",
            properties,
            &[],
        ))
    }
}

#[async_trait]
impl Tool for SkillsList {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn toolset(&self) -> &str {
        super::TOOLSET
    }

    fn read_only(&self, _args: &Value) -> bool {
        true
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let snapshot = cx.snapshot();
        let all = cx.skills.list(&snapshot, cx.scope.platform).await;
        let categories: BTreeSet<_> =
            all.iter().filter_map(|skill| skill.category.as_deref()).collect();
        let wanted = args["category"].as_str().filter(|category| !category.is_empty());
        let is_wanted = |category: &str| {
            wanted.is_none_or(|wanted| std::path::Path::new(category).starts_with(wanted))
        };
        let query = args["query"].as_str().unwrap_or_default().to_lowercase();
        let mut chosen: Vec<_> = all
            .iter()
            .filter(|skill| is_wanted(skill.category.as_deref().unwrap_or("general")))
            .filter(|skill| {
                let text = format!("{} {}", skill.name, skill.description).to_lowercase();
                query.split_whitespace().all(|word| text.contains(word))
            })
            .collect();
        let count = chosen.len();
        chosen.truncate(MOST_LISTED);
        let is_large =
            chosen.iter().map(|skill| skill.description.len()).sum::<usize>() > DESCRIPTION_BUDGET;
        let room = if is_large { DESCRIPTION_BUDGET / chosen.len() } else { usize::MAX };
        let skills = chosen.iter().map(|skill| {
            let description: String = skill.description.chars().take(room).collect();
            json!({"name": skill.name, "description": description, "category": skill.category})
        });
        let mut result = json!({
            "success": true,
            "skills": skills.collect::<Vec<_>>(),
            "categories": categories,
            "count": count,
            "hint": if is_large || count > MOST_LISTED { "The list is cut; narrow it with category or query." } else { "Load one with skill_view." },
        });
        let catalog = cx.skills.catalog(&snapshot).await;
        if !catalog.broken.is_empty() {
            result["broken"] = catalog.broken.iter().take(MOST_LISTED).map(|broken| json!({"path": broken.path.to_string_lossy(), "error": broken.problem})).collect();
        }
        Ok(ToolOutput::ok(result))
    }
}
