//! config.yaml, `.env` and the live environment.
//!
//! A [`Config`] holds one [`Profile`] for each home. A profile reads its files into an immutable
//! [`Snapshot`], and publishes a new one whenever they change. Settings are read from a snapshot
//! through the table in [`keys`].

mod config;
mod dotenv;
mod error;
mod finding;
pub mod keys;
mod layers;
mod live;
mod mirror;
mod path;
mod profile;
mod scalar;
mod snapshot;
mod text;
mod yaml;

pub use config::Config;
pub use error::{Error, Result};
pub use finding::{Finding, Place, Severity};
pub use keys::Key;
pub use keys::api::ApiServer;
pub use live::Live;
pub use profile::Profile;
pub use snapshot::{Snapshot, Source, Variable};

/// The name of the profile whose home is the root.
pub const DEFAULT_PROFILE: &str = "default";

/// A process's variables.
pub type Environment = std::collections::BTreeMap<String, String>;
