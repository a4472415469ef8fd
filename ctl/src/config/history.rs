//! `config history` and `config undo`.

use hermes_proto::v1::{ConfigRevisedKey, ConfigUndoRequest};

use super::change;
use super::client::Client;
use crate::context::Context;
use crate::exit::Outcome;
use crate::output::{self, Table, time};

pub async fn list(limit: usize, json: bool, cx: &Context) -> Outcome {
    let mut client = Client::connect(cx).await?;
    let revisions = client.rpc.history(client.scope()).await?.into_inner().revisions;
    let revisions: Vec<_> = revisions.into_iter().rev().take(limit).collect();
    output::json_or(json, &revisions, || {
        if revisions.is_empty() {
            return errln!("No changes are recorded yet.");
        }
        let mut table = Table::new(["ID", "WHEN", "WHO", "HOW", "CHANGE"]);
        for revision in &revisions {
            let mut about = [
                revision.id.to_string(),
                time::local(revision.time),
                revision.actor.clone(),
                revision.action.clone(),
            ];
            for change in &revision.changes {
                table.row(std::mem::take(&mut about).into_iter().chain([describe(change)]));
            }
        }
        table.print();
    })
}

fn describe(change: &ConfigRevisedKey) -> String {
    let [before, after] =
        [&change.before, &change.after].map(|value| value.as_deref().unwrap_or("(not set)"));
    format!("{}: {before} → {after}", change.key)
}

pub async fn undo(id: Option<u64>, dry_run: bool, json: bool, cx: &Context) -> Outcome {
    let mut client = Client::connect(cx).await?;
    let request = ConfigUndoRequest { scope: Some(client.scope()), id, dry_run };
    change::print(client.rpc.undo(request).await?.get_ref(), dry_run, json)
}
