//! A listener's certificate. Its files are read again as clients connect, so a renewal needs no
//! signal and no timer.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use hermes_config::keys::api::{TLS_CERT_FILE, TLS_KEY_FILE, TlsFiles};
use tokio::io::AsyncReadExt;
use tokio::sync::Mutex;
use tokio::time::Instant;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{self, ServerConfig};

const RECHECK: Duration = Duration::from_secs(1);
const MAX_FILE_BYTES: u64 = 1 << 20;

pub(super) struct Certificate {
    files: TlsFiles,
    state: Mutex<State>,
}

struct State {
    /// The last that were usable.
    loaded: Loaded,
    checked: Instant,
    /// Why the files are not in use, which is logged once.
    problem: Option<String>,
}

struct Loaded {
    chain: Vec<CertificateDer<'static>>,
    acceptor: TlsAcceptor,
}

impl Certificate {
    /// The error says what is wrong and what to do.
    pub async fn open(files: TlsFiles) -> Result<Arc<Self>, String> {
        let state = State { loaded: load(&files).await?, checked: Instant::now(), problem: None };
        Ok(Arc::new(Self { files, state: Mutex::new(state) }))
    }

    /// For one new connection. A renewal that is broken or half done leaves the old pair in use.
    pub async fn acceptor(&self) -> TlsAcceptor {
        let mut state = self.state.lock().await;
        if state.checked.elapsed() >= RECHECK {
            let loaded = load(&self.files).await;
            state.checked = Instant::now();
            let before = std::mem::replace(&mut state.problem, loaded.as_ref().err().cloned());
            match loaded {
                Ok(loaded) if loaded.chain != state.loaded.chain => {
                    tracing::info!("the API server uses the renewed {}", self.files.cert.display());
                    state.loaded = loaded;
                }
                Err(problem) if before.as_ref() != Some(&problem) => {
                    tracing::error!("the API server keeps its previous certificate: {problem}");
                }
                _ => {}
            }
        }
        state.loaded.acceptor.clone()
    }
}

async fn load(TlsFiles { cert, key }: &TlsFiles) -> Result<Loaded, String> {
    let (cert_setting, key_setting) = (TLS_CERT_FILE.path(), TLS_KEY_FILE.path());
    let (cert_pem, key_pem) = (read(cert, cert_setting).await?, read(key, key_setting).await?);
    let (cert, key) = (cert.display(), key.display());
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&cert_pem).collect();
    let chain = chain.ok().filter(|chain| !chain.is_empty()).ok_or_else(|| {
        format!("{cert} holds no certificate in PEM form; correct it, or {cert_setting}")
    })?;
    let private = PrivateKeyDer::from_pem_slice(&key_pem).map_err(|_| {
        format!("{key} holds no unencrypted private key in PEM form; correct it, or {key_setting}")
    })?;
    #[expect(deprecated, reason = "ring has no post-quantum exchange, but builds without cmake")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain.clone(), private));
    let mut config = config.map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => format!(
            "{key} is not the key of the first certificate in {cert}; use a matching pair, with \
             the server's certificate before its issuers'"
        ),
        error => format!(
            "{cert} and {key} cannot be used ({error}); use an X.509 v3 certificate with an RSA, \
             P-256, P-384 or Ed25519 key"
        ),
    })?;
    // A client that offers both gets HTTP/1.1, as it does without TLS. gRPC offers only HTTP/2.
    config.alpn_protocols = vec![b"http/1.1".to_vec(), b"h2".to_vec()];
    Ok(Loaded { chain, acceptor: Arc::new(config).into() })
}

async fn read(path: &Path, setting: &str) -> Result<Vec<u8>, String> {
    let read = async {
        // Opening a pipe would wait for ever.
        if !tokio::fs::metadata(path).await?.is_file() {
            return Err(std::io::Error::other("it is not a file"));
        }
        let mut bytes = Vec::new();
        tokio::fs::File::open(path).await?.take(MAX_FILE_BYTES).read_to_end(&mut bytes).await?;
        Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
    };
    read.await.map_err(|error: std::io::Error| {
        format!(
            "cannot read {}: {error}; correct {setting}, or open the file to hermesd's user",
            path.display()
        )
    })
}
