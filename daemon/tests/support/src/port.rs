//! Ports and a client for the servers that tests start.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

/// A loopback port that no other test is given while this process lives.
///
/// It lies below the ephemeral range, so no outgoing connection takes it while a daemon restarts.
pub fn free_port() -> u16 {
    // Probing by binding would lend the port to a child that another test forks meanwhile.
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"];
    let sockets = tables.map(|table| std::fs::read_to_string(table).unwrap_or_default()).concat();
    let free = (20_000..32_000).find(|port| {
        let name = SocketAddr::from_abstract_name(format!("hermesd-test-port-{port}")).unwrap();
        let Ok(claim) = UnixListener::bind_addr(&name) else { return false };
        std::mem::forget(claim);
        !sockets.contains(&format!(":{port:04X} "))
    });
    free.expect("a free port")
}

/// A client for servers on loopback, whatever proxy the environment names.
pub fn http_client() -> reqwest::Client {
    // An error means that another test installed it first.
    #[expect(deprecated, reason = "ring builds quickly, and these clients never use TLS")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}
