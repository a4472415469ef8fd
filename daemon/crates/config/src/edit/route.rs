//! Which file a key belongs in.

use hermes_secret::is_secret_variable;

use crate::snapshot::names_secret;
use crate::{Snapshot, Source, keys, mirror};

const LISTED: &str = "VOICE_TOOLS_OPENAI_KEY FIRECRAWL_API_URL FIRECRAWL_GATEWAY_URL \
    TOOL_GATEWAY_DOMAIN TOOL_GATEWAY_SCHEME TOOL_GATEWAY_URL CONNECTOR_GATEWAY_URL \
    BROWSERBASE_PROJECT_ID FAL_KEY SUDO_PASSWORD";
const SUFFIXES: [&str; 3] = ["_API_KEY", "_TOKEN", "_SECRET"];

/// The variable that `key` means, if it goes to `.env`. `value` is what it is about to be set to.
pub(crate) fn variable(snapshot: &Snapshot, key: &str, value: Option<&str>) -> Option<String> {
    if key.contains(['.', '['])
        || keys::find(key).is_some()
        || keys::is_section(key)
        || keys::python::knows(key)
    {
        return None;
    }
    let in_dotenv = |name: &str| snapshot.layers.dotenv.content.last(name).is_some();
    let is_supplied = snapshot
        .variables
        .stack(key)
        .any(|found| matches!(found.source, Source::SecretSource | Source::Managed));
    if in_dotenv(key) || is_supplied || snapshot.is_granted(key) {
        return Some(key.to_owned());
    }
    let upper = key.to_ascii_uppercase();
    let by_name = LISTED.split(' ').any(|listed| listed == upper)
        || SUFFIXES.iter().any(|suffix| upper.ends_with(suffix))
        || upper.starts_with("TERMINAL_SSH")
        || keys::for_variable(&upper).is_some()
        || mirror::twins().any(|twin| twin.variable == upper)
        || names_secret(key)
        || snapshot.is_infrastructure(key)
        || in_dotenv(&upper);
    if by_name {
        return Some(upper);
    }
    let by_value = value.is_some_and(|value| {
        !hermes_secret::is_proxy_name(key) && is_secret_variable("", value)
            || snapshot.masker().knows(value)
    });
    (by_value && crate::dotenv::is_name(key)).then(|| key.to_owned())
}
