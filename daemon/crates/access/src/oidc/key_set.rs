//! An issuer's public keys: finding them, and keeping them up to date.

use std::sync::Arc;
use std::time::Duration;

use hermes_config::Snapshot;
use hermes_config::keys::oidc::{Issuer, is_secure};
use hermes_model::describe_http_error;
use jsonwebtoken::jwk::{Jwk, KeyAlgorithm, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header};
use parking_lot::Mutex;
use reqwest::Client;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OwnedMutexGuard;
use tokio::time::{Instant, timeout};

use super::claims::is_same_url;
use crate::AuthError;

/// After this they are fetched again, so that a key which was withdrawn stops working.
pub(super) const FRESH_FOR: Duration = Duration::from_secs(5 * 60);
/// How long they still serve while the issuer cannot be reached.
const USABLE_FOR: Duration = Duration::from_secs(6 * 60 * 60);
/// The least time between fetches, however many tokens name unknown keys.
pub(super) const PAUSE: Duration = Duration::from_secs(5);
pub(super) const FETCH_LIMIT: Duration = Duration::from_secs(10);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;
const MAX_KEYS: usize = 64;

/// Where keys come from. The profile decides the proxy and the certificates that are trusted.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Source {
    profile: String,
    issuer: String,
    jwks_url: Option<String>,
}

impl Source {
    pub fn of(snapshot: &Snapshot, issuer: &Issuer) -> Self {
        let (profile, jwks_url) = (snapshot.profile().to_owned(), issuer.jwks_url.clone());
        Self { profile, issuer: issuer.url.clone(), jwks_url }
    }

    async fn fetch(&self, client: &Client) -> Result<Keys, String> {
        #[derive(Deserialize)]
        struct Published {
            keys: Vec<Value>,
        }
        let url = match &self.jwks_url {
            Some(url) => url.clone(),
            None => discover(client, &self.issuer).await?.jwks_uri,
        };
        let Published { keys } = get(client, &url).await?;
        Ok(keys.into_iter().filter_map(PublicKey::read).take(MAX_KEYS).collect())
    }
}

#[derive(Deserialize)]
pub(super) struct Discovery {
    issuer: String,
    jwks_uri: String,
    pub authorization_endpoint: Option<String>,
    pub token_endpoint: Option<String>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

pub(super) async fn discover(client: &Client, issuer: &str) -> Result<Discovery, String> {
    let url = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
    let found: Discovery = get(client, &url).await?;
    if !is_same_url(&found.issuer, issuer) {
        return Err(format!("{url} is about another issuer, {:.200?}", found.issuer));
    }
    if !is_secure(&found.jwks_uri) {
        return Err(format!("{url} gives a jwks_uri that is not https://"));
    }
    Ok(found)
}

async fn get<T: DeserializeOwned>(client: &Client, url: &str) -> Result<T, String> {
    let response = client.get(url).send().await.and_then(|it| it.error_for_status());
    read_json(url, response).await
}

pub(super) async fn read_json<T: DeserializeOwned>(
    url: &str,
    response: reqwest::Result<reqwest::Response>,
) -> Result<T, String> {
    let failed = |error| format!("{url:.300}: {}", describe_http_error(error));
    let (mut response, mut body) = (response.map_err(failed)?, Vec::new());
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_DOCUMENT_BYTES {
            return Err(format!("{url:.300} is over {} MiB", MAX_DOCUMENT_BYTES >> 20));
        }
    }
    serde_json::from_slice(&body).map_err(|error| format!("{url:.300} cannot be read: {error}"))
}

pub(super) struct PublicKey {
    pub key: DecodingKey,
    id: Option<String>,
    algorithm: Option<KeyAlgorithm>,
}

impl PublicKey {
    /// `None` for a key of an unknown kind, one for encryption, and a shared secret.
    fn read(published: Value) -> Option<Self> {
        let jwk: Jwk = serde_json::from_value(published).ok()?;
        let key = DecodingKey::from_jwk(&jwk).ok()?;
        let signs = matches!(jwk.common.public_key_use, None | Some(PublicKeyUse::Signature));
        let (id, algorithm) = (jwk.common.key_id, jwk.common.key_algorithm);
        (signs && key.family() != AlgorithmFamily::Hmac).then_some(Self { key, id, algorithm })
    }

    pub fn may_have_signed(&self, header: &Header) -> bool {
        (header.kid.is_none() || self.id.is_none() || header.kid == self.id)
            && self.algorithm.is_none_or(|algorithm| algorithm == KeyAlgorithm::from(header.alg))
    }
}

pub(super) fn is_asymmetric(header: &Header) -> bool {
    header.alg.family() != AlgorithmFamily::Hmac
}

type Keys = Arc<[PublicKey]>;

#[derive(Clone, Default)]
struct State {
    /// With when they were fetched.
    keys: Option<(Keys, Instant)>,
    /// When the last fetch ended.
    tried_at: Option<Instant>,
    has_failed: bool,
}

