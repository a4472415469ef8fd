//! What happens to a flagged command.

keys! {
    /// Who decides on a flagged command: the user, a model first, or nobody.
    MODE: String = "approvals.mode" => "manual", one_of(&["manual", "smart", "off"]);
    /// Seconds to wait for an answer before denying.
    TIMEOUT: u64 = "approvals.timeout" => 300, min(1.0);
    /// The answer where the client cannot be asked.
    UNATTENDED_MODE: String = "approvals.unattended_mode" => "deny", one_of(&["deny", "approve"]);
    /// The answer in a one-shot chat.
    SINGLE_QUERY_MODE: String = "approvals.single_query_mode" => "deny",
        one_of(&["deny", "approve"]);
    /// Patterns of commands that are always refused.
    DENY: Vec<String> = "approvals.deny" => [], strict();
    /// Flagged commands that run without asking.
    COMMAND_ALLOWLIST: Vec<String> = "command_allowlist" => [];
}
