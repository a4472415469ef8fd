//! What a command can reach.

use std::fs;

use hermes_test_support::{Step, wait_until};

use super::assert_has;
use super::rig::{PRIVATE, PUBLIC, WALLS, with_both_users, with_rig};

const ALLOWLIST: &str = "terminal: {network: allowlist, allowed_hosts: [open.test, '*.wild.test']}";
const DEV_SERVER: &str = "echo served inside > index.html
    python3 -m http.server 8080 --bind 127.0.0.1 >/dev/null 2>&1 &
    until curl -s --noproxy '*' -o /dev/null localhost:8080; do sleep 0.1; done";

#[test]
#[ignore = "needs root and the proxy's clients"]
fn only_listed_hosts_and_ports_are_reached_and_a_refusal_is_explained() {
    with_both_users(ALLOWLIST, |rig| {
        for url in ["https://open.test", "http://open.test", "https://A.wild.test."] {
            assert_has(rig.exec(&format!("curl -fsS {url}")).ok(), "Hello from outside");
        }
        let urls = "https://other.test http://other.test https://other.test https://wild.test \
                    http://open.test:8080";
        let [result] = rig.turn([Step::terminal(format!("for u in {urls}; do curl -fs $u; done"))]);
        assert_eq!(result["output"], "");
        assert_has(
            &result["network"],
            "refused other.test:443: it is not in terminal.allowed_hosts",
        );
        assert_has(&result["network"], "--append terminal.allowed_hosts open.test:8080");
        let refused = ["other.test:443", "other.test:80", "wild.test:443", "open.test:8080"];
        assert_eq!(rig.refusals(), refused.map(|host| format!("{host} unlisted")));
        // Not even its name was looked up.
        rig.assert_not_logged("other.test");

        rig.home.ctl(["config", "set", "--append", "terminal.allowed_hosts", "other.test"]).ok();
        rig.exec("curl -fsS https://other.test").ok();
    });
}

#[test]
#[ignore = "needs root and the proxy's clients"]
fn a_program_that_ignores_the_proxy_reaches_nothing() {
    with_both_users(ALLOWLIST, |rig| {
        let attempts = format!(
            "curl -s --noproxy '*' http://open.test/raw || echo 1
            curl -s --noproxy '*' http://{PUBLIC}/raw || echo 2
            (exec 3<>/dev/tcp/{PRIVATE}/7000) 2>/dev/null || echo 3
            (exec 3<>/dev/tcp/127.0.0.1/7000) 2>/dev/null || echo 4
            (echo data >/dev/udp/{PUBLIC}/53) 2>/dev/null || echo 5
            getent hosts data.wild.test || echo 6
            ip link add out type veth peer name in 2>/dev/null || echo 7
            tail -n +3 /proc/net/dev | grep -v ' 0 *0 *0 *0 *0 *0 *0 *0 *0 ' | cut -d: -f1"
        );
        let output = rig.exec(&attempts).ok();
        assert_eq!(output.split_whitespace().collect::<String>(), "1234567lo");
        assert_eq!(rig.log(), "ready\n");
    });
}

#[test]
#[ignore = "needs root and the proxy's clients"]
fn a_private_address_needs_an_entry_that_names_it_exactly() {
    with_rig(ALLOWLIST, |rig| {
        let urls = format!("inner.wild.test {PRIVATE} {PUBLIC} 0xb.1 localhost:8080");
        let script = format!("for u in {urls}; do curl -fs --noproxy '' http://$u/; done; true");
        assert_eq!(rig.exec(&script).ok(), "");
        let expected = [
            "inner.wild.test:80 private".to_owned(),
            format!("{PRIVATE}:80 unlisted"),
            format!("{PUBLIC}:80 unlisted"),
            "localhost:8080 loopback".to_owned(),
        ];
        assert_eq!(rig.refusals(), expected);
        rig.assert_not_logged("http ");

        rig.set("terminal.allowed_hosts", &format!("[inner.wild.test, '{PRIVATE}:8443']"));
        rig.exec(&format!("curl -fsS https://inner.wild.test https://{PRIVATE}:8443")).ok();
        rig.assert_logged(&format!("http {PRIVATE} inner.wild.test /"));
    });
}

