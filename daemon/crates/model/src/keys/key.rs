//! One key, and where it came from.

use hermes_secret::Secret;

#[derive(Clone)]
pub(crate) struct Key {
    pub secret: Secret,
    /// The variable or setting that holds it.
    pub source: String,
}
