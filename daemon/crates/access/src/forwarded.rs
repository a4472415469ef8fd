//! The user for whom a key with `--forwards-users` acts.

use std::sync::Arc;

use hermes_config::Snapshot;
use hermes_core::{Identity, Policy, Principal};
use http::HeaderMap;

use crate::AuthError;

const USER_ID: &str = "X-OpenWebUI-User-Id";

/// A request that names nobody gets no scope, or all users of a misconfigured client would be one.
/// It can still list the models.
pub(crate) fn identity(
    key: Identity,
    _: &Snapshot,
    headers: &HeaderMap,
) -> Result<Identity, AuthError> {
    let Some(id) = only(headers, USER_ID)? else {
        let policy = Policy { scopes: Default::default(), ..Policy::clone(&key.policy) };
        return Ok(Identity { policy: Arc::new(policy), ..key });
    };
    let principal = Principal::forwarded(key.key().unwrap_or_default(), id).ok_or_else(|| {
        AuthError::Denied("The user's id must be 1 to 256 characters, on one line.".into())
    })?;
    Ok(Identity { principal, ..key })
}

fn only<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a str>, AuthError> {
    let mut values = headers.get_all(name).iter().map(|value| str::from_utf8(value.as_bytes()));
    match (values.next(), values.next()) {
        (None, _) => Ok(None),
        (Some(Ok(text)), None) => Ok(Some(text.trim())),
        _ => Err(AuthError::Denied(format!("Send {name} once, in UTF-8."))),
    }
}
