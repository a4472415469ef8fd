-- A run's artifacts, its diff and what undoes it, in pieces.
CREATE TABLE run_files (
    run   INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    name  TEXT NOT NULL,
    piece INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    UNIQUE (run, name, piece)
) STRICT;
