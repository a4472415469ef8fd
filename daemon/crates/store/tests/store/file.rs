//! The database as a file.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::rig::*;

#[tokio::test]
async fn a_backup_is_private_whole_and_never_overwrites() {
    for mode in [JournalMode::Wal, JournalMode::Delete] {
        let (home, restored) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        let store = Sqlite::open(home.path(), mode).await.unwrap();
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
        let restored = Sqlite::open(restored.path(), mode).await.unwrap();
        assert_eq!(texts(&restored, "s").await, ["kept"]);
        assert_eq!(found(&restored, SearchScope::Key(None), "kept").await, ["s"]);
    }
}

#[tokio::test]
async fn a_damaged_foreign_or_newer_database_is_refused_and_left_alone() {
    let (home, store) = open_sqlite().await;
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
        let error = Sqlite::open(home.path(), JournalMode::Auto).await.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
        assert!(fs::read(&path).unwrap() == bytes, "{expected}");
    }
}

#[tokio::test]
async fn a_database_or_log_deleted_while_open_is_noticed() {
    for name in ["hermesd.db", "hermesd.db-wal"] {
        let (home, store) = open_sqlite().await;
        store.check().await.unwrap();
        fs::remove_file(home.path().join(name)).unwrap();
        assert_eq!(store.check().await, Err(StoreError::Replaced), "{name}");
    }
}

#[tokio::test]
async fn a_database_may_be_a_link_and_may_change_its_journal() {
    let (elsewhere, store) = open_sqlite().await;
    say(&store, "s", None, &["kept"]).await;
    store.close().await;
    let home = TempDir::new().unwrap();
    std::os::unix::fs::symlink(elsewhere.path().join(FILE_NAME), home.path().join(FILE_NAME))
        .unwrap();
    for mode in [JournalMode::Delete, JournalMode::Wal] {
        let store = Sqlite::open(home.path(), mode).await.unwrap();
        store.check().await.unwrap();
        assert_eq!(texts(&store, "s").await, ["kept"]);
        store.close().await;
    }
}

fn size_on_disk(home: &TempDir) -> u64 {
    fs::read_dir(home.path()).unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum()
}

#[tokio::test]
async fn deleted_space_goes_back_to_the_disk() {
    let (unused, store) = open_sqlite().await;
    store.close().await;
    let empty = size_on_disk(&unused);
    let (home, store) = open_sqlite().await;
    say(&store, "s", None, &[&"x".repeat(1 << 20)]).await;
    store.delete_session(OWNER, "s").await.unwrap();
    store.reclaim().await.unwrap();
    assert!(size_on_disk(&home) < empty + (96 << 10), "with the log, and before it is closed");
    store.close().await;
    assert!(fs::metadata(home.path().join(FILE_NAME)).unwrap().len() < empty + (32 << 10));
}

#[tokio::test]
async fn equal_text_is_stored_once_and_lasts_as_long_as_any_session_has_it() {
    let (home, store) = open_sqlite().await;
    let long = "long ".repeat(40_000);
    for number in 0..20 {
        let id = format!("s{number}");
        say(&store, &id, None, &[&long]).await;
        let step =
            Step { session_state: [("k".into(), long.as_str().into())].into(), ..Step::default() };
        write(&store, &id, Commit { step: Some(step), ..Commit::default() }).await;
    }
    for number in 0..19 {
        store.delete_session(OWNER, &format!("s{number}")).await.unwrap();
    }
    assert!(texts(&store, "s19").await == [long.as_str()]);
    assert!(store.session_state(OWNER, "s19", "k").await.unwrap().unwrap() == long.as_str());
    store.close().await;
    assert!(size_on_disk(&home) < 4 * long.len() as u64, "{}", size_on_disk(&home));
}

#[tokio::test]
async fn another_programs_write_lock_holds_up_no_read_and_no_check() {
    let (home, store) = open_sqlite().await;
    say(&store, "s", None, &["kept"]).await;
    let other = rusqlite::Connection::open(home.path().join(FILE_NAME)).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    let (written, ()) =
        tokio::join!(store.create_session(OWNER, Session::new("t", "cli"), None), async {
            assert_eq!(store.check().await, Err(StoreError::Locked));
            assert!(store.session(OWNER, SessionName::Id("s".into())).await.unwrap().is_some());
            other.execute_batch("ROLLBACK").unwrap();
        });
    written.unwrap();
    store.check().await.unwrap();
}
