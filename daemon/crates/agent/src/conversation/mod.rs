//! A turn as steps. The stored state and transcript decide each: answer the open tool calls, call
//! the model, check its answer, or end.

mod model_call;

use std::sync::Arc;

use hermes_core::{AgentEvent, CallState, Client, Message, Reason, ToolSpec, Turn, TurnUpdate};
use hermes_model::{Finish, ModelError, Reply, Route};

use crate::checks::Checker;
use crate::compaction::{Compaction, estimate_fixed_tokens, estimate_tokens};
use crate::journal::Journal;
use crate::turn::{Exit, TurnError};
use crate::{TurnContext, calls, client, hooks, prompt, skills, warnings};

fn restart_notice(cx: &TurnContext) -> Message {
    let files =
        match hermes_sandbox::keeps_files(&cx.snapshot(), cx.agent.store.replicas().is_some()) {
            true => "Files and the working directory are as they were.",
            false => "Files that you wrote may be gone, so check before you rely on them.",
        };
    Message::user(format!(
        "[hermesd was restarted, and this turn goes on from here. {files} Exported variables, \
         background jobs, the browser and temporary files are gone. The user has said nothing new: \
         carry on with the task.]"
    ))
}

pub(crate) struct Conversation<'a> {
    cx: &'a TurnContext,
    route: &'a Route,
    journal: &'a mut Journal,
    /// The model's last text, which an error leaves as far as it came.
    text: &'a mut String,
    request: Message,
    system: String,
    tools: Arc<[ToolSpec]>,
    client: Client,
    configured_window: u64,
    model_only: bool,
    checker: Checker,
    /// Ends the turn once the reply's other calls have their results.
    looping: Result<(), TurnError>,
}

impl<'a> Conversation<'a> {
    /// Takes steps until the turn ends or must wait. The last step is left in `journal`.
    pub async fn run(
        cx: &'a TurnContext,
        route: &'a Route,
        turn: Box<Turn>,
        journal: &'a mut Journal,
        text: &'a mut String,
    ) -> Result<Exit, TurnError> {
        let window = Box::pin(cx.agent.models().context_length(route));
        let window =
            cx.scope.cancel.run_until_cancelled(window).await.ok_or(ModelError::Cancelled)?;
        let checker = Checker { schema: turn.options.output_schema, verify: turn.options.verify };
        let mut system = match turn.model_only {
            true => turn.instructions.unwrap_or_default(),
            false => Box::pin(prompt::build(cx, turn.instructions.as_deref(), window)).await?,
        };
        system.extend(checker.instructions(cx).map(|section| format!("\n\n{section}")));
        let mut content = turn.input;
        let mut client = turn.client;
        if !journal.state.begun && !client.results.is_empty() {
            client::add_results(journal, std::mem::take(&mut client.results));
            if content.is_empty() {
                journal.state.begun = true;
                journal.commit().await?;
            }
        }
        let request = if journal.state.begun {
            let is_request = |message: &&Message| matches!(message, Message::User { content: stored } if stored.starts_with(&content));
            let stored = journal.messages().iter().rfind(is_request).cloned();
            stored.unwrap_or(Message::User { content })
        } else if turn.compacts {
            Message::User { content }
        } else {
            Box::pin(checker.begin(cx, journal)).await?;
            let added = match turn.model_only {
                true => Vec::new(),
                false => Box::pin(hooks::turn::begin(cx, journal, &content)).await,
            };
            content.extend(Box::pin(skills::load_requested(&cx.for_tools(), &turn.skills)).await?);
            content.extend(added);
            let request = Message::User { content };
            journal.push(request.clone());
            journal.state.begun = true;
            journal.commit().await?;
            request
        };
        let mut conversation = Self {
            tools: cx.agent.share_specs(client.tools.iter().chain(cx.tools.specs())),
            client,
            configured_window: window,
            model_only: turn.model_only,
            looping: Ok(()),
            checker,
            cx,
            route,
            journal,
            text,
            request,
            system,
        };
        if turn.compacts {
            return Box::pin(conversation.compact_as_asked()).await;
        }
        conversation.take_steps().await
    }

