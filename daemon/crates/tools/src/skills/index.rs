//! The list of skills in the system prompt. The same skills always give the same bytes.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::Skill;
use super::skill::one_line;

const DESCRIPTION_CHARS: usize = 60;
/// Over this, descriptions go, and then names.
const MAX_BYTES: usize = 8 * 1024;

const HEADING: &str = "# Skills\nA skill holds instructions for one kind of task. When one fits, load it with skill_view before you start, and follow it.\n";
const ABRIDGED: &str = "This list is abridged; search the rest with skills_list.\n";

static IN_CONTAINER: LazyLock<bool> =
    LazyLock::new(|| Path::new("/.dockerenv").exists() || Path::new("/run/.containerenv").exists());

pub(super) fn is_relevant(
    skill: &Skill,
    has_tool: impl Fn(&str) -> bool,
    has_toolset: impl Fn(&str) -> bool,
) -> bool {
    let when = &skill.conditions;
    when.requires_tools.iter().all(|tool| has_tool(tool))
        && when.requires_toolsets.iter().all(|toolset| has_toolset(toolset))
        && !when.fallback_for_tools.iter().any(|tool| has_tool(tool))
        && !when.fallback_for_toolsets.iter().any(|toolset| has_toolset(toolset))
        && (when.environments.is_empty()
            || when.environments.iter().any(|name| name == "docker" && *IN_CONTAINER))
}

/// `skills` are sorted by category.
pub(super) fn render(skills: &[Arc<Skill>]) -> String {
    if skills.is_empty() {
        return String::new();
    }
    let groups = || skills.chunk_by(|a, b| a.category == b.category);
    let category =
        |group: &[Arc<Skill>]| group[0].category.clone().unwrap_or_else(|| "general".to_owned());
    let described = groups().flat_map(|group| {
        let lines = group.iter().map(|skill| {
            format!("- {}: {}\n", skill.name, one_line(&skill.description, DESCRIPTION_CHARS))
        });
        group[0].category.iter().map(|category| format!("{category}:\n")).chain(lines)
    });
    if let (text, true) = fitting(described) {
        return format!("{HEADING}{text}");
    }
    let groups: Vec<_> = groups().collect();
    let mut lines: Vec<_> = groups
        .iter()
        .map(|group| format!("{}: {} skills\n", category(group), group.len()))
        .collect();
    // Small categories get their names first, so that one huge one does not hide them all.
    let mut used: usize = lines.iter().map(String::len).sum();
    let mut by_size: Vec<_> = groups.iter().zip(&mut lines).collect();
    by_size.sort_by_key(|(group, _)| group.len());
    for (group, line) in by_size {
        let names: Vec<&str> = group.iter().map(|skill| skill.name.as_str()).collect();
        let named = format!("{}: {}\n", category(group), names.join(", "));
        if used - line.len() + named.len() <= MAX_BYTES {
            used = used - line.len() + named.len();
            *line = named;
        }
    }
    format!("{HEADING}{ABRIDGED}{}", fitting(lines.into_iter()).0)
}

/// As many lines as fit, and whether that is all of them.
fn fitting(lines: impl Iterator<Item = String>) -> (String, bool) {
    let mut text = String::new();
    for line in lines {
        if text.len() + line.len() > MAX_BYTES {
            return (text, false);
        }
        text += &line;
    }
    (text, true)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::skills::Location;

    fn skill(relative: &str, text: &str) -> Arc<Skill> {
        Arc::new(Skill::parse(text, Location { relative: relative.into(), ..Location::default() }))
    }

    #[test]
    fn skills_are_grouped_with_short_descriptions() {
        let index = render(&[skill("a", "First"), skill("media/b", &"é".repeat(100))]);
        assert_eq!(index, format!("{HEADING}- a: First\nmedia:\n- b: {}…\n", "é".repeat(59)));
        assert_eq!(render(&[]), "");
    }

    #[test]
    fn a_large_library_gives_up_descriptions_and_then_names() {
        let library = |count: usize| {
            (0..count)
                .map(|n| skill(&format!("group{}/skill-{n}", n / 100), &"word ".repeat(20)))
                .collect::<Vec<_>>()
        };
        let (names, counts) = (render(&library(300)), render(&library(2000)));
        assert!(names.contains("skill-298, skill-299\n") && !names.contains("word"));
        assert!(counts.contains(ABRIDGED) && counts.ends_with("group19: 100 skills\n"));
        assert!(counts.contains("group0: skill-0, ") && counts.len() < MAX_BYTES + 256);
    }

    #[test]
    fn conditions_follow_the_offered_tools() {
        for (conditions, expected) in [
            ("requires_toolsets: [web]", true),
            ("requires_toolsets: [web, browser]", false),
            ("requires_tools: web_search", true),
            ("requires_tools: terminal", false),
            ("fallback_for_toolsets: [web]", false),
            ("fallback_for_tools: [web_search]", false),
            ("fallback_for_tools: [terminal]", true),
        ] {
            let skill = skill("a", &format!("---\nmetadata:\n  hermes:\n    {conditions}\n---\n"));
            assert_eq!(
                is_relevant(&skill, |tool| tool == "web_search", |set| set == "web"),
                expected,
                "{conditions}"
            );
        }
    }
}
