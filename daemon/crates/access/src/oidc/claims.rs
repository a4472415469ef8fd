//! A token's claims, and what is shared in judging them.

use serde_json::{Map, Value};

use crate::AuthError;

pub(super) type Claims = Map<String, Value>;

pub(super) fn denied(why: &str) -> AuthError {
    AuthError::Denied(format!("This token {why}."))
}

/// Some issuers end their URL with a slash, which is easily left out.
pub(super) fn is_same_url(one: &str, other: &str) -> bool {
    one.trim_end_matches('/') == other.trim_end_matches('/')
}
