//! The `Sandbox` service.

use std::sync::Arc;

use hermes_agent::skills::{Requirement, RequirementStatus};
use hermes_proto::v1::{
    self, SandboxCheck, SandboxCheckRequest, SandboxGrant, SandboxWall, sandbox_server,
};
use hermes_sandbox::{CheckedGrant, Declared, Outcome, Seen, Verdict, WallCheck};
use tonic::{Request, Response, Status};

use super::lookup;
use crate::Daemon;

pub struct Service(pub Arc<Daemon>);

#[tonic::async_trait]
impl sandbox_server::Sandbox for Service {
    async fn hosts(
        &self,
        request: Request<v1::SandboxHostsRequest>,
    ) -> Result<Response<v1::SandboxHosts>, Status> {
        super::hosts::list(&self.0, &lookup::Peer::of(&request), request.into_inner())
            .await
            .map(Response::new)
    }

    async fn check(
        &self,
        request: Request<SandboxCheckRequest>,
    ) -> Result<Response<SandboxCheck>, Status> {
        let SandboxCheckRequest { profile, skill } = request.into_inner();
        let runs = lookup::runs(&self.0, &profile).await?;
        let profile = lookup::profile(&self.0, &profile)?;
        profile.refresh().await;
        let (agent, snapshot) = (runs.agent(), profile.snapshot());
        if let Some(problem) = snapshot.refuses_runs() {
            return Err(unusable(problem));
        }

        let (mut variables, mut files) = (Vec::new(), Vec::new());
        if !skill.is_empty() {
            let found = agent.skills().find(&snapshot, &skill).await.map_err(unusable)?;
            let needs = agent.skills().inspect(&snapshot, &found).await.map_err(unusable)?;
            (variables, files) = (needs.variables, needs.files);
        }
        let trusted = |all: &[Requirement]| {
            let trusted = all.iter().filter(|it| it.standing != RequirementStatus::Untrusted);
            trusted.map(|it| it.need.name.clone()).collect()
        };
        let mut declared = Declared {
            variables: trusted(&variables),
            files: trusted(&files),
            ..Declared::default()
        };
        variables.iter().for_each(|it| declared.bind(&it.need.name, it.need.hosts.as_deref()));
        let check = agent.sandboxes().check(profile.live(None), declared).await;
        let check = check.map_err(|error| unusable(snapshot.masker().mask(&error.to_string())))?;

        let mut grants: Vec<_> = check.grants.into_iter().map(grant).collect();
        for (kind, requirements) in [("variable", variables), ("file", files)] {
            for Requirement { need, .. } in requirements {
                match grants.iter_mut().find(|it| it.kind == kind && it.name == need.name) {
                    Some(checked) => checked.optional = need.optional,
                    None => grants.push(SandboxGrant {
                        name: need.name,
                        kind: kind.into(),
                        terminal: "refused".into(),
                        execute_code: "refused".into(),
                        read_only: None,
                        reason: format!(
                            "the agent declared it; see `hermesctl skills trust {skill}`"
                        ),
                        optional: need.optional,
                    }),
                }
            }
        }
        let health = agent.sandboxes().health(&snapshot).await;
        Ok(Response::new(SandboxCheck {
            ok: grants.iter().all(|grant| grant.optional || grant.reason.is_empty())
                && !check.walls.iter().any(WallCheck::has_failed),
            backend: health.backend,
            confinement: health.confinement.into(),
            detail: health.detail,
            execute_code_problem: check.python_problem.unwrap_or_default(),
            grants,
            walls: check.walls.into_iter().map(wall).collect(),
        }))
    }
}

fn unusable(reason: impl ToString) -> Status {
    Status::failed_precondition(lookup::bounded(reason.to_string()))
}

fn wall(WallCheck { wall, probe, requested, outcome }: WallCheck) -> SandboxWall {
    let (result, reason) = match outcome {
        Outcome::Holds => ("holds", String::new()),
        Outcome::Open => ("open", String::new()),
        Outcome::Untried(reason) => ("untried", reason),
    };
    let (wall, probe, result) = (wall.name().into(), probe.into(), result.into());
    SandboxWall { wall, probe, requested, result, reason }
}

fn grant(checked: CheckedGrant) -> SandboxGrant {
    let CheckedGrant { name, is_file, verdict, terminal, execute_code } = checked;
    let word = |seen| match (&verdict, seen) {
        (Verdict::Refused(_), _) => "refused",
        (_, None) => "unavailable",
        (_, Some(Seen::Missing)) => "missing",
        (_, Some(_)) => "present",
    };
    let arrived = terminal != Seen::Missing && execute_code != Some(Seen::Missing);
    let reason = match &verdict {
        Verdict::Refused(reason) => reason.clone(),
        _ if arrived => String::new(),
        Verdict::Present => "it is granted, but did not arrive in the sandbox".into(),
        Verdict::Missing if is_file => "there is no such file in the Hermes home".into(),
        Verdict::Missing => {
            format!("it has no value; `hermesctl config set {name} --env --stdin` reads one")
        }
    };
    SandboxGrant {
        kind: if is_file { "file" } else { "variable" }.into(),
        terminal: word(Some(terminal)).into(),
        execute_code: word(execute_code).into(),
        read_only: (is_file && terminal != Seen::Missing).then_some(terminal == Seen::ReadOnlyFile),
        name,
        reason,
        optional: false,
    }
}
