-- What model calls have used, added up by day, so that it outlives the runs. Costs are in
-- millionths of a dollar. As in `live_counts`, a figure is the sum over the slots.
CREATE TABLE hermesd.ledger (
    day              bigint NOT NULL,
    principal        text COLLATE "C" NOT NULL,
    key              text COLLATE "C" NOT NULL,
    provider         text COLLATE "C" NOT NULL,
    model            text COLLATE "C" NOT NULL,
    slot             bigint NOT NULL,
    calls            bigint NOT NULL,
    input            bigint NOT NULL,
    output           bigint NOT NULL,
    cache_read       bigint NOT NULL,
    cache_write      bigint NOT NULL,
    reasoning        bigint NOT NULL,
    estimated_tokens bigint NOT NULL,
    cost             bigint NOT NULL,
    unpriced_calls   bigint NOT NULL,
    estimated_calls  bigint NOT NULL,
    PRIMARY KEY (day, principal, key, provider, model, slot)
) WITH (fillfactor = 70);
CREATE INDEX ON hermesd.ledger (principal, day);

-- The same for each account that can have a budget, so that checking one reads a few rows a day.
CREATE TABLE hermesd.account_days (
    account text COLLATE "C" NOT NULL,
    day     bigint NOT NULL,
    slot    bigint NOT NULL,
    cost    bigint NOT NULL,
    tokens  bigint NOT NULL,
    PRIMARY KEY (account, day, slot)
) WITH (fillfactor = 50);

-- A function, so that its statements are planned once for each connection. The arguments are the
-- ledger's first five columns, the cost and tokens for the accounts, the figures, and the accounts.
CREATE FUNCTION hermesd.charge(bigint, text, text, text, text, bigint, bigint, bigint[], text[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    own integer := 0;
BEGIN
    WHILE NOT pg_try_advisory_xact_lock('hermesd.ledger'::regclass::integer, own) LOOP
        own := own + 1;
    END LOOP;
    INSERT INTO hermesd.ledger AS l VALUES ($1, $2, $3, $4, $5, own,
            $8[1], $8[2], $8[3], $8[4], $8[5], $8[6], $8[7], $8[8], $8[9], $8[10])
        ON CONFLICT (day, principal, key, provider, model, slot) DO UPDATE SET
            calls = l.calls + $8[1], input = l.input + $8[2], output = l.output + $8[3],
            cache_read = l.cache_read + $8[4], cache_write = l.cache_write + $8[5],
            reasoning = l.reasoning + $8[6], estimated_tokens = l.estimated_tokens + $8[7],
            cost = l.cost + $8[8], unpriced_calls = l.unpriced_calls + $8[9],
            estimated_calls = l.estimated_calls + $8[10];
    INSERT INTO hermesd.account_days AS a
        VALUES ($9[1], $1, own, $6, $7), ($9[2], $1, own, $6, $7), ($9[3], $1, own, $6, $7)
        ON CONFLICT (account, day, slot) DO UPDATE SET cost = a.cost + $6, tokens = a.tokens + $7;
END $$;

-- What a run under a budget has reserved for its model call, and from which accounts.
ALTER TABLE hermesd.live_runs
    ADD reserved_cost bigint, ADD reserved_tokens bigint, ADD user_account text, ADD key_account text;
CREATE INDEX ON hermesd.live_runs (run) WHERE reserved_cost IS NOT NULL;

CREATE SEQUENCE hermesd.audit_ids;
CREATE TABLE hermesd.audit (
    id        bigint NOT NULL DEFAULT nextval('hermesd.audit_ids'),
    at        float8 NOT NULL,
    principal text NOT NULL,
    via       text NOT NULL,
    action    text NOT NULL,
    subject   text NOT NULL,
    detail    text NOT NULL,
    PRIMARY KEY (at, id)
);

-- Runs are claimed in the order of `turn`, which is 0 unless the run waits for its first worker.
ALTER TABLE hermesd.live_runs ADD turn bigint NOT NULL DEFAULT 0, ADD waiter text COLLATE "C";
DROP INDEX hermesd.live_runs_phase_run_idx;
CREATE INDEX ON hermesd.live_runs (phase, turn, run);
CREATE INDEX ON hermesd.live_runs (waiter, turn) WHERE turn > 0;
