//! What the network wall has reported of a run.

use hermes_core::{AgentEvent, EventKind, NetworkEvent};

use crate::{Result, UserRuns};

impl UserRuns {
    /// Those that are stored so far. It does not wait for a run that is still at work.
    pub async fn network_events(&self, run_id: &str) -> Result<Vec<NetworkEvent>> {
        let owner = self.owner_of(run_id).await?;
        let (mut found, mut from) = (Vec::new(), 0);
        loop {
            let page = self.store.events(&owner, run_id, from).await?;
            let Some(last) = page.last() else { return Ok(found) };
            from = last.seq + 1;
            found.extend(page.into_iter().filter_map(|event| match event.kind {
                EventKind::Agent(AgentEvent::Network(event)) => Some(event),
                _ => None,
            }));
        }
    }
}
