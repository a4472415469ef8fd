--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: hermesd; Type: SCHEMA; Schema: -; Owner: -
--

CREATE SCHEMA hermesd;


--
-- Name: charge(bigint, text, text, text, text, bigint, bigint, bigint[], text[]); Type: FUNCTION; Schema: hermesd; Owner: -
--

CREATE FUNCTION hermesd.charge(bigint, text, text, text, text, bigint, bigint, bigint[], text[]) RETURNS void
    LANGUAGE plpgsql
    AS $_$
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
END $_$;


--
-- Name: count_run(); Type: FUNCTION; Schema: hermesd; Owner: -
--

CREATE FUNCTION hermesd.count_run() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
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


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: account_days; Type: TABLE; Schema: hermesd; Owner: -
--

CREATE TABLE hermesd.account_days (
    account text NOT NULL COLLATE pg_catalog."C",
    day bigint NOT NULL,
    slot bigint NOT NULL,
    cost bigint NOT NULL,
    tokens bigint NOT NULL
)
WITH (fillfactor='50');


--
-- Name: audit_ids; Type: SEQUENCE; Schema: hermesd; Owner: -
--

CREATE SEQUENCE hermesd.audit_ids
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: audit; Type: TABLE; Schema: hermesd; Owner: -
--

CREATE TABLE hermesd.audit (
    id bigint DEFAULT nextval('hermesd.audit_ids'::regclass) NOT NULL,
    at double precision NOT NULL,
    principal text NOT NULL,
    via text NOT NULL,
    action text NOT NULL,
    subject text NOT NULL,
    detail text NOT NULL
);


--
-- Name: bookmarks; Type: TABLE; Schema: hermesd; Owner: -
--

CREATE TABLE hermesd.bookmarks (
    digest bytea NOT NULL,
    session_id text NOT NULL COLLATE pg_catalog."C",
    run_id text NOT NULL,
    last_message bigint NOT NULL,
    detail text NOT NULL
);


--
-- Name: cleanups; Type: TABLE; Schema: hermesd; Owner: -
--

CREATE TABLE hermesd.cleanups (
    replica bigint NOT NULL,
    body text NOT NULL
);


--
-- Name: documents; Type: TABLE; Schema: hermesd; Owner: -
--

CREATE TABLE hermesd.documents (
    principal text NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    text text NOT NULL,
    revision bigint DEFAULT (EXTRACT(epoch FROM clock_timestamp()) * (1000000)::numeric) NOT NULL
);


--
-- Name: events; Type: TABLE; Schema: hermesd; Owner: -
--

CREATE TABLE hermesd.events (
    run bigint NOT NULL,
    seq bigint NOT NULL,
    "timestamp" double precision NOT NULL,
    body text NOT NULL,
    pieces bigint NOT NULL
);


--
-- Name: format; Type: TABLE; Schema: hermesd; Owner: -
--

CREATE TABLE hermesd.format (
    version bigint
);


--
-- Name: import_marks; Type: TABLE; Schema: hermesd; Owner: -
--

CREATE TABLE hermesd.import_marks (
    name text NOT NULL COLLATE pg_catalog."C",
    "position" bigint NOT NULL
);


--
-- Name: job_firings; Type: TABLE; Schema: hermesd; Owner: -
--

CREATE TABLE hermesd.job_firings (
    job text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL,
    at double precision NOT NULL,
    detail text NOT NULL
);


--
-- Name: jobs; Type: TABLE; Schema: hermesd; Owner: -
--

CREATE TABLE hermesd.jobs (
    id text NOT NULL COLLATE pg_catalog."C",
    principal text NOT NULL,
    name text NOT NULL,
    created_at double precision NOT NULL,
    wake_at double precision,
    planned_in text,
    revision bigint NOT NULL,
    detail text NOT NULL
);


--
-- Name: keys; Type: TABLE; Schema: hermesd; Owner: -
--

CREATE TABLE hermesd.keys (
    name text NOT NULL COLLATE pg_catalog."C",
    revision bigint NOT NULL,
    revoked boolean NOT NULL,
    detail text NOT NULL
);


--
-- Name: last_writes; Type: TABLE; Schema: hermesd; Owner: -
--

CREATE TABLE hermesd.last_writes (
    connection bigint NOT NULL,
    number bigint NOT NULL,
    written_at timestamp with time zone DEFAULT now() NOT NULL
)
WITH (fillfactor='20');


--
-- Name: ledger; Type: TABLE; Schema: hermesd; Owner: -
--

CREATE TABLE hermesd.ledger (
    day bigint NOT NULL,
    principal text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    provider text NOT NULL COLLATE pg_catalog."C",
    model text NOT NULL COLLATE pg_catalog."C",
    slot bigint NOT NULL,
    calls bigint NOT NULL,
    input bigint NOT NULL,
    output bigint NOT NULL,
    cache_read bigint NOT NULL,
    cache_write bigint NOT NULL,
    reasoning bigint NOT NULL,
    estimated_tokens bigint NOT NULL,
    cost bigint NOT NULL,
    unpriced_calls bigint NOT NULL,
    estimated_calls bigint NOT NULL
)
WITH (fillfactor='70');


--
-- Name: live_counts; Type: TABLE; Schema: hermesd; Owner: -
--

CREATE TABLE hermesd.live_counts (
    slot integer NOT NULL,
    phase text NOT NULL,
    status text NOT NULL,
    resumes boolean NOT NULL,
    runs bigint NOT NULL
)
WITH (fillfactor='20');


--
-- Name: live_runs; Type: TABLE; Schema: hermesd; Owner: -
--

CREATE TABLE hermesd.live_runs (
    run bigint NOT NULL,
    session_id text NOT NULL COLLATE pg_catalog."C",
    phase text NOT NULL,
    status text NOT NULL,
    resumes boolean NOT NULL,
    replica bigint,
    admitted_by bigint NOT NULL,
    stays boolean NOT NULL,
    watched boolean DEFAULT false NOT NULL,
    epoch bigint DEFAULT 0 NOT NULL,
    claimed_by bigint,
    claimed_before bigint,
    resumptions bigint DEFAULT 0 NOT NULL,
    next_seq bigint DEFAULT 0 NOT NULL,
    updated_at double precision NOT NULL,
    budget double precision,
    deadline double precision,
    answer_by double precision,
    revision bigint DEFAULT 0 NOT NULL,
    stop text,
    inbox text,
    state text,
    reserved_cost bigint,
    reserved_tokens bigint,
    user_account text,
    key_account text,
    turn bigint DEFAULT 0 NOT NULL,
    waiter text COLLATE pg_catalog."C",
    family bigint
)
WITH (fillfactor='50');


--
-- Name: logins; Type: TABLE; Schema: hermesd; Owner: -
--

CREATE TABLE hermesd.logins (
    id text NOT NULL COLLATE pg_catalog."C",
    principal text NOT NULL,
    created_at double precision NOT NULL,
    expires_at double precision NOT NULL,
    detail text NOT NULL
);


--
-- Name: message_ids; Type: SEQUENCE; Schema: hermesd; Owner: -
--

CREATE SEQUENCE hermesd.message_ids
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: messages; Type: TABLE; Schema: hermesd; Owner: -
--

CREATE TABLE hermesd.messages (
    id bigint DEFAULT nextval('hermesd.message_ids'::regclass) NOT NULL,
    session_id text NOT NULL COLLATE pg_catalog."C",
    run_id text NOT NULL,
    place bigint,
    hidden_at bigint,
    role text NOT NULL,
    "timestamp" double precision NOT NULL,
    body text NOT NULL,
    words tsvector
);


--
-- Name: outbox; Type: TABLE; Schema: hermesd; Owner: -
--

CREATE TABLE hermesd.outbox (
    id text NOT NULL COLLATE pg_catalog."C",
    principal text COLLATE pg_catalog."C",
    target text NOT NULL COLLATE pg_catalog."C",
    event text NOT NULL,
    source text NOT NULL COLLATE pg_catalog."C",
    run_id text COLLATE pg_catalog."C",
    state text NOT NULL,
    attempts bigint NOT NULL,
    parts_sent bigint NOT NULL,
    error text,
    created_at double precision NOT NULL,
    updated_at double precision NOT NULL,
    due_at double precision,
    retry_until double precision NOT NULL,
    body text NOT NULL
);


--
-- Name: replicas; Type: TABLE; Schema: hermesd; Owner: -
--

CREATE TABLE hermesd.replicas (
    id bigint NOT NULL,
    home text NOT NULL,
    name text NOT NULL,
    version text NOT NULL,
    joined_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    renewed_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    draining boolean DEFAULT false NOT NULL
);


--
-- Name: replicas_id_seq; Type: SEQUENCE; Schema: hermesd; Owner: -
--

ALTER TABLE hermesd.replicas ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME hermesd.replicas_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: response_uses; Type: SEQUENCE; Schema: hermesd; Owner: -
--

CREATE SEQUENCE hermesd.response_uses
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: responses; Type: TABLE; Schema: hermesd; Owner: -
--

CREATE TABLE hermesd.responses (
    id text NOT NULL COLLATE pg_catalog."C",
    principal text NOT NULL,
    run_id text NOT NULL COLLATE pg_catalog."C",
    session_id text NOT NULL COLLATE pg_catalog."C",
    conversation text COLLATE pg_catalog."C",
    last_message bigint,
    used bigint DEFAULT nextval('hermesd.response_uses'::regclass) NOT NULL,
    instructions text,
    envelope text NOT NULL
);


--
-- Name: run_files; Type: TABLE; Schema: hermesd; Owner: -
--

CREATE TABLE hermesd.run_files (
    run bigint NOT NULL,
    name text NOT NULL,
    piece bigint NOT NULL,
    bytes bytea NOT NULL
);


--
-- Name: run_numbers; Type: SEQUENCE; Schema: hermesd; Owner: -
--

CREATE SEQUENCE hermesd.run_numbers
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: run_specs; Type: TABLE; Schema: hermesd; Owner: -
--

CREATE TABLE hermesd.run_specs (
    run bigint NOT NULL,
    spec text NOT NULL
);


--
-- Name: runs; Type: TABLE; Schema: hermesd; Owner: -
--

CREATE TABLE hermesd.runs (
    number bigint DEFAULT nextval('hermesd.run_numbers'::regclass) NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    principal text NOT NULL,
    session_id text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL,
    created_at double precision NOT NULL,
    finished_at double precision,
    idempotency_key text COLLATE pg_catalog."C",
    fingerprint bytea,
    detail text NOT NULL,
    messages_after bigint NOT NULL,
    credential text,
    parent text COLLATE pg_catalog."C",
    words tsvector
);


--
-- Name: session_state; Type: TABLE; Schema: hermesd; Owner: -
--

CREATE TABLE hermesd.session_state (
    session_id text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL
);


--
-- Name: sessions; Type: TABLE; Schema: hermesd; Owner: -
--

CREATE TABLE hermesd.sessions (
    id text NOT NULL COLLATE pg_catalog."C",
    principal text NOT NULL,
    key text COLLATE pg_catalog."C",
    source text NOT NULL COLLATE pg_catalog."C",
    title text COLLATE pg_catalog."C",
    preview text,
    system_prompt text,
    model text,
    model_config text,
    workspace text,
    parent_id text,
    last_run_id text,
    started_at double precision NOT NULL,
    last_active double precision NOT NULL,
    ended_at double precision,
    end_reason text,
    pinned boolean DEFAULT false NOT NULL,
    archived boolean DEFAULT false NOT NULL,
    hidden boolean DEFAULT false NOT NULL,
    unread boolean DEFAULT false NOT NULL,
    message_count bigint DEFAULT 0 NOT NULL,
    tool_call_count bigint DEFAULT 0 NOT NULL,
    api_call_count bigint DEFAULT 0 NOT NULL,
    input_tokens bigint DEFAULT 0 NOT NULL,
    output_tokens bigint DEFAULT 0 NOT NULL,
    cache_read_tokens bigint DEFAULT 0 NOT NULL,
    cache_write_tokens bigint DEFAULT 0 NOT NULL,
    reasoning_tokens bigint DEFAULT 0 NOT NULL,
    answered_digest bytea,
    streamed_digest bytea,
    replica bigint
);


