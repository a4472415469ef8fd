-- Times are Unix seconds. A released migration is never edited: add the next one.
PRAGMA application_id = 0x48524d44; -- "HRMD"

CREATE TABLE sessions (
    id                 TEXT PRIMARY KEY,
    key                TEXT,
    source             TEXT NOT NULL,
    title              TEXT,
    preview            TEXT,
    system_prompt      TEXT,
    model              TEXT,
    model_config       TEXT,
    workspace          TEXT,
    parent_id          TEXT,
    last_run_id        TEXT,
    started_at         REAL NOT NULL,
    last_active        REAL NOT NULL,
    ended_at           REAL,
    end_reason         TEXT,
    pinned             INTEGER NOT NULL DEFAULT 0,
    archived           INTEGER NOT NULL DEFAULT 0,
    hidden             INTEGER NOT NULL DEFAULT 0,
    unread             INTEGER NOT NULL DEFAULT 0,
    message_count      INTEGER NOT NULL DEFAULT 0,
    tool_call_count    INTEGER NOT NULL DEFAULT 0,
    api_call_count     INTEGER NOT NULL DEFAULT 0,
    input_tokens       INTEGER NOT NULL DEFAULT 0,
    output_tokens      INTEGER NOT NULL DEFAULT 0,
    cache_read_tokens  INTEGER NOT NULL DEFAULT 0,
    cache_write_tokens INTEGER NOT NULL DEFAULT 0,
    reasoning_tokens   INTEGER NOT NULL DEFAULT 0,
    answered_digest    BLOB,
    streamed_digest    BLOB
) STRICT;
CREATE INDEX sessions_by_activity ON sessions (last_active);
CREATE INDEX sessions_by_source ON sessions (source, last_active);
CREATE INDEX sessions_by_key ON sessions (key, last_active);
CREATE UNIQUE INDEX sessions_by_title ON sessions (title) WHERE title IS NOT NULL;
CREATE INDEX sessions_by_answered ON sessions (answered_digest) WHERE answered_digest IS NOT NULL;
CREATE INDEX sessions_by_streamed ON sessions (streamed_digest) WHERE streamed_digest IS NOT NULL;

CREATE TABLE session_state (
    session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    key        TEXT NOT NULL,
    value      TEXT NOT NULL,
    UNIQUE (session_id, key)
) STRICT;

CREATE TABLE messages (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    run_id     TEXT NOT NULL,
    -- A summary is read at the place of what it replaces; other messages at their id.
    place      INTEGER,
    -- The model no longer sees this message once a message with this id exists.
    hidden_at  INTEGER,
    role       TEXT NOT NULL,
    timestamp  REAL NOT NULL,
    text       TEXT NOT NULL,
    body       TEXT NOT NULL
) STRICT;
CREATE INDEX messages_in_order ON messages (session_id, coalesce(place, id));

-- Filled when someone searches, which keeps indexing off the path of every turn.
CREATE VIRTUAL TABLE message_index USING fts5 (
    text, content = messages, content_rowid = id, tokenize = 'porter unicode61 remove_diacritics 2'
);
CREATE TABLE index_progress (last_message INTEGER NOT NULL) STRICT;
INSERT INTO index_progress VALUES (0);
CREATE TRIGGER unindex_message AFTER DELETE ON messages
WHEN old.id <= (SELECT last_message FROM index_progress) BEGIN
    INSERT INTO message_index (message_index, rowid, text) VALUES ('delete', old.id, old.text);
END;

CREATE TABLE runs (
    number          INTEGER PRIMARY KEY,
    id              TEXT NOT NULL UNIQUE,
    session_id      TEXT NOT NULL,
    status          TEXT NOT NULL,
    created_at      REAL NOT NULL,
    finished_at     REAL,
    idempotency_key TEXT,
    fingerprint     BLOB,
    detail          TEXT NOT NULL
) STRICT;
CREATE INDEX runs_by_session ON runs (session_id);
CREATE INDEX unfinished_runs ON runs (session_id) WHERE finished_at IS NULL;
-- Runs with a key may be kept longer, and a sweep must not step over them to find the others.
CREATE INDEX runs_by_end ON runs (idempotency_key IS NOT NULL, finished_at)
    WHERE finished_at IS NOT NULL;
CREATE UNIQUE INDEX runs_by_key ON runs (idempotency_key) WHERE idempotency_key IS NOT NULL;

CREATE TABLE events (
    run       INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    seq       INTEGER NOT NULL,
    timestamp REAL NOT NULL,
    body      TEXT NOT NULL,
    UNIQUE (run, seq)
) STRICT;

CREATE TABLE responses (
    id           TEXT PRIMARY KEY,
    run_id       TEXT NOT NULL UNIQUE,
    session_id   TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    conversation TEXT UNIQUE,
    -- Where the session's transcript stood when the run ended.
    last_message INTEGER,
    used         INTEGER NOT NULL,
    instructions TEXT,
    envelope     TEXT NOT NULL
) STRICT;
CREATE INDEX responses_by_use ON responses (used);
CREATE INDEX responses_by_session ON responses (session_id);
