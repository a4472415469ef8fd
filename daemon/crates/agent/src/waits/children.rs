//! The wait of `delegate_task`: what each child is given, and what its parent's model is told.

use std::collections::BTreeMap;
use std::time::Duration;

use hermes_config::keys::delegation as keys;
use hermes_core::{
    CallState, Child, ChildReport, HookDetail, HookEvent, NewChild, Parent, Reason, RunId,
    RunOptions, Status, Time, Workspace,
};
use hermes_store::StoreError;
use hermes_tools::text::head_and_tail;
use hermes_tools::toolbox::CRONJOB;
use hermes_tools::{Assignment, Role, ToolHost, ToolOutput};
use serde::Serialize;
use serde_json::{Value, json};

use super::waited::Waited;
use crate::approval::remembered::{self, Remembered};
use crate::journal::Journal;
use crate::turn::Exit;
use crate::turn_context::{CALLER_STATE, GIVEN_DIRECTORY_STATE};
use crate::workspace::{self, GRANTS_STATE, WORKTREE_STATE};
use crate::{DIRECTORIES_STATE, TurnContext, hooks};

pub(crate) const STOPPED_WITH_CHILDREN: &str = "the run was stopped, and its subagents with it. \
They may have done all, some or none of their work.";

const INSTRUCTIONS: &str = "# Your role
You are a subagent: another agent has handed you one task, and may have given others to subagents \
that work in the same files at the same time. Do only yours. Nobody can answer a question. Your \
background jobs end when you do. Your last message is all that the other agent will see, so say \
there what you found or changed, with paths, and what is left undone.";

/// Where a session works, and with which grants.
const INHERITED_STATE: [&str; 5] =
    [DIRECTORIES_STATE, GIVEN_DIRECTORY_STATE, CALLER_STATE, GRANTS_STATE, WORKTREE_STATE];

/// These need the user, or outlast the run.
const PARENT_ONLY_TOOLSETS: [&str; 3] = ["clarify", "memory", CRONJOB];

pub(super) async fn start(
    cx: &TurnContext,
    journal: &mut Journal,
    call_id: &str,
    tasks: Vec<Assignment>,
) -> Result<Exit, StoreError> {
    if let Err(error) = cx.check_limits() {
        return Ok(Exit::Ended(error.into()));
    }
    // The parent's checkpoint covers what its children change.
    if let Err(exit) = workspace::before_change(cx, journal).await {
        return Ok(exit);
    }
    let (snapshot, share) = (cx.snapshot(), cx.share_of_limits(tasks.len() as u64));
    let above = cx.scope.parent.as_ref();
    let parent = Parent {
        run_id: cx.scope.run_id.clone(),
        call_id: call_id.to_owned(),
        depth: above.map_or(1, |above| above.depth + 1),
        top_run: above.map_or(&cx.scope.run_id, |above| &above.top_run).clone(),
        top_session: above.map_or(&cx.scope.session_id, |above| &above.top_session).clone(),
        tools: Vec::new(),
        session_state: inherited_state(cx).await?,
    };
    let seconds = snapshot.get(&keys::CHILD_TIMEOUT_SECONDS);
    let max_turns = snapshot.get(&keys::MAX_ITERATIONS).min(share.turns.unwrap_or(u64::MAX));
    let child = |task: Assignment| NewChild {
        parent: Parent { tools: tools(cx, &task, parent.depth), ..parent.clone() },
        goal: hermes_core::preview(&snapshot.masker().mask(&task.goal)),
        input: match task.context.filter(|context| !context.trim().is_empty()) {
            Some(context) => format!("{}\n\n# Context\n{context}", task.goal),
            None => task.goal,
        },
        instructions: INSTRUCTIONS.to_owned(),
        max_turns: Some(max_turns),
        options: RunOptions {
            max_total_tokens: share.tokens,
            max_cost: share.cost,
            workspace: Workspace { worktree: task.worktree == Some(true), ..Workspace::default() },
            ..RunOptions::default()
        },
        timeout: (seconds > 0).then(|| Duration::from_secs(seconds)),
    };
    let children = tasks.into_iter().map(child).collect();
    journal.commit_call(CallState::Delegating { since: Time::now() }, children).await?;
    for child in cx.host.children() {
        let detail = || HookDetail::SubagentStart {
            child_session_id: child.session_id.name().to_owned(),
            child_run_id: child.run_id.to_string(),
            child_role: role(&child),
            child_goal: child.goal.clone(),
        };
        hooks::fire(cx, HookEvent::SubagentStart, detail).await;
    }
    Ok(Exit::Parked)
}

fn tools(cx: &TurnContext, task: &Assignment, depth: u32) -> Vec<String> {
    let snapshot = cx.snapshot();
    let delegates = task.role == Some(Role::Orchestrator)
        && snapshot.get(&keys::ORCHESTRATOR_ENABLED)
        && depth < snapshot.get(&keys::MAX_SPAWN_DEPTH);
    let passed_on = cx.tools.without(|name| match cx.tools.get(name).map(|tool| tool.toolset()) {
        Some("delegation") => true,
        toolset => toolset.is_some_and(|toolset| PARENT_ONLY_TOOLSETS.contains(&toolset)),
    });
    let toolsets = task.toolsets.as_deref().filter(|names| !names.is_empty());
    let mut names = passed_on.names_within(toolsets, snapshot.get(&keys::INHERIT_MCP_TOOLSETS));
    names.extend(delegates.then(|| "delegate_task".to_owned()));
    names
}

