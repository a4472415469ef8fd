-- What model calls have used, added up by day, so that it outlives the runs. Costs are in
-- millionths of a dollar. `slot` is 0 but in rows that were copied from PostgreSQL.
CREATE TABLE ledger (
    day              INTEGER NOT NULL,
    principal        TEXT NOT NULL,
    key              TEXT NOT NULL,
    provider         TEXT NOT NULL,
    model            TEXT NOT NULL,
    slot             INTEGER NOT NULL,
    calls            INTEGER NOT NULL,
    input            INTEGER NOT NULL,
    output           INTEGER NOT NULL,
    cache_read       INTEGER NOT NULL,
    cache_write      INTEGER NOT NULL,
    reasoning        INTEGER NOT NULL,
    estimated_tokens INTEGER NOT NULL,
    cost             INTEGER NOT NULL,
    unpriced_calls   INTEGER NOT NULL,
    estimated_calls  INTEGER NOT NULL,
    UNIQUE (day, principal, key, provider, model, slot)
) STRICT;
CREATE INDEX ledger_by_user ON ledger (principal, day);

-- The same for each account that can have a budget, so that checking one reads a row a day.
CREATE TABLE account_days (
    account TEXT NOT NULL,
    day     INTEGER NOT NULL,
    slot    INTEGER NOT NULL,
    cost    INTEGER NOT NULL,
    tokens  INTEGER NOT NULL,
    UNIQUE (account, day, slot)
) STRICT;

-- What a run under a budget has reserved for its model call, and from which accounts.
ALTER TABLE live_runs ADD COLUMN reserved_cost INTEGER;
ALTER TABLE live_runs ADD COLUMN reserved_tokens INTEGER;
ALTER TABLE live_runs ADD COLUMN user_account TEXT;
ALTER TABLE live_runs ADD COLUMN key_account TEXT;
CREATE INDEX live_reservations ON live_runs (run) WHERE reserved_cost IS NOT NULL;

CREATE TABLE audit (
    id        INTEGER PRIMARY KEY,
    at        REAL NOT NULL,
    principal TEXT NOT NULL,
    via       TEXT NOT NULL,
    action    TEXT NOT NULL,
    subject   TEXT NOT NULL,
    detail    TEXT NOT NULL
) STRICT;
CREATE INDEX audit_by_time ON audit (at);

-- Runs are claimed in the order of `turn`, which is 0 unless the run waits for its first worker.
ALTER TABLE live_runs ADD COLUMN turn INTEGER NOT NULL DEFAULT 0;
ALTER TABLE live_runs ADD COLUMN waiter TEXT;
DROP INDEX live_by_phase;
CREATE INDEX live_by_phase ON live_runs (phase, resumes, turn);
CREATE INDEX live_by_waiter ON live_runs (waiter, turn) WHERE turn > 0;
