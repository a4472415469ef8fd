//! The hosts that recent runs wanted, from their events.

use std::collections::{BTreeMap, BTreeSet};

use hermes_config::keys::hosts::ALLOWED_HOSTS;
use hermes_core::{NetworkEvent, NetworkOutcome, NetworkRefusal};
use hermes_egress::Destination;
use hermes_proto::v1::{SandboxHost, SandboxHosts, SandboxHostsRequest};
use hermes_store::RunFilter;
use serde_json::Value;
use tonic::Status;

use super::lookup::{self, Peer};
use crate::Daemon;

const USUAL_RUNS: u32 = 100;
const MAX_RUNS: u32 = 1000;
const MAX_HOSTS: usize = 5000;

pub async fn list(
    daemon: &Daemon,
    peer: &Peer,
    request: SandboxHostsRequest,
) -> Result<SandboxHosts, Status> {
    let limit = match request.runs {
        0 => USUAL_RUNS,
        asked @ ..=MAX_RUNS => asked,
        _ => return Err(Status::invalid_argument(format!("runs must be {MAX_RUNS} at most"))),
    };
    let runs = lookup::user_runs(daemon, peer, &request.profile).await?;
    let snapshot = lookup::profile(daemon, &request.profile)?.snapshot();
    let rules = snapshot.get(&ALLOWED_HOSTS);
    let mut hosts = BTreeMap::<String, SandboxHost>::new();
    for run in
        runs.list(RunFilter { limit, ..RunFilter::default() }).await.map_err(lookup::refusal)?
    {
        let mut counted = BTreeSet::new();
        for event in runs.network_events(&run.id).await.map_err(lookup::refusal)? {
            let Some((to, reached)) = wanted(&event) else { continue };
            let entry = to.entry();
            // A wildcard may not be enough for it, as its address may be private.
            let is_named = rules.iter().any(|rule| !rule.is_wildcard && to.is_covered_by(rule));
            if is_named || (hosts.len() >= MAX_HOSTS && !hosts.contains_key(&entry)) {
                continue;
            }
            let new = SandboxHost { entry: entry.clone(), ..SandboxHost::default() };
            let host = hosts.entry(entry.clone()).or_insert(new);
            // Once a run has reached it, only such runs count.
            if reached && !host.reached {
                (host.reached, host.runs) = (true, 0);
            }
            host.runs += u32::from(reached == host.reached && counted.insert((entry, reached)));
        }
    }
    let written = snapshot.value(ALLOWED_HOSTS.path());
    let listed = written.and_then(Value::as_array).into_iter().flatten().chain(written);
    let allowed = listed.filter_map(Value::as_str).flat_map(|text| text.split(',')).map(str::trim);
    Ok(SandboxHosts {
        allowed: allowed.map(str::to_owned).collect(),
        hosts: hosts.into_values().collect(),
    })
}

/// A host that an entry would allow, and whether it was reached.
fn wanted(event: &NetworkEvent) -> Option<(Destination, bool)> {
    use NetworkRefusal::{Denied, Private, Unlisted};
    let reached = match event.outcome {
        NetworkOutcome::Audited => true,
        NetworkOutcome::Refused { reason: Unlisted | Denied | Private } => false,
        _ => return None,
    };
    Some((Destination::new(&event.host, event.port)?, reached))
}
