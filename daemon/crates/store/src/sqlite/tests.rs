use hermes_core::Principal;

use super::db::Db;
use super::{JournalMode, Sqlite};
use crate::{Session, SessionFilter, SessionName, SessionStore, StoreError, Upkeep};

const OWNER: &Principal = Principal::OWNER;

#[tokio::test]
async fn a_full_database_fails_writes_keeps_what_it_had_and_recovers() {
    let home = tempfile::tempdir().unwrap();
    let store = Sqlite::open(home.path(), JournalMode::Auto).await.unwrap();
    let limit = |pages: u32| {
        store.read(move |db: &Db| {
            db.all(&format!("PRAGMA max_page_count = {pages}"), [], |_| Ok(()))
        })
    };
    let add = |id, bytes| {
        let session = Session { system_prompt: Some("x".repeat(bytes)), ..Session::new(id, "cli") };
        store.write(move |db| db.insert_session(OWNER, &session, None))
    };
    add("before", 1).await.unwrap();

    limit(1).await.unwrap();
    let both = tokio::join!(add("a", 1 << 20), add("b", 1 << 20));
    assert_eq!(both, (Err(StoreError::Full), Err(StoreError::Full)));
    assert!(store.session(OWNER, SessionName::Id("before".into())).await.unwrap().is_some());

    limit(1 << 20).await.unwrap();
    add("a", 1 << 20).await.unwrap();
    store.check().await.unwrap();
}

#[tokio::test]
async fn a_failed_or_panicking_write_undoes_only_itself() {
    let home = tempfile::tempdir().unwrap();
    let store = Sqlite::open(home.path(), JournalMode::Auto).await.unwrap();
    let write = |id: &'static str| {
        store.write(move |db| {
            db.insert_session(OWNER, &Session::new(id, "cli"), None)?;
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
    let kept = store.sessions(OWNER, SessionFilter::default()).await.unwrap();
    assert_eq!(kept.iter().map(|session| session.id.as_str()).collect::<Vec<_>>(), ["b", "a"]);
}

#[tokio::test]
async fn a_long_read_ends_when_its_caller_gives_up() {
    let home = tempfile::tempdir().unwrap();
    let store = Sqlite::open(home.path(), JournalMode::Wal).await.unwrap();
    let (begun, has_begun) = tokio::sync::oneshot::channel();
    let endless = store.scan(|db| {
        let mut begun = Some(begun);
        let sql = "WITH RECURSIVE n(i) AS (VALUES (0) UNION ALL SELECT i + 1 FROM n)
                   SELECT i FROM n WHERE i < 2";
        db.all(sql, [], |_| Ok(begun.take().map(|begun| begun.send(()))))
    });
    tokio::select! {
        _ = endless => panic!("the query ended"),
        _ = has_begun => {}
    }
    // It needs the same connection.
    assert_eq!(store.sessions(OWNER, SessionFilter::default()).await, Ok(Vec::new()));
}
