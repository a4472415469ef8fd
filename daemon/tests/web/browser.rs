//! Operating pages in real Chromium.

use hermes_test_support::{Home, wait_for, wait_until};
use serde_json::json;

use super::run::{Run, ref_of};
use super::site::{Reply, Site};
use super::{ALLOW_PRIVATE, assert_has};

const FORM: &str = r#"<!doctype html><meta charset=utf-8><title>Order</title><h1>Order jam</h1>
<p>Made on Mondays.
<form method=post action=/order>
<label>Name <input name=name value=nobody></label>
<label>Fruit <select name=fruit><option>Plum<option value=q>Quince</select></label>
<label>Day <input name=day type=date></label>
<label><input name=gift type=checkbox> Gift</label>
<div style="height: 3000px"></div><button>Send</button></form>"#;

#[test]
#[ignore = "needs chromium"]
fn a_form_is_filled_in_and_submitted() {
    let site = Site::start(|request| match request.method.as_str() {
        "POST" => {
            Reply::html(format!("<title>Thanks</title><p>{}", request.body.replace('&', " ")))
        }
        _ => Reply::html(FORM),
    });
    let mut run = Run::start_in(Home::of_ordinary_user(), ALLOW_PRIVATE);
    assert_has(&run.call("browser_snapshot", json!({}))["error"], "browser_navigate");
    assert!(run.browser_processes().is_empty());
    let page = run.open(&site.url("/"));
    assert_eq!(page["title"], "Order");
    assert_has(&page["snapshot"], "- heading \"Order jam\" [level=1]");
    for (element, text) in [
        ("textbox \"Name\"", "Zoë \"Z\""),
        ("combobox \"Fruit\"", "quince"),
        ("date \"Day\"", "2030-01-31"),
    ] {
        run.ok("browser_type", json!({"ref": ref_of(&page, element), "text": text}));
    }
    run.ok("browser_click", json!({"ref": format!("@{}", ref_of(&page, "checkbox \"Gift\""))}));
    let filled = run.ok("browser_snapshot", json!({"full": true}));
    assert_has(&filled["snapshot"], "checkbox \"Gift\" [checked]");
    assert_has(&filled["snapshot"], "Made on Mondays.");

    let send = json!({"ref": ref_of(&page, "button \"Send\"")});
    assert_eq!(run.ok("browser_click", send.clone())["title"], "Thanks");
    let thanks = run.ok("browser_snapshot", json!({"full": true}));
    assert_has(&thanks["snapshot"], "name=Zo%C3%AB+%22Z%22 fruit=q day=2030-01-31 gift=on");
    assert_has(&run.call("browser_click", send)["error"], "not on this page");

    assert_eq!(run.ok("browser_back", json!({}))["url"], site.url("/"));
    let page = run.ok("browser_snapshot", json!({}));
    run.ok("browser_type", json!({"ref": ref_of(&page, "textbox \"Name\""), "text": ""}));
    for key in ["x", "Control+a", "Shift+y", "Enter"] {
        run.ok("browser_press", json!({"key": key}));
    }
    assert_has(&run.evaluate("document.body.innerText"), "name=Y ");

    run.open(&site.url("/again"));
    run.ok("browser_scroll", json!({"direction": "down"}));
    wait_until("the page to scroll", || run.evaluate("scrollY") == 640);
    let shot = run.ok("browser_vision", json!({"question": "What is there?", "annotate": true}));
    assert!(run.last.contains("data:image/jpeg;base64,/9j/"));
    assert!(
        std::fs::read(shot["screenshot_path"].as_str().unwrap()).unwrap().starts_with(b"\xff\xd8")
    );
    assert_eq!(run.evaluate("document.querySelector('hermesd-label')"), json!(null));
}

const BUSY: &str = r#"<!doctype html><title>Busy</title>
<script>alert("Welcome"); console.log("count", 3, "\ud83d"); onbeforeunload = e => e.preventDefault()</script>
<script>throw new Error("broken")</script>
<button onclick="document.title = confirm('Sure?')">Delete</button>
<a href=/popup target=_blank>Help</a> <a href=/file>Save</a>
<div style="position: relative; margin: 20px"><button>Under</button></div>
<div style="position: absolute; top: 40px; width: 300px; height: 60px">Cookies</div>
<div style="height: 1000px"></div><iframe src=/frame/Near></iframe>
<script>document.write(`<iframe src="//localhost:${location.port}/frame/Far"></iframe>`)</script>"#;

#[test]
#[ignore = "needs chromium"]
fn dialogs_tabs_frames_and_downloads_do_not_get_in_the_way() {
    let site = Site::start(|request| match request.target.as_str() {
        "/" => Reply::html(BUSY),
        "/popup" => Reply::html(
            "<title>Help</title><script>alert(1)</script><button onclick=window.close()>Close</button>",
        ),
        "/file" => {
            Reply::html("saved").header("content-disposition", "attachment; filename=jam.txt")
        }
        target => {
            let name = target.trim_start_matches("/frame/");
            Reply::html(format!(
                "<button onclick=\"this.innerText += event.isTrusted\">{name}</button>"
            ))
        }
    });
    let mut run = Run::start(ALLOW_PRIVATE);
    run.open(&site.url("/"));
    let console = run.ok("browser_console", json!({"clear": true}));
    assert_eq!(console["console_messages"][0], json!({"type": "log", "text": "count 3 \u{fffd}"}));
    assert_has(&console["js_errors"][0]["message"], "Error: broken");
    assert_eq!(run.ok("browser_console", json!({}))["total_errors"], 0);
    assert_has(
        &run.call("browser_console", json!({"expression": "nope"}))["error"],
        "ReferenceError",
    );

    let page = wait_for("the frames", || {
        Some(run.ok("browser_snapshot", json!({}))).filter(|page| page.to_string().contains("Far"))
    });
    let target = |element: &str| json!({"ref": ref_of(&page, element)});
    let cancelled = run.ok("browser_click", target("button \"Delete\""));
    assert_eq!(
        cancelled["dialogs"],
        json!([{"type": "confirm", "message": "Sure?", "accepted": false}])
    );
    run.ok(
        "browser_click",
        json!({"ref": ref_of(&page, "button \"Delete\""), "accept_dialog": true}),
    );
    assert_eq!(run.evaluate("document.title"), "true");
    assert_has(
        &run.call("browser_click", target("button \"Under\""))["error"],
        "covered by <div> Cookies",
    );

    for name in ["Near", "Far"] {
        run.ok("browser_click", target(&format!("button \"{name}\"")));
        assert_has(&run.ok("browser_snapshot", json!({}))["snapshot"], &format!("{name}true"));
    }

    run.ok("browser_click", target("link \"Save\""));
    assert!(site.has_seen("/file"));
    let files = walkdir::WalkDir::new(run.home.user_dir()).into_iter().flatten();
    assert!(!files.into_iter().any(|file| file.file_name().to_string_lossy().contains("jam.txt")));

    assert_eq!(run.ok("browser_click", target("link \"Help\""))["title"], "Help");
    assert_eq!(run.ok("browser_back", json!({}))["url"], site.url("/"));
    assert_has(
        &run.call("browser_navigate", json!({"url": site.url("/file")}))["error"],
        "download",
    );
    let popup = run.open(&site.url("/popup"));
    assert_eq!(popup["title"], "Help");
}
