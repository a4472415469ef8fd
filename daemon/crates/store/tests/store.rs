//! The store against real files.
#![expect(clippy::unwrap_used, reason = "tests fail by panicking")]

use std::fs;
use std::os::unix::fs::PermissionsExt;

use hermes_store::*;
use serde_json::json;
use tempfile::TempDir;

async fn open() -> (TempDir, Store) {
    let home = TempDir::new().unwrap();
    let store = Store::open(home.path(), JournalMode::Auto).await.unwrap();
    (home, store)
}

fn message(text: &str) -> NewMessage {
    NewMessage { role: "user".into(), text: text.into(), body: json!({"text": text}) }
}

async fn say(store: &Store, id: &str, key: Option<&str>, texts: &[&str]) -> Vec<i64> {
    let session = Session { key: key.map(Into::into), ..Session::new(id, "cli") };
    let create = move |db: &Db| match db.session(&session.id)? {
        Some(_) => Ok(()),
        None => db.insert_session(&session),
    };
    store.write(create).await.unwrap();
    store
        .append_messages(id, "run", texts.iter().map(|text| message(text)).collect())
        .await
        .unwrap()
}

async fn texts(store: &Store, id: &str) -> Vec<String> {
    store.history(id).await.unwrap().into_iter().map(|message| message.text).collect()
}

async fn found(store: &Store, scope: SearchScope, text: &str) -> Vec<String> {
    let query = SearchQuery {
        text: text.into(),
        order: SearchOrder::Oldest,
        limit: 9,
        ..Default::default()
    };
    store.search(scope, query).await.unwrap().into_iter().map(|hit| hit.session_id).collect()
}

#[tokio::test]
async fn summaries_take_the_place_of_what_they_hide_twice_over() {
    let (_home, store) = open().await;
    let ids = say(&store, "s", None, &["a", "b", "c", "d", "e"]).await;
    let first = store.compact("s", ids[1]..=ids[2], message("bc")).await.unwrap();
    assert_eq!(texts(&store, "s").await, ["a", "bc", "d", "e"]);
    store.compact("s", first..=ids[3], message("bcd")).await.unwrap();
    assert_eq!(texts(&store, "s").await, ["a", "bcd", "e"]);

    let page = MessagePage { include_compacted: true, ..Default::default() };
    let all = store.read(move |db| db.messages("s", page)).await.unwrap();
    assert_eq!(
        all.iter().map(|m| m.text.as_str()).collect::<Vec<_>>(),
        ["a", "b", "c", "bc", "d", "bcd", "e"]
    );

    say(&store, "copy", None, &[]).await;
    store.write(move |db| db.copy_messages("s", "copy", Some(ids[3]))).await.unwrap();
    assert_eq!(
        texts(&store, "copy").await,
        ["a", "b", "c", "d"],
        "a copy of the past predates the summaries"
    );
}

#[tokio::test]
async fn a_copy_of_the_past_predates_a_replacement_whatever_was_deleted_since() {
    let (_home, store) = open().await;
    say(&store, "s", None, &["old"]).await;
    let then = say(&store, "other", None, &["x", "y"]).await.pop();
    store.write(|db| db.delete_session("other")).await.unwrap();
    store.write(|db| db.hide_messages("s")).await.unwrap();
    say(&store, "s", None, &["new"]).await;

    say(&store, "copy", None, &[]).await;
    store.write(move |db| db.copy_messages("s", "copy", then)).await.unwrap();
    assert_eq!(texts(&store, "copy").await, ["old"]);
}

#[tokio::test]
async fn a_failed_or_panicking_write_undoes_only_itself() {
    let (_home, store) = open().await;
    let write = |id: &'static str| {
        store.write(move |db| {
            db.insert_session(&Session::new(id, "cli"))?;
            assert_ne!(id, "panics");
            if id == "fails" { Err(StoreError::Query("no".into())) } else { Ok(()) }
        })
    };
    // Holds the writer until the others are queued, so that they share one transaction.
    let (release, held) = std::sync::mpsc::sync_channel(1);
    let hold = store.read(move |_| held.recv().map_err(|_| StoreError::Closed));
    let outcomes =
        tokio::join!(hold, write("a"), write("fails"), write("panics"), write("b"), async {
            release.send(())
        });
    assert!(outcomes.1.is_ok() && outcomes.2.is_err() && outcomes.3.is_err() && outcomes.4.is_ok());
    assert!(write("fails").await.is_err());
    let kept = store.scan(|db| db.sessions(&SessionFilter::default())).await.unwrap();
    assert_eq!(kept.iter().map(|session| session.id.as_str()).collect::<Vec<_>>(), ["b", "a"]);
}

