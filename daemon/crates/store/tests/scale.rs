//! With 100,000 runs and sessions stored, a query reads what it needs and no table or index whole.
#![expect(clippy::unwrap_used, reason = "tests fail by panicking")]

use hermes_store::*;
use serde_json::json;

/// Run and session N were active at time N. The older half of the runs have idempotency keys and
/// share a session, and only the first session is from hermesctl.
const FILL: &str = "
    PRAGMA journal_mode = OFF; PRAGMA foreign_keys = OFF; PRAGMA cache_size = -100000;
    CREATE TEMP TABLE numbers AS
      WITH RECURSIVE counted(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM counted LIMIT 100000)
      SELECT n, printf('%06d', n) AS id FROM counted;
    INSERT INTO sessions (id, key, source, started_at, last_active, answered_digest)
      SELECT 's' || id, iif(n > 1, 'k'), iif(n > 1, 'api', 'cli'), n, n, CAST(id AS BLOB) FROM numbers;
    INSERT INTO runs (id, session_id, status, created_at, finished_at, idempotency_key, detail)
      SELECT 'r' || id, iif(n < 50000, 's000002', 's' || id), 'completed', n, n, iif(n < 50000, id), '{}'
      FROM numbers;
    INSERT INTO events SELECT n, 0, n, '{}' FROM numbers;
    INSERT INTO messages (session_id, run_id, role, timestamp, text, body)
      SELECT 's' || id, 'r' || id, 'user', n, '', '{}' FROM numbers;
    INSERT INTO session_state SELECT 's' || id, 'k', '1' FROM numbers;";

/// A third of the smallest index that a query could walk instead.
const MOST_BYTES: u64 = 256 << 10;

fn bytes_read_by_this_thread() -> u64 {
    let figures = std::fs::read_to_string("/proc/thread-self/io").unwrap();
    figures.lines().find_map(|line| line.strip_prefix("rchar: ")).unwrap().parse().unwrap()
}

fn sessions(db: &Db, change: fn(&mut SessionFilter)) -> Result<()> {
    let mut filter = SessionFilter::default();
    change(&mut filter);
    db.sessions(&filter).map(drop)
}

fn runs(db: &Db, session_id: Option<&str>) -> Result<()> {
    db.runs(&RunFilter { session_id: session_id.map(Into::into), limit: 20 }).map(drop)
}

/// Each query with its own text.
macro_rules! queries {
    ($db:ident: $($query:expr),* $(,)?) => {
        [$((stringify!($query), (|$db| $query.map(drop)) as fn(&Db) -> Result<()>)),*]
    };
}

#[tokio::test]
async fn no_everyday_query_grows_with_the_database() {
    let home = tempfile::tempdir().unwrap();
    let open = async || Store::open(home.path(), JournalMode::Wal).await.unwrap();
    open().await.close().await;
    rusqlite::Connection::open(home.path().join(FILE_NAME)).unwrap().execute_batch(FILL).unwrap();

    let queries = queries![db:
        db.unfinished_runs(),
        db.has_unfinished_run("s000002"),
        db.run("r070000"),
        db.run_with_key("000007"),
        db.run_ids_with_prefix("r07", 2),
        runs(db, None),
        runs(db, Some("s000002")),
        runs(db, Some("s060000")),
        db.finish_run("r070000", "failed", 1.0, &json!({})),
        db.append_events("r070000", &[EventRecord { seq: 1, timestamp: 1.0, body: "{}".into() }]),
        db.events("r070000", 0, 1000),
        db.last_event_seq("r070000"),
        db.session_titled("none"),
        db.sessions_with_prefix("s07", 2),
        db.idle_sessions_with_digest(b"070000", Some("k")),
        db.idle_sessions_with_digest(b"000002", Some("k")),
        sessions(db, |_| ()),
        sessions(db, |filter| filter.source = Some("cli".into())),
        sessions(db, |filter| filter.title = Some("none".into())),
        sessions(db, |filter| filter.key = Some(None)),
        sessions(db, |filter| filter.key = Some(Some("k".into()))),
        db.session_state("s070000", "k"),
        db.messages("s070000", MessagePage::default()),
        db.messages_of_run("s070000", "r070000"),
        db.copy_messages("s070000", "s070001", None),
        db.copy_session_state("none", "s070001"),
        db.hide_messages("s070000"),
        db.delete_session("s070000"),
        db.first_run_end_from(1.0, false),
        db.first_run_end_from(60_000.0, true),
        db.delete_runs_before(60_000.0, false, 100),
        db.delete_runs_before(60_000.0, true, 100),
        db.empty_sessions_idle_since(90_000.0, "exec"),
        db.sessions_idle_since(100.0),
        db.first_session_activity_from(60_000.0),
    ];
    let mut greedy = Vec::new();
    for (text, query) in queries {
        // Opened anew, so that nothing is cached.
        let store = open().await;
        let measure = move |db: &Db| {
            let before = bytes_read_by_this_thread();
            query(db).map(|()| bytes_read_by_this_thread() - before)
        };
        let bytes = store.write(measure).await.unwrap();
        greedy.extend((bytes > MOST_BYTES).then_some((text, bytes)));
        store.close().await;
    }
    assert_eq!(greedy, []);

    let scan = |db: &Db| {
        sessions(db, |filter| filter.workspace = Some("/nowhere".into()))
            .map(|()| bytes_read_by_this_thread())
    };
    assert!(open().await.read(scan).await.unwrap() > 10 * MOST_BYTES, "a scan would go unnoticed");
}