#[derive(Debug, PartialEq)]
enum Need {
    Nothing,
    /// The issuer was away at the last try, so no request waits for the next.
    FetchInBackground,
    Fetch,
}

impl State {
    fn usable(&self) -> Option<Keys> {
        self.keys.clone().filter(|(_, at)| at.elapsed() < USABLE_FOR).map(|(keys, _)| keys)
    }

    fn may_fetch(&self) -> bool {
        self.tried_at.is_none_or(|at| at.elapsed() >= PAUSE)
    }

    fn need(&self) -> Need {
        match self.keys.as_ref().map(|(_, at)| at.elapsed()) {
            Some(age) if age < FRESH_FOR => Need::Nothing,
            _ if !self.may_fetch() => Need::Nothing,
            Some(age) if age < USABLE_FOR && self.has_failed => Need::FetchInBackground,
            _ => Need::Fetch,
        }
    }
}

pub(super) struct KeySet {
    source: Source,
    state: Mutex<State>,
    fetching: Arc<tokio::sync::Mutex<()>>,
}

impl KeySet {
    pub fn new(source: Source) -> Arc<Self> {
        Arc::new(Self { source, state: Mutex::default(), fetching: Arc::default() })
    }

    pub async fn current(self: &Arc<Self>, snapshot: &Arc<Snapshot>) -> Result<Keys, AuthError> {
        let need = self.state.lock().need();
        match need {
            Need::Nothing => {}
            Need::Fetch => self.fetch(snapshot).await,
            Need::FetchInBackground => {
                if let Ok(turn) = self.fetching.clone().try_lock_owned() {
                    tokio::spawn(self.clone().fetch_in_turn(snapshot.clone(), turn));
                }
            }
        }
        self.state.lock().usable().ok_or_else(unavailable)
    }

    /// The keys as the issuer has them now, or had them a few seconds ago.
    pub async fn refetched(self: &Arc<Self>, snapshot: &Arc<Snapshot>) -> Result<Keys, AuthError> {
        self.fetch(snapshot).await;
        let state = self.state.lock();
        state.usable().filter(|_| !state.has_failed).ok_or_else(unavailable)
    }

    async fn fetch(self: &Arc<Self>, snapshot: &Arc<Snapshot>) {
        let turn = self.fetching.clone().lock_owned().await;
        if self.state.lock().may_fetch() {
            // A task of its own, so that callers who leave cannot start one fetch after another.
            let _ = tokio::spawn(self.clone().fetch_in_turn(snapshot.clone(), turn)).await;
        }
    }

    async fn fetch_in_turn(self: Arc<Self>, snapshot: Arc<Snapshot>, _turn: OwnedMutexGuard<()>) {
        let fetch = async {
            let client = hermes_model::http_client(&snapshot).await.map_err(|it| it.to_string())?;
            self.source.fetch(&client).await
        };
        let fetched = timeout(FETCH_LIMIT, fetch).await;
        let fetched = fetched.unwrap_or_else(|_| Err("it did not answer in time".into()));
        let (mut state, now) = (self.state.lock(), Instant::now());
        let failed_before = std::mem::replace(&mut state.has_failed, fetched.is_err());
        state.tried_at = Some(now);
        match fetched {
            Ok(keys) => state.keys = Some((keys, now)),
            Err(_) if failed_before => {}
            Err(cause) => {
                let problem =
                    format!("the keys of {} cannot be fetched: {cause}", self.source.issuer);
                tracing::warn!(
                    profile = self.source.profile,
                    "{}",
                    snapshot.masker().mask(&problem)
                );
            }
        }
    }
}

fn unavailable() -> AuthError {
    AuthError::Unavailable(
        "The keys of this token's issuer cannot be fetched. Try again shortly.".into(),
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn old_keys_are_fetched_again_and_outlast_an_outage_for_a_while() {
        let ago = |age| Instant::now() - age;
        let state = |age, tried, has_failed| State {
            keys: Some((Keys::default(), ago(age))),
            tried_at: Some(ago(tried)),
            has_failed,
        };
        assert_eq!(State::default().need(), Need::Fetch);
        assert_eq!(state(PAUSE, PAUSE, false).need(), Need::Nothing);
        assert_eq!(state(FRESH_FOR, FRESH_FOR, false).need(), Need::Fetch);
        assert_eq!(state(FRESH_FOR, PAUSE, true).need(), Need::FetchInBackground);
        assert!(state(FRESH_FOR, PAUSE, true).usable().is_some());
        assert_eq!(state(USABLE_FOR, PAUSE, true).need(), Need::Fetch);
        assert!(state(USABLE_FOR, PAUSE, true).usable().is_none());
    }

    #[test]
    fn only_public_keys_for_signing_are_taken() {
        let rsa = |purpose| json!({"kty": "RSA", "n": "AQAB", "e": "AQAB", "use": purpose});
        let published =
            [rsa("sig"), rsa("enc"), json!({"kty": "oct", "k": "AQAB"}), json!({"kty": "new"})];
        assert_eq!(published.map(|it| PublicKey::read(it).is_some()), [true, false, false, false]);
    }
}
