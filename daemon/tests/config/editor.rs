//! `config edit`, with a script for an editor.

use hermes_test_support::{Home, Ran, run};

use super::{ENV, YAML, assert_has};

fn edit(home: &Home, script: &str) -> Ran {
    let editor = home.write(home.user_dir().join("editor.sh"), script);
    let mut command = home.command("hermesctl");
    command
        .args(["config", "edit"])
        .env("EDITOR", format!("sh {}", editor.display()))
        .env("TMPDIR", home.project());
    run(&mut command, b"")
}

fn copies(home: &Home) -> Vec<String> {
    home.project().read_dir().unwrap().map(|copy| home.read(copy.unwrap().path())).collect()
}

#[test]
fn a_sound_edit_applies_and_mends_a_broken_file() {
    let home = Home::new();
    home.write(YAML, "# mine\nterminal: {timeout: 5\n");
    assert_has(edit(&home, r#"sed -i 's/5$/6}/' "$1""#).ok(), "✓ Saved");
    assert_eq!(
        [home.read(YAML), home.read(ENV)],
        ["# mine\nterminal: {timeout: 6}\n", "TERMINAL_TIMEOUT=6\n"]
    );
    assert_has(edit(&home, "true").exits(0).stderr, "Nothing was changed");
    assert_eq!(copies(&home), [""; 0]);
}

#[test]
fn an_edit_that_cannot_apply_is_kept_aside() {
    for (script, cause) in [
        (r#"echo 'x: [' >> "$1""#, "invalid YAML"),
        (r#"echo 'approvals: {mode: x}' >> "$1""#, "config.yaml:2: approvals.mode is 'x'"),
        (r#"echo 'x: 1' >> "$1"; exit 1"#, "the editor ended with"),
        (
            r#"echo 'x: 1' >> "$1"; echo '# theirs' >> "$HERMES_HOME/config.yaml""#,
            "has changed since",
        ),
    ] {
        let home = Home::new();
        home.write(YAML, "a: 1\n");
        assert_has(edit(&home, script).exits(1).stderr, cause);
        assert!(!home.read(YAML).contains('x') && copies(&home)[0].contains('x'), "{script}");
    }
}
