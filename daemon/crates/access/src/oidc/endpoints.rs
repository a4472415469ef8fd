//! Where an issuer takes logins.

use std::time::Instant;

use url::Url;

use crate::AuthError;

#[derive(Clone)]
pub(super) struct Endpoints {
    pub(super) authorization: Url,
    pub(super) token: String,
    /// The client's secret goes into the form, as the issuer does not take it in a header.
    pub(super) posts_secret: bool,
}

/// The last try, so that strangers cannot make us ask the issuer again and again.
pub(super) type Discovered = tokio::sync::Mutex<Option<(Result<Endpoints, AuthError>, Instant)>>;