    /// The request never enters the transcript.
    async fn compact_as_asked(self) -> Result<Exit, TurnError> {
        let (cx, route, window, request) = (self.cx, self.route, self.window(), &self.request);
        cx.check_limits()?;
        let before = estimate_tokens(self.journal.messages());
        let compaction = Compaction { cx, route, window, overflows: 0, request, is_asked: true };
        if !compaction.run(self.journal).await? {
            *self.text = "The session is too short to gain from a summary.".to_owned();
            return Ok(Exit::Ended(Reason::Answered));
        }
        let after = estimate_tokens(self.journal.messages());
        *self.text = format!("The messages went from about {before} tokens to {after}.");
        self.report_context();
        Ok(Exit::Ended(Reason::Answered))
    }

    fn report_context(&self) {
        if !self.cx.wants_updates {
            return;
        }
        let (state, used) = (&self.journal.state, self.cx.meter.used());
        let fixed =
            state.fixed_tokens.unwrap_or_else(|| estimate_fixed_tokens(&self.system, &self.tools));
        self.cx.host.emit(AgentEvent::Update(TurnUpdate::Context {
            model: state.runtime.clone().unwrap_or_default().model,
            tokens: fixed.saturating_add(estimate_tokens(self.journal.messages())),
            window: self.window(),
            cost: (used.unpriced_calls == 0).then_some(used.cost),
        }));
    }

    /// Only the path to the model is inline. The rest is boxed, so that a run which waits for the
    /// model holds no room for it.
    async fn take_steps(&mut self) -> Result<Exit, TurnError> {
        loop {
            let scope = &self.cx.scope;
            let exit = if scope.cancel.is_cancelled() {
                Some(Exit::Ended(Reason::Stopped))
            } else if scope.suspend.is_cancelled() {
                Some(Exit::Suspended)
            } else if self.journal.state.checks.are_due {
                Box::pin(self.checker.check(self.cx, self.journal, self.text)).await?
            } else if self.journal.open_calls().is_empty() {
                self.ask_model().await?
            } else if let Some(calls) =
                client::calls_to_hand_over(self.cx, &self.client, self.journal.open_calls())
            {
                if self.withholds_text() {
                    self.text.clear();
                }
                Some(Exit::Ended(Reason::ClientCalls { calls }))
            } else {
                Box::pin(self.answer_calls()).await?
            };
            if let Some(exit) = exit {
                self.release_answer(&exit);
                if matches!(exit, Exit::Ended(Reason::Answered)) && !self.model_only {
                    Box::pin(hooks::turn::answered(self.cx, &self.request, self.text)).await;
                }
                return Ok(exit);
            }
        }
    }

    /// A client parses all the text of a turn with a schema, so it gets the last answer alone.
    fn withholds_text(&self) -> bool {
        self.checker.schema.is_some()
    }

    fn release_answer(&self, exit: &Exit) {
        use Reason::{Answered, InvalidOutput, Truncated, VerifyFailed};
        if let Exit::Ended(Answered | InvalidOutput { .. } | Truncated | VerifyFailed { .. }) = exit
            && self.withholds_text()
        {
            self.cx.host.emit(AgentEvent::Text { text: self.text.clone() });
        }
    }

    fn window(&self) -> u64 {
        self.journal.state.window.unwrap_or(u64::MAX).min(self.configured_window)
    }

    async fn answer_calls(&mut self) -> Result<Option<Exit>, TurnError> {
        let (cx, window, limit) = (self.cx, self.window(), self.cx.turn_limit());
        let was_started = matches!(self.journal.state.call, CallState::Started { .. });
        let answers = match calls::answer_next(cx, self.journal, window).await? {
            Ok(answers) => answers,
            Err(exit) => return Ok(Some(exit)),
        };
        let mut fired = Vec::new();
        for (call, mut answered) in answers {
            fired.push(answered.raise_hook(cx, &call));
            let (is_last, state) = (self.journal.open_calls().len() == 1, &mut self.journal.state);
            let changes_things = !calls::is_parallel(cx, &call);
            let verdict = warnings::watch_repeats(
                state,
                &call,
                &mut answered,
                changes_things,
                &cx.snapshot(),
            );
            self.looping = std::mem::replace(&mut self.looping, Ok(())).and(verdict);
            if let Some(limit) = limit.filter(|_| is_last) {
                warnings::warn_of_limit(&mut answered.result, state.model_calls, limit);
            }
            state.tool_calls += 1;
            self.journal.push(answered.result);
        }
        // Saying that an outcome is unknown is no progress.
        self.journal.is_progress = !was_started;
        self.journal.state.call = CallState::NotStarted;
        self.journal.state.rewritten_arguments = None;
        self.journal.state.had_exports |= cx.sandbox.has_exports();
        cx.save_directories().await?;
        self.journal.commit().await?;
        for fired in fired {
            hooks::notify(cx, fired).await;
        }
        Ok(None)
    }

