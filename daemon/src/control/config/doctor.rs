//! `hermesctl doctor`: the configuration's own findings, and those of the other crates.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use hermes_config::{Finding, Profile, Result, Snapshot};

use crate::Daemon;

pub async fn examine(daemon: &Daemon, profile: &Arc<Profile>) -> Result<Vec<Finding>> {
    let mut findings = daemon.config.diagnose(profile).await?;
    let snapshot = profile.snapshot();
    findings.extend(withheld(&snapshot));
    findings.extend(backend(daemon, &snapshot).await);
    findings.extend(listener(daemon, profile));
    findings.sort_by_key(|finding| Reverse(finding.severity));
    Ok(findings)
}

fn withheld(snapshot: &Snapshot) -> impl Iterator<Item = Finding> {
    let withheld: HashSet<_> = hermes_sandbox::withheld_variables(snapshot).into_iter().collect();
    snapshot.vars().filter(move |variable| withheld.contains(&variable.name)).map(|variable| {
        let name = &variable.name;
        let message = format!(
            "unlike Python Hermes, hermesd keeps {name} from commands. If they need it: \
             `hermesctl config set --append terminal.env_passthrough {name}`"
        );
        Finding::note(message).at(variable.place.clone())
    })
}

/// Asks the running agent, which remembers how its last sandbox failed.
async fn backend(daemon: &Daemon, snapshot: &Snapshot) -> Option<Finding> {
    let runs = match daemon.runtime.profile(Some(snapshot.profile())).await {
        Ok(runs) => runs,
        Err(error) => return Some(Finding::error(error.to_string())),
    };
    let health = runs.agent().sandboxes().health(snapshot).await;
    (!health.ok)
        .then(|| Finding::warning(format!("the {} backend: {}", health.backend, health.detail)))
}

fn listener(daemon: &Daemon, profile: &Profile) -> Option<Finding> {
    let state =
        daemon.listeners.states().into_iter().find(|state| state.profile == profile.name())?;
    state.url.err().map(|problem| Finding::error(format!("the API server: {problem}")))
}
