//! A browser's login at an issuer: the authorization code flow, with PKCE.
//!
//! The `state` and the `nonce` are a hash of the browser's key. So a code is of use to that browser
//! alone, and any replica can finish what another began.

use std::sync::Arc;
use std::time::Instant;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use hermes_config::Snapshot;
use hermes_config::keys::oidc::{ISSUERS, Issuer, is_secure};
use hermes_secret::Secret;
use serde::{Deserialize, Deserializer};
use tokio::time::timeout;

use super::Oidc;
use super::claims::{Claims, is_same_url};
use super::endpoints::Endpoints;
use super::key_set::{FETCH_LIMIT, FRESH_FOR, PAUSE, Source, discover, read_json};
use crate::{AuthError, Browser, keys};

/// The start of a login.
#[derive(Deserialize)]
pub struct Authorization {
    /// Its name in `oidc.issuers`.
    issuer: String,
    redirect_uri: String,
    #[serde(deserialize_with = "secret")]
    verifier: Secret,
}

/// What the issuer sent the browser back with, and what that had started with.
#[derive(Deserialize)]
pub struct AuthorizationCode {
    pub(crate) issuer: String,
    redirect_uri: String,
    #[serde(deserialize_with = "secret")]
    verifier: Secret,
    #[serde(deserialize_with = "secret")]
    code: Secret,
    state: String,
    iss: Option<String>,
}

#[derive(Deserialize)]
struct TokenReply {
    id_token: Option<String>,
    error: Option<String>,
}

fn secret<'de, D: Deserializer<'de>>(field: D) -> Result<Secret, D::Error> {
    String::deserialize(field).map(Secret::new)
}

fn digest(text: &str) -> String {
    BASE64.encode(keys::hash(text))
}

/// The issuer of this name, and our client's id there.
fn client_of(snapshot: &Snapshot, name: &str) -> Result<(Issuer, String), AuthError> {
    let issuer = snapshot.get(&ISSUERS).swap_remove(name);
    let found = issuer.and_then(|issuer| issuer.client_id.clone().map(|id| (issuer, id)));
    found.ok_or_else(|| AuthError::Denied("This login provider is no longer offered.".into()))
}

async fn ask<T, F: Future<Output = Result<T, String>>>(
    snapshot: &Arc<Snapshot>,
    request: impl FnOnce(reqwest::Client) -> F,
) -> Result<T, AuthError> {
    let outcome = match hermes_model::http_client(snapshot).await {
        Ok(client) => timeout(FETCH_LIMIT, request(client)).await,
        Err(error) => Ok(Err(error.to_string())),
    };
    outcome.unwrap_or_else(|_| Err("it did not answer in time".into())).map_err(|cause| {
        tracing::warn!("a login provider failed: {}", snapshot.masker().mask(&cause));
        AuthError::Unavailable("The login provider cannot be used. The log has the cause.".into())
    })
}

async fn find_endpoints(client: reqwest::Client, issuer: String) -> Result<Endpoints, String> {
    let found = discover(&client, &issuer).await?;
    let secure = |url: Option<String>, name| {
        url.filter(|url| is_secure(url)).ok_or_else(|| format!("{issuer} has no https:// {name}"))
    };
    let authorization = secure(found.authorization_endpoint, "authorization_endpoint")?;
    let methods = found.token_endpoint_auth_methods_supported;
    Ok(Endpoints {
        authorization: authorization.parse().map_err(|error| format!("{issuer}: {error}"))?,
        token: secure(found.token_endpoint, "token_endpoint")?,
        posts_secret: methods.is_some_and(|all| all.iter().all(|it| it != "client_secret_basic")),
    })
}

impl Oidc {
    pub(crate) async fn authorization_url(
        &self,
        snapshot: &Arc<Snapshot>,
        browser: &Browser,
        asked: &Authorization,
    ) -> Result<String, AuthError> {
        let (issuer, client_id) = client_of(snapshot, &asked.issuer)?;
        let mut url = self.endpoints(snapshot, &issuer).await?.authorization;
        let mut scopes =
            issuer.login_scopes.unwrap_or_else(|| vec!["profile".into(), "email".into()]);
        scopes.retain(|scope| scope != "openid");
        scopes.insert(0, "openid".into());
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", &client_id),
            ("redirect_uri", &asked.redirect_uri),
            ("scope", &scopes.join(" ")),
            ("state", &digest(&browser.0)),
            ("nonce", &digest(&browser.0)),
            ("code_challenge", &digest(asked.verifier.expose())),
            ("code_challenge_method", "S256"),
        ]);
        Ok(url.into())
    }

    async fn endpoints(
        &self,
        snapshot: &Arc<Snapshot>,
        issuer: &Issuer,
    ) -> Result<Endpoints, AuthError> {
        let known = self.endpoints.lock().entry(Source::of(snapshot, issuer)).or_default().clone();
        let mut last = known.lock().await;
        if let Some((outcome, at)) = &*last
            && at.elapsed() < if outcome.is_ok() { FRESH_FOR } else { PAUSE }
        {
            return outcome.clone();
        }
        let url = issuer.url.clone();
        let outcome = ask(snapshot, move |client| find_endpoints(client, url)).await;
        last.insert((outcome, Instant::now())).0.clone()
    }

    /// The claims of the ID token that the issuer gives for the code.
    pub(crate) async fn redeem(
        &self,
        snapshot: &Arc<Snapshot>,
        browser: &Browser,
        code: &AuthorizationCode,
    ) -> Result<Claims, AuthError> {
        let (issuer, client_id) = client_of(snapshot, &code.issuer)?;
        let nonce = digest(&browser.0);
        let not_ours = || AuthError::Denied("This login was not started here. Try again.".into());
        if code.state != nonce || code.iss.as_ref().is_some_and(|it| !is_same_url(it, &issuer.url))
        {
            return Err(not_ours());
        }
        let Endpoints { token: url, posts_secret, .. } = self.endpoints(snapshot, &issuer).await?;
        let exchange = |client: reqwest::Client| {
            let mut form = vec![
                ("grant_type", "authorization_code"),
                ("code", code.code.expose()),
                ("redirect_uri", &code.redirect_uri),
                ("code_verifier", code.verifier.expose()),
                ("client_id", &client_id),
            ];
            let mut request = client.post(&url);
            match issuer.client_secret.as_ref().map(Secret::expose) {
                Some(secret) if posts_secret => form.push(("client_secret", secret)),
                Some(secret) => {
                    request = request.basic_auth(encoded(&client_id), Some(encoded(secret)))
                }
                None => {}
            }
            let (sent, url) = (request.form(&form).send(), url.clone());
            async move { read_json::<TokenReply>(&url, sent.await).await }
        };
        let TokenReply { id_token, error } = ask(snapshot, exchange).await?;
        let token = id_token.ok_or_else(|| {
            let error = error.as_deref().unwrap_or("no ID token");
            AuthError::Denied(format!("The login provider refused the login ({error:.100})."))
        })?;
        let claims = self.verify(snapshot, &issuer, &token, &[client_id]).await?;
        match claims.get("nonce").and_then(|it| it.as_str()) == Some(&nonce) {
            true => Ok(claims),
            false => Err(not_ours()),
        }
    }
}

/// OAuth has a client's id and secret form-encoded inside the header.
fn encoded(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
