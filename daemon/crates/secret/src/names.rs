//! Which variables and settings are secrets, and which belong to hermesd's own infrastructure.

use crate::providers;

const SECRET_WORDS: &str = "KEY TOKEN SECRET PASSWORD PASSWD CREDENTIALS";

const SECRET_SETTINGS: &str = "api_key apikey key token access_token refresh_token id_token secret \
    client_secret password passwd auth authorization private_key bearer jwt";

/// Tool services, and providers with no row in the table, whose key is `<NAME>_API_KEY`.
const API_KEY_OWNERS: &str = "TOGETHER PERPLEXITY COHERE HELICONE FIRECRAWL TAVILY EXA PARALLEL \
    BRAVE BRAVE_SEARCH BROWSERBASE BROWSER_USE CAMOFOX ELEVENLABS KREA DAYTONA HONCHO MEM0 \
    HINDSIGHT SUPERMEMORY RETAINDB OPENVIKING BRV";

const INFRASTRUCTURE_NAMES: &str = "CLAUDE_CODE_OAUTH_TOKEN COPILOT_GITHUB_TOKEN \
    AWS_BEARER_TOKEN_BEDROCK GOOGLE_APPLICATION_CREDENTIALS VERTEX_CREDENTIALS_PATH \
    VOICE_TOOLS_OPENAI_KEY FAL_KEY HASS_TOKEN MODAL_TOKEN_ID MODAL_TOKEN_SECRET \
    TOOL_GATEWAY_USER_TOKEN HERMES_LANGFUSE_SECRET_KEY SUDO_PASSWORD GITHUB_APP_ID \
    GITHUB_APP_INSTALLATION_ID GITHUB_APP_PRIVATE_KEY_PATH API_SERVER_KEY WEBHOOK_SECRET \
    GATEWAY_PROXY_KEY GATEWAY_RELAY_ID HERMES_DASHBOARD_SESSION_TOKEN EMAIL_PASSWORD \
    BWS_ACCESS_TOKEN OP_SERVICE_ACCOUNT_TOKEN TELEGRAM_BOT_TOKEN DISCORD_BOT_TOKEN SLACK_BOT_TOKEN \
    SLACK_APP_TOKEN SLACK_SIGNING_SECRET TWILIO_AUTH_TOKEN HERMESD_DATABASE_URL";

/// Every secret-named variable under one of these prefixes is infrastructure.
const INFRASTRUCTURE_PREFIXES: &str = "AUXILIARY_ GATEWAY_RELAY_ MATRIX_ MATTERMOST_ NTFY_ SIGNAL_ \
    WHATSAPP_ TEAMS_ FEISHU_ DINGTALK_ WECOM_ QQ_ LINE_ IRC_ BLUEBUBBLES_ PHOTON_ GOOGLE_CHAT_";

pub(crate) fn listed(list: &str, name: &str) -> bool {
    list.split(' ').any(|entry| entry.eq_ignore_ascii_case(name))
}

/// Whether a word of the name, split at underscores, marks a credential.
pub fn is_secret_name(name: &str) -> bool {
    name.split('_').any(|word| listed(SECRET_WORDS, word))
        || name.starts_with("OTEL_EXPORTER_OTLP_") && name.ends_with("_HEADERS")
}

/// Whether a variable is a secret by its name, or by being a URL with a password.
///
/// Proxy settings are exempt from the second rule, since no command could reach the network
/// without them. Known secret values are [`crate::Masker::knows`]'s to recognise.
pub fn is_secret_variable(name: &str, value: &str) -> bool {
    is_secret_name(name) || (!is_proxy_name(name) && url_password(value).is_some())
}

/// Whether text looks generated, as a key with no known prefix does.
pub fn is_opaque(text: &str) -> bool {
    text.len() >= 16
        && text.contains(|next: char| next.is_ascii_digit())
        && text.contains(|next: char| next.is_ascii_alphabetic())
        && !text.starts_with(['/', '~'])
        && !text.contains([' ', ':'])
}

