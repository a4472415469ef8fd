//! What the file tools hide and refuse.

use std::os::unix::fs::symlink;

use hermes_test_support::Home;
use serde_json::json;

use super::{Agent, MASK, SECRET, assert_refused};

#[test]
fn secrets_are_masked_before_a_line_or_a_page_is_cut() {
    let agent = Agent::with(Home::new(), "tool_output: {max_line_length: 12}\n");
    let body = "MadeUp0".repeat(9);
    agent.put("f", format!("key {SECRET}\n-----BEGIN PRIVATE KEY-----\n{body}\n{body}\n-----END PRIVATE KEY-----\nlast\n"));
    let results = agent.chat(
        &[],
        [
            ("read_file", json!({"path": "f", "offset": 4})),
            ("read_file", json!({"path": "f"})),
            ("search_files", json!({"pattern": "."})),
            (
                "patch",
                json!({"path": "f", "old_string": "key plain-made-up-valve", "new_string": "x"}),
            ),
            ("patch", json!({"path": "f", "old_string": "last", "new_string": "end"})),
        ],
    );
    assert!(results[0]["content"].as_str().unwrap().ends_with("\n6|last"), "{}", results[0]);
    assert_eq!(results[2]["total_count"], 6);
    assert_eq!(results[4]["success"], true);
    for result in results.map(|result| result.to_string()) {
        assert!(!result.contains("plain") && !result.contains("MadeUp"), "{result}");
    }
}

#[test]
fn a_mask_is_never_written_over_a_secret() {
    let agent = Agent::start();
    let original = format!("token: {SECRET}\nport: 1\n");
    agent.put("app.yaml", &original);
    let readded = format!("*** Delete File: app.yaml\n*** Add File: app.yaml\n+token: {MASK}");
    let [written, matched, inserted, swapped] = agent.chat(&[], [
        ("write_file", json!({"path": "app.yaml", "content": format!("token: {MASK}\nport: 2\n")})),
        ("patch", json!({"path": "app.yaml", "old_string": format!("{MASK}\nport: 1"), "new_string": format!("{MASK}\nport: 2")})),
        ("patch", json!({"path": "app.yaml", "old_string": "token:", "new_string": format!("token: {MASK} #")})),
        ("patch", json!({"patch": readded})),
    ]);
    for refused in [written, inserted, swapped] {
        assert_refused(&refused, "over a real secret");
    }
    assert_refused(&matched, "stands for a secret");
    assert_eq!(agent.text("app.yaml"), original);
    agent.call(
        "patch",
        json!({"path": "app.yaml", "old_string": "port: 1", "new_string": "port: 2"}),
    );
    assert_eq!(agent.text("app.yaml"), format!("token: {SECRET}\nport: 2\n"));
}

#[test]
fn ordinary_source_code_is_untouched() {
    let agent = Agent::start();
    let source =
        format!("client(api_key=api_key); MAX_TOKENS=100; password = getpass(); x = '{MASK}'");
    let [_, read] = agent.chat(
        &[],
        [
            ("write_file", json!({"path": "a.py", "content": source})),
            ("read_file", json!({"path": "a.py"})),
        ],
    );
    assert_eq!(read["content"], format!("1|{source}"));
    assert_eq!(agent.text("a.py"), source);
}

#[test]
fn guarded_files_are_refused_with_or_without_confinement() {
    for confine in ["auto", "\"off\""] {
        let agent = Agent::with(
            Home::new(),
            &format!("terminal: {{confine: {confine}}}\nskills: {{external_dirs: [~/team]}}\n"),
        );
        let config = agent.home.read("config.yaml");
        agent.put(".env", "DB=project-only\n");
        symlink(agent.home.path().join(".env"), agent.path("innocent")).unwrap();
        let reads = ["~/.hermes/.env", "innocent", "../.hermes/hermesd.db", ".env"];
        for result in agent.calls("read_file", reads.map(|path| json!({"path": path}))) {
            assert_refused(&result, "will not read");
        }
        let writes = [
            "~/.hermes/config.yaml",
            "innocent",
            "~/.hermes/skills/a/SKILL.md",
            "~/team/a/SKILL.md",
            "~/.hermes/skill-trust.json",
            "~/.ssh/config",
        ];
        for result in
            agent.calls("write_file", writes.map(|path| json!({"path": path, "content": "x"})))
        {
            assert_refused(&result, "will not change");
        }
        let found = agent.call(
            "search_files",
            json!({"pattern": "SERVICE_TOKEN|DB=", "path": "~", "file_glob": ".env"}),
        );
        assert_eq!(found["total_count"], 0);
        assert_eq!(agent.home.read("config.yaml"), config);
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn file_tools_see_what_a_confined_command_sees() {
    let agent = Agent::with(Home::new(), "terminal: {confine: required}\n");
    agent.home.write("other.txt", "hidden");
    agent.home.write("workspace/open.txt", "open");
    let [hidden, open] = agent.calls(
        "read_file",
        ["other.txt", "workspace/open.txt"]
            .map(|name| json!({"path": format!("~/.hermes/{name}")})),
    );
    assert_refused(&hidden, "does not exist");
    assert_eq!(open["content"], "1|open");
}

#[test]
fn a_safe_root_bounds_writes() {
    let agent = Agent::with(Home::new().env("HERMES_WRITE_SAFE_ROOT", "~/project/out"), "");
    let [inside, outside] = agent.calls(
        "write_file",
        ["out/a", "out/../a"].map(|path| json!({"path": path, "content": "x"})),
    );
    assert_eq!(inside["bytes_written"], 1);
    assert_refused(&outside, "HERMES_WRITE_SAFE_ROOT");
}
