//! Checkpoints and worktrees.

keys! {
    /// Record the working directory before a run's first change and at its end, for `runs diff`
    /// and `runs undo`.
    CHECKPOINTS: bool = "checkpoints.enabled" => false, aliases(&["checkpoints"]);
    /// A larger file is left out of a checkpoint.
    MAX_FILE_MB: u64 = "checkpoints.max_file_size_mb" => 10, min(1.0);
    /// The most that one checkpoint holds, and that is kept of the directories where no run is at work.
    MAX_TOTAL_MB: u64 = "checkpoints.max_total_size_mb" => 500, min(1.0);
    /// Give each new hermesctl session that starts in a git repository a worktree and a branch of
    /// its own.
    WORKTREE: bool = "worktree" => false;
}
