//! Commands are only ever judged here, never run.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::approvals::risk::{Level, Risk};
use crate::approvals::shell::{self, Place};

fn judge(command: &str) -> Vec<Risk> {
    let place = Place::new(Some("/home/ada"), "/home/ada/.hermes", Some("~/project"), None);
    super::risks(&shell::read(command, &place), &place)
}

/// One command a line, with `⏎` for a line break inside it.
fn commands(table: &str) -> impl Iterator<Item = String> {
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
