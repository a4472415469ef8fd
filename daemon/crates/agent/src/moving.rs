//! What runs have written outside their sessions, on its way into a shared store or out of one.

use std::error::Error;
use std::sync::Arc;

use hermes_config::Profile;
use hermes_config::keys::approvals::COMMAND_ALLOWLIST;
use hermes_store::{Documents, Store};
use hermes_tools::skills::Skills;

use crate::SharedApprovals;

type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

/// Memory goes into the store. Skills and `command_allowlist` stay the operator's files.
pub async fn share_files(profile: &Profile, store: &dyn Store) -> Outcome {
    let Some(replicas) = store.replicas() else { return Ok(()) };
    Ok(hermes_tools::share_memory(profile.home(), replicas).await?)
}

/// Memory, the agent's skills and `always` approvals go into the home's files.
pub async fn unshare_files(store: Arc<dyn Store>, profile: &Arc<Profile>) -> Outcome {
    let Some(replicas) = store.replicas() else { return Ok(()) };
    hermes_tools::unshare_memory(replicas, profile.home()).await?;
    Skills::new(profile.clone(), store.clone()).pull().await?;
    for category in SharedApprovals(Documents::Shared(replicas)).list().await? {
        profile.append_to_list(COMMAND_ALLOWLIST.path(), &category, "store copy").await?;
    }
    Ok(())
}
