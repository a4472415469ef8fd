//! Bearer tokens from the OpenID Connect issuers of `oidc.issuers`.

mod claims;
mod code_flow;
mod endpoints;
mod key_set;
mod rules;

use std::collections::HashMap;
use std::sync::Arc;

use hermes_config::Snapshot;
use hermes_config::keys::oidc::{ISSUERS, Issuer};
use hermes_core::Identity;
use jsonwebtoken::dangerous::insecure_decode_claims;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Header, Validation};
use parking_lot::Mutex;
use serde_json::Value;

use self::claims::{Claims, denied, is_same_url};
pub use self::code_flow::{Authorization, AuthorizationCode};
use self::endpoints::Discovered;
use self::key_set::{KeySet, PublicKey, Source};
use crate::{AuthError, jwt};

const MAX_TOKEN_BYTES: usize = 32 << 10;
/// Seconds by which the issuer's clock may be ahead of ours.
const CLOCK_SKEW: u64 = 60;

/// The issuers' keys. Nothing is fetched before a token names its issuer.
#[derive(Default)]
pub(crate) struct Oidc {
    keys: Mutex<HashMap<Source, Arc<KeySet>>>,
    endpoints: Mutex<HashMap<Source, Arc<Discovered>>>,
}

/// Who has these claims, by the rules that the issuer of this name has now.
pub(crate) fn identity(
    snapshot: &Snapshot,
    name: &str,
    claims: &Claims,
) -> Result<Identity, AuthError> {
    let issuers = snapshot.get(&ISSUERS);
    let issuer = issuers.get(name).filter(|issuer| is_same_url(&issuer.url, issuer_url(claims)));
    rules::identity(name, &issuer.ok_or_else(untrusted)?.rules, claims)
}

fn issuer_url(claims: &Claims) -> &str {
    claims.get("iss").and_then(Value::as_str).unwrap_or_default()
}

fn untrusted() -> AuthError {
    denied("is from an issuer that this profile does not trust")
}

impl Oidc {
    pub async fn identify(
        &self,
        snapshot: &Arc<Snapshot>,
        token: &str,
    ) -> Result<Identity, AuthError> {
        let (issuer, claims) = self.accept(snapshot, token).await?;
        identity(snapshot, &issuer, &claims)
    }

    /// The name of the issuer that lets the token in, and its claims.
    pub async fn accept(
        &self,
        snapshot: &Arc<Snapshot>,
        token: &str,
    ) -> Result<(String, Claims), AuthError> {
        let issuers = snapshot.get(&ISSUERS);
        let is_possible = !issuers.is_empty() && token.len() <= MAX_TOKEN_BYTES;
        // Until the signature is checked, the claims only choose among the configured issuers.
        let claims = is_possible.then(|| insecure_decode_claims::<Claims>(token).ok()).flatten();
        let claims = claims.ok_or_else(AuthError::unknown)?;
        let named = issuer_url(&claims);
        let mut outcome = Err(untrusted());
        // One issuer may be listed twice, with other audiences and rules.
        for (name, issuer) in issuers.iter().filter(|(_, it)| is_same_url(&it.url, named)) {
            let verified = self.verify(snapshot, issuer, token, &issuer.audience).await;
            outcome = verified.and_then(|claims| {
                rules::identity(name, &issuer.rules, &claims).map(|_| (name.clone(), claims))
            });
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    async fn verify(
        &self,
        snapshot: &Arc<Snapshot>,
        issuer: &Issuer,
        token: &str,
        audience: &[String],
    ) -> Result<Claims, AuthError> {
        let header = jsonwebtoken::decode_header(token).ok().filter(key_set::is_asymmetric);
        let header = header.ok_or_else(|| {
            denied("is not signed with a public key (RS256, PS256, ES256, EdDSA or a longer form)")
        })?;
        let source = Source::of(snapshot, issuer);
        let set =
            self.keys.lock().entry(source.clone()).or_insert_with(|| KeySet::new(source)).clone();
        let check = |keys: &[PublicKey]| check(token, &header, keys, audience);
        if let Some(outcome) = check(&set.current(snapshot).await?) {
            return outcome;
        }
        // The issuer may have a new key.
        let outcome = check(&set.refetched(snapshot).await?);
        outcome.unwrap_or_else(|| Err(denied("is not signed with any of its issuer's keys")))
    }
}

/// `None` if none of the keys made the signature.
fn check(
    token: &str,
    header: &Header,
    keys: &[PublicKey],
    audience: &[String],
) -> Option<Result<Claims, AuthError>> {
    jwt::install();
    let mut validation = Validation::new(header.alg);
    validation.set_audience(audience);
    validation.set_required_spec_claims(&["aud", "exp"]);
    validation.validate_nbf = true;
    // The two cancel out for `exp`, so the leeway is only for `nbf`.
    (validation.leeway, validation.reject_tokens_expiring_in_less_than) = (CLOCK_SKEW, CLOCK_SKEW);
    keys.iter().filter(|key| key.may_have_signed(header)).find_map(|key| {
        let error = match jsonwebtoken::decode(token, &key.key, &validation) {
            Ok(decoded) => return Some(Ok(decoded.claims)),
            Err(error) => error,
        };
        Some(Err(match error.kind() {
            ErrorKind::InvalidSignature | ErrorKind::InvalidAlgorithm => return None,
            ErrorKind::ExpiredSignature => denied("has expired. Get a new one"),
            ErrorKind::ImmatureSignature => denied("is not valid yet. Check the clocks"),
            ErrorKind::InvalidAudience => denied("is for another audience"),
            ErrorKind::MissingRequiredClaim(claim) => denied(&format!("has no `{claim}` claim")),
            _ => denied("is malformed"),
        }))
    })
}
