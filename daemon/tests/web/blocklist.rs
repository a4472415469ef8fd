//! `security.website_blocklist` and `browser.restrict_evaluate`.

use hermes_test_support::Home;
use serde_json::{Value, json};

use super::assert_has;
use super::run::Run;
use super::site::{Reply, Site};

const SETTINGS: &str = "security:\n  allow_private_urls: true\n  website_blocklist:\n    \
    enabled: true\n    domains: ['https://www.Jam.test/']\n    shared_files: [blocked.txt]\n";

fn start(home: Home) -> Run {
    home.write("blocked.txt", "# Ours\r\n*.ads.test\r\nlocalhost\r\n");
    Run::start_in(home, SETTINGS)
}

fn extract(run: &mut Run, url: &str) -> Value {
    run.call("web_extract", json!({"urls": [url]}))["results"][0].take()
}

#[test]
fn blocked_sites_are_neither_read_nor_listed() {
    let site = Site::start(|request| match request.target.as_str() {
        "/moved" => Reply::redirect("http://shop.jam.test/"),
        _ => {
            let hits = ["https://jam.test/", "https://open.test/"].map(|url| json!({"url": url}));
            Reply::new(200, "application/json", json!({"results": hits}).to_string())
        }
    });
    let mut run = start(Home::new().env("SEARXNG_URL", site.url("")));
    let direct = format!("http://localhost:{}/direct", site.port);
    for url in ["http://JAM.test./", "http://a.ads.test/", &site.url("/moved"), &direct] {
        assert_has(&extract(&mut run, url)["error"], "website_blocklist");
    }
    assert!(run.outside.requests().is_empty() && !site.has_seen("/direct"));
    assert_has(&extract(&mut run, "http://ads.test/")["content"], "By way of the proxy");

    let found = run.ok("web_search", json!({"query": "jam", "limit": 1}));
    assert_eq!(found["data"]["web"][0]["url"], "https://open.test/");
    assert_has(&found["hint"], "website_blocklist");

    std::fs::remove_file(run.home.path().join("blocked.txt")).unwrap();
    assert_has(&extract(&mut run, "http://open.test/")["error"], "blocked.txt");
    run.home.ctl(["config", "set", "security.website_blocklist.enabled", "false"]).ok();
    assert_has(&extract(&mut run, "http://jam.test/")["content"], "By way of the proxy");
}

#[test]
#[ignore = "needs chromium"]
fn the_browser_obeys_the_blocklist_and_the_restriction_on_expressions() {
    let site = Site::start(|request| match request.target.as_str() {
        "/moved" => Reply::redirect("http://jam.test/"),
        _ => Reply::html("<title>Open</title><img src=http://a.ads.test/pixel>"),
    });
    let mut run = start(Home::new());
    for url in ["http://jam.test/", &site.url("/moved")] {
        assert_has(
            &run.call("browser_navigate", json!({"url": url}))["error"],
            "website_blocklist",
        );
    }
    run.open(&site.url("/"));
    assert_eq!(run.evaluate("document.cookie"), "");
    assert!(run.outside.requests().iter().all(|request| !request.target.contains(".test")));

    run.home.ctl(["config", "set", "browser.restrict_evaluate", "true"]).ok();
    let refused = run.call("browser_console", json!({"expression": "document['coo' + 'kie']"}));
    assert_has(&refused["error"], "restrict_evaluate");
    assert_eq!(run.evaluate("document.title"), "Open");
}
