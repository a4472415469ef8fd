//! A login's files in `mcp-tokens`, in the form that Python Hermes reads and writes too.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;

use hermes_config::{Snapshot, keys};
use hermes_secret::Issued;
use rmcp::transport::auth::{AuthorizationMetadata, OAuthTokenResponse};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;

const TOKENS: &str = "json";
const CLIENT: &str = "client.json";
const METADATA: &str = "meta.json";
const LOCK: &str = "lock";
const MAX_NAME_CHARS: usize = 128;
/// Stands in where a file says when its token ends, but not how long it lasts.
const USUAL_LIFETIME: u64 = 3600;

/// All its methods block.
#[derive(Clone)]
pub(in crate::mcp) struct LoginFiles {
    directory: PathBuf,
    name: String,
    issued: Issued,
}

/// No `Debug`: it may hold a secret.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Registration {
    pub client_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_secret: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_endpoint_auth_method: Option<String>,
    pub redirect_uris: Vec<String>,
}

#[derive(Deserialize, Serialize)]
struct TokenFile {
    #[serde(flatten)]
    response: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<f64>,
    /// Of the server that was logged in to, so that a changed `url` does not get the tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    server_origin: Option<String>,
}

pub(super) struct Tokens {
    pub response: OAuthTokenResponse,
    /// In Unix seconds. `expires_in` counts from here.
    pub received_at: u64,
}

fn file_name(server: &str) -> String {
    let name = server.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
    let name: String = name.trim_matches('_').chars().take(MAX_NAME_CHARS).collect();
    if name.is_empty() { "default".to_owned() } else { name }
}

/// Another server with `auth: oauth` whose login has the same files, as `a.b` and `a_b` do.
pub(in crate::mcp) fn namesake(snapshot: &Snapshot, server: &str) -> Option<String> {
    snapshot.get(&keys::mcp::SERVERS).into_iter().find_map(|(other, entry)| {
        let logs_in = matches!(&entry.server, Ok(Some(it)) if it.oauth().is_some());
        (logs_in && other != server && file_name(&other) == file_name(server)).then_some(other)
    })
}

impl LoginFiles {
    pub fn new(snapshot: &Snapshot, server: &str) -> Self {
        Self {
            directory: snapshot.home().join("mcp-tokens"),
            name: file_name(server),
            issued: snapshot.issued().clone(),
        }
    }

    /// `None` if there is no login to the server at `url`.
    pub(super) fn tokens(&self, url: &Url) -> io::Result<Option<Tokens>> {
        let Some(mut file) = self.read::<TokenFile>(TOKENS)? else { return Ok(None) };
        self.withhold(&file.response);
        if file.server_origin.is_some_and(|origin| origin != url.origin().ascii_serialization()) {
            return Ok(None);
        }
        file.response.entry("token_type").or_insert("Bearer".into());
        let received_at = match file.expires_at {
            Some(end) => {
                let lifetime = file.response.get("expires_in").and_then(Value::as_u64);
                let lifetime = lifetime.unwrap_or(USUAL_LIFETIME);
                file.response.insert("expires_in".into(), lifetime.into());
                (end as u64).saturating_sub(lifetime)
            }
            None => fs::metadata(self.path(TOKENS))?.mtime().unsigned_abs(),
        };
        let response = serde_json::from_value(file.response.into());
        Ok(Some(Tokens { response: response.map_err(|_| self.damaged(TOKENS))?, received_at }))
    }

    pub(super) fn save_tokens(&self, url: &Url, tokens: &OAuthTokenResponse) -> io::Result<()> {
        let mut response: Map<_, _> = serde_json::from_value(serde_json::to_value(tokens)?)?;
        self.withhold(&response);
        response.remove("expires_at");
        response.remove("server_origin");
        let lifetime = response.get("expires_in").and_then(Value::as_f64);
        let expires_at = lifetime.map(|left| jiff::Timestamp::now().as_second() as f64 + left);
        let server_origin = Some(url.origin().ascii_serialization());
        self.write(TOKENS, &TokenFile { response, expires_at, server_origin })
    }

    pub(super) fn registration(&self) -> io::Result<Option<Registration>> {
        let registration = self.read::<Registration>(CLIENT)?;
        if let Some(secret) = registration.as_ref().and_then(|it| it.client_secret.as_ref()) {
            self.issued.add(&self.source("client_secret"), secret);
        }
        Ok(registration)
    }

    pub(super) fn metadata(&self) -> io::Result<Option<AuthorizationMetadata>> {
        self.read(METADATA)
    }

    /// What a later refresh needs.
    pub(super) fn save_client(
        &self,
        registration: &Registration,
        metadata: &AuthorizationMetadata,
    ) -> io::Result<()> {
        let mut metadata: Map<_, _> = serde_json::from_value(serde_json::to_value(metadata)?)?;
        metadata.retain(|_, value| !value.is_null());
        self.write(CLIENT, registration)?;
        self.write(METADATA, &metadata)
    }

    /// Held around a refresh, since a refresh token works only once.
    pub(super) fn lock(&self) -> io::Result<File> {
        self.make_directory()?;
        let file = File::create(self.path(LOCK))?;
        file.lock().map(|()| file)
    }

    /// Whether there was a login.
    pub fn remove(&self) -> io::Result<bool> {
        let mut found = false;
        for suffix in [TOKENS, CLIENT, METADATA, LOCK] {
            match fs::remove_file(self.path(suffix)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                removed => found |= removed.map(|()| suffix == TOKENS)?,
            }
        }
        Ok(found)
    }

    fn withhold(&self, response: &Map<String, Value>) {
        for field in ["access_token", "refresh_token", "id_token"] {
            if let Some(token) = response.get(field).and_then(Value::as_str) {
                self.issued.add(&self.source(field), token);
            }
        }
    }

    fn source(&self, field: &str) -> String {
        format!("mcp-tokens/{} {field}", self.name)
    }

    fn path(&self, suffix: &str) -> PathBuf {
        self.directory.join(format!("{}.{suffix}", self.name))
    }

    /// The parser's own words could quote a token.
    fn damaged(&self, suffix: &str) -> io::Error {
        io::Error::other(format!("{} is damaged", self.path(suffix).display()))
    }

    fn read<T: DeserializeOwned>(&self, suffix: &str) -> io::Result<Option<T>> {
        let bytes = match fs::read(self.path(suffix)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read?,
        };
        let text = hermes_text::decode(&bytes, None).text;
        serde_json::from_str(&text).map_err(|_| self.damaged(suffix))
    }

    fn make_directory(&self) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.directory)
    }

    fn write(&self, suffix: &str, content: &impl Serialize) -> io::Result<()> {
        self.make_directory()?;
        let mut file = tempfile::NamedTempFile::new_in(&self.directory)?;
        file.write_all(&serde_json::to_vec_pretty(content)?)?;
        file.as_file().sync_all()?;
        file.persist(self.path(suffix)).map(drop).map_err(|failed| failed.error)
    }
}
