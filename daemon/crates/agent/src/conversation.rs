//! The turn loop: ask the model, run its tool calls, and repeat until it answers.

use hermes_config::keys;
use hermes_model::{Delta, Finish, Message, ModelError, Reply, Request, Route, ToolCall, ToolSpec};

use crate::compaction::{self, BYTES_PER_TOKEN, Compaction, estimate_tokens};
use crate::repeats::Repeats;
use crate::result_size::Room;
use crate::transcript::Transcript;
use crate::{AgentEvent, End, Outcome, Turn, TurnContext, TurnError, dispatch, prompt, skills};

/// Overflow errors in a row that are answered by compacting further.
const MAX_OVERFLOWS: u32 = 3;

pub(crate) struct Conversation<'a> {
    cx: &'a TurnContext,
    route: &'a Route,
    outcome: &'a mut Outcome,
    transcript: Transcript,
    request: Message,
    system: String,
    tools: Vec<ToolSpec>,
    /// The context window; an overflow error can show it to be smaller than configured.
    window: u64,
    /// What a request costs beyond the estimate for its messages.
    fixed_tokens: u64,
    repeats: Repeats,
}

impl<'a> Conversation<'a> {
    /// Runs `turn` to its end. `outcome` gathers text and usage as they come, so an error keeps them.
    pub async fn run(
        cx: &'a TurnContext,
        route: &'a Route,
        turn: Turn,
        outcome: &'a mut Outcome,
    ) -> Result<End, TurnError> {
        let mut transcript =
            Transcript::load(cx.agent.store(), &cx.scope.session_id, &cx.scope.run_id).await?;
        let window =
            cx.scope.cancel.run_until_cancelled(cx.agent.models().context_length(route)).await;
        let window = window.ok_or(ModelError::Cancelled)?;
        let system = prompt::build(cx, turn.instructions.as_deref(), window).await?;
        let mut content = turn.input;
        content.extend(skills::load_requested(&cx.for_tools(), &turn.skills).await?);
        let request = Message::User { content };
        transcript.append(vec![request.clone()]).await?;
        let tools = cx.tools.specs();
        // A schema is about as long as its description, and cheaper not to serialise here.
        let tool_bytes: usize = tools.iter().map(|tool| tool.description.len() * 2).sum();
        let conversation = Self {
            fixed_tokens: (system.len() + tool_bytes) as u64 / BYTES_PER_TOKEN,
            window,
            repeats: Repeats::default(),
            cx,
            route,
            outcome,
            transcript,
            request,
            system,
            tools,
        };
        conversation.converse(turn.max_turns).await
    }

    async fn converse(mut self, max_turns: Option<u64>) -> Result<End, TurnError> {
        loop {
            if self.cx.scope.cancel.is_cancelled() {
                return Ok(End::Cancelled);
            }
            let limit = max_turns.or_else(|| self.cx.snapshot().get(&keys::agent::MAX_TURNS));
            if let Some(limit) = limit.filter(|limit| self.outcome.model_calls >= *limit) {
                return Ok(End::OutOfTurns { limit });
            }
            // Only now, when the model is sure to be called: what is never taken goes back to the caller.
            if self.outcome.model_calls > 0
                && let Some(steer) = self.cx.host.take_steer()
            {
                self.transcript.append(vec![Message::user(steer)]).await?;
            }

            let Reply { message, finish, .. } = self.next_reply().await?;
            let calls = message.tool_calls().to_vec();
            self.outcome.text = message.text();
            // Stored before the calls run, so that a crash leaves a record of what was started.
            self.transcript.append(vec![message]).await?;
            if calls.is_empty() {
                return match finish {
                    Finish::Stop | Finish::ToolCalls => Ok(End::Completed),
                    Finish::Length => Ok(End::Truncated),
                    Finish::Filtered => Err(ModelError::Rejected(
                        "the provider's content filter ended the reply".to_owned(),
                    )
                    .into()),
                };
            }
            if !self.outcome.text.trim().is_empty() {
                self.cx.host.emit(AgentEvent::Interim { text: self.outcome.text.clone() });
            }
            self.answer(&calls).await?;
        }
    }

