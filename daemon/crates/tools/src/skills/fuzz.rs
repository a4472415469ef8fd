use hermes_fuzz::Target;

use super::skill::{MAX_DESCRIPTION_CHARS, MAX_NAME_CHARS, decode};
use super::{Location, Skill, frontmatter};

#[test]
fn frontmatter() {
    let seeds = [
        "---\nname: gifs\ndescription: Use when: \"asked\"\nplatforms: [linux]\nrequired_environment_variables:\n  - name: A\n    optional: yes\n---\nBody\n",
        "\u{feff}\r\n---\r\nname: \"\\ta\"\r\nsetup: &s {help: h, collect_secrets: [B]}\r\nprerequisites: {env_vars: 'C, D'}\r\nrequired_credential_files: [{path: t}]\r\n...\r\n# T\r\ntext",
        "---\ndescription: >\n  two\n  lines\nmetadata: {hermes: {config: [{key: k, default: 1}]}}\n---",
    ];
    let words = "--- ... name: description: - [ ] { } , &s *s | > # \\e \\0";
    Target { seeds: &seeds, words, cases: 300, linear: true, check }.run();
}

fn check(input: &[u8]) {
    let Some(text) = decode(input) else { return };
    let document = frontmatter::parse(&text);
    let head = text.strip_suffix(document.body).unwrap();
    let location = Location { relative: "directory".into(), ..Location::default() };
    let skill = Skill::parse(&text, location);
    assert!((1..=MAX_NAME_CHARS).contains(&skill.name.chars().count()));
    assert!(skill.description.chars().count() <= MAX_DESCRIPTION_CHARS);
    assert!(!format!("{}{}", skill.name, skill.description).contains(char::is_control));

    // Only sound frontmatter asks for credentials, and the body has no say in it.
    assert!(!skill.has_requirements() || document.flaw.is_none() && !head.is_empty());
    if !head.is_empty() {
        let other = format!("{}\nrequired_credential_files: [x]\n---\n", head.trim_end());
        assert_eq!(frontmatter::parse(&other).fields, document.fields);
    }
}
