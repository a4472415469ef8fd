//! What the agent needs from whoever runs it: a place for steps and events, and answers from a
//! person.

use async_trait::async_trait;
use hermes_core::{
    AgentEvent, ApprovalAnswer, ApprovalRequest, MessageId, PendingApproval, SecretRequest, Step,
};
use hermes_secret::Secret;
use hermes_store::StoreError;

#[async_trait]
pub trait Host: Send + Sync {
    /// Stores a step with the events so far, and puts the approval request that its state names.
    /// Returns the ids of its summary and its messages.
    async fn commit(&self, step: Step) -> Result<Vec<MessageId>, StoreError>;

    /// Records an event. It must not block.
    fn emit(&self, event: AgentEvent);

    /// Whether more events can be taken now.
    fn has_room(&self) -> bool;

    /// Waits until more events can be taken, so that a flood of output is not buffered.
    async fn ready(&self);

    /// Takes the steering text that has come since the last call. The next step must hold it.
    fn take_steer(&self) -> Option<String>;

    /// Gives a request its id and timeout. Nobody is asked yet.
    fn prepare_approval(&self, request: ApprovalRequest) -> PendingApproval;

    /// Waits for the answer to a request that a step has put. `None` means that the run is to be
    /// parked: it must return at once, and is run again when the answer is in.
    async fn await_approval(&self, pending: &PendingApproval) -> Option<ApprovalAnswer>;

    /// Asks from inside a call, which cannot be parked. Waits for an answer, the timeout or a stop.
    async fn ask_approval(&self, request: ApprovalRequest) -> ApprovalAnswer;

    /// Asks for a secret without echo. `None` means skipped.
    async fn ask_secret(&self, request: SecretRequest) -> Option<Secret>;
}