#[test]
#[ignore = "needs root and the proxy's clients"]
fn a_name_that_changes_its_address_leads_only_to_the_one_that_was_checked() {
    with_rig(ALLOWLIST, |rig| {
        rig.exec("curl -fsS https://moving.wild.test/first").ok();
        rig.assert_logged(&format!("http {PUBLIC} moving.wild.test /first"));
        assert_eq!(rig.log().matches("dns moving.wild.test\n").count(), 1);
        rig.exec("! curl -fs https://moving.wild.test/second").ok();
        assert_eq!(rig.refusals(), ["moving.wild.test:443 private"]);
        rig.assert_not_logged("/second");
    });
}

#[test]
#[ignore = "needs root and the proxy's clients"]
fn a_request_cannot_name_another_host_than_its_connection() {
    with_rig(WALLS, |rig| {
        for (attempt, host) in [
            ("-H 'Host: other.test' http://open.test", "open.test:80"),
            ("-H 'Host: other.test' --proxytunnel http://open.test", "open.test:80"),
            ("--connect-to other.test:443:open.test:443 https://other.test", "open.test:443"),
            ("-H 'Host: open.test' https://api.test", "api.test:443"),
            ("--request-target https://open.test/ https://api.test", "api.test:443"),
            ("-k --connect-to open.test:443:api.test:443 https://open.test", "api.test:443"),
        ] {
            rig.exec(&format!("! curl -fs --oauth2-bearer $API_TOKEN {attempt}")).ok();
            assert_eq!(rig.refusals(), [format!("{host} other_name")], "{attempt}");
        }
        rig.set("terminal.allowed_hosts", "['open.test:8080']");
        let in_pieces = r"exec 3<>/dev/tcp/127.0.0.1/${https_proxy##*:}
            printf 'CONNECT open.test:8080 HTTP/1.1\r\n\r\n' >&3; read -r <&3
            printf '\r\nGET / H' >&3; sleep 0.2
            printf 'TTP/1.1\r\nHost: other.test\r\nConnection: close\r\n\r\n' >&3; cat <&3";
        assert_has(rig.exec(in_pieces).ok(), "403 Forbidden");
        rig.assert_not_logged("http ");
    });
}

#[test]
#[ignore = "needs root and the proxy's clients"]
fn a_dev_server_is_the_session_s_own_and_a_named_port_is_the_machine_s() {
    with_both_users(ALLOWLIST, |rig| {
        rig.leave_running(DEV_SERVER);
        assert_eq!(rig.exec("curl -fsS localhost:8080").ok(), "served inside\n");

        rig.set("terminal.allowed_hosts", "['localhost:7000', 'open.test:7000']");
        assert_eq!(rig.exec("curl -fsS 127.0.0.1:8080").ok(), "served inside\n");
        // A script that waits for a server is not fooled by a reply of the proxy's.
        rig.exec("! curl -s localhost:8081").ok();
        let direct = "exec 3<>/dev/tcp/127.0.0.1/7000; head -1 <&3; echo jam >&3; head -1 <&3";
        assert_eq!(rig.exec(direct).ok(), "hello\nJAM\n");
        let tunnelled = "echo jam | curl -sS --proxytunnel telnet://open.test:7000";
        assert_eq!(rig.exec(tunnelled).ok(), "hello\nJAM\n");

        rig.set("terminal.allowed_hosts", "[]");
        rig.exec("! (exec 3<>/dev/tcp/127.0.0.1/7000)").ok();
        let other_session = rig.home.ctl(["exec", "--", "curl -s localhost:8080"]).exits(7);
        assert_eq!(other_session.stdout, "");
        rig.assert_not_logged("http ");
    });
}

