//! Decides whether what a tool proposes may run, asking a person where that is needed and possible.

mod always;
pub(crate) mod hosts;
mod refusal;
pub(crate) mod remembered;
mod review;

use hermes_approvals::{Level, Lists, Place, Risk, own_code_looks_harmless};
use hermes_config::keys::approvals::{self as keys, DefaultAnswer, Mode};
use hermes_core::{HookDetail, HookEvent};
use hermes_sandbox::Isolation;
use hermes_tools::Proposal;

pub(crate) use self::refusal::Refusal;
use self::remembered::Remembered;
use self::review::{Advice, notify};
use crate::{ApprovalAnswer, ApprovalPolicy, ApprovalRequest, TurnContext, hooks};

pub(crate) enum Assessment {
    Allowed,
    Refused(Refusal),
    /// A person must answer; [`settle`] takes it from there.
    Ask(ApprovalRequest),
}

/// The whole decision, with the wait for a person.
pub(crate) async fn decide(cx: &TurnContext, proposal: Proposal) -> Result<(), Refusal> {
    match assess(cx, proposal).await {
        Assessment::Allowed => Ok(()),
        Assessment::Refused(refusal) => Err(refusal),
        Assessment::Ask(request) => {
            let answer = ask(cx, &request).await;
            settle(cx, &request, answer).await
        }
    }
}

/// Asks from inside a call.
async fn ask(cx: &TurnContext, request: &ApprovalRequest) -> ApprovalAnswer {
    let notified = hooks::notify(cx, raise_request(cx, request));
    tokio::join!(cx.host.ask_approval(request.clone()), notified).0
}

pub(crate) fn raise_request(cx: &TurnContext, request: &ApprovalRequest) -> Option<hooks::Fired> {
    hooks::raise(cx, HookEvent::PreApprovalRequest, || HookDetail::approval(request, None))
}

/// Never waits for a person, though it may call the screening model.
pub(crate) async fn assess(cx: &TurnContext, proposal: Proposal) -> Assessment {
    let assessment = match proposal {
        Proposal::Command { command, workdir } => {
            match command_risks(cx, &command, workdir.as_deref()).await {
                Ok(risks) => assess_risks(cx, "command", &command, risks).await,
                Err(refusal) => Assessment::Refused(refusal),
            }
        }
        Proposal::Script { code } => {
            assess_risks(cx, "script", &code, script_risks(cx).await).await
        }
        Proposal::MemoryChange { diff } => assess_change(cx, &MEMORY, &diff).await,
        Proposal::SkillChange { diff } => assess_change(cx, &SKILLS, &diff).await,
        Proposal::DestructiveCall { call } => assess_change(cx, &MCP, &call).await,
        Proposal::Escalated { call, reason, own } => {
            let own = match own {
                Some(own) => Box::pin(assess(cx, *own)).await,
                None => Assessment::Allowed,
            };
            if matches!(own, Assessment::Refused(_)) {
                return own;
            }
            escalate(cx, own, &call, &reason).await
        }
    };
    if let Assessment::Refused(refusal) = &assessment {
        count(cx, refusal);
    }
    assessment
}

/// One request stands for the hook and for the call's own risks, and it counts once.
async fn escalate(cx: &TurnContext, own: Assessment, call: &str, reason: &str) -> Assessment {
    let mut assessment = assess_change(cx, &HOOK, call).await;
    if let Assessment::Ask(request) = &mut assessment {
        request.description = format!("{} {reason}", request.description).trim_end().to_owned();
        if let Assessment::Ask(own) = own {
            request.description = format!("{} {}", own.description, request.description);
            request.pattern_keys.extend(own.pattern_keys);
            request.smart_denied = own.smart_denied;
        }
    }
    assessment
}

/// Why a command that is still to come would be refused, if no person or model could allow it.
pub(crate) async fn sure_refusal(
    cx: &TurnContext,
    command: &str,
    workdir: Option<&str>,
) -> Option<Refusal> {
    let refusal = match command_risks(cx, command, workdir).await {
        Err(refusal) => refusal,
        Ok(_) if cx.scope.approvals == ApprovalPolicy::Ask => return None,
        Ok(risks) => match assess_risks(cx, "command", command, risks).await {
            Assessment::Refused(refusal) => refusal,
            Assessment::Allowed | Assessment::Ask(_) => return None,
        },
    };
    count(cx, &refusal);
    Some(refusal)
}

pub(crate) fn count(cx: &TurnContext, refusal: &Refusal) {
    cx.meter.update(|counts| counts.denied += u64::from(*refusal != Refusal::Stopped));
}

