//! The certificate authority that stands in for bound hosts, and the roots that verify the real
//! ones. Its key exists only in the daemon's memory.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hermes_config::Snapshot;
use parking_lot::Mutex;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

/// No one variable makes every client trust a CA.
pub(crate) const CA_VARIABLES: [&str; 12] = [
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "CARGO_HTTP_CAINFO",
    "AWS_CA_BUNDLE",
    "CONDA_SSL_VERIFY",
    "DENO_CERT",
    "HTTPLIB2_CA_CERTS",
    "NIX_SSL_CERT_FILE",
];
const HTTP_1_1: &[u8] = b"http/1.1";
const MOST_LEAVES: usize = 256;
const MOST_TRUSTS: usize = 8;

/// Where the bundles are on the daemon's machine. It holds public certificates only.
pub fn bundle_directory(snapshot: &Snapshot) -> PathBuf {
    snapshot.home().join("cache/egress")
}

/// The settings' version, and the operator's CA files, which a caller may set for one run.
type TrustKey = (u64, BTreeSet<PathBuf>);

/// One for each profile. Making one costs nothing.
#[derive(Default)]
pub struct Authority {
    issuer: OnceCell<Arc<CertifiedIssuer<'static, KeyPair>>>,
    leaves: Mutex<HashMap<String, Arc<ServerConfig>>>,
    trusts: tokio::sync::Mutex<HashMap<TrustKey, Arc<Trust>>>,
}

pub(crate) struct Trust {
    /// For connections to the real hosts. It does not trust our own CA.
    pub client: Arc<ClientConfig>,
    /// Most clients take their file in place of the system's roots, so it has those and our CA.
    pub bundle: PathBuf,
}

impl Authority {
    pub(crate) async fn trust(&self, snapshot: &Snapshot) -> io::Result<Arc<Trust>> {
        let names = CA_VARIABLES.iter().chain(&["HERMES_CA_BUNDLE"]);
        let files = names.filter_map(|name| snapshot.var(name)).map(|path| {
            match path.trim().strip_prefix("~/").zip(snapshot.var("HOME")) {
                Some((rest, home)) => Path::new(home).join(rest),
                None => snapshot.home().join(path.trim()),
            }
        });
        let key = (snapshot.version(), files.collect::<BTreeSet<_>>());
        let mut trusts = self.trusts.lock().await;
        if let Some(trust) = trusts.get(&key)
            && tokio::fs::try_exists(&trust.bundle).await?
        {
            return Ok(trust.clone());
        }
        let directory = bundle_directory(snapshot);
        if !self.issuer.initialized() {
            // They name the CA of an earlier daemon.
            if let Ok(mut old) = tokio::fs::read_dir(&directory).await {
                while let Some(file) = old.next_entry().await? {
                    let _ = tokio::fs::remove_file(file.path()).await;
                }
            }
        }
        let (issuer, files) = (self.issuer().await?.clone(), key.1.clone());
        let load = move || Trust::load(&files, issuer.der(), &directory);
        let trust = Arc::new(tokio::task::spawn_blocking(load).await??);
        if trusts.len() >= MOST_TRUSTS {
            trusts.clear();
        }
        trusts.insert(key, trust.clone());
        Ok(trust)
    }

    async fn issuer(&self) -> io::Result<&Arc<CertifiedIssuer<'static, KeyPair>>> {
        let make = async || {
            let mut ca = CertificateParams::default();
            ca.distinguished_name.push(DnType::CommonName, "hermesd sandbox CA");
            ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
            ca.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
            CertifiedIssuer::self_signed(ca, KeyPair::generate()?).map(Arc::new)
        };
        self.issuer.get_or_try_init(make).await.map_err(io::Error::other)
    }

    /// What serves as `host`, a name or an address.
    pub(crate) async fn stand_in(&self, host: String) -> io::Result<Arc<ServerConfig>> {
        let issuer = self.issuer().await?;
        let mut leaves = self.leaves.lock();
        if let Some(known) = leaves.get(&host) {
            return Ok(known.clone());
        }
        let config = Arc::new(leaf(&host, issuer).map_err(io::Error::other)?);
        if leaves.len() >= MOST_LEAVES {
            leaves.clear();
        }
        leaves.insert(host, config.clone());
        Ok(config)
    }
}

fn leaf(
    host: &str,
    issuer: &CertifiedIssuer<'static, KeyPair>,
) -> Result<ServerConfig, Box<dyn std::error::Error + Send + Sync>> {
    let mut leaf = CertificateParams::new([host.to_owned()])?;
    leaf.distinguished_name.push(DnType::CommonName, "hermesd proxy");
    // Strict verifiers, such as Python's from 3.13, want both key identifiers and the key usage.
    leaf.is_ca = IsCa::ExplicitNoCa;
    leaf.use_authority_key_identifier_extension = true;
    leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    let key = KeyPair::generate()?;
    let chain = vec![leaf.signed_by(&key, issuer)?.der().clone()];
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
    config.alpn_protocols = vec![HTTP_1_1.into()];
    Ok(config)
}

#[expect(deprecated, reason = "ring has no post-quantum exchange, but builds without cmake")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

impl Trust {
    /// It blocks. Only certificates are taken from `files`, never a key that lies beside them.
    fn load(files: &BTreeSet<PathBuf>, ca: &CertificateDer, directory: &Path) -> io::Result<Self> {
        let mut found = rustls_native_certs::load_native_certs().certs;
        for file in files.iter().filter(|file| file.is_file()) {
            match CertificateDer::pem_file_iter(file) {
                Ok(certificates) => found.extend(certificates.map_while(Result::ok)),
                Err(error) => tracing::warn!("cannot read {}: {error}", file.display()),
            }
        }
        found.sort_by(|a, b| a.as_ref().cmp(b.as_ref()));
        found.dedup();

        let text: String = [ca].into_iter().chain(&found).map(pem).collect();
        let name = hex::encode(&Sha256::digest(&text)[..8]);
        let (bundle, draft) = (directory.join(format!("ca-{name}.pem")), directory.join("draft"));
        if !bundle.exists() {
            use std::os::unix::fs::PermissionsExt;
            std::fs::create_dir_all(directory)?;
            std::fs::write(&draft, text)?;
            // A container's user may not be the daemon's.
            std::fs::set_permissions(directory, PermissionsExt::from_mode(0o755))?;
            std::fs::set_permissions(&draft, PermissionsExt::from_mode(0o644))?;
            std::fs::rename(draft, &bundle)?;
        }

        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(found);
        let mut client = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_root_certificates(roots)
            .with_no_client_auth();
        client.alpn_protocols = vec![HTTP_1_1.into()];
        Ok(Self { client: Arc::new(client), bundle })
    }
}

fn pem(certificate: &CertificateDer) -> String {
    let mut text = String::from("-----BEGIN CERTIFICATE-----\n");
    for line in certificate.chunks(48) {
        let _ = writeln!(text, "{}", STANDARD.encode(line));
    }
    text + "-----END CERTIFICATE-----\n"
}
