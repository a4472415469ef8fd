//! The walls in a pod. The cluster has a network namespace of its own, and enforces no policy.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use super::cluster::{node, rig_with};

#[test]
#[ignore = "needs a cluster"]
fn a_pod_uses_the_proxy_and_is_refused_where_it_can_pass_it() {
    let host = TcpListener::bind((node(), 0)).unwrap();
    let address = host.local_addr().unwrap();
    let rig = rig_with(&format!(
        "  network: allowlist\n  filesystem: workspace\n  env_passthrough: [MY_TOKEN]\n  \
         secret_hosts: {{MY_TOKEN: ['{address}']}}\n"
    ));
    rig.set("MY_TOKEN", "made-up-bound-value");
    let refusal = || rig.terminal("a", "true").to_string();
    assert!(refusal().contains("set terminal.kubernetes_proxy_address"), "{}", refusal());
    rig.set("terminal.kubernetes_proxy_address", &format!("{}:0", node()));
    assert!(refusal().contains("can connect past the proxy"), "{}", refusal());

    rig.set("terminal.kubernetes_require_network_policy", "false");
    let served = std::thread::spawn(move || {
        let (mut client, _) = host.accept().unwrap();
        let lines = BufReader::new(&client).lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok").unwrap();
        head.join("\n")
    });
    let get = format!(
        "python3 -c 'import os, urllib.request as u; token = os.environ[\"MY_TOKEN\"]
print(token[:20], u.urlopen(u.Request(\"http://{address}/\", headers={{\"X-Key\": token}})).read())'"
    );
    assert_eq!(rig.sh("a", &get), "hermesd_placeholder_ b'ok'");
    assert!(served.join().unwrap().contains("made-up-bound-value"));

    let probe = "test -s $SSL_CERT_FILE && touch /tmp/a ~/a && ! touch /var/tmp/a 2>/dev/null";
    rig.sh("a", probe);
}
