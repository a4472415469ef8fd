-- Times are Unix seconds, but for leases. A released migration is never edited: add the next one.
-- The schema's name is replaced by the profile's own in every statement.

CREATE TABLE hermesd.sessions (
    id                 text COLLATE "C" PRIMARY KEY,
    principal          text NOT NULL,
    key                text COLLATE "C",
    source             text COLLATE "C" NOT NULL,
    title              text COLLATE "C",
    preview            text,
    system_prompt      text,
    model              text,
    model_config       text,
    workspace          text,
    parent_id          text,
    last_run_id        text,
    started_at         float8 NOT NULL,
    last_active        float8 NOT NULL,
    ended_at           float8,
    end_reason         text,
    pinned             boolean NOT NULL DEFAULT false,
    archived           boolean NOT NULL DEFAULT false,
    hidden             boolean NOT NULL DEFAULT false,
    unread             boolean NOT NULL DEFAULT false,
    message_count      bigint NOT NULL DEFAULT 0,
    tool_call_count    bigint NOT NULL DEFAULT 0,
    api_call_count     bigint NOT NULL DEFAULT 0,
    input_tokens       bigint NOT NULL DEFAULT 0,
    output_tokens      bigint NOT NULL DEFAULT 0,
    cache_read_tokens  bigint NOT NULL DEFAULT 0,
    cache_write_tokens bigint NOT NULL DEFAULT 0,
    reasoning_tokens   bigint NOT NULL DEFAULT 0,
    answered_digest    bytea,
    streamed_digest    bytea,
    -- The replica that last made a call with effects in it or was given files, and so has its sandbox.
    replica            bigint
);
CREATE INDEX ON hermesd.sessions (last_active);
CREATE INDEX ON hermesd.sessions (source, last_active);
CREATE INDEX ON hermesd.sessions (key, last_active);
CREATE UNIQUE INDEX ON hermesd.sessions (title, principal) WHERE title IS NOT NULL;
CREATE INDEX ON hermesd.sessions (answered_digest) WHERE answered_digest IS NOT NULL;
CREATE INDEX ON hermesd.sessions (streamed_digest) WHERE streamed_digest IS NOT NULL;

CREATE TABLE hermesd.session_state (
    session_id text COLLATE "C" NOT NULL REFERENCES hermesd.sessions ON DELETE CASCADE,
    key        text COLLATE "C" NOT NULL,
    value      text NOT NULL,
    PRIMARY KEY (session_id, key)
);

-- A number drawn from it also marks a moment: earlier messages have lower ids, later ones higher.
CREATE SEQUENCE hermesd.message_ids;
CREATE TABLE hermesd.messages (
    id         bigint PRIMARY KEY DEFAULT nextval('hermesd.message_ids'),
    session_id text COLLATE "C" NOT NULL REFERENCES hermesd.sessions ON DELETE CASCADE,
    run_id     text NOT NULL,
    -- A summary is read at the place of what it replaces; other messages at their id.
    place      bigint,
    -- The model no longer sees this message from this moment on.
    hidden_at  bigint,
    role       text NOT NULL,
    timestamp  float8 NOT NULL,
    body       text NOT NULL,
    -- Filled when someone searches, which keeps indexing off the path of every turn.
    words      tsvector
);
CREATE INDEX ON hermesd.messages (session_id, coalesce(place, id), id);
CREATE INDEX ON hermesd.messages (session_id, coalesce(place, id), id) WHERE hidden_at IS NULL;
CREATE INDEX ON hermesd.messages (id) WHERE words IS NULL;
CREATE INDEX ON hermesd.messages USING gin (words) WHERE words IS NOT NULL;

