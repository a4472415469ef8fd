//! Other users' sessions, which have a network of their own whatever the setting.

use std::process::Command;

use hermes_test_support::{Step, run};
use serde_json::json;

use super::assert_has;
use super::rig::with_rig;

const SETTINGS: &str = "
terminal: {allowed_hosts: ['inner.test:8080']}
security: {allow_private_urls: true}
";

#[test]
#[ignore = "needs root and the proxy's clients"]
fn another_user_reaches_public_hosts_and_only_named_private_ones() {
    with_rig(SETTINGS, |rig| {
        let key = rig.home.ctl(["keys", "create", "ada", "--scopes", "run,read"]).ok();
        let hosts = "other.test/public inner.test:8080/named inner.test/closed localhost/closed";
        rig.model.push([
            Step::terminal(format!("for it in {hosts}; do curl -s http://$it; done")),
            Step::call("web_extract", json!({"urls": ["http://inner.test/closed"]})),
            Step::text("Done."),
        ]);
        let body = json!({"messages": [{"role": "user", "content": "Go"}]}).to_string();
        let mut curl = Command::new("curl");
        curl.args(["-fsS", "--noproxy", "*", "--oauth2-bearer", key.trim(), "--json", &body]);
        run(curl.arg(format!("{}/v1/chat/completions", rig.api)), b"").ok();

        let [command, page] = rig.results();
        assert_has(command, "refused inner.test:80: it is a private address");
        assert_has(page, "refused inner.test:80: it is a private address");
        rig.assert_logged("other.test /public");
        rig.assert_logged("inner.test:8080 /named");
        rig.assert_not_logged("/closed");
    });
}
