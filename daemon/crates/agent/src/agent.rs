//! The agent of one profile, and the two things that it runs: turns and bare commands.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use hermes_config::{Profile, Snapshot};
use hermes_model::{Choice, ModelError, Models, Usage};
use hermes_sandbox::{Command, Sandboxes};
use hermes_store::Store;
use hermes_tools::skills::Skills;
use hermes_tools::toolbox::{self, Selection, Toolbox};
use hermes_tools::{Proposal, Tool};
use tokio::sync::mpsc;

use crate::conversation::Conversation;
use crate::{
    AgentEvent, CommandOutcome, End, Host, Mcp, Outcome, Platform, Scope, Toolset, Turn,
    TurnContext, TurnError, approval, prompt,
};

pub struct Agent {
    profile: Arc<Profile>,
    store: Store,
    models: Models,
    sandboxes: Arc<Sandboxes>,
    skills: Skills,
    mcp: Arc<Mcp>,
    built_in: Vec<Arc<dyn Tool>>,
}

impl Agent {
    /// Starts nothing: sandboxes, servers and connections come with their first use.
    pub fn new(profile: Arc<Profile>, store: Store) -> Arc<Self> {
        Arc::new(Self {
            models: Models::new(),
            sandboxes: Sandboxes::new(profile.clone()),
            skills: Skills::new(profile.clone()),
            mcp: Mcp::new(profile.clone()),
            built_in: hermes_tools::built_in(store.clone()),
            store,
            profile,
        })
    }

    pub fn profile(&self) -> &Arc<Profile> {
        &self.profile
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn models(&self) -> &Models {
        &self.models
    }

    pub fn sandboxes(&self) -> &Arc<Sandboxes> {
        &self.sandboxes
    }

    pub fn skills(&self) -> &Skills {
        &self.skills
    }

    pub fn mcp(&self) -> &Arc<Mcp> {
        &self.mcp
    }

    pub fn toolsets(&self, snapshot: &Snapshot, platform: Platform) -> Vec<Toolset> {
        toolbox::describe(&self.all_tools(), &Selection::new(snapshot, platform, None), snapshot)
    }

    /// Answers one user message. The session must exist, and have no other turn running.
    pub async fn run_turn(
        self: &Arc<Self>,
        scope: Scope,
        turn: Turn,
        host: Arc<dyn Host>,
    ) -> Outcome {
        let mut outcome = Outcome {
            end: End::Completed,
            text: String::new(),
            usage: Usage::default(),
            model_calls: 0,
            tool_calls: 0,
            runtime: None,
        };
        let cancel = scope.cancel.clone();
        // Boxed, so that a run that waits for its turn does not carry the loop's state.
        outcome.end = match Box::pin(self.try_turn(scope, turn, host, &mut outcome)).await {
            Ok(end) => end,
            Err(TurnError::Model(ModelError::Cancelled)) => End::Cancelled,
            Err(_) if cancel.is_cancelled() => End::Cancelled,
            Err(error) => End::Failed(error),
        };
        outcome
    }

    async fn try_turn(
        self: &Arc<Self>,
        scope: Scope,
        turn: Turn,
        host: Arc<dyn Host>,
        outcome: &mut Outcome,
    ) -> Result<End, TurnError> {
        let snapshot = scope.live.now();
        let route = self.models.resolve(&snapshot, &turn.choice)?.in_session(&scope.session_id);
        outcome.runtime = Some(route.runtime());
        let requested = turn.toolsets.as_deref();
        if let Some(text) = requested.and_then(|names| toolbox::unknown_names(&snapshot, names)) {
            host.emit(AgentEvent::Status { kind: "warning".to_owned(), text });
        }

        let mut cx = TurnContext::open(self.clone(), scope, host, turn.choice.clone()).await?;
        if self.mcp.is_connecting() {
            let first_turn = !prompt::has_begun(&cx).await?;
            cx.scope.cancel.run_until_cancelled(self.mcp.connect(first_turn)).await;
        }
        let selection = Selection::new(&snapshot, cx.scope.platform, requested);
        cx.tools = Toolbox::choose(&self.all_tools(), &selection, &snapshot);
        Conversation::run(&cx, &route, turn, outcome).await
    }

    /// Runs a command as the `terminal` tool would, and sends its output as events.
    pub async fn run_command(
        self: &Arc<Self>,
        scope: Scope,
        script: String,
        timeout: Option<Duration>,
        host: Arc<dyn Host>,
    ) -> Result<CommandOutcome, TurnError> {
        let cx = TurnContext::open(self.clone(), scope, host, Choice::default()).await?;
        let proposal = Proposal::Command { command: script.clone(), workdir: None };
        let decision = approval::decide(&cx, proposal).await;
        decision.map_err(|refusal| TurnError::Command(refusal.for_operator()))?;
        let (context, command) =
            (cx.sandbox_context().await?, Command { timeout, ..Command::new(script) });
        let (sink, mut output) = mpsc::channel(1);
        let forward = async {
            while let Some(text) = output.recv().await {
                cx.host.ready().await;
                cx.host.emit(AgentEvent::Output { text });
            }
        };
        let (finished, ()) = tokio::join!(cx.sandbox.run(&context, command, Some(sink)), forward);
        let finished = finished.map_err(|error| TurnError::Command(error.to_string()))?;
        cx.save_directories().await?;
        Ok(CommandOutcome {
            exit_code: finished.exit_code,
            timed_out: finished.timed_out,
            stopped: finished.stopped,
        })
    }

    /// Ends every process that a run started.
    pub async fn release_run(&self, run_id: &str) {
        let tools = join_all(self.built_in.iter().map(|tool| tool.release_run(run_id)));
        tokio::join!(self.sandboxes.stop_run(run_id), tools);
    }

    /// Ends a session's processes and gives up its sandbox.
    pub async fn end_session(&self, session_id: &str) {
        let tools = join_all(self.built_in.iter().map(|tool| tool.end_session(session_id)));
        tokio::join!(self.sandboxes.end_session(session_id), tools);
    }

    pub async fn shutdown(&self) {
        let tools = join_all(self.built_in.iter().map(|tool| tool.shutdown()));
        tokio::join!(self.sandboxes.shutdown(), self.mcp.shutdown(), tools);
    }

    fn all_tools(&self) -> Vec<Arc<dyn Tool>> {
        [self.built_in.clone(), self.mcp.tools()].concat()
    }
}
