use hermes_test_support::wait_until;
use serde_json::{Value, json};

use super::run::Run;
use super::site::{Reply, Site};
use super::{ALLOW_PRIVATE, assert_has};

fn extract(run: &mut Run, url: &str) -> Value {
    run.call("web_extract", json!({"urls": [url]}))["results"][0].take()
}

#[test]
fn pages_become_markdown_and_each_failure_stays_with_its_url() {
    let site = Site::start(|request| match request.target.as_str() {
        "/moved" => Reply::redirect("/docs/jam"),
        "/docs/jam" => Reply::html(format!(
            "<title>Jam</title><script>tracker()</script><nav><a href=/>Site menu</a></nav>\
             <article><h2>Method</h2><p>{} See <a href=jars>the jars</a>.</article>",
            "Boil the quince with sugar, and stir it well. ".repeat(20)
        )),
        "/latin" => Reply::html(&b"<meta charset=iso-8859-1><p>caf\xe9"[..]),
        "/picture" => Reply::new(200, "image/png", "\0\0"),
        "/loop" => Reply::redirect("/loop"),
        _ => Reply::new(404, "text/plain", ""),
    });
    let mut run = Run::start(ALLOW_PRIVATE);
    let urls = ["/moved", "/latin", "/picture", "/loop", "/none"].map(|path| site.url(path));
    let results = &run.call("web_extract", json!({"urls": urls}))["results"];
    assert_eq!(
        (&results[0]["title"], &results[0]["url"]),
        (&json!("Jam"), &json!(site.url("/docs/jam")))
    );
    let content = &results[0]["content"];
    assert_has(content, "## Method");
    assert_has(content, &format!("[the jars]({})", site.url("/docs/jars")));
    assert!(!content.to_string().contains("tracker") && !content.to_string().contains("Site menu"));
    assert_eq!(results[1]["content"], "café");
    assert_has(&results[2]["error"], "not text");
    assert_has(&results[3]["error"], "redirects");
    assert_has(&results[4]["error"], "404");
    assert_has(&run.call("web_extract", json!({"urls": vec![&urls[0]; 6]}))["error"], "1 to 5");

    assert_eq!(extract(&mut run, "http://jam.test/")["content"], "By way of the proxy");
}

#[test]
fn long_pages_come_in_parts_and_the_download_is_bounded() {
    let site = Site::start(|_| Reply::new(200, "text/plain", "0123456789".repeat(600_000)));
    let mut run = Run::start(ALLOW_PRIVATE);
    let urls = [site.url("/")];
    let mut part = |offset: usize, limit: usize| {
        let args = json!({"urls": urls, "offset": offset, "char_limit": limit});
        run.call("web_extract", args)["results"][0].take()
    };
    let middle = part(3, 4);
    assert_eq!((&middle["content"], &middle["next_offset"]), (&json!("3456"), &json!(7)));
    assert_eq!(part(5 << 20, 100)["content"], "\n[only the first 5 MiB were read]");
}

#[test]
fn a_page_that_would_take_hours_to_parse_ends_with_its_run() {
    let site = Site::start(|_| Reply::html("<div>".repeat(1_000_000)));
    let run = Run::start(ALLOW_PRIVATE);
    run.begin("web_extract", json!({"urls": [site.url("/")]}));
    let readers = || {
        let all = hermes_test_support::processes_with("--internal-read-html").into_iter();
        let ours = |pid: &i32| {
            std::fs::read_link(format!("/proc/{pid}/cwd"))
                .is_ok_and(|cwd| cwd.starts_with(run.home.user_dir()))
        };
        all.filter(ours).count()
    };
    wait_until("the page to be read", || readers() == 1);
    run.home.ctl(["runs", "stop", "--all"]).ok();
    wait_until("its reader to end", || readers() == 0);
}

#[test]
fn private_addresses_are_refused_by_default_in_any_spelling() {
    let site = Site::start(|_| Reply::html("private"));
    let mut run = Run::start("");
    for host in ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"] {
        let result = extract(&mut run, &format!("http://{host}:{}/", site.port));
        assert_has(&result["error"], "security.allow_private_urls");
    }
    assert!(site.requests().is_empty() && run.outside.requests().is_empty());
}

#[test]
fn each_redirect_is_checked_and_files_are_never_read() {
    let mut run = Run::start(ALLOW_PRIVATE);
    let file = format!("file://{}", run.home.write("note.txt", "for nobody").display());
    let (release, released) = std::sync::mpsc::sync_channel(1);
    let (released, to_file) = (parking_lot::Mutex::new(released), file.clone());
    let site = Site::start(move |request| match request.target.as_str() {
        "/file" => Reply::redirect(&to_file),
        _ => released.lock().recv().map(|()| Reply::redirect("/inner")).unwrap(),
    });
    for url in [file, site.url("/file")] {
        assert_has(&extract(&mut run, &url)["error"], "only http and https");
    }

    // The setting changes between two hops, so that the first is allowed and the second is not.
    run.begin("web_extract", json!({"urls": [site.url("/outer")]}));
    wait_until("the first hop", || site.has_seen("/outer"));
    run.forbid_private();
    release.send(()).unwrap();
    assert_has(&run.result()["results"][0]["error"], "private address");
    assert!(!site.has_seen("/inner"));
}
