//! The two things that the agent runs: turns and bare commands. Each goes on from its stored state.

use std::sync::Arc;
use std::time::Duration;

use hermes_core::{AgentEvent, CallState, Message, Part, Reason, Turn};
use hermes_model::{Choice, ModelError};
use hermes_sandbox::Command;
use hermes_tools::Proposal;
use hermes_tools::toolbox::{self, Selection, Toolbox};
use tokio::sync::mpsc;

use crate::calls::{self, Clearance};
use crate::conversation::Conversation;
use crate::journal::Journal;
use crate::turn::{Exit, TurnError};
use crate::turn_context::AskedLimits;
use crate::{
    Agent, Conclusion, DIRECTORIES_STATE, Host, Progress, Scope, TurnContext, WorkEnd, client,
    honcho, network_events, prompt, script, vision, waits, workspace,
};

/// One worker's time with a run.
pub struct Work {
    cx: TurnContext,
    journal: Journal,
    resumed: bool,
    text: String,
}

impl Work {
    /// No other run may be at work in the session.
    pub fn new(agent: &Arc<Agent>, scope: Scope, progress: Progress, host: Arc<dyn Host>) -> Self {
        let resumed = progress.resumed;
        let journal = Journal::new(progress, host.clone());
        let cx = TurnContext::new(agent.clone(), scope, host, &journal);
        agent.let_go(&cx.scope.run_id);
        let reply = journal.messages().iter().rfind(|it| matches!(it, Message::Assistant { .. }));
        let text = reply.filter(|_| journal.state.model_calls > 0).map(Message::text);
        Self { cx, journal, resumed, text: text.unwrap_or_default() }
    }

    /// Answers one user message.
    pub fn turn(self, turn: Turn, choice: Choice) -> impl Future<Output = WorkEnd> + Send {
        // Each async function on the way would hold its own copy of a value that it is passed.
        Box::new(self).take_turn(Box::new(turn), choice)
    }

    async fn take_turn(mut self: Box<Self>, turn: Box<Turn>, choice: Choice) -> WorkEnd {
        self.cx.choice = choice;
        self.cx.wants_updates = turn.client.wants_updates;
        self.cx.limits = AskedLimits {
            tokens: turn.options.max_total_tokens,
            cost: turn.options.max_cost,
            turns: turn.max_turns,
        };
        let has_hooks = !turn.model_only;
        let exit = self.try_turn(turn).await;
        let cx = self.cx.clone();
        let end = self.conclude(exit);
        if let WorkEnd::Ended(conclusion) = &end
            && has_hooks
            && conclusion.step.state.begun
        {
            Box::pin(crate::hooks::turn::end(&cx, &conclusion.reason)).await;
        }
        end
    }

    /// Runs a command as the `terminal` tool would, and sends its output as events.
    pub async fn command(mut self, script: String, timeout: Option<Duration>) -> WorkEnd {
        let exit = self.try_command(script, timeout).await;
        self.conclude(exit)
    }

