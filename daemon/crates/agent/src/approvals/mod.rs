//! Decides whether a command may run, asking a person where that is needed and possible.

mod remembered;
mod review;
mod risk;
mod rules;
mod shell;
mod verdict;
mod wildcard;

use hermes_config::keys::approvals as keys;
use hermes_sandbox::Isolation;

use self::remembered::Remembered;
use self::review::Advice;
use self::risk::{Level, Risk};
use self::shell::Place;
use self::verdict::Lists;
use crate::{AgentEvent, ApprovalAnswer, ApprovalPolicy, ApprovalRequest, ToolContext};

/// Why a command was not run. The text is for the model, and tells the operator what to change.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Refusal {
    #[error(
        "BLOCKED: this command {0}, which is never allowed. Do not try another way; if it is really needed, the user must do it."
    )]
    NeverAllowed(&'static str),
    #[error("BLOCKED: this command matches `{0}` in approvals.deny. Do not try another way.")]
    Listed(String),
    #[error(
        "BLOCKED: this {what}. That needs approval, and nobody can be asked in this run. Do not work around it; tell the user, who can allow it with {remedy}."
    )]
    NobodyToAsk { what: String, remedy: &'static str },
    #[error("BLOCKED: the user denied this. Do not retry it or reach the same result another way.")]
    Denied,
    #[error(
        "BLOCKED: nobody answered the approval request in time. Do not retry it or reach the same result another way."
    )]
    TimedOut,
    #[error("BLOCKED: the run was stopped before this was approved.")]
    Stopped,
}

impl Refusal {
    /// Without the advice to the model, for a command that a person gave.
    pub fn for_operator(&self) -> String {
        let reason = match self {
            Self::NeverAllowed(what) => format!("this command {what}, which is never allowed"),
            Self::Listed(pattern) => format!("this command matches `{pattern}` in approvals.deny"),
            Self::NobodyToAsk { what, remedy } => {
                format!("this {what}, which needs approval; allow it with {remedy}")
            }
            Self::Denied => "the command was denied".to_owned(),
            Self::TimedOut => "nobody answered within approvals.timeout".to_owned(),
            Self::Stopped => return self.to_string(),
        };
        format!("BLOCKED: {reason}")
    }
}

pub(crate) async fn check_command(cx: &ToolContext, command: &str) -> Result<(), Refusal> {
    check_command_in(cx, command, None).await
}

/// For a command that starts in `workdir` rather than in the session's directory.
pub(crate) async fn check_command_in(
    cx: &ToolContext,
    command: &str,
    workdir: Option<&str>,
) -> Result<(), Refusal> {
    let snapshot = cx.snapshot();
    let lists =
        Lists { deny: snapshot.get(&keys::DENY), allow: snapshot.get(&keys::COMMAND_ALLOWLIST) };
    let cwd = cx.sandbox.cwd(&snapshot).map(|cwd| cwd.to_string_lossy().into_owned());
    let place = Place::new(
        snapshot.var("HOME"),
        &snapshot.home().to_string_lossy(),
        cwd.as_deref(),
        workdir,
    );
    // Even a short command can expand into a lot of work.
    let text = command.to_owned();
    let judged = tokio::task::spawn_blocking(move || lists.judge(&text, &place)).await;
    let mut risks = judged.map_err(|_| Refusal::Stopped)??;
    if !risks.is_empty() && isolation(cx).await == Isolation::Isolated {
        risks.retain(|risk| risk.level() == Level::Outward);
    }
    approve(cx, "command", command, risks).await
}

/// For `execute_code`. The commands that a script runs through `terminal()` are checked singly.
pub(crate) async fn check_script(cx: &ToolContext, code: &str) -> Result<(), Refusal> {
    let snapshot = cx.snapshot();
    let allowed = snapshot
        .get(&keys::COMMAND_ALLOWLIST)
        .iter()
        .any(|entry| Risk::Script.is_named(entry.trim()));
    if allowed || isolation(cx).await != Isolation::Unconfined {
        return Ok(());
    }
    approve(cx, "script", code, vec![Risk::Script]).await
}

