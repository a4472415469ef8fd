//! The subscriptions in `webhook_subscriptions.json`.

use hermes_automation::webhooks::{Routes, Subscription};
use serde_json::{Map, Value};

use crate::error::Result;
use crate::importer::{Importer, wait};
use crate::json_file;

pub(crate) const FILE: &str = "webhook_subscriptions.json";

fn records(file: Value) -> Result<Map<String, Value>, String> {
    match file {
        Value::Object(records) => Ok(records),
        Value::Null => Ok(Map::new()),
        _ => Err("it holds no subscriptions by name".to_owned()),
    }
}

pub(crate) fn import(importer: &mut Importer) -> Result<()> {
    let runs = importer.runs.clone();
    let read = json_file::read(&importer.home().join(FILE)).and_then(records);
    for (name, record) in importer.unless_damaged(FILE, read)?.unwrap_or_default() {
        let subject = format!("webhook subscription {name:.100}");
        if importer.mark(&subject)?.is_some() {
            continue;
        }
        let read = Subscription::read(&name, &record);
        let Some(subscription) = importer.unless_damaged(&subject, read)? else { continue };
        importer.note_check(&subject, wait(Routes::of(&runs).check_import(&subscription)))?;
        if importer
            .add(subject.clone(), &subject, || wait(Routes::of(&runs).import(subscription)))?
        {
            importer.counts.webhooks += 1;
        }
    }
    Ok(())
}
