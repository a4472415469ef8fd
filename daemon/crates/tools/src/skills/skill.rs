//! One skill, as its SKILL.md describes it.

use std::fs::OpenOptions;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::declaration::Declaration;
use super::frontmatter::{self, text, words};

pub(super) const SKILL_FILE: &str = "SKILL.md";
pub(super) const MAX_FILE_BYTES: usize = 1 << 20;
pub(super) const MAX_NAME_CHARS: usize = 64;
pub(super) const MAX_DESCRIPTION_CHARS: usize = 1024;

/// Where a skill was found.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Location {
    /// The SKILL.md.
    pub file: PathBuf,
    /// Its directory below the skills directory, such as `media/gifs`.
    pub relative: String,
    /// Which of `skills.external_dirs` holds it.
    pub external: Option<usize>,
}

impl Location {
    pub fn directory(&self) -> &Path {
        self.file.parent().unwrap_or(&self.file)
    }

    pub(super) fn directory_name(&self) -> &str {
        self.relative.rsplit('/').next().unwrap_or_default()
    }
}

#[derive(Clone, Debug)]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub category: Option<String>,
    pub tags: Vec<String>,
    pub location: Location,
    /// Faults that do not keep it from loading.
    pub problems: Vec<String>,
    pub(super) declaration: Declaration,
    pub(super) platforms: Vec<String>,
    pub(super) conditions: Conditions,
}

/// When the skill is worth a line in the prompt.
#[derive(Clone, Debug)]
pub(super) struct Conditions {
    pub requires_toolsets: Vec<String>,
    pub requires_tools: Vec<String>,
    pub fallback_for_toolsets: Vec<String>,
    pub fallback_for_tools: Vec<String>,
    pub environments: Vec<String>,
}

impl Skill {
    pub(super) fn parse(source: &str, location: Location) -> Self {
        let document = frontmatter::parse(source);
        let fields = &document.fields;
        let hermes = &fields["metadata"]["hermes"];
        let mut problems: Vec<String> = document.flaw.into_iter().collect();
        let first_line = || {
            document
                .body
                .lines()
                .map(str::trim)
                .find(|line| !line.is_empty() && !line.starts_with(['#', '-']))
        };
        let description = text(&fields["description"]).or_else(|| first_line().map(str::to_owned));
        let name = text(&fields["name"]).unwrap_or_else(|| location.directory_name().to_owned());
        Self {
            name: one_line(&name, MAX_NAME_CHARS),
            description: one_line(&description.unwrap_or_default(), MAX_DESCRIPTION_CHARS),
            category: location
                .relative
                .rsplit_once('/')
                .map(|(category, _)| one_line(category, usize::MAX)),
            tags: hermes_words(fields, "tags"),
            declaration: Declaration::read(fields, &mut problems),
            platforms: words(&fields["platforms"]),
            conditions: Conditions {
                requires_toolsets: words(&hermes["requires_toolsets"]),
                requires_tools: words(&hermes["requires_tools"]),
                fallback_for_toolsets: words(&hermes["fallback_for_toolsets"]),
                fallback_for_tools: words(&hermes["fallback_for_tools"]),
                environments: words(&fields["environments"]),
            },
            location,
            problems,
        }
    }

    /// What follows the `/` that loads it in a conversation.
    pub fn command(&self) -> String {
        let name = self.name.to_lowercase().replace([' ', '_'], "-");
        let kept: String = name.chars().filter(|c| c.is_alphanumeric() || *c == '-').collect();
        kept.split('-').filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
    }

    /// Whether it declares any variable or credential file.
    pub(super) fn has_requirements(&self) -> bool {
        !self.declaration.variables.is_empty() || !self.declaration.files.is_empty()
    }

    pub(super) fn runs_here(&self) -> bool {
        self.platforms.is_empty()
            || self.platforms.iter().any(|platform| platform.eq_ignore_ascii_case("linux"))
    }
}

/// `key` of `metadata.hermes`, or of the top level, as a list of words.
pub(super) fn hermes_words(fields: &Value, key: &str) -> Vec<String> {
    let nested = words(&fields["metadata"]["hermes"][key]);
    if nested.is_empty() { words(&fields[key]) } else { nested }
}

/// `text` on one line of at most `limit` characters.
pub(super) fn one_line(text: &str, limit: usize) -> String {
    let words =
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line = words.collect::<Vec<_>>().join(" ");
    if line.chars().count() <= limit {
        return line;
    }
    line.chars().take(limit - 1).collect::<String>().trim_end().to_owned() + "…"
}

/// Reads a regular file of bounded size. A named pipe in its place cannot make this wait.
pub(super) fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let file = OpenOptions::new().read(true).custom_flags(nix::libc::O_NONBLOCK).open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(io::Error::other("it is larger than 1 MiB"));
    }
    Ok(bytes)
}