async fn approve(
    cx: &ToolContext,
    noun: &str,
    text: &str,
    mut risks: Vec<Risk>,
) -> Result<(), Refusal> {
    let snapshot = cx.snapshot();
    let mode = snapshot.get(&keys::MODE);
    if risks.is_empty() || mode == "off" {
        return Ok(());
    }
    let unasked = match cx.scope.approvals {
        ApprovalPolicy::Yolo => return Ok(()),
        ApprovalPolicy::Ask => None,
        ApprovalPolicy::Unattended => {
            Some((&keys::UNATTENDED_MODE, "command_allowlist or approvals.unattended_mode"))
        }
        ApprovalPolicy::SingleQuery => Some((
            &keys::SINGLE_QUERY_MODE,
            "--yolo, command_allowlist or approvals.single_query_mode",
        )),
    };
    let remembered = Remembered::load(cx).await;
    risks.retain(|risk| !remembered.covers(*risk));
    if risks.is_empty() {
        return Ok(());
    }
    let what = format!(
        "{noun} {}",
        risks.iter().map(|risk| risk.description()).collect::<Vec<_>>().join(", and ")
    );
    if let Some((setting, remedy)) = unasked {
        return if snapshot.get(setting) == "approve" {
            Ok(())
        } else {
            Err(Refusal::NobodyToAsk { what, remedy })
        };
    }

    let mut request = ApprovalRequest {
        command: masked(cx, text).await,
        description: format!("This {what}."),
        pattern_keys: risks.iter().map(|risk| risk.key().to_owned()).collect(),
        allow_session: false,
        allow_permanent: false,
        smart_denied: false,
    };
    // Lines dressed up as a private key are masked too, and nobody can vouch for those.
    let hides_lines = request.command.lines().count() < text.lines().count();
    if hides_lines {
        request.description += " The mask hides several of its lines.";
    }
    let advice = if mode == "smart" && !hides_lines {
        review::screen(cx, &request).await
    } else {
        Advice::Unsure
    };
    if advice == Advice::Approve {
        notify(
            cx,
            format!("The screening model approved a {noun}: {}", request.pattern_keys.join(", ")),
        );
        return Ok(());
    }
    request.smart_denied = advice == Advice::Deny;
    let rememberable =
        !request.smart_denied && risks.iter().all(|risk| risk.level() != Level::Opaque);
    (request.allow_session, request.allow_permanent) = (rememberable, rememberable);

    match cx.host.ask_approval(request).await {
        ApprovalAnswer::Deny => return Err(Refusal::Denied),
        ApprovalAnswer::TimedOut => return Err(Refusal::TimedOut),
        ApprovalAnswer::Stopped => return Err(Refusal::Stopped),
        ApprovalAnswer::Once => {}
        _ if !rememberable => {}
        // Not remembered here as well, so that taking it off the list takes effect at once.
        ApprovalAnswer::Always if allow_always(cx, &risks).await => {}
        ApprovalAnswer::Always | ApprovalAnswer::Session => {
            if let Err(error) = Remembered::add(cx, &risks).await {
                notify(cx, format!("The approval counts once, as it could not be stored: {error}"));
            }
        }
    }
    Ok(())
}

async fn isolation(cx: &ToolContext) -> Isolation {
    match cx.sandbox_context().await {
        Ok(context) => cx.sandbox.isolation(&context).await,
        Err(_) => Isolation::Unconfined,
    }
}

async fn allow_always(cx: &ToolContext, risks: &[Risk]) -> bool {
    let actor = format!("an approval in {}", cx.scope.run_id);
    for risk in risks {
        if let Err(error) = cx
            .agent
            .profile()
            .append_to_list(keys::COMMAND_ALLOWLIST.path(), risk.key(), actor.as_str())
            .await
        {
            notify(
                cx,
                format!(
                    "The approval counts as `session`, as command_allowlist could not be saved: {error}"
                ),
            );
            return false;
        }
    }
    true
}

async fn masked(cx: &ToolContext, text: &str) -> String {
    match cx.sandbox_context().await {
        Ok(context) => cx.sandbox.masker(&context).mask(text).into_owned(),
        Err(_) => cx.snapshot().masker().mask(text).into_owned(),
    }
}

fn notify(cx: &ToolContext, text: String) {
    cx.host.emit(AgentEvent::Status { kind: "approval".to_owned(), text });
}