    /// Runs the calls in order, read-only neighbours together. Every one gets a stored result.
    async fn answer(&mut self, mut calls: &[ToolCall]) -> Result<(), TurnError> {
        let (mut verdict, room) = (Ok(()), Room::new(self.window, &self.cx.snapshot()));
        while !calls.is_empty() {
            let (batch, rest) = calls.split_at(dispatch::batch_size(self.cx, calls));
            calls = rest;
            self.cx.host.ready().await;
            let mut results = Vec::new();
            for mut answered in dispatch::answer_all(self.cx, batch, &room).await {
                verdict = verdict.and(self.repeats.observe(&mut answered, &self.cx.snapshot()));
                results.push(answered.result);
            }
            self.outcome.tool_calls += results.len() as u64;
            tokio::try_join!(self.transcript.append(results), self.cx.save_directories())?;
        }
        if self.cx.scope.cancel.is_cancelled() { Ok(()) } else { verdict }
    }

    /// Calls the model, compacting first if the session is large, and again if it overflows.
    async fn next_reply(&mut self) -> Result<Reply, TurnError> {
        let size = self.fixed_tokens.saturating_add(estimate_tokens(self.transcript.messages()));
        if compaction::threshold(&self.cx.snapshot(), self.window).is_some_and(|limit| size > limit)
        {
            self.compact(0).await?;
        }
        let mut overflows = 0;
        loop {
            match self.call_model().await {
                Err(TurnError::Model(error @ ModelError::ContextOverflow { limit, .. })) => {
                    overflows += 1;
                    self.window = limit.map_or(self.window, |limit| limit.min(self.window));
                    if overflows > MAX_OVERFLOWS || !self.compact(overflows).await? {
                        return Err(error.into());
                    }
                }
                result => return result,
            }
        }
    }

    async fn compact(&mut self, overflows: u32) -> Result<bool, TurnError> {
        let compaction = Compaction {
            cx: self.cx,
            route: self.route,
            window: self.window,
            overflows,
            request: &self.request,
        };
        let usage = compaction.run(&mut self.transcript).await?;
        if let Some(usage) = usage {
            self.outcome.usage += usage;
            // The correction was partly for the messages that are now gone.
            self.fixed_tokens = self.fixed_tokens.min(self.window / 4);
        }
        Ok(usage.is_some())
    }

    async fn call_model(&mut self) -> Result<Reply, TurnError> {
        let cx = self.cx;
        let messages = self.transcript.messages();
        let request = Request { system: &self.system, messages, tools: &self.tools };
        let mut streamed = String::new();
        let mut sink = |delta| {
            cx.host.emit(match delta {
                Delta::Text(text) => {
                    streamed.push_str(&text);
                    AgentEvent::Text { text }
                }
                Delta::Reasoning(text) => AgentEvent::Reasoning { text },
                Delta::Status { kind, text } => {
                    AgentEvent::Status { kind: kind.as_str().to_owned(), text }
                }
            });
        };
        match cx.agent.models().complete(self.route, request, &cx.scope.cancel, &mut sink).await {
            Ok(reply) => {
                if reply.usage.input > 0 {
                    self.fixed_tokens = reply.usage.input.saturating_sub(estimate_tokens(messages));
                }
                self.outcome.usage += reply.usage;
                self.outcome.model_calls += 1;
                self.outcome.runtime = Some(reply.runtime.clone());
                Ok(reply)
            }
            Err(error) => {
                // The user has read this much, so the next turn's model should know of it.
                if !streamed.trim().is_empty() {
                    self.transcript.append(vec![Message::assistant(&streamed)]).await?;
                }
                self.outcome.text = streamed;
                Err(error.into())
            }
        }
    }
}
