//! The web tools and the browser.

const SERVICES: &[&str] = &["auto", "tavily", "searxng", "brave", "brave-free"];

keys! {
    /// The search service. By default, the first that is set up.
    BACKEND: Option<String> = "web.backend", one_of(SERVICES), lenient();
    /// The same as `web.backend`, and wins over it.
    SEARCH_BACKEND: Option<String> = "web.search_backend", one_of(SERVICES), lenient();
    /// The most characters of a page that one `web_extract` returns, unless it asks otherwise.
    EXTRACT_CHAR_LIMIT: usize = "web.extract_char_limit" => 15000, min(1.0);
    /// Seconds that one browser action may take.
    BROWSER_COMMAND_TIMEOUT: u64 = "browser.command_timeout" => 30, min(1.0);
    /// Seconds after its last action that a session's browser closes.
    BROWSER_INACTIVITY_TIMEOUT: u64 = "browser.inactivity_timeout" => 120, min(1.0);
    /// The most browsers that a profile runs at once.
    BROWSER_MAX_SESSIONS: usize = "browser.max_sessions" => 8, min(1.0);
    /// Run Chromium without its own sandbox, for hosts that refuse it. Root always runs it so.
    BROWSER_NO_SANDBOX: bool = "browser.no_sandbox" => false;
    /// Let `web_extract` and the browser reach this machine and private networks.
    ALLOW_PRIVATE_URLS: bool = "security.allow_private_urls" => false;
}
