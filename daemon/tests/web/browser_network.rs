//! What the browser can reach.

use serde_json::json;

use super::run::{Run, ref_of};
use super::site::{Reply, Site};
use super::{ALLOW_PRIVATE, assert_has};

/// Tries five kinds of request, and ends when all have.
const REACH_OUT: &str = r#"<title>Start</title><a href="TARGET/link">Go</a><script>
const ended = (thing, ...events) => new Promise(done => events.forEach(e => thing.addEventListener(e, done)));
const reachOut = () => Promise.allSettled([
    fetch("TARGET/fetch", {mode: "no-cors", cache: "no-store"}),
    ended(Object.assign(new Image(), {src: "TARGET/image"}), "load", "error"),
    ended(new WebSocket("TARGET/socket".replace("http", "ws")), "close"),
    ended(document.body.appendChild(Object.assign(document.createElement("iframe"), {src: "TARGET/frame"})), "load"),
    ended(new Worker(URL.createObjectURL(new Blob(['fetch("TARGET/worker").finally(() => postMessage(1))']))), "message"),
]).then(() => true);
</script>"#;

/// Counts WebRTC's candidate addresses.
const GATHER: &str = r#"new Promise(done => {
    const peer = new RTCPeerConnection({iceServers: [{urls: "stun:SERVER"}]});
    let found = 0;
    peer.onicecandidate = event => event.candidate ? found++ : done(found);
    peer.createDataChannel("");
    peer.setLocalDescription();
    // On a machine with no network but loopback, the gathering never ends.
    setTimeout(() => done(found), 10000);
})"#;

#[test]
#[ignore = "needs chromium"]
fn every_kind_of_request_meets_the_rule() {
    let inner = |_: &_| Reply::html("inner");
    let (allowed, refused) = (Site::start(inner), Site::start(inner));
    let site = Site::start(|request| {
        Reply::html(
            REACH_OUT.replace("TARGET", &format!("http://127.0.0.1:{}", &request.target[1..])),
        )
    });
    let mut run = Run::start(ALLOW_PRIVATE);
    run.open(&site.url(&format!("/{}", allowed.port)));
    run.evaluate("reachOut()");
    for target in ["/fetch", "/image", "/socket", "/frame", "/worker"] {
        assert!(allowed.has_seen(target), "{target}");
    }

    let page = run.open(&site.url(&format!("/{}", refused.port)));
    run.forbid_private();
    run.evaluate("reachOut()");
    let clicked = run.call("browser_click", json!({"ref": ref_of(&page, "link \"Go\"")}));
    assert_has(&clicked["error"], "private address");
    assert_has(
        &run.call("browser_navigate", json!({"url": refused.url("/")}))["error"],
        "private address",
    );
    assert!(refused.requests().is_empty(), "{:?}", refused.requests());
}

#[test]
#[ignore = "needs chromium"]
fn files_and_udp_stay_closed_and_chromium_asks_for_nothing_of_its_own() {
    let mut run = Run::start(ALLOW_PRIVATE);
    let file = format!("file://{}", run.home.write("note.txt", "for nobody").display());
    let to_file = file.clone();
    let site = Site::start(move |request| match request.target.as_str() {
        "/file" => Reply::redirect(&to_file),
        _ => Reply::html(
            "<form><input name=email><input type=password><button>Log in</button></form>",
        ),
    });
    assert_has(&run.call("browser_navigate", json!({"url": file}))["error"], "only http and https");
    assert_eq!(run.call("browser_navigate", json!({"url": site.url("/file")}))["success"], false);
    run.open(&site.url("/"));
    run.evaluate(&format!("location = '{file}'; open('{file}'); 0"));
    assert!(
        !run.call("browser_snapshot", json!({"full": true})).to_string().contains("for nobody")
    );

    let stun = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    stun.set_nonblocking(true).unwrap();
    run.open(&site.url("/"));
    let found = run.evaluate(&GATHER.replace("SERVER", &stun.local_addr().unwrap().to_string()));
    assert_eq!(found, 0, "WebRTC has addresses to send UDP from");
    assert!(stun.recv(&mut [0; 64]).is_err());

    assert_eq!(run.open("http://jam.test/")["title"], "Outside");
    let tunnels = run.outside.requests().into_iter().filter(|request| request.method == "CONNECT");
    for tunnel in tunnels {
        assert!(tunnel.target.starts_with("jam.test:"), "{tunnel:?}");
        assert!(tunnel.head.contains("Basic YW5uOnBAc3M="));
    }
}
