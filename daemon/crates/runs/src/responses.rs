//! Stored responses. Each is a run, kept past its retention, so it is shown again from the same
//! events that it was first shown from, and is right however the run or the daemon ended.

use hermes_core::Principal;
use hermes_store::ResponseName;
use serde_json::Value;

use crate::{Error, Result, Run, UserRuns};

#[derive(Clone, Debug)]
pub struct StoredResponse {
    pub id: String,
    /// As given in [`crate::NewResponse`].
    pub envelope: Value,
    /// Its own, or those that it inherited.
    pub instructions: Option<String>,
    pub run: Run,
}

/// A profile's stored responses, as one principal sees them.
#[derive(Clone, Copy)]
pub struct Responses<'a> {
    runs: &'a UserRuns,
    owner: &'a Principal,
}

impl UserRuns {
    pub fn responses(&self) -> Responses<'_> {
        Responses { runs: self, owner: self.principal() }
    }
}

impl Responses<'_> {
    /// Reading a response counts as using it.
    pub async fn get(self, id: &str) -> Result<StoredResponse> {
        let store = &self.runs.store;
        let stored = store.response(self.owner, ResponseName::Id(id.to_owned())).await?;
        let stored = stored.ok_or_else(|| Error::ResponseNotFound(id.to_owned()))?;
        // A full disk must not make it unreadable.
        let _ = store.touch_response(self.owner, id).await;
        let run = self.runs.get(&stored.run_id).await?;
        let (id, envelope, instructions) = (stored.id, stored.envelope, stored.instructions);
        Ok(StoredResponse { id, envelope, instructions, run })
    }

    pub async fn delete(self, id: &str) -> Result<()> {
        match self.runs.store.delete_response(self.owner, id).await? {
            true => Ok(()),
            false => Err(Error::ResponseNotFound(id.to_owned())),
        }
    }
}
