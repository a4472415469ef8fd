//! `browser.restrict_evaluate`. It goes by names, so it stops plain attempts and not disguised ones.

use hermes_config::Snapshot;
use hermes_config::keys::web as keys;

use crate::tool::ToolError;

/// In lower case. The last few would hide a name.
const NAMES: &str = "cookie localstorage sessionstorage indexeddb caches clipboard credentials \
    serviceworker fetch xmlhttprequest websocket eventsource sendbeacon formdata .forms .value \
    [value] eval( atob( fromcharcode \\x \\u";

pub(super) fn check(expression: &str, settings: &Snapshot) -> Result<(), ToolError> {
    let restricted = settings.get(&keys::BROWSER_RESTRICT_EVALUATE)
        && !settings.get(&keys::BROWSER_ALLOW_UNSAFE_EVALUATE);
    // `"coo" + "kie"` is one name.
    let joined =
        expression.to_lowercase().replace(|c: char| c.is_whitespace() || "'\"`+".contains(c), "");
    match NAMES.split(' ').find(|name| restricted && joined.contains(name)) {
        Some(name) => Err(ToolError::new(format!(
            "BLOCKED: browser.restrict_evaluate is on, and the expression uses `{name}`. \
             Read the page with browser_snapshot"
        ))),
        None => Ok(()),
    }
}
