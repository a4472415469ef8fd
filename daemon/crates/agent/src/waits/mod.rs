//! Calls that park their run: a question to a person, and tasks for children.

mod children;
mod question;
mod waited;

use hermes_core::CallState;
use hermes_store::StoreError;
use hermes_tools::Wait;

pub(crate) use self::children::{STOPPED_WITH_CHILDREN, inherit};
use self::waited::Waited;
use crate::TurnContext;
use crate::journal::Journal;
use crate::turn::Exit;

/// Stores the wait. The worker that finds it over answers the call.
pub(crate) async fn begin(
    cx: &TurnContext,
    journal: &mut Journal,
    call_id: &str,
    wait: Wait,
) -> Result<Exit, StoreError> {
    match wait {
        Wait::Answer { question, choices } => question::ask(cx, journal, &question, &choices).await,
        Wait::Children(tasks) => children::start(cx, journal, call_id, tasks).await,
    }
}

/// `None` unless the open call has begun one of these waits.
pub(crate) async fn take_up(cx: &TurnContext, journal: &mut Journal) -> Option<Waited> {
    match &journal.state.call {
        CallState::Clarifying(pending) => {
            Some(Ok(question::result(cx, pending).ok_or(Exit::Parked)))
        }
        CallState::Delegating { since } => {
            let since = *since;
            Some(children::collect(cx, journal, since).await)
        }
        _ => None,
    }
}

/// Takes out the tools that the run must not be offered, whatever its toolsets are.
pub(crate) fn narrow_tools(cx: &mut TurnContext, answers_questions: bool) {
    let inherited = cx.scope.parent.as_ref().map(|parent| &parent.tools);
    cx.tools = cx.tools.without(|name| match inherited {
        Some(tools) => !tools.iter().any(|tool| tool == name),
        None => name == "clarify" && !answers_questions,
    });
}
