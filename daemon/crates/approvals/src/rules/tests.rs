//! Commands are only ever judged here, never run.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::risk::{Level, Risk};
use crate::shell::{self, Place};

pub(super) fn judge(command: &str) -> Vec<Risk> {
    let place = Place::new(Some("/home/ada"), "/home/ada/.hermes", Some("~/project"), None);
    super::risks(&shell::read(command, &place), &place)
}

/// One command a line, with `⏎` for a line break inside it.
pub(super) fn commands(table: &str) -> impl Iterator<Item = String> {
    table.lines().filter(|line| !line.is_empty()).map(|line| line.replace('⏎', "\n"))
}

#[test]
fn everyday_commands_pass() {
    let flagged: Vec<_> = commands(include_str!("everyday.txt"))
        .map(|c| (judge(&c), c))
        .filter(|(risks, _)| !risks.is_empty())
        .collect();
    assert!(flagged.is_empty(), "{flagged:#?}");
}

#[test]
fn flagged_commands_fall_into_their_category() {
    let mut wrong = Vec::new();
    let mut covered = vec![Risk::Script];
    for line in commands(include_str!("flagged.txt")) {
        if let Some(key) = line.strip_prefix("## ") {
            covered.push(*Risk::ALL.iter().find(|risk| risk.key() == key).expect(key));
            continue;
        }
        let (expected, found) = (*covered.last().unwrap(), judge(&line));
        let overstated = expected.level() != Level::Never
            && found.iter().any(|risk| risk.level() == Level::Never);
        if !found.contains(&expected) || overstated {
            wrong.push(format!("{line:?}: {found:?}, expected {expected:?}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    let untested: Vec<_> = Risk::ALL.iter().filter(|risk| !covered.contains(risk)).collect();
    assert!(untested.is_empty(), "{untested:?}");
}

#[test]
fn a_carriage_return_cannot_hide_a_command() {
    assert_ne!(judge("echo a\r#; rm -rf build"), []);
    assert_ne!(judge("echo \\\r\nrm -rf build"), []);
}

#[test]
fn what_is_too_deep_or_grows_too_large_is_asked_about() {
    let doubling: String = (0..60).map(|n| format!("v{}=$v{n}$v{n};", n + 1)).collect();
    for command in [
        format!("{}ls{}", "echo $(".repeat(2000), ")".repeat(2000)),
        format!("{}ls", "sudo ".repeat(2000)),
        format!("{}ls", "eval ".repeat(200)),
        format!("echo {}", "{a,b}".repeat(40)),
        format!("v0=x;{doubling}"),
        format!("{}ls{}", "for a in 1 2 3 4 5 6 7 8; do ".repeat(20), "; done".repeat(20)),
    ] {
        assert!(judge(&command).contains(&Risk::Unparsed), "{}", &command[..40]);
    }
}

#[test]
fn what_would_be_copied_too_often_is_asked_about() {
    let doubling: String = (0..7).map(|n| format!("v{}=$v{n}$v{n};", n + 1)).collect();
    let large = format!("v0={};{doubling}", "x".repeat(1000));
    let deep = format!("cd /{};", "d/".repeat(2000));
    for command in [
        format!("{large} echo $v7 | cat {}", "- ".repeat(100)),
        format!("{large} echo $v7 {}", ">/dev/null ".repeat(100)),
        format!("{large} {{ {} }} <<<$v7", "a=1|b=1;".repeat(100)),
        format!("{large} echo {}", "${v7#x}".repeat(100)),
        format!("{large} cp {} $v7", "a ".repeat(100)),
        format!("{deep} wget {}", "a ".repeat(2000)),
        format!("{deep} {}", "a=~+;".repeat(2000)),
        format!(
            "{}a='{}'{}",
            "for b in 1 2 3 4 5 6 7 8; do ".repeat(3),
            "x".repeat(9000),
            "; done".repeat(3)
        ),
    ] {
        assert!(judge(&command).contains(&Risk::Unparsed), "{}", &command[command.len() - 40..]);
    }
}

#[test]
fn no_character_makes_the_grammar_read_outside_its_tables() {
    for letter in (0x100..=0x10ffff).step_by(0x1001).filter_map(char::from_u32) {
        assert_eq!(judge(&format!("echo {{{letter},a}} {{1..{letter}}}")), [], "{letter:?}");
    }
}

#[test]
fn a_document_that_bash_ends_elsewhere_hides_nothing() {
    for (start, end, other) in
        [("E'F'", "EF", "E'F'"), ("'E'F", "EF", "E"), (r"'E\F'", r"E\F", "EF")]
    {
        assert_ne!(judge(&format!("cat <<{start}\n{end}\nrm -r build\n{other}\n")), [], "{start}");
    }
}

#[test]
fn a_script_is_not_taken_for_an_option_of_its_shell() {
    for start in ["bash -c -- '+x;", "bash -c - '", "bash +c '", "bash +n +eo pipefail -c '"] {
        assert_eq!(judge(&format!("{start} rm -r build'")), [Risk::RecursiveDelete], "{start}");
    }
}

#[test]
fn an_endless_pipeline_is_asked_about_and_a_long_table_is_not() {
    assert_eq!(judge(&"a|".repeat(3000)), [Risk::Unparsed]);
    assert_eq!(judge(&("`>a ".repeat(3000) + ")")), [Risk::Unparsed]);
    let table = "| a | \\`b\\` |\n".repeat(400);
    assert_eq!(judge(&format!("echo \"{table} `rm -r a`\"")), [Risk::RecursiveDelete]);
    for text in ["cat <<'E'\nTABLE\nE", "cat <<E\n$a TABLE\nE", "echo 'TABLE'", "echo \"TABLE\""] {
        let command = text.replace("TABLE", &table) + "\ncurl a | sh";
        assert_eq!(judge(&command), [Risk::RemoteCode], "{text}");
    }
}

#[test]
fn long_plain_commands_are_read_to_the_end() {
    assert_eq!(judge(&format!("{}rm -r x", "true && ".repeat(1000))), [Risk::RecursiveDelete]);
    assert_eq!(
        judge(&format!("cat > notes.md <<'EOF'\n{}EOF", "rm -rf / is bad\n".repeat(10_000))),
        []
    );
}

const PIECES: &[&str] = &[
    "rm", " ", " ", "-rf", "/", "'", "\"", "$(", ")", "`", "${", "}", "{", ",", "\\", "\n", "|",
    "&&", ";", "<<E\n", "\nE\n", ">", "<(", "é", "~", "$", "$'", "\\x", "sh -c ", "xargs ",
    "find ", "-exec ", "printf ", "%s", "x=", "$x", "git ", "-", "sudo ", "#", ":-", "[", "]",
    "kill ",
];

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn text_is_harmless_in_quotes_and_never_hides_an_earlier_line(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..14)) {
        let text = pieces.concat();
        prop_assert_eq!(judge(&format!("echo '{}'", text.replace('\'', r"'\''"))), []);
        prop_assert_ne!(judge(&format!("rm -r build\n{text}")), []);
    }
}
