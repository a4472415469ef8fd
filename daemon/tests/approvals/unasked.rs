//! Runs in which nobody is asked.

use hermes_test_support::Step;
use serde_json::json;

use super::{Rig, flagged};

#[test]
fn a_one_shot_chat_denies_at_once_and_yolo_covers_one_run() {
    let rig = Rig::new("");
    assert!(rig.one_shot(&[], Step::terminal(flagged("first"))).contains("BLOCKED:"));
    rig.one_shot(&["--yolo"], Step::terminal(flagged("second")));
    rig.one_shot(&["--continue"], Step::terminal(flagged("third")));
    rig.one_shot(&[], Step::terminal(format!("echo '{}' > quoted", flagged("x"))));
    assert_eq!(
        ["first", "second", "third", "quoted"].map(|marker| rig.made(marker)),
        [false, true, false, true]
    );
}

#[test]
fn each_setting_lets_a_one_shot_chat_through_or_not() {
    for (config, runs) in [
        ("approvals: {mode: off}", true),
        ("approvals: {mode: smart}", false),
        ("approvals: {mode: whatever}", false),
        ("approvals: {single_query_mode: approve}", true),
        ("approvals: {unattended_mode: approve}", false),
        ("command_allowlist: ['dd if=/dev/null *']", true),
        ("command_allowlist: [disk copy]", true),
    ] {
        let rig = Rig::new(config);
        rig.one_shot(&[], Step::terminal(flagged("marker")));
        assert_eq!(rig.made("marker"), runs, "{config}");
    }
}

#[test]
fn the_never_allowed_list_and_deny_patterns_hold_under_off_and_yolo() {
    let rig =
        Rig::new("approvals: {mode: off, deny: ['touch denied*']}\ncommand_allowlist: ['*']\n");
    rig.home.write_script(rig.home.project().join("mkfs.pretend"), "#!/bin/sh\ntouch formatted\n");
    assert!(rig.one_shot(&["--yolo"], Step::terminal("./mkfs.pretend")).contains("never allowed"));
    assert!(
        rig.one_shot(&["--yolo"], Step::terminal("sh -c 'tou\"\"ch denied'"))
            .contains("approvals.deny")
    );
    assert!(
        rig.home
            .ctl(["exec", "--yolo", "--", "touch denied"])
            .exits(125)
            .stderr
            .contains("BLOCKED:")
    );
    assert!(!rig.made("formatted") && !rig.made("denied"));
}

#[test]
#[ignore = "needs python3 and user namespaces"]
fn a_script_needs_approval_only_where_it_runs_unconfined() {
    for (confine, runs) in [("required", true), ("off", false)] {
        let rig = Rig::new(&format!("terminal: {{confine: {confine}}}\n"));
        let code = format!(
            "from hermes_tools import terminal\nopen('ran', 'w')\nprint(terminal('{}'))",
            flagged("inner")
        );
        let result = rig.one_shot(&[], Step::call("execute_code", json!({"code": code})));
        assert!(result.contains("BLOCKED:"), "{result}");
        assert_eq!((rig.made("ran"), rig.made("inner")), (runs, false), "{confine}");
    }
}
