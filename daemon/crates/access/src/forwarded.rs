//! The user for whom a key with `--forwards-users` acts.

use std::sync::Arc;

use hermes_config::Snapshot;
use hermes_config::keys::api;
use hermes_core::{Identity, Policy, Principal};
use hermes_secret::Secret;
use http::HeaderMap;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde::Deserialize;

use crate::{AuthError, jwt};

const USER_ID: &str = "X-OpenWebUI-User-Id";
const USER_TOKEN: &str = "X-OpenWebUI-User-Jwt";
const ISSUER: &str = "open-webui";

#[derive(Clone, Deserialize)]
struct Claims {
    sub: String,
}

/// A request that names nobody gets no scope, or all users of a misconfigured client would be one.
/// It can still list the models.
pub(crate) fn identity(
    key: Identity,
    snapshot: &Snapshot,
    headers: &HeaderMap,
) -> Result<Identity, AuthError> {
    let secret = snapshot.get(&api::FORWARDED_USER_SECRET).filter(|it| !it.expose().is_empty());
    let id = match (secret, only(headers, USER_TOKEN)?, only(headers, USER_ID)?) {
        (Some(secret), Some(token), _) => subject(token, &secret)?,
        // Open WebUI falls back to the plain header when it cannot sign.
        (Some(_), None, Some(_)) => {
            return Err(AuthError::Denied(format!(
                "The user must be named in {USER_TOKEN}. In Open WebUI, set \
                 FORWARD_USER_INFO_HEADER_JWT_SECRET."
            )));
        }
        (None, _, Some(id)) => id.to_owned(),
        (None, Some(_), None) => {
            return Err(AuthError::Denied(format!(
                "{USER_TOKEN} cannot be checked, as gateway.api_server.forwarded_user_secret is not set."
            )));
        }
        (_, None, None) => {
            let policy = Policy { scopes: Default::default(), ..Policy::clone(&key.policy) };
            return Ok(Identity { policy: Arc::new(policy), ..key });
        }
    };
    let principal = Principal::forwarded(key.key().unwrap_or_default(), &id).ok_or_else(|| {
        AuthError::Denied("The user's id must be 1 to 256 characters, on one line.".into())
    })?;
    Ok(Identity { principal, ..key })
}

fn subject(token: &str, secret: &Secret) -> Result<String, AuthError> {
    jwt::install();
    let mut validation = Validation::new(Algorithm::HS256);
    validation.set_issuer(&[ISSUER]);
    validation.set_required_spec_claims(&["exp", "iss", "sub"]);
    validation.validate_nbf = true;
    let key = DecodingKey::from_secret(secret.expose().as_bytes());
    let decoded = key.and_then(|key| jsonwebtoken::decode::<Claims>(token, &key, &validation));
    let decoded = decoded.map_err(|error| {
        let why = match error.kind() {
            ErrorKind::ExpiredSignature => "has expired",
            ErrorKind::InvalidSignature => "was not signed with forwarded_user_secret",
            _ => "is not an HS256 token of Open WebUI",
        };
        AuthError::Denied(format!("{USER_TOKEN} {why}."))
    });
    Ok(decoded?.claims.sub)
}

fn only<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a str>, AuthError> {
    let mut values = headers.get_all(name).iter().map(|value| str::from_utf8(value.as_bytes()));
    match (values.next(), values.next()) {
        (None, _) => Ok(None),
        (Some(Ok(text)), None) => Ok(Some(text.trim())),
        _ => Err(AuthError::Denied(format!("Send {name} once, in UTF-8."))),
    }
}