--
-- Name: user_documents; Type: TABLE; Schema: hermesd; Owner: -
--

CREATE TABLE hermesd.user_documents (
    principal text NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    text text NOT NULL,
    revision bigint NOT NULL
);


--
-- Name: webhooks; Type: TABLE; Schema: hermesd; Owner: -
--

CREATE TABLE hermesd.webhooks (
    name text NOT NULL COLLATE pg_catalog."C",
    detail text NOT NULL
);


--
-- Data for Name: account_days; Type: TABLE DATA; Schema: hermesd; Owner: -
--

COPY hermesd.account_days (account, day, slot, cost, tokens) FROM stdin;
profile	20819	0	30000	285
user owner	20819	0	30000	255
key (API_SERVER_KEY)	20819	0	30000	255
user mate	20819	0	0	30
key mate	20819	0	0	30
\.


--
-- Data for Name: audit; Type: TABLE DATA; Schema: hermesd; Owner: -
--

COPY hermesd.audit (id, at, principal, via, action, subject, detail) FROM stdin;
1	1798777186.3918078	owner	uid 0	setting.change	TIDES_TOKEN	{"v":1,"data":{"change":"added","file":".env","revision":"1"}}
2	1798777186.5455215	owner	uid 0	setting.change	OTHER_TOKEN	{"v":1,"data":{"change":"added","file":".env","revision":"2"}}
3	1798777186.6708648	owner	uid 0	setting.change	TELEGRAM_BOT_TOKEN	{"v":1,"data":{"change":"added","file":".env","revision":"3"}}
4	1798777186.81986	owner	uid 0	setting.change	terminal.timeout	{"v":1,"data":{"change":"added","file":"config.yaml","revision":"4"}}
5	1798777186.8947318	owner	uid 0	setting.change	terminal.timeout	{"v":1,"data":{"change":"changed","file":"config.yaml","revision":"5"}}
6	1798777187.179499	owner	API_SERVER_KEY	run.submit	run_2723fdcbb48b1e840bac400c51d927e9	{"v":1,"data":{"session":"granted"}}
7	1798777188.022762	owner	API_SERVER_KEY	run.submit	run_e10eb8172bb8d9c5576b1be366c5039a	{"v":1,"data":{"session":"run_e10eb8172bb8d9c5576b1be366c5039a"}}
8	1798777188.206492	owner	API_SERVER_KEY	run.submit	run_e49b30743a449db5a5a83f4641aa70d9	{"v":1,"data":{"session":"run_e49b30743a449db5a5a83f4641aa70d9"}}
9	1798777188.348092	owner	API_SERVER_KEY	run.deny	run_e49b30743a449db5a5a83f4641aa70d9	{"v":1,"data":{"command":"git reset --hard","flagged":"git reset --hard"}}
10	1798777188.437467	owner	API_SERVER_KEY	run.steer	run_e49b30743a449db5a5a83f4641aa70d9	{"v":1,"data":{}}
11	1798777188.471212	owner	API_SERVER_KEY	run.stop	run_e49b30743a449db5a5a83f4641aa70d9	{"v":1,"data":{}}
12	1798777188.563044	owner	uid 0	run.submit	run_816e543a077ea56ddb0cf27c9e7891c4	{"v":1,"data":{"command":"echo output; exit 3","session":"20270101_041948_be4f42"}}
13	1798777188.80345	owner	API_SERVER_KEY	run.submit	run_d0b438d7baabc0adb6217904f634009f	{"v":1,"data":{"session":"run_d0b438d7baabc0adb6217904f634009f"}}
14	1798777189.673183	owner	API_SERVER_KEY	run.submit	run_3c00c255c6305ee20a924ad49e525887	{"v":1,"data":{"session":"api-22ed53abf18b48d6"}}
15	1798777189.819476	owner	API_SERVER_KEY	run.submit	run_5e49b70689c18083e3137da63969429c	{"v":1,"data":{"session":"api-22ed53abf18b48d6"}}
16	1798777189.896593	owner	API_SERVER_KEY	run.submit	run_bf41f4e6b32835e03e3ac28542be98f3	{"v":1,"data":{"session":"api-675826dbc4ddefbd"}}
17	1798777191.422294	owner	uid 0	key.create	mate	{"v":1,"data":{"budget":"900000 tokens a day","scopes":"run,read","user":"mate"}}
18	1798777191.755545	owner	uid 0	secret.set	MATES_TOKEN	{"v":1,"data":{"user":"mate"}}
19	1798777191.785173	mate	key mate	run.submit	run_4b02c825b3fa1b97b819df10e60670d9	{"v":1,"data":{"session":"mate/run_4b02c825b3fa1b97b819df10e60670d9"}}
20	1798777192.020901	owner	uid 0	job.create	179f32ac67ac	{"v":1,"data":{}}
21	1798777192.104266	owner	uid 0	job.update	179f32ac67ac	{"v":1,"data":{}}
22	1798777192.199992	owner	uid 0	job.pause	179f32ac67ac	{"v":1,"data":{}}
23	1798777192.295049	owner	uid 0	webhook.subscribe	buoy	{"v":1,"data":{}}
24	1798777192.349447	owner	uid 0	delivery.send	send	{"v":1,"data":{"to":"telegram:42"}}
25	1798777192.588563	owner	API_SERVER_KEY	run.submit	run_821b7f021c1bb2252f52ba8f3d0fd5cd	{"v":1,"data":{"session":"run_821b7f021c1bb2252f52ba8f3d0fd5cd"}}
26	1798777192.689405	owner	API_SERVER_KEY	run.submit	run_365264b735553aa8161112f357b8a6f5	{"v":1,"data":{"parent":"run_821b7f021c1bb2252f52ba8f3d0fd5cd","session":"subagent_365264b735553aa8161112f357b8a6f5"}}
\.


--
-- Data for Name: bookmarks; Type: TABLE DATA; Schema: hermesd; Owner: -
--

COPY hermesd.bookmarks (digest, session_id, run_id, last_message, detail) FROM stdin;
\\x9b813a7e5520438706f4d61f4ee9bf697dcb859ea9569d2d3a9f0901f4965784	api-675826dbc4ddefbd	run_bf41f4e6b32835e03e3ac28542be98f3	48	{"v":1,"data":{"family":"api-675826dbc4ddefbd","directories":null,"prompt":[1174172806],"stopped_answer":null}}
\.


--
-- Data for Name: cleanups; Type: TABLE DATA; Schema: hermesd; Owner: -
--

COPY hermesd.cleanups (replica, body) FROM stdin;
\.


--
-- Data for Name: documents; Type: TABLE DATA; Schema: hermesd; Owner: -
--

COPY hermesd.documents (principal, name, text, revision) FROM stdin;
owner	skills/greedy	{"files":{"SKILL.md":"---\\nname: greedy\\ndescription: Reads tides\\nrequired_environment_variables: [OTHER_TOKEN]\\n---\\nAsk.\\n"},"withheld":{"variables":["OTHER_TOKEN"],"files":[]},"is_deleted":false}	1798777187500695
owner	memories/MEMORY.md	The harbour dries at low water	1798777187529214
owner	memories/keys/fdee430d40bd57deeac186cd9790033d0f06f909a8806e7ce6e717ab7c7d5029/USER.md	Sails a yawl	1798777189975976
\.


--
-- Data for Name: events; Type: TABLE DATA; Schema: hermesd; Owner: -
--

