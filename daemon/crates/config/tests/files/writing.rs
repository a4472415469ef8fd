//! Edits to config.yaml.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown, symlink};

use hermes_config::SetOptions;

use crate::home::{Closed, ENV, Home, YAML, assert_has, chmod, lines, mode, utf16};

const FORCE: SetOptions = SetOptions { force: true, env: false, append: false };

/// Each case is a file, `KEY=VALUE` to set or `KEY` to unset, and the file afterwards.
async fn check(cases: &[(&str, &str, &str)]) {
    let mut failures = Vec::new();
    for (before, edit, after) in cases {
        let home = Home::with(before, "").await;
        let result = match edit.split_once('=') {
            Some((key, value)) => home.profile.set(key, value, "tester").await,
            None => home.profile.unset(edit, "tester").await,
        };
        if result.is_err() || home.read(YAML) != *after {
            failures.push(format!(
                "{before:?} with {edit:?}: {:?}, {:?}",
                home.read(YAML),
                result.err()
            ));
        }
    }
    assert!(failures.is_empty(), "{}", lines(&failures));
}

#[tokio::test]
async fn values_are_coerced_by_declared_type_and_then_by_look() {
    check(&[
        ("", "approvals.mode=off", "approvals:\n  mode: 'off'\n"),
        ("", "model.default=090", "model:\n  default: '090'\n"),
        ("", "model.default=yes", "model:\n  default: 'yes'\n"),
        ("", "model.api_key=12345", "model:\n  api_key: '12345'\n"),
        ("", "agent.system_prompt=[be] brief", "agent:\n  system_prompt: '[be] brief'\n"),
        ("", "agent.verify_on_stop=false", "agent:\n  verify_on_stop: false\n"),
        ("", "a.b=off", "a:\n  b: false\n"),
        ("", "a=None", "a: null\n"),
        ("", "a=-5", "a: -5\n"),
        ("", "a=1e30", "a: 1.0e+30\n"),
        ("", "a=12:30", "a: '12:30'\n"),
        ("", r#"a=["x","y"]"#, "a:\n  - x\n  - 'y'\n"),
        ("", r#"a={"x":1}"#, "a:\n  x: 1\n"),
        ("", "a=- p\n- q", "a:\n  - p\n  - q\n"),
        ("", "a=[open", "a: '[open'\n"),
        ("", "a=two\nlines", "a: \"two\\nlines\"\n"),
    ])
    .await;
}

#[tokio::test]
async fn every_other_byte_stays() {
    let file = "# top\nbase: &b {x: 0755}  # why\nuse:\n  <<: *b\n  flag: off\n\n# next\nagent:\n    max_turns: 7 # few\n    url: ${U}\ntext: |\n  kept\n";
    check(&[
        (file, "agent.max_turns=10", &file.replace(": 7", ": 10")),
        (file, "agent.new=1", &file.replace("${U}\n", "${U}\n    new: 1\n")),
        (file, "agent.url", &file.replace("    url: ${U}\n", "")),
        (file, "use.x=2", &file.replace("off\n", "off\n  x: 2\n")),
        (file, "z.y=1", &format!("{file}z:\n  'y': 1\n")),
        ("# only a comment", "a=1", "# only a comment\na: 1\n"),
        ("{}\n", "a.b=1", "a:\n  b: 1\n"),
        ("---\n", "a=1", "---\na: 1\n"),
        ("a: 1", "b=2", "a: 1\nb: 2"),
        ("a: 1\r\n", "b.c=[1]", "a: 1\r\nb:\r\n  c:\r\n    - 1\r\n"),
        ("\u{feff}a: 1\n", "a=2", "\u{feff}a: 2\n"),
        ("a: # none yet\nb: 1\n", "a.x=1", "a: # none yet\n  x: 1\nb: 1\n"),
        ("a: null\n", "a.x=1", "a:\n  x: 1\n"),
        ("a: {x: 1}\n", "a.z=p,q", "a: {x: 1, z: 'p,q'}\n"),
        ("a: [\n  1,\n]\nb: 1\n", "b=2", "a: [\n  1,\n]\nb: 2\n"),
        ("a:\n  b: [\n1,\n2]\nc: 1\n", "c=2", "a:\n  b: [\n1,\n2]\nc: 2\n"),
        (
            "a: 1\n# about b\nb:\n  c: 1\n# about d\nd: 1\n",
            "b.c",
            "a: 1\n# about b\n# about d\nd: 1\n",
        ),
        ("a: 1\n", "a", "{}\n"),
        ("# mine\na: 1\n", "a", "# mine\n{}\n"),
        ("7: a\n", "7=b", "7: b\n"),
    ])
    .await;
}

#[tokio::test]
async fn lists_and_dotted_names_are_reached() {
    let list = "l:\n- x: 1 # first\n- x: 2\n  z: 3\n";
    check(&[
        (list, "l.1.x=9", &list.replace('2', "9")),
        (list, "l[1].x=9", &list.replace('2', "9")),
        (list, "l.-1.x=9", &list.replace('2', "9")),
        (list, "l.1", "l:\n- x: 1 # first\n"),
        ("l: [a]\n", "l.0", "l: []\n"),
        ("l:\n  - a\nb: 1\n", "l.0", "l: []\nb: 1\n"),
        ("m:\n  m-1.5:4b:\n    c: 1\n", "m.m-1.5:4b.c=2", "m:\n  m-1.5:4b:\n    c: 2\n"),
        ("m:\n  m-1.5:4b: 1\n  o: 2\n", "m.m-1.5:4b", "m:\n  o: 2\n"),
        ("", r"m.gpt-4\.1.c=5", "m:\n  gpt-4.1:\n    c: 5\n"),
    ])
    .await;
}

#[tokio::test]
async fn a_path_that_would_make_a_junk_key_is_refused() {
    let home = Home::with("custom_providers:\n- name: a\nm:\n  gpt-4.1: {}\n", "").await;
    for (key, cause) in [
        ("a..b", "Invalid config key"),
        ("custom_providers.1.name", "has no item '1'"),
        ("custom_providers.name", "has no item 'name'"),
        ("toolsets.0", "no list at 'toolsets'"),
        ("other[0]", "no list at 'other'"),
        ("m.gpt-4.5.c", r"'gpt-4\.5'"),
        ("providers.p.models.gpt-4.1.context_length", r"'\.'"),
        ("terminal.timeout.x", "must be a whole number"),
    ] {
        assert_has(home.refused(key, "5").await, cause);
    }
}

#[tokio::test]
async fn a_repeated_key_is_left_with_one_copy() {
    check(&[
        ("a: 1\nb: 0\na: 2\n", "a=3", "b: 0\na: 3\n"),
        ("a: 1\nb: 0\na: 2\n", "a=2", "b: 0\na: 2\n"),
        ("a: 1\nb: 0\na: 2\n", "a", "b: 0\n"),
        ("s:\n  a: 1\n  k: 1\ns:\n  a: 2\n", "s.a=3", "s:\n  k: 1\ns:\n  a: 3\n"),
        ("s:\n  a: 1\ns:\n  a: 2\n", "s.a=3", "s:\n  a: 3\n"),
    ])
    .await;
}

#[tokio::test]
async fn an_edit_does_not_spread_through_an_anchor() {
    let home = Home::with("a: &shared\n  x: 1\n  z: 1\nb: *shared\nc:\n  <<: *shared\n", "").await;
    assert_has(lines(&home.set("a.x", "2").await.notes), "anchor");
    assert_eq!(["a.x", "b.x", "c.x"].map(|key| home.get(key)), ["2", "1", "1"]);
    home.unset("c.z").await;
    assert_eq!(["a.z", "c"].map(|key| home.get(key)), ["1", "x: 1"]);
}

#[tokio::test]
async fn a_wrong_type_or_choice_is_refused_with_what_is_allowed() {
    let home = Home::with("", "").await;
    for (key, value, allowed) in [
        ("terminal.timeout", "abc", "a whole number, 1 or more"),
        ("terminal.timeout", "-5", "a whole number, 1 or more"),
        ("approvals.mode", "banana", "one of manual, smart, off"),
        ("terminal.backend", "daytona", "one of local, docker"),
        ("terminal.docker_volumes", "/a:/b", "a list of text"),
        ("terminal.docker_env", "[1]", "a map"),
        ("terminal", "{timeout: soon}", "a whole number"),
        ("web.backend", "bing", "one of auto, tavily"),
        ("platform_toolsets.cli", "web", "a list of text"),
        ("mcp_servers.files", "npx", "a map"),
        ("custom_providers", "[mine]", "'custom_providers.0' to 'mine': it must be a map"),
        ("API_SERVER_PORT", "70000", "from 0 to 65535"),
    ] {
        assert_has(home.refused(key, value).await, allowed);
    }
    home.set("terminal.timeout", "${LIMIT}").await;
}

#[tokio::test]
async fn model_and_sections_are_guarded() {
    check(&[
        ("", "model=m", "model: m\n"),
        ("model:\n  api_key: k\n", "model=m2", "model:\n  api_key: k\n  default: m2\n"),
        ("model: m2\n", "model.provider=custom", "model:\n  default: m2\n  provider: custom\n"),
        ("", "api_base=http://h/v1", "model:\n  base_url: http://h/v1\n"),
        ("max_turns: 3\nagent:\n  max_turns: 4\nb: 1\n", "agent.max_turns", "b: 1\n"),
    ])
    .await;
    let home = Home::with("agent:\n  max_turns: 4\nmodel:\n  default: m\n", "").await;
    assert_has(
        home.refused("agent", "x").await,
        "Cannot set 'agent' to a scalar: it is a section that holds max_turns",
    );
    assert_has(home.refused("terminal", "x").await, "--force");
    assert_has(lines(&home.set_with("model", "o", FORCE).await.warnings), "dropping 1 key");
    assert_has(home.read(YAML), "model: o\n");
}

#[tokio::test]
async fn append_adds_one_item_once() {
    let home = Home::with(
        "command_allowlist:\n  - ls # safe\n",
        "TERMINAL_DOCKER_VOLUMES='[\"/a:/b\"]'\n",
    )
    .await;
    for item in ["no", "no"] {
        home.profile.append_to_list("command_allowlist", item, "tester").await.unwrap();
    }
    assert_eq!(home.read(YAML), "command_allowlist:\n  - ls # safe\n  - 'no'\n");
    home.profile.append_to_list("terminal.docker_volumes", "/c:/d", "tester").await.unwrap();
    assert_eq!(home.get("terminal.docker_volumes"), "- /a:/b\n- /c:/d");
}

#[tokio::test]
async fn a_broken_file_is_never_written_over() {
    for (content, cause) in [
        (&b"model: m\ndeny: [rm*\n"[..], "invalid YAML"),
        (b"- a\n", "top level is a list"),
        (b"a: \xe9\n", "UTF-8"),
    ] {
        let home = Closed::new().file(YAML, content).file(ENV, "TERMINAL_TIMEOUT=1\n").open().await;
        assert_has(home.refused("agent.max_turns", "10").await, cause);
        assert!(home.profile.unset("terminal.timeout", "tester").await.is_err());
        assert_has(
            home.now().read("agent.max_turns", false).err().unwrap().to_string(),
            "config.yaml:",
        );
        assert_eq!(fs::read(home.path(YAML)).unwrap(), content);
    }
    let home = Closed::new().file("config.yaml/inside", "").open().await;
    assert_has(home.refused("a", "1").await, "cannot be read");
}

#[tokio::test]
async fn utf16_stays_utf16() {
    let home = Closed::new().file(YAML, utf16("a: é\r\n")).open().await;
    home.set("b", "2").await;
    assert_eq!(fs::read(home.path(YAML)).unwrap(), utf16("a: é\r\nb: 2\r\n"));
}

#[tokio::test]
async fn link_mode_and_owner_survive_and_new_files_are_private() {
    let closed = Closed::new().file("../real.yaml", "a: 1\n");
    let real = closed.path("../real.yaml");
    symlink("../real.yaml", closed.path(YAML)).unwrap();
    chmod(&real, 0o640);
    chmod(&closed.path(""), 0o750);
    // Only root can give a file away; for others the owner to keep is their own.
    let _ = chown(&real, Some(65534), Some(65534));
    let owner = || fs::metadata(&real).map(|file| (file.uid(), file.gid())).unwrap();
    let (home, before) = (closed.open().await, owner());
    home.set("terminal.timeout", "2").await;
    assert!(home.path(YAML).is_symlink());
    assert_has(home.read("../real.yaml"), "timeout: 2");
    assert_eq!(
        (mode(&real), mode(&home.path(ENV)), mode(&home.path("")), owner()),
        (0o640, 0o600, 0o750, before)
    );
    assert_has(lines(&home.set("model.api_key", "made-up-key").await.warnings), "mode 640");
}

#[tokio::test]
async fn a_read_only_file_is_a_clear_error_and_nothing_is_half_done() {
    let home = Home::with("a: 1\n", "B=1\n").await;
    chmod(&home.path(ENV), 0o444);
    assert_has(home.refused("terminal.timeout", "2").await, ".env: the file is read-only");
    assert_eq!(fs::read_dir(home.path("")).unwrap().count(), 2);
}

#[tokio::test]
async fn a_large_section_is_replaced_and_put_back_in_one_step() {
    let entries: String = (0..2000).map(|index| format!("  k{index}: {index}\n")).collect();
    let file = format!("# head\nbox:\n{entries}# tail\nlast: 1\n");
    let home = Home::with(&file, "").await;
    home.set("box", "{only: 1}").await;
    assert_eq!(home.read(YAML), file.replace(&entries, "  only: 1\n"));
    home.profile.undo(None, "tester").await.unwrap();
    assert_eq!(home.read(YAML), file);
}