CREATE SEQUENCE hermesd.run_numbers;
CREATE TABLE hermesd.runs (
    number          bigint PRIMARY KEY DEFAULT nextval('hermesd.run_numbers'),
    id              text COLLATE "C" NOT NULL UNIQUE,
    principal       text NOT NULL,
    session_id      text COLLATE "C" NOT NULL,
    status          text NOT NULL,
    created_at      float8 NOT NULL,
    finished_at     float8,
    idempotency_key text COLLATE "C",
    fingerprint     bytea,
    detail          text NOT NULL,
    -- The run's messages have higher ids.
    messages_after  bigint NOT NULL
);
CREATE INDEX ON hermesd.runs (session_id, number);
CREATE INDEX ON hermesd.runs ((idempotency_key IS NOT NULL), finished_at)
    WHERE finished_at IS NOT NULL;
CREATE UNIQUE INDEX ON hermesd.runs (idempotency_key, principal) WHERE idempotency_key IS NOT NULL;
CREATE INDEX ON hermesd.runs (status, number) WHERE status IN ('failed', 'cancelled', 'interrupted');

CREATE TABLE hermesd.events (
    run       bigint NOT NULL REFERENCES hermesd.runs ON DELETE CASCADE,
    -- A row may hold several pieces of streamed text. This is then the number of the last.
    seq       bigint NOT NULL,
    timestamp float8 NOT NULL,
    body      text NOT NULL,
    pieces    bigint NOT NULL,
    PRIMARY KEY (run, seq)
);

-- A run's artifacts, its diff and what undoes it, in pieces.
CREATE TABLE hermesd.run_files (
    run   bigint NOT NULL REFERENCES hermesd.runs ON DELETE CASCADE,
    name  text NOT NULL,
    piece bigint NOT NULL,
    bytes bytea NOT NULL
);
-- A path can be longer than an index allows.
CREATE INDEX ON hermesd.run_files (run, hashtextextended(name, 0), piece);

CREATE SEQUENCE hermesd.response_uses;
CREATE TABLE hermesd.responses (
    id           text COLLATE "C" PRIMARY KEY,
    principal    text NOT NULL,
    run_id       text COLLATE "C" NOT NULL UNIQUE,
    session_id   text COLLATE "C" NOT NULL REFERENCES hermesd.sessions ON DELETE CASCADE,
    conversation text COLLATE "C",
    -- Where the session's transcript stood when the run ended.
    last_message bigint,
    used         bigint NOT NULL DEFAULT nextval('hermesd.response_uses'),
    instructions text,
    envelope     text NOT NULL,
    UNIQUE (conversation, principal)
);
CREATE INDEX ON hermesd.responses (used);
CREATE INDEX ON hermesd.responses (session_id);

-- The ends of turns, by which a client's history finds a point in the middle of a session.
CREATE TABLE hermesd.bookmarks (
    digest       bytea NOT NULL,
    session_id   text COLLATE "C" NOT NULL REFERENCES hermesd.sessions ON DELETE CASCADE,
    run_id       text NOT NULL,
    last_message bigint NOT NULL,
    detail       text NOT NULL
);
CREATE INDEX ON hermesd.bookmarks (digest, last_message);
CREATE INDEX ON hermesd.bookmarks (session_id);

-- One row for each lease that a daemon has held. A lease that has expired is never renewed.
CREATE TABLE hermesd.replicas (
    id         bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    -- Only one daemon at a time can have this, as it holds the home's lock.
    home       text NOT NULL,
    name       text NOT NULL,
    version    text NOT NULL,
    joined_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    renewed_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    expires_at timestamptz NOT NULL,
    draining   boolean NOT NULL DEFAULT false
);

-- Processes that a replica has been asked to end.
CREATE TABLE hermesd.cleanups (
    replica bigint NOT NULL REFERENCES hermesd.replicas ON DELETE CASCADE,
    body    text NOT NULL
);

-- What runs write that one daemon keeps in files: memory, skills and `always` approvals.
CREATE TABLE hermesd.documents (
    principal text NOT NULL,
    name      text COLLATE "C" NOT NULL,
    text      text NOT NULL,
    -- From the clock, so that a document that is deleted and made again has a new one.
    revision  bigint NOT NULL DEFAULT extract(epoch FROM clock_timestamp()) * 1000000,
    PRIMARY KEY (principal, name)
);

