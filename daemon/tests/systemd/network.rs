//! The network wall and placeholders under the shipped units. The machine has a network of its own.

use hermes_test_support::{Machine, wait_until};

/// Logs what it is sent, and answers with it.
const HOST: &str = r#"
from http.server import BaseHTTPRequestHandler, HTTPServer
class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        seen = self.headers["Authorization"]
        print(seen, file=open("/root/seen", "a"), flush=True)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(seen.encode())
server = HTTPServer(("127.0.0.1", 8080), Echo)
open("/root/seen", "w").close()
server.serve_forever()
"#;

const CLIENT: &str = r#"
import os, socket, urllib.request as web
token = os.environ["API_TOKEN"]
request = web.Request("http://127.0.0.1:8080", headers={"Authorization": token})
print(token[:19], web.urlopen(request).read().decode() == token)
print([name for _, name in socket.if_nameindex() if name == "lo"], os.path.exists(os.environ["SSL_CERT_FILE"]))
print(os.readlink("/proc/self/ns/net"))
"#;

fn try_the_walls(machine: &Machine, user: &str) {
    machine.write("/opt/host.py", HOST, "644");
    machine.write("/opt/client.py", CLIENT, "644");
    machine.root("systemd-run python3 /opt/host.py").ok();
    wait_until("the host", || machine.root("test -e /root/seen").code == Some(0));
    for setting in [
        "API_TOKEN made-up-real-value",
        "terminal.env_passthrough --append API_TOKEN",
        "terminal.secret_hosts.API_TOKEN --append 127.0.0.1:8080",
        "terminal.network allowlist",
    ] {
        machine.user(user, &format!("hermesctl config set {setting}")).ok();
    }
    let output = machine.user(user, "hermesctl exec --yolo -- python3 /opt/client.py").ok();
    assert!(output.starts_with("hermesd_placeholder True\n['lo'] True\nnet:"), "{output}");
    assert!(!output.ends_with(&machine.root("readlink /proc/self/ns/net").ok()));
    assert_eq!(machine.root("cat /root/seen").ok(), "made-up-real-value\n");
}

#[test]
#[ignore = "needs root and a Debian tree to boot"]
fn the_walls_stand_under_the_system_unit() {
    let machine = Machine::with_system_units();
    machine.root("systemctl start hermesd").ok();
    try_the_walls(&machine, "alice");
}

#[test]
#[ignore = "needs root and a Debian tree to boot"]
fn the_walls_stand_under_the_user_unit() {
    let machine = Machine::boot();
    machine.log_in("carol");
    machine.copy_programs("/usr/local/bin");
    machine.user("carol", "hermesctl service install && systemctl --user start hermesd").ok();
    try_the_walls(&machine, "carol");
}
