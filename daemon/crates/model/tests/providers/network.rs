//! Redirects, proxies and private certificates.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use hermes_test_support::{ScriptedModel, Step};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::json;

use crate::{Client, MODES, mode, scripted};

#[tokio::test]
async fn a_redirect_is_followed_only_within_the_providers_origin() {
    let elsewhere = ScriptedModel::always(Step::text("elsewhere"));
    let redirect = |location: &str| Step::http(307, "").header("location", location);
    for name in MODES {
        let (_model, client) =
            scripted([redirect(&format!("{}/messages", elsewhere.url()))], &mode(name));
        assert!(client.ask().await.error().to_string().contains("where its key is not sent"));
    }
    assert_eq!(elsewhere.request_count(), 0);

    let (model, client) = scripted([redirect("/v2/chat/completions"), Step::text("ok")], "");
    assert_eq!(client.ask().await.shown(), "ok");
    assert!(model.last_request().header("authorization").is_some());
}

#[tokio::test]
async fn proxy_variables_come_from_the_snapshot() {
    let (model, proxy) =
        (ScriptedModel::always(Step::text("direct")), ScriptedModel::always(Step::text("proxied")));
    for (dotenv, expected) in [
        ("HTTP_PROXY=http://user:made-up@PROXY_AT", "proxied"),
        ("all_proxy=PROXY_AT", "proxied"),
        ("HTTPS_PROXY=http://PROXY_AT", "direct"),
        ("HTTP_PROXY=http://PROXY_AT\nNO_PROXY=other.test, 127.0.0.0/8", "direct"),
    ] {
        let client =
            Client::new(&model.config(), &dotenv.replace("PROXY_AT", &proxy.address().to_string()));
        assert_eq!(client.ask().await.shown(), expected, "{dotenv}");
    }
    assert!(proxy.requests()[0].header("proxy-authorization").is_some());

    let client = Client::new(&model.config(), &format!("ALL_PROXY=socks5://{}", proxy.address()));
    assert!(client.ask().await.error().to_string().starts_with("ALL_PROXY is not an http"));
}

#[tokio::test]
async fn an_entrys_headers_and_body_are_sent() {
    let model = ScriptedModel::always(Step::text("ok"));
    let yaml = format!(
        "model: {{default: m, provider: box, default_headers: {{X-B: section}}}}\n\
         providers: {{box: {{url: '{}', extra_headers: {{X-A: 1, X-B: entry}}, extra_body: {{temperature: 0}}}}}}",
        model.url()
    );
    assert_eq!(Client::new(&yaml, "").ask().await.reply().runtime.provider, "custom:box");
    let request = model.last_request();
    assert_eq!((request.header("x-a"), request.header("x-b")), (Some("1"), Some("section")));
    assert_eq!(request.body["temperature"], 0);
}

#[tokio::test]
#[ignore = "needs openssl"]
async fn a_private_ca_is_trusted_only_when_it_is_named() {
    let directory = tempfile::tempdir().unwrap();
    let address = serve_tls(directory.path());
    let ca = directory.path().join("ca.pem").display().to_string();
    for (entry, dotenv, expected) in [
        (String::new(), String::new(), "set SSL_CERT_FILE"),
        (String::new(), format!("SSL_CERT_FILE={ca}"), "secure"),
        (String::new(), format!("REQUESTS_CA_BUNDLE={ca}.gone"), "cannot use the CA certificates"),
        (format!("ssl_ca_cert: {ca}"), String::new(), "secure"),
        ("ssl_verify: false".into(), String::new(), "secure"),
    ] {
        let yaml = format!(
            "model: {{default: m, provider: box}}\nproviders: {{box: {{url: 'https://{address}', {entry}}}}}"
        );
        let result = Client::new(&yaml, &dotenv).ask().await.result;
        let text = result.map_or_else(|error| error.to_string(), |reply| reply.message.text());
        assert!(text.contains(expected), "{entry}{dotenv}: {text}");
    }
}

/// Answers every request with "secure", under a CA that it makes in `directory`.
fn serve_tls(directory: &Path) -> SocketAddr {
    let common = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    for arguments in [
        "-subj /CN=ca -keyout ca.key -out ca.pem",
        "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        let arguments = common.split(' ').chain(arguments.split_whitespace());
        let made = Command::new("openssl").args(arguments).current_dir(directory).output();
        assert!(made.as_ref().is_ok_and(|made| made.status.success()), "{made:?}");
    }
    let certificate =
        CertificateDer::from_pem_file(directory.join("server.pem")).expect("a certificate");
    let key = PrivateKeyDer::from_pem_file(directory.join("server.key")).expect("a key");
    #[expect(deprecated, reason = "ring is the provider that the crate is built with")]
    let config = rustls::ServerConfig::builder().with_no_client_auth();
    let config =
        Arc::new(config.with_single_cert(vec![certificate], key).expect("a matching pair"));
    let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
    let address = listener.local_addr().expect("its address");
    let body = json!({"choices": [{"message": {"content": "secure"}}]}).to_string();
    let reply = format!(
        "HTTP/1.1 200 OK\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{body}",
        body.len()
    );
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let session = rustls::ServerConnection::new(config.clone()).expect("a session");
            let mut stream = rustls::StreamOwned::new(session, socket);
            if stream.read(&mut [0; 1]).is_ok() && stream.write_all(reply.as_bytes()).is_ok() {
                // Closing with the request unread would reset the connection.
                let _ = stream.read_to_end(&mut Vec::new());
            }
        }
    });
    address
}
