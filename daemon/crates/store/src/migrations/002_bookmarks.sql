-- The ends of turns, by which a client's history finds a point in the middle of a session.
CREATE TABLE bookmarks (
    digest       BLOB NOT NULL,
    session_id   TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    run_id       TEXT NOT NULL,
    -- Where the session's transcript stood when the run ended.
    last_message INTEGER NOT NULL,
    detail       TEXT NOT NULL
) STRICT;
CREATE INDEX bookmarks_by_digest ON bookmarks (digest);
CREATE INDEX bookmarks_by_session ON bookmarks (session_id);
