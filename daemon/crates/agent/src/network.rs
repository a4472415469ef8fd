//! The run's side of the network wall: its events, questions to a person, and notes for the model.

use std::pin::pin;
use std::sync::{Arc, Weak};

use hermes_config::Live;
use hermes_config::keys::walls::{NETWORK, NetworkMode};
use hermes_core::{Action, Actor, AgentEvent, AuditEntry, NetworkEvent, NetworkOutcome, RunId};
use hermes_egress::Observer;
use hermes_sandbox::Session;
use hermes_store::Store;
use hermes_tools::ToolOutput;
use tokio_util::sync::CancellationToken;

use crate::approval::hosts;
use crate::{Host, Scope, TurnContext};

/// It outlives its run, for as long as that run's background jobs make connections.
struct RunObserver {
    run_id: RunId,
    live: Live,
    host: Weak<dyn Host>,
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
        if let Some(host) = self.host.upgrade() {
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
    let actor = host.actor();
    let (run_id, live, host) = (scope.run_id.clone(), scope.live.clone(), Arc::downgrade(host));
    session
        .network()
        .begin_run(&scope.run_id, Arc::new(RunObserver { run_id, live, host, actor, store }));
}

/// Does `call`, and meanwhile asks a person about the hosts that it wants. It returns only once a
/// question is settled, so that the run never goes on with one open.
pub(crate) async fn attend<T>(cx: &TurnContext, call: impl Future<Output = T>) -> T {
    let call = pin!(call);
    if cx.snapshot().get(&NETWORK) != Ok(NetworkMode::Allowlist) {
        return call.await;
    }
    let network = cx.sandbox.network();
    network.set_approved(Box::pin(hosts::approved(cx)).await);
    if !hosts::can_ask(cx) {
        return call.await;
    }
    let (mut questions, done) = (network.questions(), CancellationToken::new());
    let ask = async {
        while let Some(Some(question)) = done.run_until_cancelled(questions.next()).await {
            let answer = Box::pin(hosts::ask(cx, &question.to)).await;
            questions.answer(question, answer);
        }
    };
    let call = async {
        let _done = done.drop_guard_ref();
        call.await
    };
    tokio::join!(call, ask).0
}

/// Adds the connections that have failed since the last result, those of background jobs too.
pub(crate) fn with_notes(cx: &TurnContext, mut output: ToolOutput) -> ToolOutput {
    if let Some(fields) = output.value.as_object_mut() {
        let notes = cx.sandbox.network().take_notes();
        if !notes.is_empty() {
            fields.insert("network".into(), notes.join("\n").into());
        }
    }
    output
}