pub fn is_proxy_name(name: &str) -> bool {
    listed("HTTP_PROXY HTTPS_PROXY FTP_PROXY ALL_PROXY NO_PROXY", name)
}

/// The password in `scheme://user:password@host`.
pub fn url_password(value: &str) -> Option<&str> {
    let (_, rest) = value.split_once("://")?;
    let authority = rest.split(['/', '?', '#', ' ']).next()?;
    let (user_info, _) = authority.rsplit_once('@')?;
    user_info.split_once(':').map(|(_, password)| password).filter(|password| !password.is_empty())
}

/// Whether the last segment of a config.yaml path names a credential.
///
/// Lower-case settings match whole, so `token_count` is not one. Variable names and HTTP headers
/// (`env.GITHUB_TOKEN`, `headers.X-Api-Key`) match by word.
pub fn is_secret_setting(leaf: &str) -> bool {
    let variable_or_header = leaf.contains('-') || !leaf.chars().any(char::is_lowercase);
    listed(SECRET_SETTINGS, leaf)
        || (variable_or_header
            && leaf
                .split(['-', '_'])
                .any(|word| is_secret_name(word) || listed("authorization", word)))
}

/// Whether a name is one that hermesd or Python Hermes uses for itself, and so is never granted.
///
/// `GITHUB_TOKEN`, `GH_TOKEN`, `HF_TOKEN` and custom providers' keys are not listed: whether they
/// are infrastructure depends on the configuration.
pub fn is_infrastructure_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let mut keys = providers::ALL.iter().flat_map(|provider| provider.key_variables);
    listed(INFRASTRUCTURE_NAMES, &name)
        || (name != "HF_TOKEN" && keys.any(|key| *key == name))
        || name.strip_suffix("_API_KEY").is_some_and(|owner| listed(API_KEY_OWNERS, owner))
        || (is_secret_name(&name)
            && INFRASTRUCTURE_PREFIXES.split(' ').any(|prefix| name.starts_with(prefix)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secret_names_match_by_word() {
        for name in ["MY_CUSTOM_KEY", "token", "AWS_SECRET_ACCESS_KEY", "DB_PASSWD"] {
            assert!(is_secret_name(name), "{name}");
        }
        for name in ["SSH_AUTH_SOCK", "MAX_TOKENS", "KEYBOARD", "MONKEY", "_", ""] {
            assert!(!is_secret_name(name), "{name}");
        }
    }

    #[test]
    fn a_url_with_a_password_is_a_secret_unless_it_is_a_proxy() {
        assert!(is_secret_variable("DATABASE_URL", "postgres://app:p@ss@db/app"));
        assert_eq!(url_password("postgres://app:p@ss@db/app"), Some("p@ss"));
        assert!(!is_secret_variable("https_proxy", "http://me:pw@proxy:3128"));
        assert!(!is_secret_variable("SITE", "http://host:80/a:b@c"));
        assert!(!is_secret_variable("REMOTE", "ssh://git@host/repo"));
    }

    #[test]
    fn settings_match_whole_but_variables_and_headers_by_word() {
        for leaf in
            ["api_key", "apiKey", "Password", "GITHUB_TOKEN", "x-api-key", "Proxy-Authorization"]
        {
            assert!(is_secret_setting(leaf), "{leaf}");
        }
        for leaf in ["token_count", "secret_santa", "key_env", "ssh_key", "MAX_TOKENS"] {
            assert!(!is_secret_setting(leaf), "{leaf}");
        }
    }

    #[test]
    fn infrastructure_leaves_task_credentials_grantable() {
        for name in
            ["OPENAI_API_KEY", "api_server_key", "AUXILIARY_VISION_API_KEY", "MATRIX_PASSWORD"]
        {
            assert!(is_infrastructure_name(name), "{name}");
        }
        for name in ["GITHUB_TOKEN", "HF_TOKEN", "TENOR_API_KEY", "MATRIX_SIZE"] {
            assert!(!is_infrastructure_name(name), "{name}");
        }
    }
}
