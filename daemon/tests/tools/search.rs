//! The size of `search_files` results, and patterns that find nothing as they are written.

use serde_json::json;

use super::{Agent, assert_refused};

#[test]
fn many_lines_come_grouped_by_file() {
    let agent = Agent::start();
    agent.put("a.py", "x\nhit 1\ny\nz\nw\nhit 2\n");
    agent.put("src/b.rs", "hit 3\n");
    let text = "a.py\n1-x\n2:hit 1\n3-y\n5-w\n6:hit 2\n\nsrc/b.rs\n1:hit 3";
    assert_eq!(
        agent.call("search_files", json!({"pattern": "hit", "context": 1})),
        json!({"total_count": 3, "matches_text": text})
    );
}

#[test]
#[ignore = "needs python3"]
fn a_script_gets_records_however_many_there_are() {
    let agent = Agent::start();
    agent.put("a", "hit\n".repeat(9));
    let code =
        "from hermes_tools import search_files\nprint(search_files('hit')['matches'][8]['line'])";
    let [result] = agent.chat(&["--yolo"], [("execute_code", json!({"code": code}))]);
    assert_eq!(result["output"], "9\n", "{result}");
}

#[test]
fn a_regex_for_a_glob_finds_its_files() {
    let agent = Agent::start();
    for name in ["a.md", "docs/b.md", "c.py", ".hidden.md"] {
        agent.put(name, "text");
    }
    let results = agent.calls(
        "search_files",
        [
            json!({"pattern": r".*\.md$", "target": "files"}),
            json!({"pattern": r".*\.md", "target": "files"}),
            json!({"pattern": "^(a|b)", "target": "files"}),
            json!({"pattern": "text", "file_glob": r"\.md$", "output_mode": "files_only"}),
        ],
    );
    for result in results {
        assert_eq!(result["files"], json!(["a.md", "docs/b.md"]), "{result}");
    }
}

#[test]
fn an_empty_result_says_why() {
    let agent = Agent::start();
    agent.put("test_a.py", "call(x)\n");
    agent.put(".env", "A=1\n");
    let cases = [
        (json!({"pattern": "test_*.py"}), "not a glob"),
        (json!({"pattern": r"call\|other"}), "literal bar"),
        (json!({"pattern": "call(x)"}), "is a regex"),
        (json!({"pattern": "call", "file_glob": "*.py,*.rs"}), "*.{c,h}"),
        (json!({"pattern": ".py", "target": "files"}), "No file matches"),
        (json!({"pattern": "A=", "file_glob": ".env"}), "secrets"),
        (json!({"pattern": "A="}), "Hidden"),
        (json!({"pattern": "call", "offset": 5}), "past the last"),
    ];
    let results = agent.calls("search_files", cases.clone().map(|(arguments, _)| arguments));
    for (result, (_, reason)) in results.iter().zip(cases) {
        assert!(result["hint"].as_str().is_some_and(|hint| hint.contains(reason)), "{result}");
    }
    assert_refused(&agent.call("search_files", json!({"pattern": "*.py"})), "not a glob");
}
