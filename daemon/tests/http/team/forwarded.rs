//! A key that acts for the users of Open WebUI.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use ring::hmac;
use serde_json::{Value, json};

use super::{ctl, server};
use crate::http::client::assert_has;
use crate::http::server::{RUNS, SESSIONS};

const USER_ID: &str = "X-OpenWebUI-User-Id";
const USER_TOKEN: &str = "X-OpenWebUI-User-Jwt";
const SECRET: &str = "made-up-secret-of-open-webui";

fn token(algorithm: &str, secret: &str, claims: &Value) -> String {
    let parts = [&json!({"alg": algorithm, "typ": "JWT"}), claims];
    let signed = parts.map(|part| BASE64.encode(part.to_string())).join(".");
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), signed.as_bytes());
    format!("{signed}.{}", if algorithm == "none" { String::new() } else { BASE64.encode(tag) })
}

#[test]
fn only_a_key_made_for_it_forwards_users_and_each_has_its_own() {
    let server = server("");
    let (web, other) = (server.user("web --forwards-users"), server.user("other --forwards-users"));
    let (ann, plain) = (web.with(USER_ID, "ann"), server.user("ann"));
    ann.hanging_run("work");
    assert_has(&ctl(&server.home, "sessions list --json").json(), json!([{"id": "web:ann/work"}]));
    assert_eq!(ann.ids(SESSIONS, "id"), ["work"]);
    for client in [
        web.with(USER_ID, "ben"),
        web.with(USER_ID, "owner"),
        other.with(USER_ID, "ann"),
        plain.with(USER_ID, "ann"),
        plain.with(USER_ID, "web:ann"),
        server.api.with(USER_ID, "ann"),
    ] {
        assert_eq!(client.ids(SESSIONS, "id"), [""; 0]);
    }
    web.get("/v1/models").ok();
    let error = web.chat("hi").refused(403, "insufficient_scope");
    assert!(error["message"].as_str().unwrap().contains("ENABLE_FORWARD_USER_INFO_HEADERS"));
    for id in [String::new(), "x".repeat(257)] {
        web.with(USER_ID, &id).get(RUNS).refused(401, "gateway_auth_failed");
    }
    let odd = web.with(USER_ID, "../ann/é");
    odd.hanging_run("work");
    assert_eq!(odd.ids(SESSIONS, "id"), ["work"]);
}

#[test]
fn with_a_secret_only_the_signed_token_names_the_user() {
    let server = server("");
    let web = server.user("web --forwards-users");
    let now = jiff::Timestamp::now().as_second();
    let claims = json!({"sub": "ann", "iss": "open-webui", "iat": now, "exp": now + 3000});
    let good = web.with(USER_TOKEN, &token("HS256", SECRET, &claims));
    good.get(RUNS).refused(401, "gateway_auth_failed");
    web.with(USER_ID, "ann").hanging_run("work");

    server.set("API_SERVER_FORWARDED_USER_SECRET", SECRET);
    assert_eq!(good.with(USER_ID, "ben").ids(SESSIONS, "id"), ["work"]);
    web.with(USER_ID, "ann").get(RUNS).refused(401, "gateway_auth_failed");
    let changed = |field: &str, value: Value| {
        let mut claims = claims.clone();
        claims[field] = value;
        token("HS256", SECRET, &claims)
    };
    for bad in [
        token("HS256", "another-made-up-secret", &claims),
        token("none", SECRET, &claims),
        changed("exp", json!(now - 3000)),
        changed("exp", Value::Null),
        changed("iss", json!("another")),
        changed("sub", json!("")),
        "not-a-token".to_owned(),
    ] {
        web.with(USER_TOKEN, &bad)
            .with(USER_ID, "ann")
            .get(RUNS)
            .refused(401, "gateway_auth_failed");
    }
}