pub(super) fn read_text(path: &Path) -> io::Result<String> {
    decode(&read_bytes(path)?).ok_or_else(|| io::Error::other("it is not text"))
}

/// Text with `\n` line ends and no byte-order mark, or `None` for binary data.
pub(super) fn decode(bytes: &[u8]) -> Option<String> {
    let text = hermes_text::decode(bytes, None).text;
    // Among other line ends, a lone CR is content.
    let line_end = if text.contains('\n') { "\r\n" } else { "\r" };
    (!text.contains('\0')).then(|| text.replace(line_end, "\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(source: &[u8]) -> Skill {
        Skill::parse(
            &decode(source).unwrap(),
            Location { relative: "media/gifs".into(), ..Location::default() },
        )
    }

    fn variables(frontmatter: &str) -> Vec<String> {
        let skill = parse(format!("---\n{frontmatter}\n---\nBody").as_bytes());
        skill.declaration.variables.into_iter().map(|need| need.name).collect()
    }

    #[test]
    fn ordinary_files_read_like_clean_ones() {
        let clean = "---\nname: GIF Search!\ndescription: >\n  Finds\n  GIFs\n---\nBody\n";
        let utf16: Vec<u8> =
            format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let crlf = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        let cr = clean.replace('\n', "\r");
        let padded = format!("\n{}", clean.replace("---", "--- "));
        for source in [clean.as_bytes(), crlf.as_bytes(), cr.as_bytes(), padded.as_bytes(), &utf16]
        {
            let skill = parse(source);
            assert_eq!(
                (&*skill.name, &*skill.description, &*skill.command()),
                ("GIF Search!", "Finds GIFs", "gif-search")
            );
            assert_eq!((skill.category.as_deref(), skill.problems.len()), (Some("media"), 0));
        }
    }

    #[test]
    fn the_directory_and_the_first_sentence_stand_in_for_missing_fields() {
        for source in ["# Title\n\nFinds GIFs\n", "---\n---\n# Title\nFinds GIFs"] {
            let skill = parse(source.as_bytes());
            assert_eq!(
                (&*skill.name, &*skill.description, skill.problems.len()),
                ("gifs", "Finds GIFs", 0)
            );
        }
    }

    #[test]
    fn variables_are_read_in_every_spelling() {
        for frontmatter in [
            "required_environment_variables: [A]",
            "required_environment_variables: A",
            "required_environment_variables: {name: A}",
            "required_environment_variables:\n- env_var: A",
            "setup: {collect_secrets: {env_var: A}}",
            "setup: {collect_secrets: [{env_var: A, secret: true}]}",
            "prerequisites: {env_vars: A}",
            "prerequisites: {env_vars: [A], commands: [curl]}",
            "description: Use when: always\nrequired_environment_variables: [A]",
        ] {
            assert_eq!(variables(frontmatter), ["A"], "{frontmatter}");
        }
    }

    #[test]
    fn the_first_mention_of_a_variable_wins() {
        let skill = parse(
            b"---\nprerequisites: {env_vars: [C, A]}\nsetup: {help: general, collect_secrets: [{env_var: B, url: there}, {env_var: A}]}\n\
              required_environment_variables: [{name: A, prompt: First, optional: yes}, A=made-up, 1B]\n---\n",
        );
        let read: Vec<_> = skill
            .declaration
            .variables
            .iter()
            .map(|v| (&*v.name, &*v.prompt, v.help.as_deref().unwrap(), v.optional))
            .collect();
        assert_eq!(
            read,
            [
                ("A", "First", "general", true),
                ("B", "B", "there", false),
                ("C", "C", "general", false)
            ]
        );
        assert_eq!(skill.problems.len(), 2);
        assert!(!skill.problems.concat().contains("made-up"));
    }

    #[test]
    fn credential_files_are_read_in_every_spelling() {
        let skill = parse(b"---\nrequired_credential_files: [a.json, {path: b.json}, {name: c.json}, a.json, {}]\n---\n");
        let names: Vec<_> = skill.declaration.files.iter().map(|file| &*file.name).collect();
        assert_eq!((names, skill.problems.len()), (vec!["a.json", "b.json", "c.json"], 1));
    }

    #[test]
    fn broken_yaml_is_reported_with_its_line_and_declares_nothing() {
        let skill =
            parse(b"---\nname: finder\nrequired_environment_variables: [A]\ntags: a: b\n---\nBody");
        assert_eq!((&*skill.name, skill.declaration.variables.len()), ("finder", 0));
        assert!(skill.problems[0].contains("line 4"), "{:?}", skill.problems);
        assert!(parse(b"---\nname: a\n").problems[0].contains("no closing"));
    }

    #[test]
    fn long_fields_are_cut_between_characters() {
        let skill =
            parse(format!("---\nname: {0}\ndescription: {0}\n---\n", "é".repeat(2000)).as_bytes());
        assert_eq!((skill.name.chars().count(), skill.description.chars().count()), (64, 1024));
    }
}
