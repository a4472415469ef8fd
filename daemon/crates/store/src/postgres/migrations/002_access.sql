-- API keys. `detail` has their hashes and policies. A revoked one stays, so its name is not reused.
CREATE TABLE hermesd.keys (
    name     text COLLATE "C" PRIMARY KEY,
    revision bigint NOT NULL,
    revoked  boolean NOT NULL,
    detail   text NOT NULL
);
CREATE INDEX ON hermesd.keys (revision);

-- The memory, secrets and `always` approvals of users other than the owner.
CREATE TABLE hermesd.user_documents (
    principal text NOT NULL,
    name      text COLLATE "C" NOT NULL,
    text      text NOT NULL,
    revision  bigint NOT NULL,
    PRIMARY KEY (principal, name)
);

-- The key or token that started the run, if one did.
ALTER TABLE hermesd.runs ADD COLUMN credential text;
CREATE INDEX ON hermesd.runs (credential, created_at) WHERE credential IS NOT NULL;
CREATE INDEX ON hermesd.runs (credential) WHERE credential IS NOT NULL AND finished_at IS NULL;

-- So that one user's list does not step over everyone else's. The owner's writes skip them.
CREATE INDEX ON hermesd.runs (principal, number) WHERE principal <> 'owner';
CREATE INDEX ON hermesd.sessions (principal, last_active) WHERE principal <> 'owner';