    async fn ask_model(&mut self) -> Result<Option<Exit>, TurnError> {
        std::mem::replace(&mut self.looping, Ok(()))?;
        let calls_made = self.journal.state.model_calls;
        if let Some(limit) = self.cx.turn_limit().filter(|limit| calls_made >= *limit) {
            return Ok(Some(Exit::Ended(Reason::OutOfTurns { limit })));
        }
        self.cx.check_limits()?;
        Box::pin(self.add_notices()).await?;

        let suspend = self.cx.scope.suspend.clone();
        let Some(reply) = suspend.run_until_cancelled(self.next_reply()).await else {
            self.cx.store_spending().await;
            return Ok(Some(Exit::Suspended));
        };
        let Reply { mut message, finish, .. } = reply?;
        client::sort_calls(self.cx, &self.client, &mut message);
        let has_calls = !message.tool_calls().is_empty();
        *self.text = message.text();
        self.journal.push(message);
        self.journal.is_progress = true;
        self.report_context();
        if !has_calls {
            if matches!(finish, Finish::Stop | Finish::ToolCalls)
                && Box::pin(self.is_sent_back()).await?
            {
                return Ok(None);
            }
            return match finish {
                Finish::Stop | Finish::ToolCalls if self.checker.is_needed() => {
                    self.journal.state.checks.are_due = true;
                    self.journal.commit().await?;
                    Ok(None)
                }
                Finish::Stop | Finish::ToolCalls => Ok(Some(Exit::Ended(Reason::Answered))),
                Finish::Length => Ok(Some(Exit::Ended(Reason::Truncated))),
                Finish::Filtered => Err(ModelError::Rejected(
                    "the provider's content filter ended the reply".to_owned(),
                )
                .into()),
            };
        }
        if !self.text.trim().is_empty() && !self.withholds_text() {
            self.cx.host.emit(AgentEvent::Interim { text: self.text.clone() });
        }
        self.journal.state.had_exports = self.cx.sandbox.has_exports();
        self.journal.commit().await?;
        Ok(None)
    }

    /// Whether a `pre_verify` hook objects to the answer. The model is then told why.
    async fn is_sent_back(&mut self) -> Result<bool, TurnError> {
        let objection = hooks::turn::objection(self.cx, self.journal, &self.request, self.text);
        let Some(objection) = objection.await else { return Ok(false) };
        if !self.text.trim().is_empty() && !self.withholds_text() {
            self.cx.host.emit(AgentEvent::Interim { text: self.text.clone() });
        }
        self.journal.push(Message::user(objection));
        self.journal.state.checks.nudges += 1;
        self.journal.commit().await?;
        Ok(true)
    }

    /// Steering is taken only when the model is sure to be called. What the model did not see is
    /// returned to the client as `pending_steer`.
    async fn add_notices(&mut self) -> Result<(), TurnError> {
        let owed = std::mem::take(&mut self.journal.state.owes_restart_notice);
        let notice = owed.then(|| restart_notice(self.cx));
        if let Some(notice) = notice.filter(|it| self.journal.messages().last() != Some(it)) {
            self.journal.push(notice);
        }
        let may_steer = self.journal.state.model_calls > 0 || owed;
        let steer = may_steer.then(|| self.cx.host.take_steer()).flatten();
        if owed || steer.is_some() {
            steer.into_iter().for_each(|steer| self.journal.push(Message::user(steer)));
            self.journal.commit().await?;
        }
        Ok(())
    }
}
