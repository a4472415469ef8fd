//! Programs that supply secrets as variables.

use std::collections::BTreeMap;

keys! {
    /// The order in which sources are asked: `onepassword`, `bitwarden`, `command`.
    SOURCES: Vec<String> = "secrets.sources" => [], commas();
    /// Variables that no source may override, not even when their line in `.env` is empty.
    PRESERVE_EXISTING: Vec<String> = "secrets.preserve_existing" => [], commas();
    /// Let a fetched `NAME_PROFILE` also fill `NAME` in that profile.
    PROFILE_ALIAS: bool = "secrets.profile_alias" => true;
    /// Take variables from a command.
    COMMAND_ENABLED: bool = "secrets.command.enabled" => false;
    /// A shell command that prints `NAME=value` lines.
    COMMAND: Option<String> = "secrets.command.command";
    /// Seconds that the command may take.
    COMMAND_TIMEOUT: f64 = "secrets.command.helper_timeout_seconds" => 3,
        aliases(&["secrets.command.timeout_seconds"]), min(0.1), max(3600.0);
    /// Let its values beat `.env` and the inherited environment.
    COMMAND_OVERRIDE: bool = "secrets.command.override_existing" => false;
    /// Take variables from Bitwarden Secrets Manager, through `bws`.
    BITWARDEN_ENABLED: bool = "secrets.bitwarden.enabled" => false;
    /// The variable that holds the access token.
    BITWARDEN_TOKEN_ENV: String = "secrets.bitwarden.access_token_env" => "BWS_ACCESS_TOKEN";
    /// The project whose secrets are read.
    BITWARDEN_PROJECT_ID: Option<String> = "secrets.bitwarden.project_id";
    /// The server, if it is not Bitwarden's US cloud.
    BITWARDEN_SERVER_URL: Option<String> = "secrets.bitwarden.server_url";
    /// Seconds that `bws` may take.
    BITWARDEN_TIMEOUT: f64 = "secrets.bitwarden.timeout_seconds" => 120, min(0.1), max(3600.0);
    /// Let its values beat `.env` and the inherited environment.
    BITWARDEN_OVERRIDE: bool = "secrets.bitwarden.override_existing" => true;
    /// Take variables from 1Password, through `op`.
    ONEPASSWORD_ENABLED: bool = "secrets.onepassword.enabled" => false;
    /// Each variable's `op://` reference.
    ONEPASSWORD_ENV: BTreeMap<String, String> = "secrets.onepassword.env" => {};
    /// The account to read from.
    ONEPASSWORD_ACCOUNT: Option<String> = "secrets.onepassword.account";
    /// The variable that holds the service account's token.
    ONEPASSWORD_TOKEN_ENV: String = "secrets.onepassword.service_account_token_env"
        => "OP_SERVICE_ACCOUNT_TOKEN";
    /// The path of `op`, if it is not on `PATH`.
    ONEPASSWORD_BINARY: Option<String> = "secrets.onepassword.binary_path";
    /// Seconds that all its `op` calls may take together.
    ONEPASSWORD_TIMEOUT: f64 = "secrets.onepassword.timeout_seconds" => 120, min(0.1), max(3600.0);
    /// Let its values beat `.env` and the inherited environment.
    ONEPASSWORD_OVERRIDE: bool = "secrets.onepassword.override_existing" => true;
}
