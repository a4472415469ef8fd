//! A gRPC submission, held to what its caller may ask for.

use std::time::Duration;

use hermes_config::{ChatFlags, Snapshot, keys};
use hermes_core::{Cost, Part, Scope};
use hermes_proto::v1::{self, RunApprovals};
use hermes_runs::{
    ApprovalPolicy, Attachment, Platform, Prompt, SessionChoice, Submission, UserRuns, Work,
};
use tonic::Status;

use super::lookup::{self, Peer, refusal};
use super::work;

/// Also returns the limits that are higher than the operator's, which hold instead.
pub async fn parse(
    runs: &UserRuns,
    peer: &Peer,
    request: v1::RunSubmission,
    attachment: Attachment,
) -> Result<(Submission, Vec<String>), Status> {
    let approvals = match request.approvals() {
        RunApprovals::SingleQuery => ApprovalPolicy::SingleQuery,
        RunApprovals::Ask => ApprovalPolicy::Ask,
        RunApprovals::Yolo => ApprovalPolicy::Yolo,
        RunApprovals::Deny => ApprovalPolicy::Deny,
    };
    let budget = request.budget.map(Duration::try_from_secs_f64).transpose();
    // Only attachments are masked here, so other runs do not wait for the user's secrets.
    let masker = match &request.work {
        Some(v1::run_submission::Work::Prompt(prompt)) if !prompt.attachments.is_empty() => {
            runs.masker_of(&runs.identity().principal).await.map_err(refusal)?
        }
        _ => runs.snapshot().masker().clone(),
    };
    let work = work::parse(request.work, &masker)?;
    let on_restart = request.on_restart.as_deref().map(hermes_runs::parse_on_restart).transpose();
    let v1::RunFlags { ignore_user_config, ignore_rules, pass_session_id } =
        request.flags.unwrap_or_default();
    let mut submission = Submission {
        flags: ChatFlags { ignore_user_config, ignore_rules, pass_session_id },
        on_restart: on_restart.map_err(refusal)?,
        source: request.source,
        session: request.session_id.map_or(SessionChoice::New, SessionChoice::Existing),
        approvals,
        asks_for_secrets: request.asks_for_secrets,
        cwd: request.cwd.map(Into::into),
        caller_env: lookup::caller_environment(peer, request.caller),
        budget: budget
            .map_err(|_| Status::invalid_argument("budget must be a number of seconds"))?,
        attachment,
        ..Submission::new(Platform::Cli, work)
    };
    let overruled =
        if peer.identity.is_socket() { Vec::new() } else { narrow(runs, &mut submission)? };
    Ok((submission, overruled))
}

/// The fields that HTTP does not have must give a caller nothing that HTTP would not.
fn narrow(runs: &UserRuns, submission: &mut Submission) -> Result<Vec<String>, Status> {
    let needs_socket = |what: &str| {
        Err(Status::permission_denied(format!("{what} is only for callers on hermesd's socket")))
    };
    if submission.flags.ignore_user_config || submission.flags.ignore_rules {
        return needs_socket("ignoring the operator's settings or rules");
    }
    let is_attended = submission.attachment != Attachment::Detached;
    let is_asked = is_attended && matches!(submission.approvals, ApprovalPolicy::Ask);
    // The person who is asked could not answer.
    if is_asked && !runs.identity().has(Scope::Approve) {
        submission.approvals = ApprovalPolicy::Unattended;
    }
    let prompt = match &submission.work {
        Work::Command { timeout: Some(_), .. } => return needs_socket("a command's own timeout"),
        Work::Command { .. } => return Ok(Vec::new()),
        Work::Prompt(prompt) => prompt,
    };
    submission.source.get_or_insert_with(|| Platform::Cli.name().to_owned());
    let is_sent =
        |url: &str| ["data:image/", "http://", "https://"].iter().any(|it| url.starts_with(it));
    if prompt.input.iter().any(|part| matches!(part, Part::Image { url, .. } if !is_sent(url))) {
        return Err(Status::invalid_argument("an image needs a web or `data:image/` URL"));
    }
    let (snapshot, toolsets) = (runs.snapshot(), prompt.toolsets.as_deref());
    if !prompt.skills.is_empty()
        && !runs.agent().offers_toolset(&snapshot, runs.platform(), toolsets, "skills")
    {
        return Err(Status::permission_denied(
            "skills need the skills toolset, which this run lacks",
        ));
    }
    Ok(overruled(prompt, &snapshot))
}

fn overruled(prompt: &Prompt, snapshot: &Snapshot) -> Vec<String> {
    use keys::agent::{MAX_COST_USD, MAX_TOTAL_TOKENS, MAX_TURNS};
    fn lowered<T: Ord + Copy>(asked: Option<T>, configured: Option<T>) -> bool {
        asked.is_some() && Platform::ApiServer.limit(asked, configured) != asked
    }
    let (options, max_cost) =
        (&prompt.options, snapshot.get(&MAX_COST_USD).and_then(Cost::from_dollars));
    let limits = [
        (MAX_TURNS.path(), lowered(prompt.max_turns, snapshot.get(&MAX_TURNS))),
        (
            MAX_TOTAL_TOKENS.path(),
            lowered(options.max_total_tokens, snapshot.get(&MAX_TOTAL_TOKENS)),
        ),
        (MAX_COST_USD.path(), lowered(options.max_cost, max_cost)),
        (
            keys::workspace::CHECKPOINTS.path(),
            options.workspace.checkpoint == Some(false)
                && snapshot.get(&keys::workspace::CHECKPOINTS),
        ),
    ];
    limits.into_iter().filter(|(_, holds)| *holds).map(|(name, _)| name.to_owned()).collect()
}
