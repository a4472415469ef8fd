//! `read_file`, `write_file` and `search_files`.

use std::os::unix::fs::{MetadataExt, PermissionsExt};

use hermes_test_support::Home;
use serde_json::json;

use super::{Agent, assert_refused};

#[test]
fn a_file_is_read_in_numbered_pages() {
    let agent =
        Agent::with(Home::new(), "file_read_max_chars: 30\ntool_output: {max_line_length: 5}\n");
    agent.put("notes.txt", "\u{FEFF}one\r\ntwo\r\néééééé\r\nfour\r\nfive");
    agent.put("logo.png", b"\x89PNG\0");
    let [first, rest, past, image, missing, directory, device] = agent.calls(
        "read_file",
        [
            json!({"path": "notes.txt", "limit": 2}),
            json!({"path": "~/project/notes.txt", "offset": 3}),
            json!({"path": "notes.txt", "offset": u64::MAX}),
            json!({"path": "logo.png"}),
            json!({"path": "note.txt"}),
            json!({"path": "."}),
            json!({"path": "/dev/zero"}),
        ],
    );
    assert_eq!(
        first,
        json!({
            "content": "1|one\n2|two", "total_lines": 5, "file_size": 37, "truncated": true,
            "next_offset": 3, "is_binary": false, "is_image": false,
        })
    );
    assert_eq!(
        (&rest["content"], &rest["next_offset"]),
        (&json!("3|ééééé… [line cut]\n4|four"), &json!(5))
    );
    assert!(past["hint"].as_str().unwrap().contains("past the last line"));
    assert!(image["is_binary"] == true && image["is_image"] == true);
    assert_eq!(missing["similar_files"], json!([agent.path("notes.txt")]));
    assert_refused(&directory, "is a directory");
    assert_refused(&device, "is a device");
}

#[test]
fn a_file_too_large_to_patch_can_still_be_read() {
    let agent = Agent::start();
    agent.put(
        "big.log",
        (1..=9000).map(|n| format!("{n}{}\n", " ".repeat(1000))).collect::<String>(),
    );
    let [read, patched] = agent.chat(
        &[],
        [
            ("read_file", json!({"path": "big.log", "offset": 8999, "limit": 1})),
            ("patch", json!({"path": "big.log", "old_string": "8999", "new_string": "x"})),
        ],
    );
    assert_eq!(read["content"].as_str().unwrap().trim(), "8999|8999");
    assert_eq!((&read["total_lines"], &read["next_offset"]), (&json!(9000), &json!(9000)));
    assert_refused(&patched, "over 8 MiB");
}

#[test]
fn an_ordinary_user_writes_files_and_keeps_their_form() {
    let agent = Agent::with(Home::of_ordinary_user(), "");
    let script = agent.home.write_script(agent.path("run.bat"), "\u{FEFF}old\r\n");
    let frozen = agent.put("frozen", "old");
    std::fs::set_permissions(&frozen, PermissionsExt::from_mode(0o400)).unwrap();
    let [new, rewritten, refused, directory] = agent.calls(
        "write_file",
        [
            json!({"path": "a/b/data.json", "content": "{\"é\": }"}),
            json!({"path": "run.bat", "content": "a\nb\n"}),
            json!({"path": "frozen", "content": "new"}),
            json!({"path": "a", "content": ""}),
        ],
    );
    assert_eq!((&new["bytes_written"], &new["dirs_created"]), (&json!(8), &json!(true)));
    assert_eq!(
        (&new["resolved_path"], &new["lint"]["status"]),
        (&json!(agent.path("a/b/data.json")), &json!("error"))
    );
    assert_eq!(rewritten["dirs_created"], false);
    assert_eq!(
        (agent.text("run.bat").as_str(), script.metadata().unwrap().mode() & 0o777),
        ("\u{FEFF}a\r\nb\r\n", 0o700)
    );
    assert_refused(&refused, "read-only");
    assert_refused(&directory, "is a directory");
}

#[test]
fn file_tools_follow_the_terminal_and_outlive_an_upgrade() {
    let home = Home::new();
    let copy = home.path().join("hermesd");
    home.write("config.yaml", "");
    hermes_test_support::run(
        std::process::Command::new("cp").arg(hermes_test_support::program("hermesd")).arg(&copy),
        b"",
    )
    .ok();
    let mut agent = Agent::with(home, "");
    agent.daemon.stop();
    // The binary is in the Hermes home, which commands cannot see, and then it is gone.
    let mut command = std::process::Command::new(&copy);
    let usual = agent.home.command("hermesd");
    command.env_clear().envs(usual.get_envs().filter_map(|(name, value)| Some((name, value?))));
    agent.daemon = hermes_test_support::Daemon::start(command);
    std::fs::remove_file(copy).unwrap();
    agent.put("sub/a", "inside");
    let [_, read] = agent.chat(
        &[],
        [("terminal", json!({"command": "cd sub"})), ("read_file", json!({"path": "a"}))],
    );
    assert_eq!(read["content"], "1|inside");
}

#[test]
fn searches_come_in_pages() {
    let agent = Agent::start();
    agent.put("a.py", "x\nhit 1\ny\nz\nw\nhit 2\n");
    agent.put("src/b.rs", "hit 3\n");
    let [first, second, counts, names, found, bad, missing] = agent.calls("search_files", [
        json!({"pattern": r"hit \d", "limit": 1, "context": 1}),
        json!({"pattern": "hit", "offset": 2}),
        json!({"pattern": "hit", "output_mode": "count"}),
        json!({"pattern": "hit", "output_mode": "files_only", "file_glob": "*.rs", "path": "src"}),
        json!({"pattern": "b.r", "target": "files"}),
        json!({"pattern": "hit("}),
        json!({"pattern": "hit", "path": "nowhere"}),
    ]);
    assert_eq!(
        first,
        json!({"total_count": 3, "truncated": true, "next_offset": 1, "matches": [
            {"path": "a.py", "line": 1, "content": "x", "context": true},
            {"path": "a.py", "line": 2, "content": "hit 1"},
            {"path": "a.py", "line": 3, "content": "y", "context": true},
        ]})
    );
    assert_eq!(
        second,
        json!({"total_count": 3, "matches": [{"path": "src/b.rs", "line": 1, "content": "hit 3"}]})
    );
    assert_eq!(counts, json!({"total_count": 3, "counts": {"a.py": 2, "src/b.rs": 1}}));
    assert_eq!(names, json!({"total_count": 1, "files": ["src/b.rs"]}));
    assert_eq!(found, names);
    assert_refused(&bad, "not valid");
    assert_refused(&missing, "does not exist");
}