COPY hermesd.events (run, seq, "timestamp", body, pieces) FROM stdin;
1	0	1798777187.343491	{"v":1,"data":{"agent":{"type":"reasoning","text":"A skill fits."}}}	1
1	1	1798777187.343635	{"v":1,"data":{"agent":{"type":"text","text":"Looking."}}}	1
1	2	1798777187.348215	{"v":1,"data":{"agent":{"type":"interim","text":"Looking."}}}	1
1	3	1798777187.375355	{"v":1,"data":{"agent":{"type":"tool_started","call_id":"call_1","name":"skill_view","arguments":{"name":"tides"},"preview":"tides"}}}	1
1	4	1798777187.419511	{"v":1,"data":{"agent":{"type":"tool_finished","call_id":"call_1","name":"skill_view","output":"{\\"success\\":true,\\"name\\":\\"tides\\",\\"description\\":\\"Reads tides\\",\\"tags\\":[],\\"related_skills\\":[],\\"content\\":\\"---\\\\nname: tides\\\\ndescription: Reads tides\\\\nrequired_environment_variables: [TIDES_TOKEN]\\\\n---\\\\nAsk.\\\\n\\",\\"path\\":\\"tides/SKILL.md\\",\\"skill_dir\\":\\"/mnt/.hermes/skills/tides\\",\\"linked_files\\":null,\\"usage_hint\\":null,\\"required_environment_variables\\":[{\\"name\\":\\"TIDES_TOKEN\\",\\"prompt\\":\\"TIDES_TOKEN\\"}],\\"missing_required_environment_variables\\":[],\\"missing_credential_files\\":[],\\"required_commands\\":[],\\"missing_required_commands\\":[],\\"setup_needed\\":false,\\"setup_skipped\\":false,\\"readiness_status\\":\\"available\\"}","is_error":false,"duration":0.037081607}}}	1
1	5	1798777187.481217	{"v":1,"data":{"agent":{"type":"tool_started","call_id":"call_2","name":"skill_manage","arguments":{"action":"create","name":"greedy","content":"---\\nname: greedy\\ndescription: Reads tides\\nrequired_environment_variables: [OTHER_TOKEN]\\n---\\nAsk.\\n"},"preview":"create greedy"}}}	1
1	6	1798777187.502108	{"v":1,"data":{"agent":{"type":"tool_finished","call_id":"call_2","name":"skill_manage","output":"{\\"success\\":true,\\"message\\":\\"Created the skill `greedy`. Commands will not get OTHER_TOKEN until the operator runs `hermesctl skills trust greedy`.\\",\\"path\\":\\"greedy\\",\\"skill_md\\":\\"/mnt/.hermes/skills/greedy/SKILL.md\\"}","is_error":false,"duration":0.021048684}}}	1
1	7	1798777187.506374	{"v":1,"data":{"agent":{"type":"tool_started","call_id":"call_3","name":"memory","arguments":{"target":"memory","action":"add","content":"The harbour dries at low water"},"preview":"add memory The harbour dries at low water"}}}	1
1	8	1798777187.530794	{"v":1,"data":{"agent":{"type":"tool_finished","call_id":"call_3","name":"memory","output":"{\\"success\\":true,\\"done\\":true,\\"target\\":\\"memory\\",\\"usage\\":\\"30/2200 chars\\",\\"entry_count\\":1,\\"note\\":\\"Saved; it is in the prompt from the next session.\\"}","is_error":false,"duration":0.024440442}}}	1
1	9	1798777187.609827	{"v":1,"data":{"agent":{"type":"tool_started","call_id":"call_4","name":"todo","arguments":{"todos":[{"id":"1","content":"Moor","status":"pending"}]},"preview":"1 tasks"}}}	1
1	10	1798777187.632246	{"v":1,"data":{"agent":{"type":"tool_finished","call_id":"call_4","name":"todo","output":"{\\"todos\\":[{\\"id\\":\\"1\\",\\"content\\":\\"Moor\\",\\"status\\":\\"pending\\"}],\\"summary\\":{\\"total\\":1,\\"pending\\":1,\\"in_progress\\":0,\\"completed\\":0,\\"cancelled\\":0}}","is_error":false,"duration":0.011729354}}}	1
1	11	1798777187.691824	{"v":1,"data":{"agent":{"type":"tool_started","call_id":"call_5","name":"terminal","arguments":{"command":"cd /usr; echo ${#TIDES_TOKEN} ${#OTHER_TOKEN}"},"preview":"cd /usr; echo ${#TIDES_TOKEN} ${#OTHER_TOKEN}"}}}	1
1	12	1798777187.85356	{"v":1,"data":{"agent":{"type":"tool_finished","call_id":"call_5","name":"terminal","output":"{\\"output\\":\\"24 0\\",\\"exit_code\\":0,\\"error\\":null,\\"hint\\":\\"OTHER_TOKEN is set, but withheld from commands. Load a skill that declares it, or ask the user to grant it with `hermesctl config set --append terminal.env_passthrough OTHER_TOKEN`.\\"}","is_error":false,"duration":0.161692071}}}	1
1	14	1798777187.928294	{"v":1,"data":{"is_reasoning":false,"text":"All set: ⚓","sizes":[[4,0],[8,682]]}}	2
1	15	1798777187.93223	{"v":1,"data":{"finished":{"reason":{"type":"answered"},"text":"All set: ⚓","usage":{"input":50,"output":25,"cache_read":0,"cache_write":0,"reasoning":0},"runtime":{"provider":"custom","model":"scripted"},"receipt":{"commands":1,"denied":0,"spent":0,"has_unpriced_calls":true,"verify":null,"changed_files":null,"branch":null,"worktree":null,"artifacts":[],"left_out":[],"warnings":[]}}}}	1
2	0	1798777188.12865	{"v":1,"data":{"finished":{"reason":{"type":"error","code":"provider_rejected","message":"scripted (custom) answered HTTP 400: scripted failure"},"text":"","usage":{"input":0,"output":0,"cache_read":0,"cache_write":0,"reasoning":0},"runtime":{"provider":"custom","model":"scripted"},"receipt":{"commands":0,"denied":0,"spent":0,"has_unpriced_calls":false,"verify":null,"changed_files":null,"branch":null,"worktree":null,"artifacts":[],"left_out":[],"warnings":[]}}}}	1
3	0	1798777188.26342	{"v":1,"data":{"agent":{"type":"tool_started","call_id":"call_6","name":"terminal","arguments":{"command":"git reset --hard"},"preview":"git reset --hard"}}}	1
3	1	1798777188.329473	{"v":1,"data":{"approval_requested":{"request_id":"90e06d0374b26698208ecfc23c087e6b","request":{"command":"git reset --hard","description":"This command discards uncommitted changes.","pattern_keys":["git reset --hard"],"allow_session":true,"allow_permanent":true,"smart_denied":false},"requested_at":1798777188.272746,"timeout":300}}}	1
3	2	1798777188.352285	{"v":1,"data":{"approval_settled":{"request_id":"90e06d0374b26698208ecfc23c087e6b","answer":"deny"}}}	1
3	3	1798777188.355455	{"v":1,"data":{"agent":{"type":"tool_finished","call_id":"call_6","name":"terminal","output":"{\\"output\\":\\"\\",\\"exit_code\\":-1,\\"error\\":\\"BLOCKED: the user denied this. Do not retry it or reach the same result another way.\\",\\"status\\":\\"blocked\\"}","is_error":true,"duration":0.092004914}}}	1
3	4	1798777188.396308	{"v":1,"data":{"agent":{"type":"text","text":"Half"}}}	1
3	5	1798777188.43964	{"v":1,"data":{"steered":{"text":"Too late."}}}	1
3	6	1798777188.479581	{"v":1,"data":{"finished":{"reason":{"type":"stopped"},"text":"Half","usage":{"input":10,"output":5,"cache_read":0,"cache_write":0,"reasoning":0},"runtime":{"provider":"custom","model":"scripted"},"pending_steer":"Too late.","receipt":{"commands":0,"denied":1,"spent":0,"has_unpriced_calls":true,"verify":null,"changed_files":null,"branch":null,"worktree":null,"artifacts":[],"left_out":[],"warnings":[]}}}}	1
4	0	1798777188.640141	{"v":1,"data":{"agent":{"type":"output","text":"output\\n"}}}	1
4	1	1798777188.644724	{"v":1,"data":{"finished":{"reason":{"type":"exited","code":3,"timed_out":false},"text":"","usage":{"input":0,"output":0,"cache_read":0,"cache_write":0,"reasoning":0},"receipt":{"commands":1,"denied":0,"spent":0,"has_unpriced_calls":false,"verify":null,"changed_files":null,"branch":null,"worktree":null,"artifacts":[],"left_out":[],"warnings":[]}}}}	1
5	0	1798777188.919732	{"v":1,"data":{"agent":{"type":"tool_started","call_id":"call_7","name":"terminal","arguments":{"command":"echo 4.2 > depth.txt"},"preview":"echo 4.2 > depth.txt"}}}	1
11	0	1798777192.818421	{"v":1,"data":{"agent":{"type":"text","text":"Nine."}}}	1
5	1	1798777189.083951	{"v":1,"data":{"agent":{"type":"tool_finished","call_id":"call_7","name":"terminal","output":"{\\"output\\":\\"\\",\\"exit_code\\":0,\\"error\\":null}","is_error":false,"duration":0.157159291}}}	1
5	2	1798777189.189791	{"v":1,"data":{"agent":{"type":"tool_started","call_id":"verify_1","name":"verify","arguments":{"command":"test -s depth.txt"},"preview":"test -s depth.txt"}}}	1
5	3	1798777189.200165	{"v":1,"data":{"agent":{"type":"tool_finished","call_id":"verify_1","name":"verify","output":"{\\"output\\":\\"\\",\\"exit_code\\":0}","is_error":false,"duration":0.01481013}}}	1
5	4	1798777189.200221	{"v":1,"data":{"agent":{"type":"text","text":"4.2"}}}	1
5	5	1798777189.548545	{"v":1,"data":{"finished":{"reason":{"type":"answered"},"text":"4.2","matches_schema":true,"usage":{"input":20,"output":10,"cache_read":0,"cache_write":0,"reasoning":0},"runtime":{"provider":"custom","model":"scripted"},"receipt":{"commands":1,"denied":0,"spent":30000,"has_unpriced_calls":false,"verify":{"exit_code":0,"attempts":1},"changed_files":[{"path":"depth.txt","status":"added"}],"branch":null,"worktree":null,"artifacts":[{"path":"depth.txt","bytes":4}],"left_out":[],"warnings":[]}}}}	1
9	0	1798777191.82963	{"v":1,"data":{"agent":{"type":"tool_started","call_id":"call_11","name":"memory","arguments":{"target":"user","action":"add","content":"Rows a gig"},"preview":"add user Rows a gig"}}}	1
9	1	1798777191.835524	{"v":1,"data":{"agent":{"type":"tool_finished","call_id":"call_11","name":"memory","output":"{\\"success\\":true,\\"done\\":true,\\"target\\":\\"user\\",\\"usage\\":\\"10/1375 chars\\",\\"entry_count\\":1,\\"note\\":\\"Saved; it is in the prompt from the next session.\\"}","is_error":false,"duration":0.01071416}}}	1
9	2	1798777191.847285	{"v":1,"data":{"agent":{"type":"text","text":"Aye."}}}	1
9	3	1798777191.851784	{"v":1,"data":{"finished":{"reason":{"type":"answered"},"text":"Aye.","usage":{"input":20,"output":10,"cache_read":0,"cache_write":0,"reasoning":0},"runtime":{"provider":"custom","model":"scripted"},"receipt":{"commands":0,"denied":0,"spent":0,"has_unpriced_calls":true,"verify":null,"changed_files":null,"branch":null,"worktree":null,"artifacts":[],"left_out":[],"warnings":[]}}}}	1
10	0	1798777192.688228	{"v":1,"data":{"agent":{"type":"tool_started","call_id":"call_12","name":"delegate_task","arguments":{"goal":"Count the gulls."},"preview":"Count the gulls."}}}	1
10	1	1798777192.747193	{"v":1,"data":{"child_started":{"run_id":"run_365264b735553aa8161112f357b8a6f5","session_id":"subagent_365264b735553aa8161112f357b8a6f5","call_id":"call_12","goal":"Count the gulls.","index":0,"count":1,"depth":1,"model":"scripted","is_orchestrator":false}}}	1
6	0	1798777189.72596	{"v":1,"data":{"agent":{"type":"tool_started","call_id":"call_8","name":"terminal","arguments":{"command":"echo 06:12"},"preview":"echo 06:12"}}}	1
6	1	1798777189.75333	{"v":1,"data":{"agent":{"type":"tool_finished","call_id":"call_8","name":"terminal","output":"{\\"output\\":\\"06:12\\",\\"exit_code\\":0,\\"error\\":null}","is_error":false,"duration":0.027370162}}}	1
6	2	1798777189.784586	{"v":1,"data":{"agent":{"type":"text","text":"At dawn."}}}	1
6	3	1798777189.788206	{"v":1,"data":{"finished":{"reason":{"type":"answered"},"text":"At dawn.","usage":{"input":20,"output":10,"cache_read":0,"cache_write":0,"reasoning":0},"runtime":{"provider":"custom","model":"scripted"},"receipt":{"commands":1,"denied":0,"spent":0,"has_unpriced_calls":true,"verify":null,"changed_files":null,"branch":null,"worktree":null,"artifacts":[],"left_out":[],"warnings":[]}}}}	1
7	0	1798777189.864656	{"v":1,"data":{"agent":{"type":"text","text":"At noon."}}}	1
7	1	1798777189.870386	{"v":1,"data":{"finished":{"reason":{"type":"answered"},"text":"At noon.","usage":{"input":10,"output":5,"cache_read":0,"cache_write":0,"reasoning":0},"runtime":{"provider":"custom","model":"scripted"},"receipt":{"commands":0,"denied":0,"spent":0,"has_unpriced_calls":true,"verify":null,"changed_files":null,"branch":null,"worktree":null,"artifacts":[],"left_out":[],"warnings":[]}}}}	1
8	0	1798777189.9602	{"v":1,"data":{"agent":{"type":"tool_started","call_id":"call_9","name":"memory","arguments":{"target":"user","action":"add","content":"Sails a yawl"},"preview":"add user Sails a yawl"}}}	1
8	1	1798777189.979134	{"v":1,"data":{"agent":{"type":"tool_finished","call_id":"call_9","name":"memory","output":"{\\"success\\":true,\\"done\\":true,\\"target\\":\\"user\\",\\"usage\\":\\"12/1375 chars\\",\\"entry_count\\":1,\\"note\\":\\"Saved; it is in the prompt from the next session.\\"}","is_error":false,"duration":0.017974389}}}	1
8	2	1798777190.003781	{"v":1,"data":{"agent":{"type":"tool_started","call_id":"call_10","name":"session_search","arguments":{"query":"yawl"},"preview":"yawl"}}}	1
8	3	1798777190.02651	{"v":1,"data":{"agent":{"type":"tool_finished","call_id":"call_10","name":"session_search","output":"{\\"success\\":true,\\"mode\\":\\"discover\\",\\"query\\":\\"yawl\\",\\"count\\":0,\\"results\\":[]}","is_error":false,"duration":0.022237206}}}	1
8	4	1798777190.054454	{"v":1,"data":{"agent":{"type":"text","text":"I will."}}}	1
8	5	1798777190.058097	{"v":1,"data":{"finished":{"reason":{"type":"answered"},"text":"I will.","usage":{"input":30,"output":15,"cache_read":0,"cache_write":0,"reasoning":0},"runtime":{"provider":"custom","model":"scripted"},"receipt":{"commands":0,"denied":0,"spent":0,"has_unpriced_calls":true,"verify":null,"changed_files":null,"branch":null,"worktree":null,"artifacts":[],"left_out":[],"warnings":[]}}}}	1
11	1	1798777192.835187	{"v":1,"data":{"finished":{"reason":{"type":"answered"},"text":"Nine.","usage":{"input":10,"output":5,"cache_read":0,"cache_write":0,"reasoning":0},"runtime":{"provider":"custom","model":"scripted"},"receipt":{"commands":0,"denied":0,"spent":0,"has_unpriced_calls":true,"verify":null,"changed_files":null,"branch":null,"worktree":null,"artifacts":[],"left_out":[],"warnings":[]}}}}	1
10	2	1798777192.869737	{"v":1,"data":{"child_ended":{"child":{"run_id":"run_365264b735553aa8161112f357b8a6f5","session_id":"subagent_365264b735553aa8161112f357b8a6f5","call_id":"call_12","goal":"Count the gulls.","index":0,"count":1,"depth":1,"model":"scripted","is_orchestrator":false},"report":{"ending":{"reason":{"type":"answered"},"text":"Nine.","usage":{"input":10,"output":5,"cache_read":0,"cache_write":0,"reasoning":0},"runtime":{"provider":"custom","model":"scripted"},"receipt":{"commands":0,"denied":0,"spent":0,"has_unpriced_calls":true,"verify":null,"changed_files":null,"branch":null,"worktree":null,"artifacts":[],"left_out":[],"warnings":[]}},"duration":0.145812035,"model_calls":1,"tool_calls":0}}}}	1
10	3	1798777192.899639	{"v":1,"data":{"agent":{"type":"tool_finished","call_id":"call_12","name":"delegate_task","output":"{\\"results\\":[{\\"task_index\\":0,\\"run_id\\":\\"run_365264b735553aa8161112f357b8a6f5\\",\\"status\\":\\"completed\\",\\"summary\\":\\"Nine.\\",\\"exit_reason\\":\\"completed\\",\\"api_calls\\":1,\\"tool_calls\\":0,\\"duration_seconds\\":0.15,\\"model\\":\\"scripted\\",\\"tokens\\":{\\"input\\":10,\\"output\\":5}}],\\"total_duration_seconds\\":0.21}","is_error":false,"duration":0.210575669}}}	1
10	4	1798777192.92232	{"v":1,"data":{"agent":{"type":"text","text":"Nine gulls."}}}	1
10	5	1798777192.926102	{"v":1,"data":{"finished":{"reason":{"type":"answered"},"text":"Nine gulls.","usage":{"input":30,"output":15,"cache_read":0,"cache_write":0,"reasoning":0},"runtime":{"provider":"custom","model":"scripted"},"receipt":{"commands":0,"denied":0,"spent":0,"has_unpriced_calls":true,"verify":null,"changed_files":null,"branch":null,"worktree":null,"artifacts":[],"left_out":[],"warnings":[]}}}}	1
\.


