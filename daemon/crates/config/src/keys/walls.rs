//! What commands may reach and use up.

choices! {
    pub enum Filesystem {
        Host = "host",
        Workspace = "workspace",
    }

    pub enum NetworkMode {
        Host = "host",
        None = "none",
        Allowlist = "allowlist",
        Audit = "audit",
    }
}

keys! {
    /// With `workspace`, commands and file tools see the system and the session's directory, and
    /// none of your other files.
    FILESYSTEM: Result<Filesystem, String> = "terminal.filesystem" => "host", strict();
    /// What they may also read with `filesystem: workspace`.
    READABLE_PATHS: Vec<String> = "terminal.readable_paths" => [], strict();
    /// What they may also write with `filesystem: workspace`.
    WRITABLE_PATHS: Vec<String> = "terminal.writable_paths" => [], strict();
    /// Which hosts commands can reach.
    NETWORK: Result<NetworkMode, String> = "terminal.network" => "host", strict();
    /// Memory for all the processes of a local session, in MB; 0 is no limit.
    MEMORY_LIMIT_MB: u64 = "terminal.memory_limit_mb" => 0, unlimited(), strict();
    /// The most processes and threads that a local session has at once; 0 is no limit.
    MAX_PROCESSES: u32 = "terminal.max_processes" => 0, unlimited(), strict();
}
