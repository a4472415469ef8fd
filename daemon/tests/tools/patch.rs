//! `patch`.

use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};

use super::{Agent, assert_refused};

fn replace(path: &str, old: &str, new: &str) -> Value {
    json!({"path": path, "old_string": old, "new_string": new})
}

fn patch(body: &str) -> Value {
    json!({"mode": "patch", "patch": format!("*** Begin Patch\n{body}\n*** End Patch")})
}

#[test]
fn line_endings_bom_and_encoding_are_kept() {
    let agent = Agent::start();
    let cases: [(&[u8], &[u8]); 5] = [
        (b"\xEF\xBB\xBFa\r\nb\r\nc", b"\xEF\xBB\xBFa\r\n\xC3\xA9\r\nx\r\nc"),
        (b"z\na\r\nb\r\nc\n", b"z\na\r\n\xC3\xA9\r\nx\r\nc\n"),
        (b"\xFF\xFEa\0\n\0b\0", b"\xFF\xFEa\0\n\0\xE9\0\n\0x\0"),
        (b"\xFC\na\nb\n", b"\xFC\na\n\xE9\nx\n"),
        (b"\xC3\xBC\xFF\na\nb\n", b"\xC3\xBC\xFF\na\n\xC3\xA9\nx\n"),
    ];
    for (before, after) in cases {
        agent.put("one", before);
        agent.put("two", before);
        let results = agent.calls(
            "patch",
            [replace("one", "a\nb", "a\né\nx"), patch("*** Update File: two\n a\n-b\n+é\n+x")],
        );
        assert_eq!([agent.bytes("one"), agent.bytes("two")], [after, after], "{results:?}");
        assert!(results[0]["diff"].as_str().unwrap().contains("+é\n+x\n"));
    }
    agent.put("latin", b"\xFC a");
    assert_refused(&agent.call("patch", replace("latin", "a", "→")), "not UTF-8");
}

#[test]
fn a_replacement_must_be_certain() {
    let agent = Agent::start();
    agent.put("f", "let total = 1;\nlet count = 1;\n");
    let [twice, absent, empty, all] = agent.calls(
        "patch",
        [
            replace("f", "= 1", "= 2"),
            replace("f", "let totals = 1;", ""),
            replace("f", "", "x"),
            json!({"path": "f", "old_string": "= 1", "new_string": "= 3", "replace_all": true}),
        ],
    );
    assert_refused(&twice, "lines 1, 2");
    assert_refused(&absent, "1|let total = 1;");
    assert_refused(&empty, "non-empty old_string");
    assert_eq!(all["files_modified"], json!([agent.path("f")]));
    assert_eq!(agent.text("f"), "let total = 3;\nlet count = 3;\n");
}

#[test]
fn a_patch_of_many_files_applies_wholly_or_not_at_all() {
    let agent = Agent::start();
    agent.put("a", "1\n2\n");
    agent.put("old", "x");
    agent.home.write_script(agent.path("tool"), "run\n");
    let good = "*** Update File: a\n-1\n+one\n*** Update File: ./a\n-2\n+two\n*** Add File: new/b\n+b\n\
                *** Delete File: old\n*** Move File: tool -> bin/tool";
    for (last, reason) in [
        ("*** Update File: a\n-3", "hunk 1 does not match"),
        ("*** Update File: absent\n-3", "does not exist"),
        ("*** Add File: a\n+3", "already exists"),
        ("*** Add File: a/below\n+3", "project/a"),
    ] {
        assert_refused(&agent.call("patch", patch(&format!("{good}\n{last}"))), reason);
        assert_eq!(
            (agent.text("a").as_str(), agent.path("").read_dir().unwrap().count()),
            ("1\n2\n", 3)
        );
    }
    let result = agent.call("patch", patch(good));
    assert_eq!(result["files_created"], json!([agent.path("new/b"), agent.path("bin/tool")]));
    assert_eq!(result["files_deleted"], json!([agent.path("old"), agent.path("tool")]));
    assert_eq!(
        [agent.text("a"), agent.text("new/b"), agent.text("bin/tool")],
        ["one\ntwo\n", "b\n", "run\n"]
    );
    assert_eq!(agent.path("bin/tool").metadata().unwrap().mode() & 0o777, 0o700);
    assert!(!agent.path("old").exists() && !agent.path("tool").exists());
}