#[test]
#[ignore = "needs root and the proxy's clients"]
fn none_closes_everything_and_the_namespace_goes_with_the_sandbox() {
    with_rig(WALLS, |rig| {
        rig.set("terminal.network", "none");
        let ran = rig.exec("! curl -fs https://open.test && ! curl -fs https://api.test").exits(0);
        assert_has(ran.stderr, "refused open.test:443: terminal.network is `none`");
        assert_eq!(rig.log(), "ready\n");

        let namespace = rig.exec("readlink /proc/self/ns/net").ok();
        assert_eq!(rig.exec("readlink /proc/self/ns/net").ok(), namespace);
        let processes = fs::read_dir("/proc").unwrap().flatten();
        let mut links = processes.map(|process| process.path().join("ns/net"));
        let holder = links
            .find(|link| link.read_link().is_ok_and(|it| it.to_str() == Some(namespace.trim())));
        let holder = holder.unwrap();
        rig.set("terminal.lifetime_seconds", "0");
        wait_until("the supervisor to end", || holder.read_link().is_err());

        rig.set("terminal.network", "host");
        rig.exec("curl -fsS --noproxy '*' https://other.test").ok();
    });
}

#[test]
#[ignore = "needs root and the proxy's clients"]
fn audit_allows_and_records_and_its_list_can_be_pasted() {
    with_rig("terminal: {network: audit, allowed_hosts: ['*.wild.test']}", |rig| {
        let work = "curl -fsS https://other.test https://a.wild.test https://inner.wild.test \
                    http://open.test:8080 http://localhost:8080";
        rig.exec(work).ok();
        rig.exec("curl -fsS http://other.test && ! curl -fs http://unknown.test").ok();
        assert_eq!(rig.events()[0]["event"], "network.audited");
        let list = rig.home.ctl(["sandbox", "hosts"]).ok();
        let expected = r#"terminal:
  allowed_hosts:
    - "*.wild.test"
    - "inner.wild.test"  # reached by 1 run
    - "localhost:8080"  # reached by 1 run
    - "open.test:8080"  # reached by 1 run
    - "other.test"  # reached by 2 runs
"#;
        assert_eq!(list, expected);

        rig.home
            .write("config.yaml", format!("{}{list}  network: allowlist\n", rig.model.config()));
        rig.exec(work).ok();
        rig.exec("! curl -fs https://api.test").ok();
        let list = rig.home.ctl(["sandbox", "hosts"]).ok();
        assert!(!list.contains("reached"), "{list}");
        assert_has(list, "    # - \"api.test\"  # refused in 1 run\n");
    });
}

#[test]
#[ignore = "needs root and the proxy's clients"]
fn the_operator_s_proxy_carries_what_is_allowed_and_its_password_stays_outside() {
    with_rig(WALLS, |rig| {
        rig.set("terminal.allowed_hosts", "[open.test, unknown.test, a.wild.test]");
        let proxy = format!("ALL_PROXY=http://ann:made-up-pass@{PRIVATE}:3128\n");
        rig.home.append(".env", &(proxy + "NO_PROXY=127.0.0.1,a.wild.test\n"));
        let urls = "https://unknown.test http://open.test/plain https://a.wild.test";
        rig.exec(&format!("curl -fsS {urls} && ! curl -fs https://other.test")).ok();
        rig.exec("curl -fsS --oauth2-bearer $API_TOKEN https://api.test/api/v3/user").ok();
        let log = rig.log();
        let carried: Vec<_> = log.lines().filter_map(|it| it.strip_prefix("proxy ")).collect();
        let expected =
            ["CONNECT unknown.test:443", "GET http://open.test:80/plain", "CONNECT api.test:443"];
        assert_eq!(carried, expected.map(|request| format!("{request} ann:made-up-pass")));
        rig.exec("! env | grep -q 'ann:'").ok();
    });
}