#[tokio::test]
async fn search_keeps_to_its_scope_and_takes_any_text() {
    let (home, store) = open().await;
    say(&store, "ann", Some("ann"), &["deploying the café site", "port 8080"]).await;
    say(&store, "bob", Some("bob"), &["deploy notes"]).await;
    let filler = vec!["filler"; 450];
    say(&store, "cli", None, &filler).await;
    say(&store, "cli", None, &["deploy my-app", "我们明天部署网站"]).await;
    let ann = || SearchScope::Key(Some("ann".into()));
    for query in ["deploy", "cafe", "\"café site\"", "depl*", "nothing OR 8080", "site NOT bread"]
    {
        assert_eq!(found(&store, ann(), query).await, ["ann"], "{query}");
    }
    for query in ["notes", "\"site café\"", "", "\"", "OR", "text:(", "a\0b", "* ^ NEAR(", "部署"]
    {
        assert_eq!(found(&store, ann(), query).await, [""; 0], "{query}");
    }
    assert_eq!(found(&store, SearchScope::Session("bob".into()), "deploy").await, ["bob"]);
    for query in ["deploy", "my-app", "部署"] {
        assert_eq!(found(&store, SearchScope::Key(None), query).await, ["cli"], "{query}");
    }

    say(&store, "ann", None, &["not indexed yet"]).await;
    assert!(store.write(|db| db.delete_session("ann")).await.unwrap());
    assert_eq!(found(&store, ann(), "deploy").await, [""; 0]);
    let outside = rusqlite::Connection::open(home.path().join(FILE_NAME)).unwrap();
    assert_eq!(
        outside.query_row("PRAGMA integrity_check", [], |row| row.get(0)),
        Ok("ok".to_owned())
    );
}

#[tokio::test]
async fn a_backup_is_private_whole_and_never_overwrites() {
    for mode in [JournalMode::Wal, JournalMode::Delete] {
        let (home, restored) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        let store = Store::open(home.path(), mode).await.unwrap();
        say(&store, "s", None, &["kept"]).await;
        assert_eq!(home.path().join("hermesd.db-wal").exists(), mode == JournalMode::Wal);
        let copy = restored.path().join(FILE_NAME);
        store.backup(copy.clone()).await.unwrap();
        assert!(store.backup(copy.clone()).await.is_err());
        for file in
            fs::read_dir(home.path()).unwrap().map(|entry| entry.unwrap().path()).chain([copy])
        {
            assert_eq!(
                fs::metadata(&file).unwrap().permissions().mode() & 0o777,
                0o600,
                "{file:?}"
            );
        }
        let restored = Store::open(restored.path(), mode).await.unwrap();
        assert_eq!(texts(&restored, "s").await, ["kept"]);
        assert_eq!(found(&restored, SearchScope::Key(None), "kept").await, ["s"]);
    }
}

#[tokio::test]
async fn a_damaged_foreign_or_newer_database_is_refused_and_left_alone() {
    let (home, store) = open().await;
    say(&store, "s", None, &["kept"]).await;
    store.close().await;
    let path = home.path().join(FILE_NAME);
    assert_eq!(fs::read_dir(home.path()).unwrap().count(), 1, "closing leaves one file");
    let sound = fs::read(&path).unwrap();
    let with = |offset: usize, byte: u8| {
        let mut bytes = sound.clone();
        bytes[offset] = byte;
        bytes
    };
    // SQLite's header has the user version at 60..64 and the application id at 68..72.
    let cases = [
        (with(0, b'x'), "is damaged"),
        (sound[..sound.len() / 2].to_vec(), "is damaged"),
        (with(68, 0), "another program's"),
        (with(63, 99), "newer hermesd (format 99"),
    ];
    for (bytes, expected) in cases {
        fs::write(&path, &bytes).unwrap();
        let error = Store::open(home.path(), JournalMode::Auto).await.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
        assert!(fs::read(&path).unwrap() == bytes, "{expected}");
    }
}

#[tokio::test]
async fn a_database_or_log_deleted_while_open_is_noticed() {
    for name in ["hermesd.db", "hermesd.db-wal"] {
        let (home, store) = open().await;
        store.check().await.unwrap();
        fs::remove_file(home.path().join(name)).unwrap();
        assert_eq!(store.check().await, Err(StoreError::Replaced), "{name}");
    }
}

#[tokio::test]
async fn a_database_may_be_a_link_and_may_change_its_journal() {
    let (elsewhere, store) = open().await;
    say(&store, "s", None, &["kept"]).await;
    store.close().await;
    let home = TempDir::new().unwrap();
    std::os::unix::fs::symlink(elsewhere.path().join(FILE_NAME), home.path().join(FILE_NAME))
        .unwrap();
    for mode in [JournalMode::Delete, JournalMode::Wal] {
        let store = Store::open(home.path(), mode).await.unwrap();
        store.check().await.unwrap();
        assert_eq!(texts(&store, "s").await, ["kept"]);
        store.close().await;
    }
}

#[tokio::test]
async fn deleted_space_goes_back_to_the_disk() {
    let (home, store) = open().await;
    say(&store, "s", None, &[&"x".repeat(1 << 20)]).await;
    store.write(|db| db.delete_session("s")).await.unwrap();
    assert_eq!(store.write(|db| db.shrink(100)).await.unwrap(), 100);
    assert!(store.write(|db| db.shrink(1000)).await.unwrap() < 1000);
    store.close().await;
    assert!(fs::metadata(home.path().join(FILE_NAME)).unwrap().len() < 256 << 10);
}
