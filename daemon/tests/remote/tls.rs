//! The listener's own TLS.

use std::process::Command;

use hermes_test_support::{API_KEY, Home, Ran, run, wait_until};

use super::{ask, assert_says, laptop_at};
use crate::http::server::{Server, echoing_model};

const SETTINGS: &str =
    "gateway:\n  api_server:\n    tls:\n      cert_file: tls.crt\n      key_file: tls.key\n";

/// Makes the CA `NAME-ca.crt`, and from it `NAME.crt` and `NAME.key` for 127.0.0.1.
fn issue(home: &Home, name: &str) {
    std::fs::create_dir_all(home.path()).unwrap();
    let leaf = format!(
        "-CA {name}-ca.crt -CAkey {name}-ca.key -addext basicConstraints=CA:FALSE \
         -addext subjectAltName=IP:127.0.0.1"
    );
    for (name, options) in [(&*format!("{name}-ca"), ""), (name, leaf.as_str())] {
        let line = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key \
             -out {name}.crt -subj /CN={name} {options}"
        );
        run(Command::new("openssl").args(line.split_whitespace()).current_dir(home.path()), b"")
            .ok();
    }
}

fn start() -> Server {
    let home = Home::new();
    issue(&home, "tls");
    Server::in_home(home, echoing_model(), SETTINGS)
}

fn url(server: &Server) -> String {
    server.api.url().replace("http:", "https:")
}

fn list_trusting(server: &Server, ca: &str) -> Ran {
    let laptop = laptop_at(&url(server), API_KEY);
    laptop.ctl(["runs", "list", "--ca-file", server.home.path().join(ca).to_str().unwrap()])
}

#[test]
#[ignore = "needs openssl and curl"]
fn both_apis_are_served_over_tls_and_nothing_without_it() {
    let server = start();
    let ca = server.home.path().join("tls-ca.crt");
    assert!(server.home.ctl(["status"]).stdout.contains(&url(&server)));
    for version in ["--http1.1", "--http2"] {
        let mut curl = Command::new("curl");
        curl.args(["-sS", "--noproxy", "*", version, "--oauth2-bearer", API_KEY, "--cacert"])
            .arg(&ca);
        let models = run(curl.arg(url(&server) + "/v1/models"), b"").json();
        assert_eq!(models["data"][0]["id"], "hermes-agent");
    }
    let trusting = laptop_at(&url(&server), API_KEY).env("HERMESD_CA_FILE", &ca);
    assert_eq!(ask(&trusting, &[], "hi").ok(), "re: hi\n");

    let plain = server.api.get("/health");
    assert_eq!(plain.status, 400);
    assert!(plain.text().contains("https://"));
    assert_says(laptop_at(&server.api.url(), API_KEY).ctl(["runs", "list"]), 3, "https://");
    assert_says(laptop_at(&url(&server), API_KEY).ctl(["runs", "list"]), 3, "--ca-file");
    let other_name = url(&server).replace("127.0.0.1", "localhost");
    assert_says(trusting.ctl(["runs", "list", "--server", &other_name]), 3, "not valid for name");
    assert_says(list_trusting(&server, "tls.key"), 2, "no certificate");
}

#[test]
#[ignore = "needs openssl"]
fn a_renewal_is_used_once_it_is_whole() {
    let server = start();
    let home = &server.home;
    issue(home, "new");
    assert_says(list_trusting(&server, "new-ca.crt"), 3, "certificate");

    home.write("tls.crt", format!("\u{feff}{}", home.read("new.crt").replace('\n', "\r\n")));
    wait_until("the mismatch to be logged", || {
        list_trusting(&server, "tls-ca.crt").ok();
        server.daemon.log().contains("is not the key of the first certificate")
    });
    home.write("tls.key", home.read("new.key"));
    wait_until("the new certificate", || list_trusting(&server, "new-ca.crt").code == Some(0));
    list_trusting(&server, "tls-ca.crt").exits(3);
}

#[test]
#[ignore = "needs openssl"]
fn unusable_files_keep_the_port_closed_until_they_are_mended() {
    let server = Server::echoing(SETTINGS);
    let home = &server.home;
    let says = |problem: &str| {
        wait_until(problem, || home.ctl(["status", "--json"]).stdout.contains(problem));
        assert!(!server.api.is_listening());
    };
    says("tls.crt: No such file");
    issue(home, "good");
    home.write("tls.crt", "nonsense");
    home.write("tls.key", "nonsense");
    says("holds no certificate");
    home.write("tls.crt", home.read("good.crt"));
    says("holds no unencrypted private key");
    home.write("tls.key", home.read("good.key"));
    wait_until("the listener", || list_trusting(&server, "good-ca.crt").code == Some(0));
}

#[test]
fn a_section_that_does_not_name_both_files_is_never_served_in_the_clear() {
    for section in ["{cert_file: a.crt}", "{cert: a.crt, private: a.key}", "true"] {
        let server = Server::echoing(&format!("api_server:\n  tls: {section}\n"));
        server.daemon.wait_for_log("needs both cert_file and key_file");
        assert!(!server.api.is_listening(), "{section}");
    }
}
