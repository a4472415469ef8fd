//! Keys, tokens, and what their holders may do.
//!
//! A door gives a request's headers to [`Authenticator::authenticate`], and gets the caller's
//! [`hermes_core::Identity`].

mod authenticate;
mod forwarded;
mod jwt;
mod keyring;
mod keys;
mod oidc;
mod secrets;

pub use authenticate::{AuthError, Authenticated, Authenticator};
pub use keyring::Keyring;
pub use keys::{Error, KeyChange, KeyState, check_policy, parse_user};
pub use secrets::UserSecrets;
