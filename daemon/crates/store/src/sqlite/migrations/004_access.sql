-- API keys. `detail` has their hashes and policies. A revoked one stays, so its name is not reused.
CREATE TABLE keys (
    name     TEXT PRIMARY KEY,
    revision INTEGER NOT NULL UNIQUE,
    revoked  INTEGER NOT NULL,
    detail   TEXT NOT NULL
) STRICT;

-- The memory, secrets and `always` approvals of users other than the owner.
CREATE TABLE user_documents (
    principal TEXT NOT NULL,
    name      TEXT NOT NULL,
    text      TEXT NOT NULL,
    revision  INTEGER NOT NULL,
    UNIQUE (principal, name)
) STRICT;

-- The key or token that started the run, if one did.
ALTER TABLE runs ADD COLUMN credential TEXT;
CREATE INDEX runs_by_credential ON runs (credential, created_at) WHERE credential IS NOT NULL;
CREATE INDEX live_by_credential ON runs (credential)
WHERE credential IS NOT NULL AND finished_at IS NULL;

-- So that one user's list does not step over everyone else's. The owner's writes skip them.
CREATE INDEX runs_by_user ON runs (principal) WHERE principal != 'owner';
CREATE INDEX sessions_by_user ON sessions (principal, last_active) WHERE principal != 'owner';