async fn inherited_state(cx: &TurnContext) -> Result<BTreeMap<String, Value>, StoreError> {
    // This fixes the file wall's root, so that children get the same. One that is refused is
    // refused to them too.
    let _ = cx.sandbox.walls(&cx.snapshot(), &Default::default()).await;
    cx.save_directories().await?;
    let stored = |key: &str| Some((key.to_owned(), cx.load_state(key)?));
    let mut state: BTreeMap<_, _> = INHERITED_STATE.into_iter().filter_map(stored).collect();
    let approved: Vec<String> = Remembered::load(cx).await.categories().collect();
    state.insert(remembered::INHERITED_KEY.to_owned(), approved.into());
    Ok(state)
}

/// Gives a child's session the values from its parent that it does not have yet.
pub(crate) fn inherit(cx: &TurnContext) {
    for (key, value) in cx.scope.parent.iter().flat_map(|parent| &parent.session_state) {
        if cx.load_state(key).is_none() {
            cx.save_state(key, value.clone());
        }
    }
}

pub(super) async fn collect(cx: &TurnContext, journal: &mut Journal, since: Time) -> Waited {
    let Some(reports) = cx.host.child_reports().filter(|reports| !reports.is_empty()) else {
        if journal.state.owes_restart_notice {
            // A run that only waits cannot be what brings the daemon down.
            journal.is_progress = true;
            journal.commit().await?;
        }
        return Ok(Err(Exit::Parked));
    };
    for (child, report) in &reports {
        let detail = || HookDetail::SubagentStop {
            child_session_id: child.session_id.name().to_owned(),
            child_run_id: child.run_id.to_string(),
            child_role: role(child),
            child_summary: report.ending.text.clone(),
            child_status: status(report).to_owned(),
            duration_ms: (report.duration * 1000.0) as u64,
        };
        hooks::fire(cx, HookEvent::SubagentStop, detail).await;
        Remembered::take_over(cx, &child.session_id).await?;
    }
    let most = cx.snapshot().get(&keys::MAX_SUMMARY_CHARS);
    let results: Vec<_> =
        reports.iter().map(|(child, it)| TaskResult::new(child, it, most)).collect();
    let value = json!({"results": results, "total_duration_seconds": rounded(Time::now().since(since).as_secs_f64())});
    let any_completed = results.iter().any(|result| result.status == "completed");
    Ok(Ok(if any_completed { ToolOutput::ok(value) } else { ToolOutput::failed(value) }))
}

#[derive(Serialize)]
struct TaskResult<'a> {
    task_index: u32,
    run_id: &'a RunId,
    status: &'static str,
    summary: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    exit_reason: String,
    api_calls: u64,
    tool_calls: u64,
    duration_seconds: f64,
    model: &'a str,
    tokens: Tokens,
    #[serde(skip_serializing_if = "Option::is_none")]
    branch: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    worktree: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Tokens {
    input: u64,
    output: u64,
}

impl<'a> TaskResult<'a> {
    fn new(child: &'a Child, report: &'a ChildReport, most_chars: usize) -> Self {
        let (ending, receipt) = (&report.ending, report.ending.receipt.as_deref());
        let end = ending.text.char_indices().nth(most_chars).filter(|_| most_chars > 0);
        let (exit_reason, error) = match ending.reason {
            Reason::OutOfTurns { limit } => (
                Some("max_iterations".to_owned()),
                Some(format!("it used all {limit} of its model calls before it had finished")),
            ),
            _ => (ending.exit_reason(), ending.error()),
        };
        Self {
            task_index: child.index,
            run_id: &child.run_id,
            status: status(report),
            summary: head_and_tail(&ending.text, end.map_or(usize::MAX, |(bytes, _)| bytes)).into(),
            error,
            exit_reason: exit_reason.unwrap_or_else(|| "completed".to_owned()),
            api_calls: report.model_calls,
            tool_calls: report.tool_calls,
            duration_seconds: rounded(report.duration),
            model: ending.runtime.as_ref().map_or(&child.model, |runtime| &runtime.model),
            tokens: Tokens { input: ending.usage.input, output: ending.usage.output },
            branch: receipt.and_then(|receipt| receipt.branch.as_deref()),
            worktree: receipt.and_then(|receipt| receipt.worktree.as_deref()),
            warnings: receipt.map(|receipt| receipt.warnings.clone()).unwrap_or_default(),
        }
    }
}

/// In Python Hermes's words, which skills know.
fn status(report: &ChildReport) -> &'static str {
    match report.ending.status() {
        _ if matches!(report.ending.reason, Reason::OutOfTime { .. }) => "timeout",
        Status::Completed => "completed",
        Status::Cancelled | Status::Interrupted => "interrupted",
        _ => "failed",
    }
}

fn role(child: &Child) -> String {
    if child.is_orchestrator { "orchestrator" } else { "leaf" }.to_owned()
}

fn rounded(seconds: f64) -> f64 {
    (seconds * 100.0).round() / 100.0
}
