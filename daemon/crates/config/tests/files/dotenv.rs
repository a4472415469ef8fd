//! Reading and editing `.env`.

use std::fs;

use crate::home::{Closed, ENV, Home, YAML, assert_has, chmod, lines, mode, utf16};

#[tokio::test]
async fn one_line_changes_and_no_stale_copy_stays() {
    for (before, after) in [
        ("# c\nB=1", "# c\nB=1\nA_TOKEN=x\n"),
        ("\u{feff}A_TOKEN=1\r\nB=1\r\n", "\u{feff}A_TOKEN=x\r\nB=1\r\n"),
        ("B=1\r\n", "B=1\r\nA_TOKEN=x\r\n"),
        ("A_TOKEN=one\nB=1\nexport A_TOKEN=two\n", "A_TOKEN=x\nB=1\n"),
        ("export A_TOKEN = 'old' # why\n", "export A_TOKEN=x # why\n"),
        ("A_TOKEN=\"two\nlines\"\nB=1\n", "A_TOKEN=x\nB=1\n"),
        ("A_TOKEN=\"old\"#why\n", "A_TOKEN=\"x\"#why\n"),
    ] {
        let home = Home::with("", before).await;
        home.set("A_TOKEN", "x").await;
        assert_eq!([home.read(ENV), home.get("A_TOKEN")], [after, "x"]);
    }
}

#[tokio::test]
async fn unset_removes_every_copy() {
    let home = Home::with("", "A_TOKEN=one\n# c\nexport A_TOKEN=\"t\nwo\"\nB=1").await;
    assert_eq!(home.get("A_TOKEN"), "t\nwo");
    home.unset("A_TOKEN").await;
    assert_eq!(home.read(ENV), "# c\nB=1");
    assert_eq!(
        home.profile.unset("A_TOKEN", "tester").await.unwrap_err().to_string(),
        "Config key not set: A_TOKEN"
    );
}

#[tokio::test]
async fn awkward_values_read_back_exactly() {
    let home = Home::with("", "").await;
    for value in ["pässword", r#"a b"c\d#e"#, "", " padded ", "it's $5", "`id`"] {
        home.set("SUDO_PASSWORD", value).await;
        assert_eq!(home.get("SUDO_PASSWORD"), value);
    }
    assert_has(
        lines(&home.set("A_TOKEN", "ab${NOPE}cd").await.warnings),
        "Python Hermes would read A_TOKEN differently",
    );
    assert_eq!(home.get("A_TOKEN"), "ab${NOPE}cd");
    assert_has(home.refused("A_TOKEN", "a\rb").await, "carriage return");
}

#[tokio::test]
async fn any_unicode_encoding_is_read_and_loading_rewrites_nothing() {
    let text = "A_TOKEN=one\r\n  B=2";
    let utf32 =
        format!("\u{feff}{text}").chars().flat_map(|next| u32::from(next).to_le_bytes()).collect();
    for bytes in [format!("\u{feff}{text}").into_bytes(), utf16(text), utf32] {
        let closed = Closed::new().file(ENV, &bytes).file(YAML, "x: ${A_TOKEN}\n");
        chmod(&closed.path(ENV), 0o640);
        let home = closed.open().await;
        home.config.reload().await;
        assert_eq!([home.get("A_TOKEN"), home.get("x"), home.get("B")], ["one", "one", "2"]);
        assert_eq!((fs::read(home.path(ENV)).unwrap(), mode(&home.path(ENV))), (bytes, 0o640));
        assert_eq!(fs::read_dir(home.path("")).unwrap().count(), 2);
    }
}

#[tokio::test]
async fn invalid_utf8_is_refused_by_name() {
    let home = Closed::new().file(ENV, b"A=1\nB=caf\xe9\n").open().await;
    assert_has(
        home.now().refuses_runs().unwrap().to_string(),
        ".env:2: this line is not valid UTF-8",
    );
    assert_has(home.refused("A_TOKEN", "x").await, ".env:2");
    home.set("agent.max_turns", "3").await;
}
