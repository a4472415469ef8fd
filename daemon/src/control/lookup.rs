//! From a request's names to the things they name, and from errors to gRPC statuses.

use std::collections::BTreeMap;
use std::sync::Arc;

use hermes_config::Profile;
use hermes_proto::v1::Caller;
use hermes_runs::{Error, ErrorKind, Runs, UserRuns};
use hermes_store::Limit;
use tonic::metadata::MetadataValue;
use tonic::{Code, Status};

pub use super::peer::Peer;
use crate::Daemon;

/// The most runs in one reply.
pub const MOST_RUNS: u32 = 1000;

/// An empty name means the active profile.
pub fn profile(daemon: &Daemon, name: &str) -> Result<Arc<Profile>, Status> {
    daemon.config.profile(named(name)).map_err(|error| refusal(error.into()))
}

/// For an RPC that only the socket has. The first call opens the profile's database.
pub async fn runs(daemon: &Daemon, profile: &str) -> Result<Arc<Runs>, Status> {
    daemon.runtime.profile(named(profile)).await.map_err(refusal)
}

/// A profile's runs and sessions as the peer sees them. A key reaches its own profile alone.
pub async fn user_runs(daemon: &Daemon, peer: &Peer, profile: &str) -> Result<UserRuns, Status> {
    peer.check()?;
    let profile = match peer.profile.as_deref() {
        Some(own) if named(profile).is_some_and(|asked| asked != own) => {
            return Err(Status::permission_denied("this key belongs to another profile"));
        }
        own => own.unwrap_or(profile),
    };
    Ok(runs(daemon, profile).await?.as_user(peer.identity.clone()))
}

/// Another user's environment describes their account, not the daemon's, so it is not used.
pub fn caller_environment(peer: &Peer, caller: Option<Caller>) -> Option<BTreeMap<String, String>> {
    caller.filter(|_| peer.is_daemon_user).map(|caller| caller.environment)
}

pub fn refusal(error: Error) -> Status {
    let code = match error.kind() {
        ErrorKind::Invalid => Code::InvalidArgument,
        ErrorKind::Forbidden => Code::PermissionDenied,
        ErrorKind::NotFound => Code::NotFound,
        ErrorKind::Conflict | ErrorKind::Unavailable => Code::FailedPrecondition,
        ErrorKind::Damaged => Code::DataLoss,
        ErrorKind::AtCapacity => Code::ResourceExhausted,
        // Clients take this code, and no other, as leave to submit again.
        ErrorKind::Draining => Code::Unavailable,
        ErrorKind::Internal => Code::Internal,
    };
    let message = match &error {
        Error::BrokenConfig { finding } => format!("{error}\n{finding}"),
        Error::RunNotFound(_) => format!("{error}; see `hermesctl runs list`"),
        Error::DeliveryNotFound(_) => format!("{error}; see `hermesctl deliveries`"),
        Error::SessionNotFound(_) => format!("{error}; see `hermesctl sessions list`"),
        _ => error.to_string(),
    };
    let mut status = Status::new(code, bounded(message));
    if matches!(error, Error::BudgetExceeded(_)) {
        let reason = MetadataValue::from_static(Limit::CODE);
        status.metadata_mut().insert(hermes_proto::EXIT_REASON_METADATA, reason);
    }
    status
}

/// A status travels in a header, and a client drops the connection over one that is too long.
pub fn bounded(mut message: String) -> String {
    const MAX_BYTES: usize = 2000;
    if message.len() > MAX_BYTES {
        message.replace_range(message.floor_char_boundary(MAX_BYTES).., "…");
    }
    message
}

fn named(name: &str) -> Option<&str> {
    Some(name).filter(|name| !name.is_empty())
}
