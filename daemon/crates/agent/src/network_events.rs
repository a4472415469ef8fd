//! Reports what a run's commands do at the network wall: to its client, the log and the audit trail.

use std::sync::{Arc, Weak};

use hermes_config::Live;
use hermes_core::{Action, Actor, AgentEvent, AuditEntry, NetworkEvent, NetworkOutcome, RunId};
use hermes_egress::Observer;
use hermes_sandbox::Session;
use hermes_store::Store;

use crate::{Host, Scope};

/// It outlives its run, for as long as that run's background jobs make connections.
struct RunObserver {
    run_id: RunId,
    live: Live,
    host: Option<Weak<dyn Host>>,
    actor: Actor,
    store: Arc<dyn Store>,
}

impl RunObserver {
    /// The log has the event too, in case this fails.
    fn audit(&self, secret: &str, host: &str) {
        let entry = AuditEntry::new(self.actor.clone(), Action::SecretSend, secret);
        let (entry, store) =
            (entry.with("host", host).with("run", &self.run_id), self.store.clone());
        tokio::spawn(async move {
            if let Err(error) = store.record(vec![entry]).await {
                tracing::warn!("a secret's use is not in the audit trail: {error}");
            }
        });
    }
}

impl Observer for RunObserver {
    fn record(&self, mut event: NetworkEvent) {
        // A command chooses the name, and may have put a secret in it.
        event.host = self.live.now().masker().mask(&event.host).into_owned();
        tracing::info!(run_id = %self.run_id, "network: {event}");
        if let NetworkOutcome::SecretSent { name } = &event.outcome {
            self.audit(name, &format!("{}:{}", event.host, event.port));
        }
        if let Some(host) = self.host.as_ref().and_then(Weak::upgrade) {
            host.emit(AgentEvent::Network(event));
        }
    }
}

pub(crate) fn observe(
    session: &Session,
    scope: &Scope,
    host: &Arc<dyn Host>,
    store: Arc<dyn Store>,
) {
    begin(session, scope, host.actor(), Some(Arc::downgrade(host)), store);
}

/// A parked run has no worker to tell, and even a weak reference would keep that one's memory.
pub(crate) fn observe_parked(
    session: &Session,
    scope: &Scope,
    actor: Actor,
    store: Arc<dyn Store>,
) {
    begin(session, scope, actor, None, store);
}

fn begin(
    session: &Session,
    scope: &Scope,
    actor: Actor,
    host: Option<Weak<dyn Host>>,
    store: Arc<dyn Store>,
) {
    let (run_id, live) = (scope.run_id.clone(), scope.live.clone());
    let observer = RunObserver { run_id, live, host, actor, store };
    session.network().begin_run(&scope.run_id, Arc::new(observer));
}
