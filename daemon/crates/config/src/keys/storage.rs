//! How long runs and sessions are kept.

keys! {
    /// Days that a finished run and its events are kept.
    RUN_RETENTION_DAYS: f64 = "runs.retention_days" => 7, min(0.0);
    /// Delete sessions that have been idle for `sessions.retention_days`.
    SESSIONS_AUTO_PRUNE: bool = "sessions.auto_prune" => false;
    /// Days that an idle session is kept under `sessions.auto_prune`.
    SESSIONS_RETENTION_DAYS: f64 = "sessions.retention_days" => 90, min(0.0);
}