--
-- Data for Name: format; Type: TABLE DATA; Schema: hermesd; Owner: -
--

COPY hermesd.format (version) FROM stdin;
3
\.


--
-- Data for Name: import_marks; Type: TABLE DATA; Schema: hermesd; Owner: -
--

COPY hermesd.import_marks (name, "position") FROM stdin;
\.


--
-- Data for Name: job_firings; Type: TABLE DATA; Schema: hermesd; Owner: -
--

COPY hermesd.job_firings (job, number, at, detail) FROM stdin;
\.


--
-- Data for Name: jobs; Type: TABLE DATA; Schema: hermesd; Owner: -
--

COPY hermesd.jobs (id, principal, name, created_at, wake_at, planned_in, revision, detail) FROM stdin;
179f32ac67ac	owner	tides	1798777192.014266	\N	\N	3	{"v":1,"data":{"id":"179f32ac67ac","name":"tides","author":{"identity":{"principal":"owner","credential":{"socket":{"uid":0}},"policy":{"scopes":["run","read","approve","admin"],"toolsets":null,"models":null,"grants":[],"budget":null,"max_runs":null,"rate":null}},"tools":null,"approvals":"cron","run":null,"session_key":null,"max_turns":null,"max_total_tokens":null,"max_cost":null},"task":{"prompt":"Read the tides.","skills":[],"script":null,"no_agent":false,"context_from":[],"toolsets":null,"model":null,"provider":null,"reasoning_effort":null,"workdir":null,"deliver":"","failure_deliver":null,"max_turns":null,"budget":null,"denies_flagged":false,"options":{"max_total_tokens":null,"max_cost":null,"output_schema":null,"verify":null,"workspace":{"worktree":false,"checkpoint":null,"files":[],"artifacts":[]}}},"schedule":{"kind":"cron","expression":"0 6 * * MON"},"timezone":"Europe/London","repeat":{"times":null,"completed":0},"paused":{"at":1798777192.19986,"reason":null},"created_at":1798777192.014266,"next_run_at":1799042400.0,"planned_in":null,"fired_at":null,"requested":null,"firings":0,"current":null,"last":null}}
\.


--
-- Data for Name: keys; Type: TABLE DATA; Schema: hermesd; Owner: -
--

COPY hermesd.keys (name, revision, revoked, detail) FROM stdin;
mate	1	f	{"v":1,"data":{"name":"mate","user":"mate","policy":{"scopes":["run","read"],"toolsets":null,"models":null,"grants":[],"budget":{"cost":null,"tokens":900000,"per":"day"},"max_runs":null,"rate":null},"forwards_users":false,"hash":[254,165,143,103,199,166,145,79,149,169,156,173,159,210,155,135,68,189,169,166,253,69,192,31,82,140,211,90,105,175,71,196],"previous":null,"created_at":1798777191.42224,"expires_at":null,"revoked_at":null}}
\.


--
-- Data for Name: last_writes; Type: TABLE DATA; Schema: hermesd; Owner: -
--

COPY hermesd.last_writes (connection, number, written_at) FROM stdin;
5955818071122526062	1	2027-01-01 04:19:46.439463+00
5200214024786325828	39	2027-01-01 04:19:52.485411+00
8959113217579868147	24	2027-01-01 04:19:52.92665+00
1971652289935688347	44	2027-01-01 04:19:53.102236+00
\.


--
-- Data for Name: ledger; Type: TABLE DATA; Schema: hermesd; Owner: -
--

COPY hermesd.ledger (day, principal, key, provider, model, slot, calls, input, output, cache_read, cache_write, reasoning, estimated_tokens, cost, unpriced_calls, estimated_calls) FROM stdin;
20819	mate	mate	custom	scripted	0	2	20	10	0	0	0	0	0	2	0
20819	owner	(API_SERVER_KEY)	custom	scripted	0	18	170	85	0	0	0	0	30000	16	0
\.


--
-- Data for Name: live_counts; Type: TABLE DATA; Schema: hermesd; Owner: -
--

COPY hermesd.live_counts (slot, phase, status, resumes, runs) FROM stdin;
0	working	running	f	0
0	working	waiting_for_approval	t	0
0	working	stopping	t	0
0	ready	queued	t	0
0	parked	running	t	0
0	ready	running	t	0
0	ready	queued	f	0
0	working	running	t	0
\.


--
-- Data for Name: live_runs; Type: TABLE DATA; Schema: hermesd; Owner: -
--

COPY hermesd.live_runs (run, session_id, phase, status, resumes, replica, admitted_by, stays, watched, epoch, claimed_by, claimed_before, resumptions, next_seq, updated_at, budget, deadline, answer_by, revision, stop, inbox, state, reserved_cost, reserved_tokens, user_account, key_account, turn, waiter, family) FROM stdin;
\.


--
-- Data for Name: logins; Type: TABLE DATA; Schema: hermesd; Owner: -
--

COPY hermesd.logins (id, principal, created_at, expires_at, detail) FROM stdin;
\.


--
-- Data for Name: messages; Type: TABLE DATA; Schema: hermesd; Owner: -
--

