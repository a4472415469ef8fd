//! Makes one tool call, and makes its result safe to show and to store.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hermes_core::{AgentEvent, Message, ToolCall};
use hermes_secret::mask_json;
use hermes_tools::text::one_line;
use hermes_tools::{Proposal, Tool, ToolError, ToolOutput, Wait, arguments};
use serde_json::{Value, json};

use crate::approval::{self, Refusal};
use crate::hooks::tools::{Made, Screening};
use crate::result_size::ResultBudget;
use crate::{TurnContext, hooks, network};

const PREVIEW_CHARS: usize = 120;

/// How long a stopped tool may take to return what it has.
const STOP_GRACE: Duration = Duration::from_secs(3);

/// A call whose arguments are in order. Nothing has been done yet.
pub(crate) struct Prepared {
    tool: Arc<dyn Tool>,
    args: Value,
    /// What must be approved first.
    pub proposal: Option<Proposal>,
    /// What it waits for instead of running.
    pub wait: Option<Wait>,
}

impl Prepared {
    /// An error is the call's result.
    pub fn new(cx: &TurnContext, name: &str, args: Value) -> Result<Self, ToolOutput> {
        let tool = cx.tools.get(name).ok_or_else(|| {
            let offered = cx.tools.names().collect::<Vec<_>>().join(", ");
            ToolError::new(format!("there is no tool named {name:?}. The tools are: {offered}"))
        })?;
        let args = arguments::prepare(args, &tool.spec().parameters)?;
        let tool_cx = cx.for_tools();
        let (proposal, wait) = (tool.propose(&args, &tool_cx)?, tool.wait_for(&args, &tool_cx)?);
        Ok(Self { tool: tool.clone(), args, proposal, wait })
    }

    pub fn of_call(cx: &TurnContext, call: &ToolCall) -> Result<Self, ToolOutput> {
        Self::new(cx, &call.name, call.parse_arguments().map_err(ToolError::from)?)
    }

    /// Puts the call to the `pre_tool_call` hooks, and notes what they made of it in `screening`.
    pub async fn screened(
        mut self,
        cx: &TurnContext,
        call_id: &str,
        screening: &mut Screening,
    ) -> Result<Self, ToolOutput> {
        let name = self.tool.spec().name.clone();
        *screening = hooks::tools::before(cx, call_id, &name, &self.args).await;
        if let Some(reason) = screening.blocked.clone() {
            let refusal = Refusal::ByHook(reason);
            approval::count(cx, &refusal);
            return Err(self.refused(&refusal));
        }
        if let Some(arguments) = screening.rewritten.clone() {
            self = Self::new(cx, &name, arguments)?;
        }
        if let Some(reason) = screening.escalated.clone() {
            let (call, own) =
                (format!("{name} {:#}", self.args), self.proposal.take().map(Box::new));
            self.proposal = Some(Proposal::Escalated { call, reason, own });
        }
        Ok(self)
    }

    pub fn refused(&self, refusal: &Refusal) -> ToolOutput {
        self.tool.refused(refusal.to_string())
    }

    /// Makes the call, which has been approved.
    pub async fn run(self, cx: &TurnContext) -> ToolOutput {
        let abandoned = async {
            cx.scope.cancel.cancelled().await;
            tokio::time::sleep(STOP_GRACE).await;
        };
        let tool_cx = cx.for_tools();
        let question = self.args["question"].as_str().map(str::to_owned);
        let result = tokio::select! {
            result = network::attend(cx, self.tool.call(self.args, &tool_cx)) => result,
            () = abandoned => Err(ToolError::new("the run was stopped before this call ended")),
        };
        let output = network::with_notes(cx, result.unwrap_or_else(ToolOutput::from));
        Box::pin(crate::vision::describe_output(cx, output, question)).await
    }

    /// Makes the call once it is approved. The run keeps its worker while it waits.
    pub async fn approve_and_run(mut self, cx: &TurnContext) -> ToolOutput {
        if let Some(proposal) = self.proposal.take() {
            let is_command = proposal.runs_a_program();
            if let Err(refusal) = approval::decide(cx, proposal).await {
                return self.refused(&refusal);
            }
            cx.meter.update(|counts| counts.commands += u64::from(is_command));
        }
        self.run(cx).await
    }
}

/// Calls one offered tool for another. The result is masked.
pub(crate) async fn invoke(cx: &TurnContext, name: &str, args: Value) -> ToolOutput {
    let (started, mut screening) = (Instant::now(), Screening::default());
    let prepared =
        async { Prepared::new(cx, name, args.clone())?.screened(cx, "", &mut screening).await };
    let mut output = match prepared.await {
        Ok(prepared) => prepared.approve_and_run(cx).await,
        Err(output) => output,
    };
    mask_json(&mut output.value, cx.snapshot().masker());
    let (is_error, took) = (output.is_error, started.elapsed());
    let made = Made { call_id: "", tool: name, screening: &screening, is_error, took };
    hooks::notify(cx, made.raise(cx, || (args, output.value.to_string()))).await;
    output
}

pub(crate) fn announce(cx: &TurnContext, call: &ToolCall) {
    let mut shown = call.parse_arguments().unwrap_or_else(|_| json!({}));
    mask_json(&mut shown, cx.snapshot().masker());
    let tool = cx.tools.get(&call.name);
    let preview = tool.map(|tool| one_line(&tool.preview(&shown), PREVIEW_CHARS));
    cx.host.emit(AgentEvent::ToolStarted {
        call_id: call.id.clone(),
        name: call.name.clone(),
        arguments: shown,
        preview: preview.unwrap_or_default(),
    });
}

pub(crate) struct Answered {
    pub result: Message,
    pub is_error: bool,
    pub took: Duration,
    pub screening: Screening,
}

impl Answered {
    /// Fires `post_tool_call`, whose shell hooks are to run once the result is stored.
    pub fn raise_hook(&self, cx: &TurnContext, call: &ToolCall) -> Option<hooks::Fired> {
        let &Self { ref result, ref screening, is_error, took } = self;
        let made = Made { call_id: &call.id, tool: &call.name, screening, is_error, took };
        made.raise(cx, || (call.parse_arguments().unwrap_or_else(|_| json!({})), result.text()))
    }
}

/// Masks and bounds the output of a call that was announced, and reports its end.
pub(crate) fn conclude(
    cx: &TurnContext,
    call: &ToolCall,
    ToolOutput { mut value, is_error, images }: ToolOutput,
    started: Instant,
    budget: &ResultBudget,
) -> Answered {
    mask_json(&mut value, cx.snapshot().masker());
    let (call_id, name, content) = (call.id.clone(), call.name.clone(), budget.fit(&value));
    let took = started.elapsed();
    let duration = took.as_secs_f64();
    tracing::info!(tool = ?one_line(&name, 64), is_error, "tool call took {duration:.3} s");
    cx.host.emit(AgentEvent::ToolFinished {
        call_id: call_id.clone(),
        name: name.clone(),
        output: content.clone(),
        is_error,
        duration,
    });
    let result = Message::Tool { call_id, name, content, images };
    Answered { result, is_error, took, screening: Screening::default() }
}
