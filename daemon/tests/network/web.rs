//! The web tools and the browser keep to the same list.

use hermes_test_support::Step;
use serde_json::json;

use super::assert_has;
use super::rig::with_rig;

const SETTINGS: &str = "
terminal: {network: allowlist, allowed_hosts: [open.test, '*.wild.test', 'inner.test:8080']}
security: {allow_private_urls: true}
";

#[test]
#[ignore = "needs root and the proxy's clients"]
fn web_extract_and_web_search_reach_only_listed_hosts() {
    with_rig(SETTINGS, |rig| {
        rig.home.append(".env", "SEARXNG_URL=http://search.test\n");
        let urls = [
            "https://open.test",
            "http://inner.test:8080",
            "https://other.test",
            "https://inner.wild.test",
            "https://open.test/redirect?http://api.test",
        ];
        let [pages, search] = rig.turn([
            Step::call("web_extract", json!({"urls": urls})),
            Step::call("web_search", json!({"query": "jam"})),
        ]);
        let pages = &pages["results"];
        assert_has(&pages[0]["content"], "Hello from outside");
        assert_has(&pages[1]["content"], "Hello from outside");
        assert_has(&pages[2]["error"], "refused other.test:443");
        assert_has(search, "refused search.test:80");
        let mut refusals = rig.refusals();
        refusals.sort();
        let expected = [
            "api.test:80 unlisted",
            "inner.wild.test:443 private",
            "other.test:443 unlisted",
            "search.test:80 unlisted",
        ];
        assert_eq!(refusals, expected);
        for host in ["other.test", "dns api.test", "search.test", "inner.wild.test /"] {
            rig.assert_not_logged(host);
        }
    });
}

#[test]
#[ignore = "needs root, the proxy's clients and chromium"]
fn the_browser_opens_the_session_s_dev_server_and_only_listed_hosts() {
    with_rig(SETTINGS, |rig| {
        let page = "<title>Inside</title><img src=http://other.test/a><img src=http://open.test/b>";
        rig.write_in_project("index.html", page);
        let serve = "python3 -m http.server 8080 --bind 127.0.0.1 >/dev/null 2>&1 &
            until curl -s -o /dev/null localhost:8080; do sleep 0.1; done";
        let open = |url| Step::call("browser_navigate", json!({"url": url}));
        let [_, own, listed, machine, unlisted] = rig.turn([
            Step::terminal(serve),
            open("http://localhost:8080"),
            open("http://open.test"),
            open("http://127.0.0.1:80/machine"),
            open("http://api.test"),
        ]);
        assert_eq!([&own["title"], &listed["title"]], ["Inside", "Outside"]);
        assert_has(machine, "nothing listens there inside the session");
        assert_has(unlisted, "refused api.test:80");
        assert!(rig.refusals().contains(&"other.test:80 unlisted".to_owned()));
        for text in ["other.test", "api.test", "/machine"] {
            rig.assert_not_logged(text);
        }
    });
}