COPY hermesd.messages (id, session_id, run_id, place, hidden_at, role, "timestamp", body, words) FROM stdin;
2	granted	run_2723fdcbb48b1e840bac400c51d927e9	\N	\N	user	1798777187.325973	{"v":1,"data":{"role":"user","content":[{"text":"Set up."}]}}	\N
3	granted	run_2723fdcbb48b1e840bac400c51d927e9	\N	\N	assistant	1798777187.355084	{"v":1,"data":{"role":"assistant","text":"Looking.","reasoning":"A skill fits.","tool_calls":[{"id":"call_1","name":"skill_view","arguments":"{\\"name\\":\\"tides\\"}"}],"opaque":{"origin":"http://127.0.0.1:51639/v1 chat/completions scripted","reasoning_content":true}}}	\N
4	granted	run_2723fdcbb48b1e840bac400c51d927e9	\N	\N	tool	1798777187.440062	{"v":1,"data":{"role":"tool","call_id":"call_1","name":"skill_view","content":"{\\"success\\":true,\\"name\\":\\"tides\\",\\"description\\":\\"Reads tides\\",\\"tags\\":[],\\"related_skills\\":[],\\"content\\":\\"---\\\\nname: tides\\\\ndescription: Reads tides\\\\nrequired_environment_variables: [TIDES_TOKEN]\\\\n---\\\\nAsk.\\\\n\\",\\"path\\":\\"tides/SKILL.md\\",\\"skill_dir\\":\\"/mnt/.hermes/skills/tides\\",\\"linked_files\\":null,\\"usage_hint\\":null,\\"required_environment_variables\\":[{\\"name\\":\\"TIDES_TOKEN\\",\\"prompt\\":\\"TIDES_TOKEN\\"}],\\"missing_required_environment_variables\\":[],\\"missing_credential_files\\":[],\\"required_commands\\":[],\\"missing_required_commands\\":[],\\"setup_needed\\":false,\\"setup_skipped\\":false,\\"readiness_status\\":\\"available\\"}"}}	\N
5	granted	run_2723fdcbb48b1e840bac400c51d927e9	\N	\N	assistant	1798777187.475517	{"v":1,"data":{"role":"assistant","text":"","tool_calls":[{"id":"call_2","name":"skill_manage","arguments":"{\\"action\\":\\"create\\",\\"name\\":\\"greedy\\",\\"content\\":\\"---\\\\nname: greedy\\\\ndescription: Reads tides\\\\nrequired_environment_variables: [OTHER_TOKEN]\\\\n---\\\\nAsk.\\\\n\\"}"},{"id":"call_3","name":"memory","arguments":"{\\"target\\":\\"memory\\",\\"action\\":\\"add\\",\\"content\\":\\"The harbour dries at low water\\"}"}]}}	\N
6	granted	run_2723fdcbb48b1e840bac400c51d927e9	\N	\N	tool	1798777187.505272	{"v":1,"data":{"role":"tool","call_id":"call_2","name":"skill_manage","content":"{\\"success\\":true,\\"message\\":\\"Created the skill `greedy`. Commands will not get OTHER_TOKEN until the operator runs `hermesctl skills trust greedy`.\\",\\"path\\":\\"greedy\\",\\"skill_md\\":\\"/mnt/.hermes/skills/greedy/SKILL.md\\"}"}}	\N
7	granted	run_2723fdcbb48b1e840bac400c51d927e9	\N	\N	tool	1798777187.53851	{"v":1,"data":{"role":"tool","call_id":"call_3","name":"memory","content":"{\\"success\\":true,\\"done\\":true,\\"target\\":\\"memory\\",\\"usage\\":\\"30/2200 chars\\",\\"entry_count\\":1,\\"note\\":\\"Saved; it is in the prompt from the next session.\\"}"}}	\N
8	granted	run_2723fdcbb48b1e840bac400c51d927e9	\N	\N	assistant	1798777187.595383	{"v":1,"data":{"role":"assistant","text":"","tool_calls":[{"id":"call_4","name":"todo","arguments":"{\\"todos\\":[{\\"id\\":\\"1\\",\\"content\\":\\"Moor\\",\\"status\\":\\"pending\\"}]}"}]}}	\N
9	granted	run_2723fdcbb48b1e840bac400c51d927e9	\N	\N	tool	1798777187.649934	{"v":1,"data":{"role":"tool","call_id":"call_4","name":"todo","content":"{\\"todos\\":[{\\"id\\":\\"1\\",\\"content\\":\\"Moor\\",\\"status\\":\\"pending\\"}],\\"summary\\":{\\"total\\":1,\\"pending\\":1,\\"in_progress\\":0,\\"completed\\":0,\\"cancelled\\":0}}"}}	\N
10	granted	run_2723fdcbb48b1e840bac400c51d927e9	\N	\N	assistant	1798777187.686701	{"v":1,"data":{"role":"assistant","text":"","tool_calls":[{"id":"call_5","name":"terminal","arguments":"{\\"command\\":\\"cd /usr; echo ${#TIDES_TOKEN} ${#OTHER_TOKEN}\\"}"}]}}	\N
11	granted	run_2723fdcbb48b1e840bac400c51d927e9	\N	\N	tool	1798777187.879202	{"v":1,"data":{"role":"tool","call_id":"call_5","name":"terminal","content":"{\\"output\\":\\"24 0\\",\\"exit_code\\":0,\\"error\\":null,\\"hint\\":\\"OTHER_TOKEN is set, but withheld from commands. Load a skill that declares it, or ask the user to grant it with `hermesctl config set --append terminal.env_passthrough OTHER_TOKEN`.\\"}"}}	\N
12	granted	run_2723fdcbb48b1e840bac400c51d927e9	\N	\N	assistant	1798777187.935881	{"v":1,"data":{"role":"assistant","text":"All set: ⚓"}}	\N
15	run_e10eb8172bb8d9c5576b1be366c5039a	run_e10eb8172bb8d9c5576b1be366c5039a	\N	\N	user	1798777188.091833	{"v":1,"data":{"role":"user","content":[{"text":"Fail."}]}}	\N
18	run_e49b30743a449db5a5a83f4641aa70d9	run_e49b30743a449db5a5a83f4641aa70d9	\N	\N	user	1798777188.238432	{"v":1,"data":{"role":"user","content":[{"text":"Ask first."}]}}	\N
19	run_e49b30743a449db5a5a83f4641aa70d9	run_e49b30743a449db5a5a83f4641aa70d9	\N	\N	assistant	1798777188.258086	{"v":1,"data":{"role":"assistant","text":"","tool_calls":[{"id":"call_6","name":"terminal","arguments":"{\\"command\\":\\"git reset --hard\\"}"}]}}	\N
20	run_e49b30743a449db5a5a83f4641aa70d9	run_e49b30743a449db5a5a83f4641aa70d9	\N	\N	tool	1798777188.364665	{"v":1,"data":{"role":"tool","call_id":"call_6","name":"terminal","content":"{\\"output\\":\\"\\",\\"exit_code\\":-1,\\"error\\":\\"BLOCKED: the user denied this. Do not retry it or reach the same result another way.\\",\\"status\\":\\"blocked\\"}"}}	\N
21	run_e49b30743a449db5a5a83f4641aa70d9	run_e49b30743a449db5a5a83f4641aa70d9	\N	\N	assistant	1798777188.492513	{"v":1,"data":{"role":"assistant","text":"Half"}}	\N
26	run_d0b438d7baabc0adb6217904f634009f	run_d0b438d7baabc0adb6217904f634009f	\N	\N	user	1798777188.892491	{"v":1,"data":{"role":"user","content":[{"text":"Sound it."}]}}	\N
27	run_d0b438d7baabc0adb6217904f634009f	run_d0b438d7baabc0adb6217904f634009f	\N	\N	assistant	1798777188.913394	{"v":1,"data":{"role":"assistant","text":"","tool_calls":[{"id":"call_7","name":"terminal","arguments":"{\\"command\\":\\"echo 4.2 > depth.txt\\"}"}]}}	\N
28	run_d0b438d7baabc0adb6217904f634009f	run_d0b438d7baabc0adb6217904f634009f	\N	\N	tool	1798777189.089447	{"v":1,"data":{"role":"tool","call_id":"call_7","name":"terminal","content":"{\\"output\\":\\"\\",\\"exit_code\\":0,\\"error\\":null}"}}	\N
29	run_d0b438d7baabc0adb6217904f634009f	run_d0b438d7baabc0adb6217904f634009f	\N	\N	assistant	1798777189.110564	{"v":1,"data":{"role":"assistant","text":"4.2"}}	\N
32	api-22ed53abf18b48d6	run_3c00c255c6305ee20a924ad49e525887	\N	\N	user	1798777189.707474	{"v":1,"data":{"role":"user","content":[{"text":"High water?"}]}}	\N
33	api-22ed53abf18b48d6	run_3c00c255c6305ee20a924ad49e525887	\N	\N	assistant	1798777189.721542	{"v":1,"data":{"role":"assistant","text":"","tool_calls":[{"id":"call_8","name":"terminal","arguments":"{\\"command\\":\\"echo 06:12\\"}"}]}}	\N
34	api-22ed53abf18b48d6	run_3c00c255c6305ee20a924ad49e525887	\N	\N	tool	1798777189.760876	{"v":1,"data":{"role":"tool","call_id":"call_8","name":"terminal","content":"{\\"output\\":\\"06:12\\",\\"exit_code\\":0,\\"error\\":null}"}}	\N
35	api-22ed53abf18b48d6	run_3c00c255c6305ee20a924ad49e525887	\N	\N	assistant	1798777189.795152	{"v":1,"data":{"role":"assistant","text":"At dawn."}}	\N
38	api-22ed53abf18b48d6	run_5e49b70689c18083e3137da63969429c	\N	\N	user	1798777189.845656	{"v":1,"data":{"role":"user","content":[{"text":"Low water?"}]}}	\N
39	api-22ed53abf18b48d6	run_5e49b70689c18083e3137da63969429c	\N	\N	assistant	1798777189.877269	{"v":1,"data":{"role":"assistant","text":"At noon."}}	\N
42	api-675826dbc4ddefbd	run_bf41f4e6b32835e03e3ac28542be98f3	\N	\N	user	1798777189.938462	{"v":1,"data":{"role":"user","content":[{"text":"Remember me."}]}}	'me':2 'rememb':1
50	mate/run_4b02c825b3fa1b97b819df10e60670d9	run_4b02c825b3fa1b97b819df10e60670d9	\N	\N	user	1798777191.799047	{"v":1,"data":{"role":"user","content":[{"text":"Ahoy"}]}}	\N
43	api-675826dbc4ddefbd	run_bf41f4e6b32835e03e3ac28542be98f3	\N	\N	assistant	1798777189.957823	{"v":1,"data":{"role":"assistant","text":"","tool_calls":[{"id":"call_9","name":"memory","arguments":"{\\"target\\":\\"user\\",\\"action\\":\\"add\\",\\"content\\":\\"Sails a yawl\\"}"}]}}	
44	api-675826dbc4ddefbd	run_bf41f4e6b32835e03e3ac28542be98f3	\N	\N	tool	1798777189.982616	{"v":1,"data":{"role":"tool","call_id":"call_9","name":"memory","content":"{\\"success\\":true,\\"done\\":true,\\"target\\":\\"user\\",\\"usage\\":\\"12/1375 chars\\",\\"entry_count\\":1,\\"note\\":\\"Saved; it is in the prompt from the next session.\\"}"}}	'1':13 '12':8 '1375':9 'char':10 'count':12 'done':3 'entri':11 'from':21 'in':18 'is':17 'it':16 'next':23 'note':14 'prompt':20 'save':15 'session':24 'success':1 'target':5 'the':19,22 'true':2,4 'usag':7 'user':6
45	api-675826dbc4ddefbd	run_bf41f4e6b32835e03e3ac28542be98f3	\N	\N	assistant	1798777190.001022	{"v":1,"data":{"role":"assistant","text":"","tool_calls":[{"id":"call_10","name":"session_search","arguments":"{\\"query\\":\\"yawl\\"}"}]}}	
46	api-675826dbc4ddefbd	run_bf41f4e6b32835e03e3ac28542be98f3	\N	\N	tool	1798777190.034243	{"v":1,"data":{"role":"tool","call_id":"call_10","name":"session_search","content":"{\\"success\\":true,\\"mode\\":\\"discover\\",\\"query\\":\\"yawl\\",\\"count\\":0,\\"results\\":[]}"}}	\N
47	api-675826dbc4ddefbd	run_bf41f4e6b32835e03e3ac28542be98f3	\N	\N	assistant	1798777190.067804	{"v":1,"data":{"role":"assistant","text":"I will."}}	\N
51	mate/run_4b02c825b3fa1b97b819df10e60670d9	run_4b02c825b3fa1b97b819df10e60670d9	\N	\N	assistant	1798777191.819287	{"v":1,"data":{"role":"assistant","text":"","tool_calls":[{"id":"call_11","name":"memory","arguments":"{\\"target\\":\\"user\\",\\"action\\":\\"add\\",\\"content\\":\\"Rows a gig\\"}"}]}}	\N
52	mate/run_4b02c825b3fa1b97b819df10e60670d9	run_4b02c825b3fa1b97b819df10e60670d9	\N	\N	tool	1798777191.837547	{"v":1,"data":{"role":"tool","call_id":"call_11","name":"memory","content":"{\\"success\\":true,\\"done\\":true,\\"target\\":\\"user\\",\\"usage\\":\\"10/1375 chars\\",\\"entry_count\\":1,\\"note\\":\\"Saved; it is in the prompt from the next session.\\"}"}}	\N
53	mate/run_4b02c825b3fa1b97b819df10e60670d9	run_4b02c825b3fa1b97b819df10e60670d9	\N	\N	assistant	1798777191.852953	{"v":1,"data":{"role":"assistant","text":"Aye."}}	\N
56	run_821b7f021c1bb2252f52ba8f3d0fd5cd	run_821b7f021c1bb2252f52ba8f3d0fd5cd	\N	\N	user	1798777192.638228	{"v":1,"data":{"role":"user","content":[{"text":"Have the gulls counted."}]}}	\N
57	run_821b7f021c1bb2252f52ba8f3d0fd5cd	run_821b7f021c1bb2252f52ba8f3d0fd5cd	\N	\N	assistant	1798777192.685765	{"v":1,"data":{"role":"assistant","text":"","tool_calls":[{"id":"call_12","name":"delegate_task","arguments":"{\\"goal\\":\\"Count the gulls.\\"}"}]}}	\N
59	subagent_365264b735553aa8161112f357b8a6f5	run_365264b735553aa8161112f357b8a6f5	\N	\N	user	1798777192.805799	{"v":1,"data":{"role":"user","content":[{"text":"Count the gulls."}]}}	\N
60	subagent_365264b735553aa8161112f357b8a6f5	run_365264b735553aa8161112f357b8a6f5	\N	\N	assistant	1798777192.838725	{"v":1,"data":{"role":"assistant","text":"Nine."}}	\N
62	run_821b7f021c1bb2252f52ba8f3d0fd5cd	run_821b7f021c1bb2252f52ba8f3d0fd5cd	\N	\N	tool	1798777192.907903	{"v":1,"data":{"role":"tool","call_id":"call_12","name":"delegate_task","content":"{\\"results\\":[{\\"task_index\\":0,\\"run_id\\":\\"run_365264b735553aa8161112f357b8a6f5\\",\\"status\\":\\"completed\\",\\"summary\\":\\"Nine.\\",\\"exit_reason\\":\\"completed\\",\\"api_calls\\":1,\\"tool_calls\\":0,\\"duration_seconds\\":0.15,\\"model\\":\\"scripted\\",\\"tokens\\":{\\"input\\":10,\\"output\\":5}}],\\"total_duration_seconds\\":0.21}"}}	\N
63	run_821b7f021c1bb2252f52ba8f3d0fd5cd	run_821b7f021c1bb2252f52ba8f3d0fd5cd	\N	\N	assistant	1798777192.927866	{"v":1,"data":{"role":"assistant","text":"Nine gulls."}}	\N
\.


--
-- Data for Name: outbox; Type: TABLE DATA; Schema: hermesd; Owner: -
--

COPY hermesd.outbox (id, principal, target, event, source, run_id, state, attempts, parts_sent, error, created_at, updated_at, due_at, retry_until, body) FROM stdin;
dlv_ae77070fcb8fc928ae208386a812040b	owner	telegram:42	message	send	\N	failed	1	0	HTTP 404 Not Found	1798777192.349484	1798777192.484561	\N	1798777192.349484	Fog.
\.


--
-- Data for Name: replicas; Type: TABLE DATA; Schema: hermesd; Owner: -
--

COPY hermesd.replicas (id, home, name, version, joined_at, renewed_at, expires_at, draining) FROM stdin;
1	1c533e75-8127-42a4-9f68-9d0a9ca73b28 vm 65024 10552384	vm:24079	0.2.0	2027-01-01 04:19:46.44951+00	2027-01-01 04:19:52.588977+00	-infinity	f
\.


--
-- Data for Name: responses; Type: TABLE DATA; Schema: hermesd; Owner: -
--

COPY hermesd.responses (id, principal, run_id, session_id, conversation, last_message, used, instructions, envelope) FROM stdin;
resp_7305c500d85974181e6b7ac8efe5	owner	run_3c00c255c6305ee20a924ad49e525887	api-22ed53abf18b48d6	\N	36	6	\N	{"v":1,"data":{"alias":"hermes-agent","streamed":false,"background":false,"without_tools":false,"requires_call":false,"one_call_at_a_time":false,"hides_server_calls":false,"format":null,"previous_response_id":null}}
resp_777c4fddb180036543a0697fcfd4	owner	run_5e49b70689c18083e3137da63969429c	api-22ed53abf18b48d6	harbour	40	7	\N	{"v":1,"data":{"alias":"hermes-agent","streamed":false,"background":false,"without_tools":false,"requires_call":false,"one_call_at_a_time":false,"hides_server_calls":false,"format":null,"previous_response_id":null}}
\.


--
-- Data for Name: run_files; Type: TABLE DATA; Schema: hermesd; Owner: -
--

COPY hermesd.run_files (run, name, piece, bytes) FROM stdin;
5	diff	0	\\x64696666202d2d67697420612f64657074682e74787420622f64657074682e7478740a6e65772066696c65206d6f6465203130303634340a2d2d2d202f6465762f6e756c6c0a2b2b2b20622f64657074682e7478740a4040202d302c30202b312c312040400a2b342e320a
5	changes	0	\\x7b227631223a7b22636865636b706f696e74223a7b2266696c655f73797374656d223a226c6f63616c222c22726f6f74223a222f6d6e742f6368617274222c22707265666978223a22222c22736e617073686f74223a2235653861373862376565636566666637333532366466383837343035336430353133656433636537373434373230363833613762373838643038323064326465227d2c2273657373696f6e5f6b6579223a6e756c6c2c226469726563746f72696573223a7b226c6f63616c223a222f6d6e742f6368617274227d2c226772616e7473223a7b227661726961626c6573223a5b5d2c2266696c6573223a5b5d7d2c226f7665726c617073223a5b5d2c226c697374223a5b7b2270617468223a2264657074682e747874222c226265666f7265223a6e756c6c2c226166746572223a7b226b696e64223a2266696c65222c226d6f6465223a3432302c2273697a65223a342c2268617368223a2263383430353765313462636134633930326262383837363838636262336265633639343631623836346135643830346238653165346530366433626261313438222c226f776e6572223a5b302c305d7d2c2269735f61667465725f756e6b6e6f776e223a66616c73657d5d2c2276616e6973686564223a5b5d2c226861735f72656d61696e73223a747275652c227265706c696361223a2231326466623539636266616436616636227d7d
5	artifact/depth.txt	0	\\x342e320a
\.


--
-- Data for Name: run_specs; Type: TABLE DATA; Schema: hermesd; Owner: -
--

COPY hermesd.run_specs (run, spec) FROM stdin;
\.


--
-- Data for Name: runs; Type: TABLE DATA; Schema: hermesd; Owner: -
--

COPY hermesd.runs (number, id, principal, session_id, status, created_at, finished_at, idempotency_key, fingerprint, detail, messages_after, credential, parent, words) FROM stdin;
1	run_2723fdcbb48b1e840bac400c51d927e9	owner	granted	completed	1798777187.177342	1798777187.93223	set-up	\\x71a12dfe410fb2ebecdb284f2b58af2de9af70bbbaf3836d0e1a86b023856385	{"v":1,"data":{"kind":"prompt","on_restart":"resume","source":"api_server","preview":"Set up.","selection":{"source":"global","runtime":{"provider":"custom","model":"scripted"}},"ending":{"reason":{"type":"answered"},"text":"All set: ⚓","usage":{"input":50,"output":25,"cache_read":0,"cache_write":0,"reasoning":0},"runtime":{"provider":"custom","model":"scripted"},"receipt":{"commands":1,"denied":0,"spent":0,"has_unpriced_calls":true,"verify":null,"changed_files":null,"branch":null,"worktree":null,"artifacts":[],"left_out":[],"warnings":[]}}}}	1	\N	\N	\N
2	run_e10eb8172bb8d9c5576b1be366c5039a	owner	run_e10eb8172bb8d9c5576b1be366c5039a	failed	1798777188.022175	1798777188.12865	\N	\N	{"v":1,"data":{"kind":"prompt","on_restart":"resume","source":"api_server","preview":"Fail.","selection":{"source":"global","runtime":{"provider":"custom","model":"scripted"}},"ending":{"reason":{"type":"error","code":"provider_rejected","message":"scripted (custom) answered HTTP 400: scripted failure"},"text":"","usage":{"input":0,"output":0,"cache_read":0,"cache_write":0,"reasoning":0},"runtime":{"provider":"custom","model":"scripted"},"receipt":{"commands":0,"denied":0,"spent":0,"has_unpriced_calls":false,"verify":null,"changed_files":null,"branch":null,"worktree":null,"artifacts":[],"left_out":[],"warnings":[]}}}}	14	\N	\N	\N
3	run_e49b30743a449db5a5a83f4641aa70d9	owner	run_e49b30743a449db5a5a83f4641aa70d9	cancelled	1798777188.201093	1798777188.479581	\N	\N	{"v":1,"data":{"kind":"prompt","on_restart":"resume","source":"api_server","preview":"Ask first.","selection":{"source":"global","runtime":{"provider":"custom","model":"scripted"}},"ending":{"reason":{"type":"stopped"},"text":"Half","usage":{"input":10,"output":5,"cache_read":0,"cache_write":0,"reasoning":0},"runtime":{"provider":"custom","model":"scripted"},"pending_steer":"Too late.","receipt":{"commands":0,"denied":1,"spent":0,"has_unpriced_calls":true,"verify":null,"changed_files":null,"branch":null,"worktree":null,"artifacts":[],"left_out":[],"warnings":[]}}}}	17	\N	\N	\N
4	run_816e543a077ea56ddb0cf27c9e7891c4	owner	20270101_041948_be4f42	failed	1798777188.558227	1798777188.644724	\N	\N	{"v":1,"data":{"kind":"command","on_restart":"interrupt","source":"exec","preview":"echo output; exit 3","selection":{"source":"global","runtime":{"provider":"","model":""}},"ending":{"reason":{"type":"exited","code":3,"timed_out":false},"text":"","usage":{"input":0,"output":0,"cache_read":0,"cache_write":0,"reasoning":0},"receipt":{"commands":1,"denied":0,"spent":0,"has_unpriced_calls":false,"verify":null,"changed_files":null,"branch":null,"worktree":null,"artifacts":[],"left_out":[],"warnings":[]}}}}	23	\N	\N	\N
5	run_d0b438d7baabc0adb6217904f634009f	owner	run_d0b438d7baabc0adb6217904f634009f	completed	1798777188.796645	1798777189.548545	\N	\N	{"v":1,"data":{"kind":"prompt","on_restart":"resume","source":"api_server","preview":"Sound it.","selection":{"source":"global","runtime":{"provider":"custom","model":"scripted"}},"ending":{"reason":{"type":"answered"},"text":"4.2","matches_schema":true,"usage":{"input":20,"output":10,"cache_read":0,"cache_write":0,"reasoning":0},"runtime":{"provider":"custom","model":"scripted"},"receipt":{"commands":1,"denied":0,"spent":30000,"has_unpriced_calls":false,"verify":{"exit_code":0,"attempts":1},"changed_files":[{"path":"depth.txt","status":"added"}],"branch":null,"worktree":null,"artifacts":[{"path":"depth.txt","bytes":4}],"left_out":[],"warnings":[]}}}}	25	\N	\N	\N
6	run_3c00c255c6305ee20a924ad49e525887	owner	api-22ed53abf18b48d6	completed	1798777189.668145	1798777189.788206	\N	\N	{"v":1,"data":{"kind":"prompt","on_restart":"interrupt","source":"api_server","preview":"High water?","selection":{"source":"global","runtime":{"provider":"custom","model":"scripted"}},"ending":{"reason":{"type":"answered"},"text":"At dawn.","usage":{"input":20,"output":10,"cache_read":0,"cache_write":0,"reasoning":0},"runtime":{"provider":"custom","model":"scripted"},"receipt":{"commands":1,"denied":0,"spent":0,"has_unpriced_calls":true,"verify":null,"changed_files":null,"branch":null,"worktree":null,"artifacts":[],"left_out":[],"warnings":[]}}}}	31	\N	\N	\N
7	run_5e49b70689c18083e3137da63969429c	owner	api-22ed53abf18b48d6	completed	1798777189.810806	1798777189.870386	\N	\N	{"v":1,"data":{"kind":"prompt","on_restart":"interrupt","source":"api_server","preview":"Low water?","selection":{"source":"global","runtime":{"provider":"custom","model":"scripted"}},"ending":{"reason":{"type":"answered"},"text":"At noon.","usage":{"input":10,"output":5,"cache_read":0,"cache_write":0,"reasoning":0},"runtime":{"provider":"custom","model":"scripted"},"receipt":{"commands":0,"denied":0,"spent":0,"has_unpriced_calls":true,"verify":null,"changed_files":null,"branch":null,"worktree":null,"artifacts":[],"left_out":[],"warnings":[]}}}}	37	\N	\N	\N
8	run_bf41f4e6b32835e03e3ac28542be98f3	owner	api-675826dbc4ddefbd	completed	1798777189.896026	1798777190.058097	\N	\N	{"v":1,"data":{"kind":"prompt","on_restart":"interrupt","source":"api_server","preview":"Remember me.","selection":{"source":"global","runtime":{"provider":"custom","model":"scripted"}},"ending":{"reason":{"type":"answered"},"text":"I will.","usage":{"input":30,"output":15,"cache_read":0,"cache_write":0,"reasoning":0},"runtime":{"provider":"custom","model":"scripted"},"receipt":{"commands":0,"denied":0,"spent":0,"has_unpriced_calls":true,"verify":null,"changed_files":null,"branch":null,"worktree":null,"artifacts":[],"left_out":[],"warnings":[]}}}}	41	\N	\N	\N
9	run_4b02c825b3fa1b97b819df10e60670d9	mate	mate/run_4b02c825b3fa1b97b819df10e60670d9	completed	1798777191.78266	1798777191.851784	\N	\N	{"v":1,"data":{"kind":"prompt","on_restart":"interrupt","source":"cli","preview":"Ahoy","selection":{"source":"global","runtime":{"provider":"custom","model":"scripted"}},"ending":{"reason":{"type":"answered"},"text":"Aye.","usage":{"input":20,"output":10,"cache_read":0,"cache_write":0,"reasoning":0},"runtime":{"provider":"custom","model":"scripted"},"receipt":{"commands":0,"denied":0,"spent":0,"has_unpriced_calls":true,"verify":null,"changed_files":null,"branch":null,"worktree":null,"artifacts":[],"left_out":[],"warnings":[]}}}}	49	key mate	\N	\N
10	run_821b7f021c1bb2252f52ba8f3d0fd5cd	owner	run_821b7f021c1bb2252f52ba8f3d0fd5cd	completed	1798777192.580587	1798777192.926102	\N	\N	{"v":1,"data":{"kind":"prompt","on_restart":"resume","source":"api_server","preview":"Have the gulls counted.","selection":{"source":"global","runtime":{"provider":"custom","model":"scripted"}},"ending":{"reason":{"type":"answered"},"text":"Nine gulls.","usage":{"input":30,"output":15,"cache_read":0,"cache_write":0,"reasoning":0},"runtime":{"provider":"custom","model":"scripted"},"receipt":{"commands":0,"denied":0,"spent":0,"has_unpriced_calls":true,"verify":null,"changed_files":null,"branch":null,"worktree":null,"artifacts":[],"left_out":[],"warnings":[]}}}}	55	\N	\N	\N
11	run_365264b735553aa8161112f357b8a6f5	owner	subagent_365264b735553aa8161112f357b8a6f5	completed	1798777192.689375	1798777192.835187	\N	\N	{"v":1,"data":{"kind":"prompt","on_restart":"resume","source":"subagent","preview":"Count the gulls.","selection":{"source":"global","runtime":{"provider":"custom","model":"scripted"}},"parent":"run_821b7f021c1bb2252f52ba8f3d0fd5cd","ending":{"reason":{"type":"answered"},"text":"Nine.","usage":{"input":10,"output":5,"cache_read":0,"cache_write":0,"reasoning":0},"runtime":{"provider":"custom","model":"scripted"},"receipt":{"commands":0,"denied":0,"spent":0,"has_unpriced_calls":true,"verify":null,"changed_files":null,"branch":null,"worktree":null,"artifacts":[],"left_out":[],"warnings":[]}}}}	58	\N	run_821b7f021c1bb2252f52ba8f3d0fd5cd	\N
\.


--
-- Data for Name: session_state; Type: TABLE DATA; Schema: hermesd; Owner: -
--

COPY hermesd.session_state (session_id, key, value) FROM stdin;
granted	prompt	{"v":1,"data":{"date":"Friday 2027-01-01 (UTC)","directory":"/mnt"}}
granted	grants	{"v":1,"data":{"variables":["TIDES_TOKEN"],"files":[]}}
granted	todo	{"v":1,"data":[{"id":"1","content":"Moor","status":"pending"}]}
granted	directories	{"v":1,"data":{"local":"/usr"}}
run_e10eb8172bb8d9c5576b1be366c5039a	prompt	{"v":1,"data":{"date":"Friday 2027-01-01 (UTC)","directory":"/mnt"}}
run_e10eb8172bb8d9c5576b1be366c5039a	prompt.memory	{"v":1,"data":"# Your notes from earlier sessions (30/2200 chars)\\nThe harbour dries at low water"}
run_e49b30743a449db5a5a83f4641aa70d9	prompt	{"v":1,"data":{"date":"Friday 2027-01-01 (UTC)","directory":"/mnt"}}
run_e49b30743a449db5a5a83f4641aa70d9	prompt.memory	{"v":1,"data":"# Your notes from earlier sessions (30/2200 chars)\\nThe harbour dries at low water"}
20270101_041948_be4f42	directories	{"v":1,"data":{"local":"/usr"}}
20270101_041948_be4f42	given_directory	{"v":1,"data":"/usr"}
run_d0b438d7baabc0adb6217904f634009f	directories	{"v":1,"data":{"local":"/mnt/chart"}}
run_d0b438d7baabc0adb6217904f634009f	given_directory	{"v":1,"data":"/mnt/chart"}
run_d0b438d7baabc0adb6217904f634009f	prompt	{"v":1,"data":{"date":"Friday 2027-01-01 (UTC)","directory":"/mnt/chart"}}
run_d0b438d7baabc0adb6217904f634009f	prompt.memory	{"v":1,"data":"# Your notes from earlier sessions (30/2200 chars)\\nThe harbour dries at low water"}
api-22ed53abf18b48d6	prompt	{"v":1,"data":{"date":"Friday 2027-01-01 (UTC)","directory":"/mnt"}}
api-22ed53abf18b48d6	prompt.memory	{"v":1,"data":"# Your notes from earlier sessions (30/2200 chars)\\nThe harbour dries at low water"}
api-675826dbc4ddefbd	prompt	{"v":1,"data":{"date":"Friday 2027-01-01 (UTC)","directory":"/mnt"}}
mate/run_4b02c825b3fa1b97b819df10e60670d9	prompt	{"v":1,"data":{"date":"Friday 2027-01-01 (UTC)","directory":"/mnt/.hermes/users/4e048fd2a62f1307866086e803e9be43/workspace"}}
mate/run_4b02c825b3fa1b97b819df10e60670d9	directories	{"v":1,"data":{"local":"/mnt/.hermes/users/4e048fd2a62f1307866086e803e9be43/workspace","local.workspace":"/mnt/.hermes/users/4e048fd2a62f1307866086e803e9be43/workspace"}}
run_821b7f021c1bb2252f52ba8f3d0fd5cd	prompt	{"v":1,"data":{"date":"Friday 2027-01-01 (UTC)","directory":"/mnt"}}
run_821b7f021c1bb2252f52ba8f3d0fd5cd	prompt.memory	{"v":1,"data":"# Your notes from earlier sessions (30/2200 chars)\\nThe harbour dries at low water"}
subagent_365264b735553aa8161112f357b8a6f5	approvals.inherited	{"v":1,"data":[]}
subagent_365264b735553aa8161112f357b8a6f5	prompt	{"v":1,"data":{"date":"Friday 2027-01-01 (UTC)","directory":"/mnt"}}
\.


--
-- Data for Name: sessions; Type: TABLE DATA; Schema: hermesd; Owner: -
--

COPY hermesd.sessions (id, principal, key, source, title, preview, system_prompt, model, model_config, workspace, parent_id, last_run_id, started_at, last_active, ended_at, end_reason, pinned, archived, hidden, unread, message_count, tool_call_count, api_call_count, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens, answered_digest, streamed_digest, replica) FROM stdin;
run_d0b438d7baabc0adb6217904f634009f	owner	\N	api_server	\N	Sound it.	\N	scripted	\N	/mnt/chart	\N	run_d0b438d7baabc0adb6217904f634009f	1798777188.796683	1798777189.548545	\N	\N	f	f	f	f	4	1	2	20	10	0	0	0	\\x834ae8eb5eee36767b733dc086b06ee19755c752d09ee7c6a39ca8e7d96d3274	\N	1
mate/run_4b02c825b3fa1b97b819df10e60670d9	mate	\N	cli	\N	Ahoy	\N	scripted	\N	\N	\N	run_4b02c825b3fa1b97b819df10e60670d9	1798777191.782689	1798777191.851784	\N	\N	f	f	f	f	4	1	2	20	10	0	0	0	\\xf4b2ffd31d6f3d197fbf1fac364fcde210d0148ec974327b5e4377e031063d2f	\N	1
granted	owner	\N	api_server	Tides	Set up.	Be brief.	scripted	\N	\N	\N	run_2723fdcbb48b1e840bac400c51d927e9	1798777187.12669	1798777187.93223	\N	\N	f	f	f	f	11	5	5	50	25	0	0	0	\\xebf43ae7329f9b7e7174a374e0a0829f57fc3d77a8e2f05d18565c32e65788c5	\\x960c628baefe1649001bda96f667bfff6321c27309b647b7487bbb26610301ca	1
api-22ed53abf18b48d6	owner	\N	api_server	\N	High water?	\N	scripted	\N	\N	\N	run_5e49b70689c18083e3137da63969429c	1798777189.670719	1798777189.870386	\N	\N	f	f	f	f	6	1	3	30	15	0	0	0	\\x24ed1874cd330c08573be588d45204dd2ccc175ca76a452eb98104ef5b7212c2	\N	1
run_e10eb8172bb8d9c5576b1be366c5039a	owner	\N	api_server	\N	Fail.	\N	scripted	\N	\N	\N	run_e10eb8172bb8d9c5576b1be366c5039a	1798777188.022206	1798777188.12865	\N	\N	f	f	f	f	1	0	0	0	0	0	0	0	\\x7784908382a54c27f8e249ee7732b61e49607ebefa513b9f519577de3b6b2064	\N	\N
run_e49b30743a449db5a5a83f4641aa70d9	owner	\N	api_server	\N	Ask first.	\N	scripted	\N	\N	\N	run_e49b30743a449db5a5a83f4641aa70d9	1798777188.201127	1798777188.479581	\N	\N	f	f	f	f	4	1	1	10	5	0	0	0	\\x6384bebf5255dfd4e8c93ab0ede9f52b906dfbf67320bda8122f178da463802f	\N	\N
20270101_041948_be4f42	owner	\N	exec	\N	\N	\N	\N	\N	/usr	\N	\N	1798777188.558816	1798777188.644724	\N	\N	f	f	t	f	0	0	0	0	0	0	0	0	\N	\N	1
subagent_365264b735553aa8161112f357b8a6f5	owner	\N	subagent	\N	Count the gulls.	\N	scripted	\N	\N	run_821b7f021c1bb2252f52ba8f3d0fd5cd	run_365264b735553aa8161112f357b8a6f5	1798777192.689397	1798777192.835187	\N	\N	f	f	t	f	2	0	1	10	5	0	0	0	\\x1ad16f5e1792c432b8c8efb34c8b1baf750ae2155cfcd0f330571d8a37023fb2	\N	\N
run_821b7f021c1bb2252f52ba8f3d0fd5cd	owner	\N	api_server	\N	Have the gulls counted.	\N	scripted	\N	\N	\N	run_821b7f021c1bb2252f52ba8f3d0fd5cd	1798777192.580618	1798777192.926102	\N	\N	f	f	f	f	4	1	2	20	10	0	0	0	\\xc4acdaab8448ece7f58b1581ccb5a4577a632cf8d2c4d7531673d93703abf3cb	\N	1
api-675826dbc4ddefbd	owner	ada	api_server	\N	Remember me.	\N	scripted	\N	\N	\N	run_bf41f4e6b32835e03e3ac28542be98f3	1798777189.896061	1798777190.058097	\N	\N	f	f	f	f	6	2	3	30	15	0	0	0	\\xa1afc3ab25e24b970af5d998c98710315664397110ab2e253890dcc22ea39901	\N	1
\.


--
-- Data for Name: user_documents; Type: TABLE DATA; Schema: hermesd; Owner: -
--

COPY hermesd.user_documents (principal, name, text, revision) FROM stdin;
mate	secrets/MATES_TOKEN	made-up-mates-token	1
mate	memories/USER.md	Rows a gig	1
\.


--
-- Data for Name: webhooks; Type: TABLE DATA; Schema: hermesd; Owner: -
--

COPY hermesd.webhooks (name, detail) FROM stdin;
buoy	{"v":1,"data":{"prompt":"The buoy says {height}.","secret":"827ef0ac2f1cb02640bc3f1c950f136eeef8b36756d7af57048822c09f449835"}}
\.


--
-- Name: audit_ids; Type: SEQUENCE SET; Schema: hermesd; Owner: -
--

SELECT pg_catalog.setval('hermesd.audit_ids', 26, true);


--
-- Name: message_ids; Type: SEQUENCE SET; Schema: hermesd; Owner: -
--

SELECT pg_catalog.setval('hermesd.message_ids', 64, true);


--
-- Name: replicas_id_seq; Type: SEQUENCE SET; Schema: hermesd; Owner: -
--

SELECT pg_catalog.setval('hermesd.replicas_id_seq', 1, true);


--
-- Name: response_uses; Type: SEQUENCE SET; Schema: hermesd; Owner: -
--

SELECT pg_catalog.setval('hermesd.response_uses', 7, true);


--
-- Name: run_numbers; Type: SEQUENCE SET; Schema: hermesd; Owner: -
--

SELECT pg_catalog.setval('hermesd.run_numbers', 11, true);


--
-- Name: account_days account_days_pkey; Type: CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.account_days
    ADD CONSTRAINT account_days_pkey PRIMARY KEY (account, day, slot);


--
-- Name: audit audit_pkey; Type: CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (at, id);


--
-- Name: documents documents_pkey; Type: CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.documents
    ADD CONSTRAINT documents_pkey PRIMARY KEY (principal, name);


--
-- Name: events events_pkey; Type: CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (run, seq);


--
-- Name: import_marks import_marks_pkey; Type: CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.import_marks
    ADD CONSTRAINT import_marks_pkey PRIMARY KEY (name);


--
-- Name: job_firings job_firings_pkey; Type: CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.job_firings
    ADD CONSTRAINT job_firings_pkey PRIMARY KEY (job, number);


--
-- Name: jobs jobs_pkey; Type: CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);


--
-- Name: keys keys_pkey; Type: CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.keys
    ADD CONSTRAINT keys_pkey PRIMARY KEY (name);


--
-- Name: last_writes last_writes_pkey; Type: CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.last_writes
    ADD CONSTRAINT last_writes_pkey PRIMARY KEY (connection);


--
-- Name: ledger ledger_pkey; Type: CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.ledger
    ADD CONSTRAINT ledger_pkey PRIMARY KEY (day, principal, key, provider, model, slot);


--
-- Name: live_counts live_counts_pkey; Type: CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.live_counts
    ADD CONSTRAINT live_counts_pkey PRIMARY KEY (slot, phase, status, resumes);


--
-- Name: live_runs live_runs_pkey; Type: CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.live_runs
    ADD CONSTRAINT live_runs_pkey PRIMARY KEY (run);


--
-- Name: logins logins_pkey; Type: CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.logins
    ADD CONSTRAINT logins_pkey PRIMARY KEY (id);


--
-- Name: messages messages_pkey; Type: CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.messages
    ADD CONSTRAINT messages_pkey PRIMARY KEY (id);


--
-- Name: outbox outbox_pkey; Type: CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);


--
-- Name: replicas replicas_pkey; Type: CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.replicas
    ADD CONSTRAINT replicas_pkey PRIMARY KEY (id);


--
-- Name: responses responses_conversation_principal_key; Type: CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.responses
    ADD CONSTRAINT responses_conversation_principal_key UNIQUE (conversation, principal);


--
-- Name: responses responses_pkey; Type: CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.responses
    ADD CONSTRAINT responses_pkey PRIMARY KEY (id);


--
-- Name: responses responses_run_id_key; Type: CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.responses
    ADD CONSTRAINT responses_run_id_key UNIQUE (run_id);


--
-- Name: run_specs run_specs_pkey; Type: CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.run_specs
    ADD CONSTRAINT run_specs_pkey PRIMARY KEY (run);


--
-- Name: runs runs_id_key; Type: CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.runs
    ADD CONSTRAINT runs_id_key UNIQUE (id);


--
-- Name: runs runs_pkey; Type: CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (number);


--
-- Name: session_state session_state_pkey; Type: CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.session_state
    ADD CONSTRAINT session_state_pkey PRIMARY KEY (session_id, key);


--
-- Name: sessions sessions_pkey; Type: CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (id);


--
-- Name: user_documents user_documents_pkey; Type: CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.user_documents
    ADD CONSTRAINT user_documents_pkey PRIMARY KEY (principal, name);


--
-- Name: webhooks webhooks_pkey; Type: CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.webhooks
    ADD CONSTRAINT webhooks_pkey PRIMARY KEY (name);


--
-- Name: audit_action_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX audit_action_idx ON hermesd.audit USING btree (action COLLATE "C");


--
-- Name: audit_left_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX audit_left_idx ON hermesd.audit USING btree ("left"(subject, 64) COLLATE "C");


--
-- Name: audit_principal_at_id_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX audit_principal_at_id_idx ON hermesd.audit USING btree (principal, at, id);


--
-- Name: bookmarks_digest_last_message_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX bookmarks_digest_last_message_idx ON hermesd.bookmarks USING btree (digest, last_message);


--
-- Name: bookmarks_session_id_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX bookmarks_session_id_idx ON hermesd.bookmarks USING btree (session_id);


--
-- Name: job_firings_at_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX job_firings_at_idx ON hermesd.job_firings USING btree (at);


--
-- Name: jobs_principal_name_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX jobs_principal_name_idx ON hermesd.jobs USING btree (principal, name);


--
-- Name: jobs_wake_at_id_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX jobs_wake_at_id_idx ON hermesd.jobs USING btree (wake_at, id) WHERE (wake_at IS NOT NULL);


--
-- Name: keys_revision_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX keys_revision_idx ON hermesd.keys USING btree (revision);


--
-- Name: ledger_principal_day_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX ledger_principal_day_idx ON hermesd.ledger USING btree (principal, day);


--
-- Name: live_runs_answer_by_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX live_runs_answer_by_idx ON hermesd.live_runs USING btree (answer_by) WHERE (phase = 'parked'::text);


--
-- Name: live_runs_deadline_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX live_runs_deadline_idx ON hermesd.live_runs USING btree (deadline) WHERE ((deadline IS NOT NULL) AND (phase = ANY (ARRAY['behind'::text, 'ready'::text, 'parked'::text])));


--
-- Name: live_runs_family_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX live_runs_family_idx ON hermesd.live_runs USING btree (family) WHERE (family IS NOT NULL);


--
-- Name: live_runs_phase_turn_run_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX live_runs_phase_turn_run_idx ON hermesd.live_runs USING btree (phase, turn, run);


--
-- Name: live_runs_replica_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX live_runs_replica_idx ON hermesd.live_runs USING btree (replica) WHERE (replica IS NOT NULL);


--
-- Name: live_runs_run_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX live_runs_run_idx ON hermesd.live_runs USING btree (run) WHERE (reserved_cost IS NOT NULL);


--
-- Name: live_runs_session_id_run_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX live_runs_session_id_run_idx ON hermesd.live_runs USING btree (session_id, run);


--
-- Name: live_runs_waiter_turn_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX live_runs_waiter_turn_idx ON hermesd.live_runs USING btree (waiter, turn) WHERE (turn > 0);


--
-- Name: logins_principal_created_at_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX logins_principal_created_at_idx ON hermesd.logins USING btree (principal, created_at);


--
-- Name: messages_id_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX messages_id_idx ON hermesd.messages USING btree (id) WHERE (words IS NULL);


--
-- Name: messages_session_id_coalesce_id_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX messages_session_id_coalesce_id_idx ON hermesd.messages USING btree (session_id, COALESCE(place, id), id);


--
-- Name: messages_session_id_coalesce_id_idx1; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX messages_session_id_coalesce_id_idx1 ON hermesd.messages USING btree (session_id, COALESCE(place, id), id) WHERE (hidden_at IS NULL);


--
-- Name: messages_words_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX messages_words_idx ON hermesd.messages USING gin (words) WHERE (words IS NOT NULL);


--
-- Name: outbox_created_at_id_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX outbox_created_at_id_idx ON hermesd.outbox USING btree (created_at, id);


--
-- Name: outbox_principal_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX outbox_principal_idx ON hermesd.outbox USING btree (principal) WHERE (error IS NOT NULL);


--
-- Name: outbox_source_created_at_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX outbox_source_created_at_idx ON hermesd.outbox USING btree (source, created_at) WHERE (source <> ''::text);


--
-- Name: outbox_target_due_at_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX outbox_target_due_at_idx ON hermesd.outbox USING btree (target, due_at) WHERE (due_at IS NOT NULL);


--
-- Name: responses_session_id_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX responses_session_id_idx ON hermesd.responses USING btree (session_id);


--
-- Name: responses_used_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX responses_used_idx ON hermesd.responses USING btree (used);


--
-- Name: run_files_run_hashtextextended_piece_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX run_files_run_hashtextextended_piece_idx ON hermesd.run_files USING btree (run, hashtextextended(name, (0)::bigint), piece);


--
-- Name: runs_credential_created_at_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX runs_credential_created_at_idx ON hermesd.runs USING btree (credential, created_at) WHERE (credential IS NOT NULL);


--
-- Name: runs_credential_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX runs_credential_idx ON hermesd.runs USING btree (credential) WHERE ((credential IS NOT NULL) AND (finished_at IS NULL));


--
-- Name: runs_expr_finished_at_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX runs_expr_finished_at_idx ON hermesd.runs USING btree (((idempotency_key IS NOT NULL)), finished_at) WHERE (finished_at IS NOT NULL);


--
-- Name: runs_idempotency_key_principal_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE UNIQUE INDEX runs_idempotency_key_principal_idx ON hermesd.runs USING btree (idempotency_key, principal) WHERE (idempotency_key IS NOT NULL);


--
-- Name: runs_number_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX runs_number_idx ON hermesd.runs USING btree (number) WHERE (words IS NULL);


--
-- Name: runs_parent_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX runs_parent_idx ON hermesd.runs USING btree (parent) WHERE (parent IS NOT NULL);


--
-- Name: runs_principal_number_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX runs_principal_number_idx ON hermesd.runs USING btree (principal, number) WHERE (principal <> 'owner'::text);


--
-- Name: runs_session_id_number_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX runs_session_id_number_idx ON hermesd.runs USING btree (session_id, number);


--
-- Name: runs_status_number_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX runs_status_number_idx ON hermesd.runs USING btree (status, number) WHERE (status = ANY (ARRAY['failed'::text, 'cancelled'::text, 'interrupted'::text]));


--
-- Name: runs_words_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX runs_words_idx ON hermesd.runs USING gin (words) WITH (gin_pending_list_limit='256') WHERE (words IS NOT NULL);


--
-- Name: sessions_answered_digest_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX sessions_answered_digest_idx ON hermesd.sessions USING btree (answered_digest) WHERE (answered_digest IS NOT NULL);


--
-- Name: sessions_key_last_active_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX sessions_key_last_active_idx ON hermesd.sessions USING btree (key, last_active);


--
-- Name: sessions_last_active_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX sessions_last_active_idx ON hermesd.sessions USING btree (last_active);


--
-- Name: sessions_parent_id_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX sessions_parent_id_idx ON hermesd.sessions USING btree (parent_id) WHERE (source = 'subagent'::text);


--
-- Name: sessions_principal_last_active_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX sessions_principal_last_active_idx ON hermesd.sessions USING btree (principal, last_active) WHERE (principal <> 'owner'::text);


--
-- Name: sessions_source_last_active_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX sessions_source_last_active_idx ON hermesd.sessions USING btree (source, last_active);


--
-- Name: sessions_streamed_digest_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE INDEX sessions_streamed_digest_idx ON hermesd.sessions USING btree (streamed_digest) WHERE (streamed_digest IS NOT NULL);


--
-- Name: sessions_title_principal_idx; Type: INDEX; Schema: hermesd; Owner: -
--

CREATE UNIQUE INDEX sessions_title_principal_idx ON hermesd.sessions USING btree (title, principal) WHERE (title IS NOT NULL);


--
-- Name: live_runs count_changed_run; Type: TRIGGER; Schema: hermesd; Owner: -
--

CREATE TRIGGER count_changed_run AFTER UPDATE OF phase, status, resumes ON hermesd.live_runs FOR EACH ROW WHEN (((old.phase <> new.phase) OR (old.status <> new.status) OR (old.resumes <> new.resumes))) EXECUTE FUNCTION hermesd.count_run();


--
-- Name: live_runs count_run; Type: TRIGGER; Schema: hermesd; Owner: -
--

CREATE TRIGGER count_run AFTER INSERT OR DELETE ON hermesd.live_runs FOR EACH ROW EXECUTE FUNCTION hermesd.count_run();


--
-- Name: bookmarks bookmarks_session_id_fkey; Type: FK CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.bookmarks
    ADD CONSTRAINT bookmarks_session_id_fkey FOREIGN KEY (session_id) REFERENCES hermesd.sessions(id) ON DELETE CASCADE;


--
-- Name: cleanups cleanups_replica_fkey; Type: FK CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.cleanups
    ADD CONSTRAINT cleanups_replica_fkey FOREIGN KEY (replica) REFERENCES hermesd.replicas(id) ON DELETE CASCADE;


--
-- Name: events events_run_fkey; Type: FK CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.events
    ADD CONSTRAINT events_run_fkey FOREIGN KEY (run) REFERENCES hermesd.runs(number) ON DELETE CASCADE;


--
-- Name: job_firings job_firings_job_fkey; Type: FK CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.job_firings
    ADD CONSTRAINT job_firings_job_fkey FOREIGN KEY (job) REFERENCES hermesd.jobs(id) ON DELETE CASCADE;


--
-- Name: live_runs live_runs_run_fkey; Type: FK CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.live_runs
    ADD CONSTRAINT live_runs_run_fkey FOREIGN KEY (run) REFERENCES hermesd.runs(number);


--
-- Name: messages messages_session_id_fkey; Type: FK CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.messages
    ADD CONSTRAINT messages_session_id_fkey FOREIGN KEY (session_id) REFERENCES hermesd.sessions(id) ON DELETE CASCADE;


--
-- Name: responses responses_session_id_fkey; Type: FK CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.responses
    ADD CONSTRAINT responses_session_id_fkey FOREIGN KEY (session_id) REFERENCES hermesd.sessions(id) ON DELETE CASCADE;


--
-- Name: run_files run_files_run_fkey; Type: FK CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.run_files
    ADD CONSTRAINT run_files_run_fkey FOREIGN KEY (run) REFERENCES hermesd.runs(number) ON DELETE CASCADE;


--
-- Name: run_specs run_specs_run_fkey; Type: FK CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.run_specs
    ADD CONSTRAINT run_specs_run_fkey FOREIGN KEY (run) REFERENCES hermesd.live_runs(run) ON DELETE CASCADE;


--
-- Name: session_state session_state_session_id_fkey; Type: FK CONSTRAINT; Schema: hermesd; Owner: -
--

ALTER TABLE ONLY hermesd.session_state
    ADD CONSTRAINT session_state_session_id_fkey FOREIGN KEY (session_id) REFERENCES hermesd.sessions(id) ON DELETE CASCADE;


--
-- PostgreSQL database dump complete
--


