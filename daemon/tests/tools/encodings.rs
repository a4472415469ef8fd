//! Files that are not UTF-8.

use serde_json::json;

use super::{Agent, assert_refused};

#[test]
fn legacy_encodings_are_read_searched_and_kept() {
    let agent = Agent::start();
    let cases: [(&str, &str, &[u8]); 3] = [
        ("GBK", "请重启服务，然后检查日志。", b"\xC7\xEB\xD6\xD8\xC6\xF4\xB7\xFE\xCE\xF1\xA3\xAC\xC8\xBB\xBA\xF3\xBC\xEC\xB2\xE9\xC8\xD5\xD6\xBE\xA1\xA3"),
        ("Shift_JIS", "サーバーを再起動してください。", b"\x83T\x81[\x83o\x81[\x82\xF0\x8D\xC4\x8BN\x93\xAE\x82\xB5\x82\xC4\x82\xAD\x82\xBE\x82\xB3\x82\xA2\x81B"),
        ("windows-1251", "Перезапустите сервер.", b"\xCF\xE5\xF0\xE5\xE7\xE0\xEF\xF3\xF1\xF2\xE8\xF2\xE5 \xF1\xE5\xF0\xE2\xE5\xF0."),
    ];
    for (name, text, bytes) in cases {
        agent.put("f", [bytes, b"\nold\n"].concat());
        agent.put("g", bytes);
        let word: String = text.chars().take(3).collect();
        let [read, found, patched, written] = agent.chat(
            &[],
            [
                ("read_file", json!({"path": "f"})),
                ("search_files", json!({"pattern": word, "path": "f"})),
                ("patch", json!({"path": "f", "old_string": "old", "new_string": text})),
                ("write_file", json!({"path": "g", "content": format!("{text}!")})),
            ],
        );
        assert_eq!(read["content"], format!("1|{text}\n2|old"));
        assert!(read["encoding"].as_str().unwrap().starts_with(name), "{read}");
        assert_eq!(found["matches"][0]["content"], text);
        assert_eq!(agent.bytes("f"), [bytes, b"\n", bytes, b"\n"].concat(), "{patched}");
        assert_eq!(agent.bytes("g"), [bytes, b"!"].concat(), "{written}");
    }
}

#[test]
fn bytes_that_cannot_be_written_back_are_named_and_left_alone() {
    let agent = Agent::start();
    let log = b"caf\xC3\xA9 \xFF old";
    // Shift_JIS has two codes for the last sign, and writes the other one.
    let twofold = b"\x83T\x81[\x83o\x81[\x82\xF0\x8D\xC4\x8BN\x93\xAE\x82\xB5\x82\xC4\x82\xAD\x82\xBE\x82\xB3\x82\xA2\x81B\x87\x90 old";
    agent.put("log", log);
    agent.put("twofold", twofold);
    let [read, written, patched] = agent.chat(
        &[],
        [
            ("read_file", json!({"path": "log"})),
            ("write_file", json!({"path": "log", "content": "café \u{FFFD} new"})),
            ("patch", json!({"path": "twofold", "old_string": "old", "new_string": "new"})),
        ],
    );
    assert_eq!(read["content"], "1|café \u{FFFD} old");
    assert!(read["encoding"].as_str().unwrap().contains("U+FFFD"));
    assert_refused(&written, "could not be read");
    assert_refused(&patched, "iconv");
    assert_eq!((agent.bytes("log"), agent.bytes("twofold")), (log.to_vec(), twofold.to_vec()));
}
