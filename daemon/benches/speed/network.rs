//! What the network wall and a bound secret cost.

use std::process::Command;

use hermes_test_support::{Daemon, Home, wait_for};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::measure::{Samples, time};

const SCRIPT: &str = include_str!("network.py");

/// A CA, and a certificate for localhost with its key.
fn certificates() -> (String, String) {
    let mut ca = CertificateParams::default();
    ca.distinguished_name.push(DnType::CommonName, "The benchmark's CA");
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    ca.key_usages = vec![rcgen::KeyUsagePurpose::KeyCertSign];
    let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate().unwrap()).unwrap();
    let mut host = CertificateParams::new(["localhost".to_owned()]).unwrap();
    host.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate().unwrap();
    (ca.pem(), host.signed_by(&key, &ca).unwrap().pem() + &key.serialize_pem())
}

fn start(settings: &str, ca: &str) -> (Daemon, Home) {
    let home = Home::new();
    home.write(home.project().join("network.py"), SCRIPT);
    let ca = home.write(home.project().join("ca.pem"), ca);
    home.write(".env", format!("API_TOKEN=made-up-value-4711\nSSL_CERT_FILE={}\n", ca.display()));
    home.write("config.yaml", format!("terminal: {{env_passthrough: [API_TOKEN], {settings}}}"));
    (home.start(), home)
}

pub fn report() {
    let ((ca, certificate), outside) = (certificates(), Home::new());
    outside.write("host.pem", certificate);
    let mut server = Command::new("python3");
    server.args(["-c", SCRIPT, "serve"]).current_dir(outside.path());
    let server = Daemon::spawn(server);
    let ports = wait_for("the server", || server.log().strip_suffix('\n').map(str::to_owned));
    let (https, raw) = ports.split_once(' ').unwrap();

    let walls = format!(
        "network: allowlist, allowed_hosts: ['localhost:{raw}'], \
         secret_hosts: {{API_TOKEN: ['localhost:{https}']}}"
    );
    let (open, walled) = (start("", &ca), start(&walls, &ca));
    // Each `exec` is a new session.
    let exec = |home: &Home, script: &str| {
        let ran =
            home.command("hermesctl").args(["exec", "--yolo", "--", script]).output().unwrap();
        assert!(ran.status.success(), "{ran:?}");
        String::from_utf8(ran.stdout).unwrap()
    };
    let first_command = |home| time(|| drop(exec(home, "true")));
    let client = |home, mode: &str, port: &str| {
        let script = format!("python3 network.py {mode} {port}");
        Samples::take(5, || exec(home, &script).trim().parse().unwrap()).median()
    };

    println!("| Work | No walls | Walls | Target |\n|---|---|---|---|");
    let homes = [&open.1, &walled.1];
    let [without, with] = homes.map(|home| Samples::take(100, || first_command(home)).median());
    println!("| A session's first command | {without:.1} ms | {with:.1} ms | 5 ms more |");
    let [without, with] = homes.map(|home| client(home, "request", https));
    println!(
        "| An HTTPS request with a secret, on an open connection | {without:.2} ms | {with:.2} ms | 1 ms more |"
    );
    let [without, with] = homes.map(|home| client(home, "tunnel", raw));
    println!("| A tunnel | {without:.0} MB/s | {with:.0} MB/s | 300 MB/s |");
}
