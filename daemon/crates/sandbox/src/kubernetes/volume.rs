//! The claim that keeps a session's workspace from one pod to the next, whichever daemon starts it.

use tokio::time::sleep;

use super::api::{Api, Kind, Object};
use super::spec::PodSpec;
use super::status::POLL;
use crate::Error;

/// Makes the session's claim, if the settings give it one and it has none.
pub(super) async fn provide(api: &Api, spec: &PodSpec, session_id: &str) -> Result<(), Error> {
    let Some(claim) = spec.claim(session_id) else { return Ok(()) };
    loop {
        match api.get::<Object>(Kind::Claim, &spec.claim_name(session_id)).await? {
            None => return Ok(api.create(Kind::Claim, &claim).await.map(drop)?),
            Some(found) if found.metadata.deletion_timestamp.is_none() => return Ok(()),
            // It belonged to a deleted session with the same id.
            Some(_) => sleep(POLL).await,
        }
    }
}

pub(super) async fn remove(api: &Api, spec: &PodSpec, session_id: &str) -> Result<(), Error> {
    Ok(api.delete(Kind::Claim, &spec.claim_name(session_id)).await?)
}