/// Acts on a person's answer, also to a request from before a restart.
pub(crate) async fn settle(
    cx: &TurnContext,
    request: &ApprovalRequest,
    answer: ApprovalAnswer,
) -> Result<(), Refusal> {
    let choice = match answer {
        ApprovalAnswer::Once => "once",
        ApprovalAnswer::Session => "session",
        ApprovalAnswer::Always => "always",
        ApprovalAnswer::Deny => "deny",
        ApprovalAnswer::TimedOut => "timeout",
        ApprovalAnswer::Stopped => "cancelled",
    };
    let detail = || HookDetail::approval(request, Some(choice));
    hooks::fire(cx, HookEvent::PostApprovalResponse, detail).await;
    let categories = &request.pattern_keys;
    let refuse = |refusal| Err(refusal).inspect_err(|refusal| count(cx, refusal));
    match answer {
        ApprovalAnswer::Deny => return refuse(Refusal::Denied),
        ApprovalAnswer::TimedOut => return refuse(Refusal::TimedOut),
        ApprovalAnswer::Stopped => return refuse(Refusal::Stopped),
        ApprovalAnswer::Once => {}
        _ if !request.allow_session => {}
        // Not remembered here as well, so that taking it off the list takes effect at once.
        ApprovalAnswer::Always if request.allow_permanent && allow_always(cx, categories).await => {
        }
        ApprovalAnswer::Always | ApprovalAnswer::Session => {
            if let Err(error) = Remembered::add(cx, categories).await {
                notify(cx, format!("The approval counts once, as it could not be stored: {error}"));
            }
        }
    }
    Ok(())
}

async fn command_risks(
    cx: &TurnContext,
    command: &str,
    workdir: Option<&str>,
) -> Result<Vec<Risk>, Refusal> {
    let snapshot = cx.snapshot();
    let lists = Lists { deny: snapshot.get(&keys::DENY), allow: always::allowlist(cx).await };
    let cwd = cx.sandbox.cwd(&snapshot).map(|cwd| cwd.to_string_lossy().into_owned());
    let place = Place::new(
        snapshot.var("HOME"),
        &snapshot.home().to_string_lossy(),
        cwd.as_deref(),
        workdir,
    );
    // Even a short command can expand into a lot of work.
    let text = command.to_owned();
    let has_scripts = cx.tools.has("execute_code");
    let judged = tokio::task::spawn_blocking(move || {
        let risks = lists.judge(&text, &place)?;
        // Code can run a denied command without spelling it out.
        let like_a_script = has_scripts
            && lists.deny.is_empty()
            && risks.iter().any(|risk| risk.is_own_code())
            && own_code_looks_harmless(&text, &place);
        Ok::<_, Refusal>((risks, like_a_script))
    });
    let (mut risks, like_a_script) = judged.await.map_err(|_| Refusal::Stopped)??;
    // Only an interactive chat asks for secrets.
    if !(cx.scope.asks_for_secrets && cx.scope.approvals == ApprovalPolicy::Ask) {
        risks.retain(|risk| risk.level() != Level::Interactive);
    }
    if !risks.is_empty() {
        match isolation(cx).await {
            Isolation::Isolated => risks.retain(|risk| risk.level() == Level::Outward),
            // `execute_code` would run the same code unasked.
            Isolation::Confined if like_a_script => risks.retain(|risk| !risk.is_own_code()),
            Isolation::Confined | Isolation::Unconfined => {}
        }
    }
    Ok(risks)
}

/// For `execute_code`. The commands that a script runs through `terminal()` are checked singly.
async fn script_risks(cx: &TurnContext) -> Vec<Risk> {
    let allowed =
        always::allowlist(cx).await.iter().any(|entry| Risk::Script.is_named(entry.trim()));
    if allowed || isolation(cx).await != Isolation::Unconfined {
        return Vec::new();
    }
    vec![Risk::Script]
}

