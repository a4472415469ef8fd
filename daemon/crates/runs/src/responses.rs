//! Stored responses. Each is a run, kept past its retention, so it is shown again from the same
//! events that it was first shown from, and is right however the run or the daemon ended.

use hermes_store::Db;
use serde_json::Value;

use crate::{Error, Result, Run, Runs};

#[derive(Clone, Debug)]
pub struct StoredResponse {
    pub id: String,
    /// As given in [`crate::NewResponse`].
    pub envelope: Value,
    /// Its own, or those that it inherited.
    pub instructions: Option<String>,
    pub run: Run,
}

impl Runs {
    /// Reading a response counts as using it.
    pub async fn response(&self, id: &str) -> Result<StoredResponse> {
        let wanted = id.to_owned();
        let record = self.store.read(move |db| db.response(&wanted)).await?;
        let record = record.ok_or_else(|| Error::ResponseNotFound(id.to_owned()))?;
        // A full disk must not make it unreadable.
        let used = record.id.clone();
        let _ = self.store.write(move |db| db.touch_response(&used)).await;
        let run = self.get(&record.run_id).await?;
        Ok(StoredResponse {
            id: record.id,
            envelope: record.envelope,
            instructions: record.instructions,
            run,
        })
    }

    pub async fn delete_response(&self, id: &str) -> Result<()> {
        let id = id.to_owned();
        let delete = move |db: &Db| {
            if db.delete_response(&id)? { Ok(()) } else { Err(Error::ResponseNotFound(id)) }
        };
        self.store.write(delete).await
    }
}