    async fn try_turn(&mut self, mut turn: Box<Turn>) -> Result<Exit, TurnError> {
        let Self { cx, journal, text, .. } = self;
        let (agent, snapshot, requested) =
            (cx.agent.clone(), cx.snapshot(), turn.toolsets.as_deref());
        let selection = Selection::new(&snapshot, cx.scope.platform, requested)
            .within(&snapshot, turn.within.as_ref());
        if cx.scope.cancel.is_cancelled() {
            cx.tools = Toolbox::choose(&agent.all_tools(), &selection, &snapshot);
            return Ok(Exit::Ended(Reason::Stopped));
        }
        if let Some(alone) = turn.script.take_if(|script| script.alone) {
            Box::pin(cx.enter_directory(false)).await?;
            Box::pin(workspace::open(cx, journal, turn.options.workspace)).await?;
            return Box::pin(script::answer(cx, journal, &alone.name, text)).await;
        }
        waits::inherit(cx);
        if self.resumed {
            journal.state.owes_restart_notice = true;
            journal.commit().await?;
        }
        let route = Box::pin(cx.route(&cx.choice)).await?;
        journal.state.runtime.get_or_insert_with(|| route.runtime());
        cx.hooks.runtime = Some(route.runtime());
        if turn.model_only {
            return Conversation::run(cx, &route, turn, journal, text).await;
        }
        let unknown = requested.and_then(|names| toolbox::unknown_names(&snapshot, names));
        if let Some(text) = unknown.filter(|_| !journal.state.begun) {
            cx.host.emit(AgentEvent::Status { kind: "warning".to_owned(), text });
        }
        Box::pin(cx.enter_directory(journal.state.begun)).await?;
        if self.resumed
            && journal.state.begun
            && !Box::pin(crate::directory::has_followed(cx, &journal.state)).await
        {
            return Ok(Exit::Ended(Reason::Crash));
        }
        let ignores_mcp = snapshot.chat_flags().ignore_user_config;
        if agent.mcp().is_connecting() && !ignores_mcp {
            // A resumed turn may have open calls to a server's tools.
            let waits = self.resumed || !Box::pin(prompt::has_begun(cx)).await?;
            let connect =
                cx.scope.suspend.run_until_cancelled(Box::pin(agent.mcp().connect(waits)));
            if let Some(None) = cx.scope.cancel.run_until_cancelled(connect).await {
                return Ok(Exit::Suspended);
            }
        }
        let mut all_tools = agent.all_tools();
        all_tools.retain(|tool| !(ignores_mcp && toolbox::is_of_mcp_server(tool.as_ref())));
        cx.tools = Toolbox::choose(&all_tools, &selection, &snapshot);
        if let Some(text) = selection.withheld(&all_tools).filter(|_| !journal.state.begun) {
            cx.host.emit(AgentEvent::Status { kind: "warning".to_owned(), text });
        }
        waits::narrow_tools(cx, turn.client.answers_questions);
        let route = vision::choose(cx, route);
        Box::pin(honcho::open(cx)).await;
        let said = cx.honcho.is_some().then(|| Part::join(&turn.input));
        client::make_room(cx, &turn.client)?;
        let shows_images = turn.client.shows_images;
        if shows_images {
            turn.instructions = client::with_images_note(cx, turn.instructions);
        }
        let asked = std::mem::take(&mut turn.options.workspace);
        if !journal.state.begun {
            let description = Box::pin(vision::describe_input(cx, &turn.input)).await;
            turn.input.extend(description);
            turn.input.extend(Box::pin(workspace::open(cx, journal, asked)).await?);
        }
        if let Some(first) = turn.script.take().filter(|_| !journal.state.begun) {
            match Box::pin(script::introduce(cx, journal, &first.name, text)).await? {
                Ok(output) => turn.input.push(output),
                Err(exit) => return Ok(exit),
            }
        }
        let exit = Conversation::run(cx, &route, turn, journal, text).await?;
        if let (Some(said), Exit::Ended(Reason::Answered)) = (said, &exit) {
            honcho::remember(cx, &said, text);
        }
        if shows_images && matches!(exit, Exit::Ended(Reason::Answered)) {
            Box::pin(client::send_images(cx, text)).await;
        }
        Ok(exit)
    }

    async fn try_command(
        &mut self,
        script: String,
        timeout: Option<Duration>,
    ) -> Result<Exit, TurnError> {
        let Self { cx, journal, .. } = self;
        if cx.scope.cancel.is_cancelled() {
            return Ok(Exit::Ended(Reason::Stopped));
        }
        // With no model to find out what became of it, the run cannot go on.
        if matches!(journal.state.call, CallState::Started { .. }) {
            return Ok(Exit::Ended(Reason::Crash));
        }
        cx.enter_directory(journal.state.begun).await?;
        if !journal.state.begun {
            Box::pin(workspace::open_for_command(cx, journal)).await?;
        }
        journal.state.begun = true;
        let proposal = Proposal::Command { command: script.clone(), workdir: None };
        match calls::clear(cx, journal, Some(proposal), true).await? {
            Clearance::Go => {}
            Clearance::Refused(refusal) => return Err(TurnError::Command(refusal.for_operator())),
            Clearance::Later(exit) => return Ok(exit),
        }
        let (context, command) =
            (cx.sandbox_context().await?, Command { timeout, ..Command::new(script) });
        let (sink, mut output) = mpsc::channel(1);
        let forward = async {
            while let Some(text) = output.recv().await {
                cx.host.ready().await;
                cx.host.emit(AgentEvent::Output { text });
            }
        };
        let run = Box::pin(cx.sandbox.run(&context, command, Some(sink)));
        let (finished, ()) = tokio::join!(crate::network::attend(cx, run), forward);
        let finished = finished.map_err(|error| TurnError::Command(error.to_string()))?;
        cx.save_directories().await?;
        Ok(Exit::Ended(match finished.stopped {
            true => Reason::Stopped,
            false => Reason::Exited { code: finished.exit_code, timed_out: finished.timed_out },
        }))
    }

    fn conclude(mut self, exit: Result<Exit, TurnError>) -> WorkEnd {
        let stopped = self.cx.scope.cancel.is_cancelled();
        let reason = match exit {
            Ok(Exit::Ended(reason)) => reason,
            Err(TurnError::Model(ModelError::Cancelled)) => Reason::Stopped,
            _ if stopped => Reason::Stopped,
            Err(error) => error.into(),
            Ok(Exit::Suspended) => return WorkEnd::Suspended,
            Ok(Exit::Parked) => {
                let TurnContext { agent, scope, host, sandbox, .. } = self.cx;
                network_events::observe_parked(&sandbox, &scope, host.actor(), agent.store.clone());
                agent.hold(scope.run_id, sandbox);
                return WorkEnd::Parked;
            }
        };
        if !matches!(reason, Reason::ClientCalls { .. }) {
            calls::close_open(&self.cx, &mut self.journal);
        }
        let directories = self.journal.session_state.get(DIRECTORIES_STATE);
        let step = self.journal.step();
        WorkEnd::Ended(Box::new(Conclusion { reason, text: self.text, step, directories }))
    }
}