async fn assess_risks(
    cx: &TurnContext,
    noun: &str,
    text: &str,
    mut risks: Vec<Risk>,
) -> Assessment {
    let snapshot = cx.snapshot();
    let mode = snapshot.get(&keys::MODE);
    let denies = cx.scope.approvals == ApprovalPolicy::Deny;
    if risks.is_empty() || (mode == Mode::Off && !denies) {
        return Assessment::Allowed;
    }
    let unasked = match cx.scope.approvals {
        ApprovalPolicy::Yolo => return Assessment::Allowed,
        ApprovalPolicy::Ask | ApprovalPolicy::Deny => None,
        ApprovalPolicy::Unattended => {
            Some((&keys::UNATTENDED_MODE, "command_allowlist or approvals.unattended_mode"))
        }
        ApprovalPolicy::Cron => {
            Some((&keys::CRON_MODE, "command_allowlist or approvals.cron_mode"))
        }
        ApprovalPolicy::SingleQuery => Some((
            &keys::SINGLE_QUERY_MODE,
            "--yolo, command_allowlist or approvals.single_query_mode",
        )),
    };
    let remembered = Remembered::load(cx).await;
    risks.retain(|risk| !remembered.covers(*risk));
    if risks.is_empty() {
        return Assessment::Allowed;
    }
    let what = format!(
        "{noun} {}",
        risks.iter().map(|risk| risk.description()).collect::<Vec<_>>().join(", and ")
    );
    if denies {
        return Assessment::Refused(Refusal::ByPolicy(what));
    }
    if let Some((setting, remedy)) = unasked {
        return if snapshot.get(setting) == DefaultAnswer::Approve {
            Assessment::Allowed
        } else {
            Assessment::Refused(Refusal::NobodyToAsk { what, remedy })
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
    let advice = if mode == Mode::Smart && !hides_lines {
        review::screen(cx, &request).await
    } else {
        Advice::Unsure
    };
    if advice == Advice::Approve {
        notify(
            cx,
            format!("The screening model approved a {noun}: {}", request.pattern_keys.join(", ")),
        );
        return Assessment::Allowed;
    }
    request.smart_denied = advice == Advice::Deny;
    let rememberable =
        !request.smart_denied && risks.iter().all(|risk| risk.level() != Level::Opaque);
    (request.allow_session, request.allow_permanent) = (rememberable, rememberable);

    Assessment::Ask(request)
}

/// A kind of call that a setting puts to a person each time.
struct Guarded {
    name: &'static str,
    /// As it stands after "this call".
    effect: &'static str,
    setting: &'static str,
    description: &'static str,
}

const MEMORY: Guarded = Guarded {
    name: "memory",
    effect: "changes memory",
    setting: "memory.write_approval",
    description: "This changes the notes that later sessions start with.",
};
const SKILLS: Guarded = Guarded {
    name: "skills",
    effect: "changes skills",
    setting: "skills.write_approval",
    description: "This changes a skill that later sessions follow.",
};
const MCP: Guarded = Guarded {
    name: "mcp_destructive",
    effect: "is marked as destructive by its MCP server",
    setting: "approvals.mcp_destructive",
    description: "Its MCP server marks this tool as destructive.",
};
const HOOK: Guarded = Guarded {
    name: "hook",
    effect: "was flagged by a hook",
    setting: "hooks.pre_tool_call",
    description: "A hook asks for your approval.",
};

async fn assess_change(cx: &TurnContext, guarded: &Guarded, diff: &str) -> Assessment {
    match cx.scope.approvals {
        ApprovalPolicy::Yolo => Assessment::Allowed,
        ApprovalPolicy::Ask => Assessment::Ask(ApprovalRequest {
            command: masked(cx, diff).await,
            description: guarded.description.into(),
            pattern_keys: vec![guarded.name.into()],
            allow_session: false,
            allow_permanent: false,
            smart_denied: false,
        }),
        ApprovalPolicy::Deny => {
            Assessment::Refused(Refusal::ByPolicy(format!("call {}", guarded.effect)))
        }
        ApprovalPolicy::Unattended | ApprovalPolicy::SingleQuery | ApprovalPolicy::Cron => {
            Assessment::Refused(Refusal::NobodyToAsk {
                what: format!("call {}", guarded.effect),
                remedy: guarded.setting,
            })
        }
    }
}

async fn isolation(cx: &TurnContext) -> Isolation {
    match cx.sandbox_context().await {
        Ok(context) => cx.sandbox.isolation(&context).await,
        Err(_) => Isolation::Unconfined,
    }
}

async fn allow_always(cx: &TurnContext, categories: &[String]) -> bool {
    for category in categories {
        if let Err(cause) = always::add(cx, category).await {
            notify(cx, format!("The approval counts as `session`, as {cause}"));
            return false;
        }
    }
    true
}

async fn masked(cx: &TurnContext, text: &str) -> String {
    match cx.sandbox_context().await {
        Ok(context) => cx.sandbox.masker(&context).mask(text).into_owned(),
        Err(_) => cx.snapshot().masker().mask(text).into_owned(),
    }
}
