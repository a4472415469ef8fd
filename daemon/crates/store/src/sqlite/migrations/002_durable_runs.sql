-- Owners. Everything from format 1 is the owner's.
ALTER TABLE sessions ADD COLUMN principal TEXT NOT NULL DEFAULT 'owner';
DROP INDEX sessions_by_title;
CREATE UNIQUE INDEX sessions_by_title ON sessions (title, principal) WHERE title IS NOT NULL;

ALTER TABLE runs ADD COLUMN principal TEXT NOT NULL DEFAULT 'owner';
DROP INDEX runs_by_key;
CREATE UNIQUE INDEX runs_by_key ON runs (idempotency_key, principal)
    WHERE idempotency_key IS NOT NULL;

ALTER TABLE responses RENAME TO old_responses;
CREATE TABLE responses (
    id           TEXT PRIMARY KEY,
    run_id       TEXT NOT NULL UNIQUE,
    session_id   TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    conversation TEXT,
    -- Where the session's transcript stood when the run ended.
    last_message INTEGER,
    used         INTEGER NOT NULL,
    instructions TEXT,
    envelope     TEXT NOT NULL,
    principal    TEXT NOT NULL,
    UNIQUE (conversation, principal)
) STRICT;
INSERT INTO responses SELECT *, 'owner' FROM old_responses;
DROP TABLE old_responses;
CREATE INDEX responses_by_use ON responses (used);
CREATE INDEX responses_by_session ON responses (session_id);

-- A run has a row here from its admission to its end.
CREATE TABLE live_runs (
    run         INTEGER PRIMARY KEY REFERENCES runs,
    session_id  TEXT NOT NULL,
    phase       TEXT NOT NULL,
    status      TEXT NOT NULL,
    resumes     INTEGER NOT NULL,
    -- Raised by each claim, which ends the lease before it.
    epoch       INTEGER NOT NULL DEFAULT 0,
    -- `daemon.starts` when it was last claimed.
    claimed_in  INTEGER,
    resumptions INTEGER NOT NULL DEFAULT 0,
    -- No later event gets a lower number.
    lowest_seq  INTEGER NOT NULL DEFAULT 0,
    updated_at  REAL NOT NULL,
    budget      REAL,
    deadline    REAL,
    -- Less `daemon.outage`, so that one change gives every approval the time of an outage back.
    answer_by   REAL,
    revision    INTEGER NOT NULL DEFAULT 0,
    stop        TEXT,
    inbox       TEXT,
    state       TEXT
) STRICT;
CREATE INDEX live_by_session ON live_runs (session_id);
CREATE INDEX live_by_phase ON live_runs (phase, resumes);
CREATE INDEX live_by_deadline ON live_runs (deadline)
    WHERE deadline IS NOT NULL AND phase IN ('behind', 'ready', 'parked');
CREATE INDEX live_by_answer ON live_runs (answer_by) WHERE phase = 'parked';

-- Apart from `live_runs`, so that a step does not write a large prompt again.
CREATE TABLE run_specs (
    run  INTEGER PRIMARY KEY REFERENCES live_runs ON DELETE CASCADE,
    spec TEXT NOT NULL
) STRICT;

-- So that admission costs the same however long the queue is.
CREATE TABLE live_counts (
    phase   TEXT NOT NULL,
    status  TEXT NOT NULL,
    resumes INTEGER NOT NULL,
    runs    INTEGER NOT NULL,
    PRIMARY KEY (phase, status, resumes)
) STRICT, WITHOUT ROWID;
CREATE TRIGGER count_new_run AFTER INSERT ON live_runs BEGIN
    INSERT INTO live_counts VALUES (new.phase, new.status, new.resumes, 1)
        ON CONFLICT DO UPDATE SET runs = runs + 1;
END;
CREATE TRIGGER count_changed_run AFTER UPDATE OF phase, status, resumes ON live_runs
WHEN (old.phase, old.status, old.resumes) != (new.phase, new.status, new.resumes) BEGIN
    UPDATE live_counts SET runs = runs - 1
        WHERE (phase, status, resumes) = (old.phase, old.status, old.resumes);
    INSERT INTO live_counts VALUES (new.phase, new.status, new.resumes, 1)
        ON CONFLICT DO UPDATE SET runs = runs + 1;
END;
CREATE TRIGGER count_ended_run AFTER DELETE ON live_runs BEGIN
    UPDATE live_counts SET runs = runs - 1
        WHERE (phase, status, resumes) = (old.phase, old.status, old.resumes);
END;

CREATE TABLE daemon (
    -- How many daemons have found live runs here.
    starts  INTEGER NOT NULL,
    -- When one was last known to be running.
    seen_at REAL NOT NULL,
    -- The seconds between that and the next start, added up.
    outage  REAL NOT NULL
) STRICT;
INSERT INTO daemon VALUES (0, unixepoch('subsec'), 0);

INSERT INTO live_runs (run, session_id, phase, status, resumes, claimed_in, updated_at)
    SELECT number, session_id, 'working', 'running', FALSE, 0, created_at
    FROM runs WHERE finished_at IS NULL;
DROP INDEX unfinished_runs;

-- The run's messages have higher ids.
ALTER TABLE runs ADD COLUMN messages_after INTEGER NOT NULL DEFAULT 0;
CREATE INDEX runs_by_status ON runs (status) WHERE status IN ('failed', 'cancelled', 'interrupted');

-- A row may hold several pieces of streamed text. `seq` is then the number of the last.
ALTER TABLE events ADD COLUMN pieces INTEGER NOT NULL DEFAULT 1;

-- A long message or value is kept here once, however many sessions have it. Its own row then
-- holds an empty text. `messages.text` is a second copy that only format 1 wrote.
CREATE TABLE texts (
    id   INTEGER PRIMARY KEY,
    hash BLOB NOT NULL UNIQUE,
    text TEXT NOT NULL
) STRICT;
ALTER TABLE messages ADD COLUMN shared INTEGER;
ALTER TABLE session_state ADD COLUMN shared INTEGER;
CREATE INDEX messages_by_text ON messages (shared) WHERE shared IS NOT NULL;
CREATE INDEX state_by_text ON session_state (shared) WHERE shared IS NOT NULL;
CREATE TRIGGER free_message_text AFTER DELETE ON messages WHEN old.shared IS NOT NULL BEGIN
    DELETE FROM texts WHERE id = old.shared
        AND NOT EXISTS (SELECT 1 FROM messages WHERE shared = old.shared)
        AND NOT EXISTS (SELECT 1 FROM session_state WHERE shared = old.shared);
END;
CREATE TRIGGER free_state_text AFTER DELETE ON session_state WHEN old.shared IS NOT NULL BEGIN
    DELETE FROM texts WHERE id = old.shared
        AND NOT EXISTS (SELECT 1 FROM messages WHERE shared = old.shared)
        AND NOT EXISTS (SELECT 1 FROM session_state WHERE shared = old.shared);
END;

-- A turn reads only what it sends.
CREATE INDEX visible_messages ON messages (session_id, coalesce(place, id)) WHERE hidden_at IS NULL;

-- The index keeps no text, and is built again at the next search.
DROP TRIGGER unindex_message;
DROP TABLE message_index;
CREATE VIRTUAL TABLE message_index USING fts5 (
    text, content = '', contentless_delete = 1, tokenize = 'porter unicode61 remove_diacritics 2'
);
UPDATE index_progress SET last_message = 0;
CREATE TRIGGER unindex_message AFTER DELETE ON messages
WHEN old.id <= (SELECT last_message FROM index_progress) BEGIN
    DELETE FROM message_index WHERE rowid = old.id;
END;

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
