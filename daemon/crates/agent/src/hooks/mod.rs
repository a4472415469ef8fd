//! The one place where a hook's event is fired, for shell hooks and for endpoints.

mod directive;
#[cfg(test)]
mod fuzz;
mod program;
mod sample;
pub(crate) mod tools;
pub(crate) mod turn;

use std::sync::Arc;

use hermes_config::Snapshot;
use hermes_config::hook_consent::Allowlist;
use hermes_config::keys::hooks::{self as keys, Hook};
use hermes_core::{HookDetail, HookEvent, HookPayload};
use hermes_secret::mask_json;
use hermes_tools::ToolHost;
use hermes_tools::text::one_line;
use serde::Serialize;
use serde_json::Value;
use tracing::Instrument;

pub use self::directive::Directive;
pub use self::program::{HookRun, run};
pub use self::sample::sample;
use crate::TurnContext;

/// What `extra` says in every event.
#[derive(Serialize)]
struct AboutRun<'a> {
    turn_id: &'a str,
    task_id: &'a str,
    user: &'a str,
    platform: &'a str,
    model: Option<&'a str>,
    provider: Option<&'a str>,
}

impl AboutRun<'_> {
    fn with(&self, detail: HookDetail) -> serde_json::Map<String, Value> {
        let mut extra = detail.into_fields();
        if let Ok(Value::Object(own)) = serde_json::to_value(self) {
            extra.extend(own);
        }
        extra
    }
}

/// An event whose endpoints have been told, and whose shell hooks have yet to run.
#[must_use]
pub(crate) struct Fired {
    hooks: Vec<Hook>,
    payload: HookPayload,
    snapshot: Arc<Snapshot>,
}

/// Fires an event whose hooks only watch, and waits for them.
pub(crate) async fn fire(cx: &TurnContext, event: HookEvent, detail: impl FnOnce() -> HookDetail) {
    notify(cx, raise(cx, event, detail)).await;
}

/// `None`, at next to no cost, unless a shell hook is to run.
pub(crate) fn raise(
    cx: &TurnContext,
    event: HookEvent,
    detail: impl FnOnce() -> HookDetail,
) -> Option<Fired> {
    raise_for(cx, event, None, || (None, detail()))
}

/// `content` gives the tool's input and the event's detail.
fn raise_for(
    cx: &TurnContext,
    event: HookEvent,
    tool: Option<&str>,
    content: impl FnOnce() -> (Option<Value>, HookDetail),
) -> Option<Fired> {
    let snapshot = cx.snapshot();
    let mut hooks = snapshot.get(keys::of(event));
    hooks.retain(|hook| tool.is_none_or(|tool| hook.matcher.matches(tool)));
    let has_endpoint = cx.host.listens_to(event, tool);
    if hooks.is_empty() && !has_endpoint {
        return None;
    }
    let ((tool_input, detail), scope, runtime) = (content(), &cx.scope, cx.hooks.runtime.as_ref());
    let run = AboutRun {
        turn_id: &scope.run_id,
        task_id: &scope.session_id,
        user: scope.owner.as_str(),
        platform: scope.platform.name(),
        model: runtime.map(|it| it.model.as_str()),
        provider: runtime.map(|it| it.provider.as_str()),
    };
    let payload = HookPayload {
        hook_event_name: event,
        tool_name: tool.map(str::to_owned),
        tool_input,
        session_id: scope.session_id.to_string(),
        cwd: cx.sandbox.cwd(&snapshot).unwrap_or_default().to_string_lossy().into_owned(),
        profile: snapshot.profile().to_owned(),
        extra: run.with(detail),
    };
    if has_endpoint {
        // Only this copy leaves the machine. A guard must see a call as it will be made.
        let mut masked = payload.clone();
        let values = masked.tool_input.iter_mut().chain(masked.extra.values_mut());
        values.for_each(|value| mask_json(value, snapshot.masker()));
        cx.host.hook_fired(&masked);
    }
    (!hooks.is_empty()).then_some(Fired { hooks, payload, snapshot })
}

/// Runs hooks that only watch. A stop ends the wait, but not them: they may be there to report it.
pub(crate) async fn notify(cx: &TurnContext, fired: Option<Fired>) {
    let Some(fired) = fired else { return };
    let own = cx.clone();
    let task = tokio::spawn(async move { fired.directives(&own).await }.in_current_span());
    cx.scope.cancel.run_until_cancelled(task).await;
}

/// Runs hooks for what they answer. A stop ends them.
async fn consult(cx: &TurnContext, fired: Option<Fired>) -> Vec<Directive> {
    let Some(fired) = fired else { return Vec::new() };
    cx.scope.cancel.run_until_cancelled(Box::pin(fired.directives(cx))).await.unwrap_or_default()
}

impl Fired {
    /// Runs the hooks in their order, until one blocks. Each sees what earlier ones rewrote.
    async fn directives(mut self, cx: &TurnContext) -> Vec<Directive> {
        let (event, profile) = (self.payload.hook_event_name, cx.agent.profile().snapshot());
        let (allowlist, mut directives) = (self.allowlist().await, Vec::new());
        for hook in &self.hooks {
            let ran = if allowlist.as_ref().is_none_or(|list| list.find(event, hook).is_some()) {
                run(&profile, self.snapshot.masker(), hook, &self.payload).await
            } else {
                let failure = "has no consent, so it was not run; see `hermesctl hooks accept`";
                HookRun { failure: Some(failure.to_owned()), ..HookRun::default() }
            };
            let HookRun { failure, directive, stderr, .. } = ran.with_fail_closed(hook, event);
            if let Some(failure) = failure {
                let command = self.snapshot.masker().mask(&hook.command.text);
                tracing::warn!(%event, ?command, stderr = ?one_line(&stderr, 400), "a hook {failure}");
                warn_once(cx, format!("A {event} hook {failure}"));
            }
            if let (Some(Directive::Modify { arguments }), Some(Value::Object(input))) =
                (&directive, &mut self.payload.tool_input)
            {
                input.extend(arguments.clone());
            }
            directives.extend(directive);
            if matches!(directives.last(), Some(Directive::Block { .. })) {
                break;
            }
        }
        directives
    }

    /// `None` if every hook is accepted. A record that cannot be read gives no consent.
    async fn allowlist(&self) -> Option<Allowlist> {
        if self.snapshot.accepts_all_hooks() {
            return None;
        }
        let snapshot = self.snapshot.clone();
        let read = tokio::task::spawn_blocking(move || {
            Allowlist::read(snapshot.home()).inspect_err(|error| tracing::warn!("{error}")).ok()
        });
        Some(read.await.ok().flatten().unwrap_or_default())
    }
}

fn warn_once(cx: &TurnContext, text: String) {
    let mut warned = cx.hooks.warned.lock();
    if !warned.contains(&text) {
        warned.push(text.clone());
        cx.status("warning", text);
    }
}