-- A run has a row here from its admission to its end.
CREATE TABLE hermesd.live_runs (
    run            bigint PRIMARY KEY REFERENCES hermesd.runs,
    session_id     text COLLATE "C" NOT NULL,
    phase          text NOT NULL,
    status         text NOT NULL,
    resumes        boolean NOT NULL,
    -- The replica that works on it, or the only one that may claim it.
    replica        bigint,
    admitted_by    bigint NOT NULL,
    -- It stays with that replica, wherever its session's sandbox is.
    stays          boolean NOT NULL,
    -- Another replica is reading its events, so its worker stores them soon and says so.
    watched        boolean NOT NULL DEFAULT false,
    -- Raised by each claim, which ends the lease before it.
    epoch          bigint NOT NULL DEFAULT 0,
    -- The replicas that made the last two claims.
    claimed_by     bigint,
    claimed_before bigint,
    resumptions    bigint NOT NULL DEFAULT 0,
    -- No later event gets a lower number.
    next_seq       bigint NOT NULL DEFAULT 0,
    updated_at     float8 NOT NULL,
    budget         float8,
    deadline       float8,
    answer_by      float8,
    revision       bigint NOT NULL DEFAULT 0,
    stop           text,
    inbox          text,
    state          text
) WITH (fillfactor = 50);
CREATE INDEX ON hermesd.live_runs (session_id, run);
CREATE INDEX ON hermesd.live_runs (phase, run);
CREATE INDEX ON hermesd.live_runs (replica) WHERE replica IS NOT NULL;
CREATE INDEX ON hermesd.live_runs (deadline)
    WHERE deadline IS NOT NULL AND phase IN ('behind', 'ready', 'parked');
CREATE INDEX ON hermesd.live_runs (answer_by) WHERE phase = 'parked';

-- Apart from `live_runs`, so that a step does not write a large prompt again.
CREATE TABLE hermesd.run_specs (
    run  bigint PRIMARY KEY REFERENCES hermesd.live_runs ON DELETE CASCADE,
    spec text NOT NULL
);

-- So that admission costs the same however long the queue is. A count is the sum over the slots.
-- Each transaction writes to a slot that no other holds, so none waits for another here.
CREATE TABLE hermesd.live_counts (
    slot    integer NOT NULL,
    phase   text NOT NULL,
    status  text NOT NULL,
    resumes boolean NOT NULL,
    runs    bigint NOT NULL,
    PRIMARY KEY (slot, phase, status, resumes)
) WITH (fillfactor = 20);
CREATE FUNCTION hermesd.count_run() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    own integer := 0;
BEGIN
    WHILE NOT pg_try_advisory_xact_lock(TG_RELID::integer, own) LOOP
        own := own + 1;
    END LOOP;
    INSERT INTO hermesd.live_counts AS counts
        SELECT own, OLD.phase, OLD.status, OLD.resumes, -1 WHERE TG_OP <> 'INSERT' UNION ALL
        SELECT own, NEW.phase, NEW.status, NEW.resumes, 1 WHERE TG_OP <> 'DELETE'
        ON CONFLICT (slot, phase, status, resumes) DO UPDATE SET runs = counts.runs + excluded.runs;
    RETURN NULL;
END $$;
CREATE TRIGGER count_run AFTER INSERT OR DELETE ON hermesd.live_runs
    FOR EACH ROW EXECUTE FUNCTION hermesd.count_run();
CREATE TRIGGER count_changed_run AFTER UPDATE OF phase, status, resumes ON hermesd.live_runs
    FOR EACH ROW WHEN ((OLD.phase, OLD.status, OLD.resumes) <> (NEW.phase, NEW.status, NEW.resumes))
    EXECUTE FUNCTION hermesd.count_run();

-- Each connection's last transaction, from which a commit whose reply was lost is found out.
CREATE TABLE hermesd.last_writes (
    connection bigint PRIMARY KEY,
    number     bigint NOT NULL,
    written_at timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 20);
