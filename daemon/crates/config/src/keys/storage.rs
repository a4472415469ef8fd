//! Runs, the database, and how long runs, sessions and responses are kept in it.

use hermes_secret::Secret;

choices! {
    pub enum JournalMode {
        Auto = "auto",
        Wal = "wal",
        Delete = "delete",
    }

    pub enum OnRestart {
        Interrupt = "interrupt",
        Resume = "resume",
    }
}

keys! {
    /// What a restart does to a run that outlives its caller, unless the run says otherwise. With
    /// `database.url` the default is `resume`.
    ON_RESTART: OnRestart = "runs.on_restart" => "interrupt";
    /// Runs beyond `max_concurrent_runs` that wait for a place instead of being refused.
    MAX_QUEUED: u64 = "runs.max_queued" => 0;
    /// On PostgreSQL, the seconds that a daemon keeps its runs without reaching the database. Takes
    /// effect when hermesd restarts.
    LEASE_SECONDS: u64 = "runs.lease_seconds" => 15, min(3.0), max(3600.0);
    /// Days that a finished run and its events are kept; 0 is for ever.
    RUN_RETENTION_DAYS: f64 = "runs.retention_days" => 7, min(0.0);
    /// Stored responses that are kept; the least recently used goes first.
    MAX_STORED_RESPONSES: usize = "runs.max_stored_responses" => 100, min(1.0);
    /// Delete sessions that have been idle for `sessions.retention_days`.
    SESSIONS_AUTO_PRUNE: bool = "sessions.auto_prune" => false;
    /// Days that an idle session is kept under `sessions.auto_prune`; 0 is for ever.
    SESSIONS_RETENTION_DAYS: f64 = "sessions.retention_days" => 90, min(0.0);
    /// Keep runs and sessions in this PostgreSQL database instead of `hermesd.db`. Takes effect
    /// when hermesd restarts.
    DATABASE_URL: Option<Secret> = "database.url", variable("HERMESD_DATABASE_URL"), strict();
    /// SQLite's journal: `auto` is `wal`, or `delete` on network and FUSE file systems. Takes
    /// effect when hermesd restarts.
    JOURNAL_MODE: JournalMode = "database.journal_mode" => "auto";
}
