//! config.yaml as people and PyYAML write it.

use hermes_config::keys::{approvals, model, terminal};
use hermes_config::parse_yaml;
use serde_json::json;

use crate::home::{assert_has, lines, parsed};

#[test]
fn yaml_is_read_as_pyyaml_reads_it() {
    for (text, tree) in [
        ("a: off\nb: 'off'\nc: !!str 5", json!({"a": false, "b": "off", "c": "5"})),
        (
            "a: &a {x: 1}\nb: &b {<<: *a, y: 2}\nc: {y: 3, <<: [*b, {x: 9}]}",
            json!({"a": {"x": 1}, "b": {"x": 1, "y": 2}, "c": {"x": 1, "y": 3}}),
        ),
        ("a: [\n  1,\n]\n", json!({"a": [1]})),
        ("a:\n  b: {\n\"c\": 1,\n\"d\": 2\n}\n", json!({"a": {"b": {"c": 1, "d": 2}}})),
        ("a:\n  b: \"one\ntwo\"\n", json!({"a": {"b": "one two"}})),
        ("a: 1\rb: 2\r", json!({"a": 1, "b": 2})),
        ("---\na: 1\n...\n", json!({"a": 1})),
        ("{\n\t\"a\": 1\n}", json!({"a": 1})),
        ("# nothing\n", json!({})),
    ] {
        assert_eq!(parse_yaml(text), Ok(tree), "{text}");
    }
}

#[test]
fn other_spellings_and_null_sections_read_like_clean_ones() {
    let now = parsed(
        "model: m\nprovider: custom\nterminal:\napprovals: {mode: off, deny: 'rm *'}\n",
        "TERMINAL_DOCKER_NETWORK=No\n",
    );
    assert_eq!(
        (now.get(&model::DEFAULT).unwrap(), now.get(&model::PROVIDER)),
        ("m".into(), "custom".into())
    );
    assert_eq!(
        (now.get(&approvals::MODE), now.get(&approvals::DENY)),
        ("off".into(), vec!["rm *".into()])
    );
    assert_eq!((now.get(&terminal::TIMEOUT), now.get(&terminal::DOCKER_NETWORK)), (180, false));
    assert_eq!(now.check(), []);
}

#[test]
fn a_repeated_key_keeps_its_last_value_with_a_warning() {
    let now = parsed("terminal:\n  timeout: 1\n  timeout: 2\n", "");
    assert_eq!(now.get(&terminal::TIMEOUT), 2);
    assert_has(lines(&now.check()), "config.yaml:3: 'timeout' is also set on line 2");
}

#[test]
fn an_unusable_value_is_reported_and_never_weakens_a_wall() {
    let now = parsed("terminal:\n  timeout: abc\nagent: x\n", "");
    assert_eq!(
        (now.read("terminal.timeout", false).unwrap().text.as_str(), now.refuses_runs()),
        ("180", None)
    );
    assert_has(
        lines(&now.check()),
        "config.yaml:2: terminal.timeout is 'abc', but must be a whole number",
    );
    assert_has(lines(&now.check()), "config.yaml:3: agent must be a map");
    for yaml in [
        "terminal: {backend: dockr}",
        "terminal: {confine: [required]}",
        "terminal: docker",
        "approvals: [deny]",
    ] {
        assert!(parsed(yaml, "").refuses_runs().is_some(), "{yaml}");
    }
}

#[test]
fn absurd_files_are_refused() {
    let bomb: String =
        (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    let chain: String = (1..100).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect();
    for (text, cause) in [
        (format!("a0: &a0 x\n{bomb}"), "aliases expand"),
        (format!("a0: &a0 x\n{chain}"), "nested"),
        (format!("a:\n{}x", "- ".repeat(100_000)), "nested"),
        (format!("a: {}", "[".repeat(100_000)), "line 1"),
        ("a: &a [*a]".to_owned(), "refers to itself"),
        ("a: 1\n---\nb: 2\n".to_owned(), "second YAML document"),
    ] {
        assert_has(parse_yaml(&text).unwrap_err(), cause);
    }
    assert_has(
        lines(&parsed("", &format!("A=x\n{}", "A=${A}${A}\n".repeat(60))).check()),
        "references expand",
    );
}

#[tokio::test]
async fn a_file_over_the_limit_is_refused() {
    let home = crate::home::Home::with(&"# padding\n".repeat(420_000), "").await;
    assert_has(home.now().refuses_runs().unwrap().to_string(), "4 MiB");
}
