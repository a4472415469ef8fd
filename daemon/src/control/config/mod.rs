//! The `Config` service.

mod doctor;
mod logins;
pub mod profiles;
mod wire;

use std::sync::Arc;

use hermes_config::{Author, ConfigText, Environment, Profile, SetOptions, Snapshot};
use hermes_proto::v1;
use nix::unistd::User;
use tonic::{Request, Response, Status};

use self::wire::{Reply, status};
use super::lookup::{self, Peer};
use crate::Daemon;

pub struct Service(pub Arc<Daemon>);

/// A request's profile and caller.
struct Scope {
    profile: Arc<Profile>,
    environment: Option<Environment>,
    uid: u32,
}

impl Scope {
    /// The settings as the caller's own runs would see them now.
    async fn snapshot(&self) -> Arc<Snapshot> {
        self.profile.refresh().await;
        self.profile.live(self.environment.clone()).now()
    }

    async fn author(&self, dry_run: bool) -> Author {
        let uid = self.uid;
        let user =
            tokio::task::spawn_blocking(move || User::from_uid(uid.into()).ok().flatten()).await;
        let name = user.ok().flatten().map_or_else(|| format!("uid {uid}"), |user| user.name);
        Author { name, uid: Some(uid), environment: self.environment.clone(), dry_run }
    }
}

impl Service {
    async fn scope(&self, peer: &Peer, scope: Option<v1::ConfigScope>) -> Result<Scope, Status> {
        let scope = scope.unwrap_or_default();
        self.0.config.rescan().await;
        let profile = self
            .0
            .config
            .profile(Some(scope.profile.as_str()).filter(|name| !name.is_empty()))
            .map_err(status)?;
        Ok(Scope {
            profile,
            environment: lookup::caller_environment(peer, scope.caller),
            uid: peer.uid,
        })
    }

    async fn only_scope(&self, request: Request<v1::ConfigScope>) -> Result<Scope, Status> {
        let (peer, scope) = split(request);
        self.scope(&peer, Some(scope)).await
    }
}

fn split<T>(request: Request<T>) -> (Peer, T) {
    (Peer::of(&request), request.into_inner())
}

#[tonic::async_trait]
impl v1::config_server::Config for Service {
    async fn get(&self, request: Request<v1::ConfigGetRequest>) -> Reply<v1::ConfigValue> {
        let (peer, request) = split(request);
        let scope = self.scope(&peer, request.scope).await?;
        let snapshot = scope.snapshot().await;
        let mut reading = snapshot.read(&request.key, request.reveal).map_err(status)?;
        reading.warnings.extend(scope.profile.snapshot().differs_from(&snapshot, &request.key));
        let hermes_config::Reading { text, json, masked, warnings } = reading;
        Ok(Response::new(v1::ConfigValue { text, json, masked, warnings }))
    }

    async fn set(&self, request: Request<v1::ConfigSetRequest>) -> Reply<v1::ConfigChange> {
        let (peer, request) = split(request);
        let scope = self.scope(&peer, request.scope).await?;
        let options = SetOptions { force: request.force, env: request.env, append: request.append };
        let author = scope.author(request.dry_run).await;
        wire::change(scope.profile.set_with(&request.key, &request.value, options, author).await)
    }

    async fn unset(&self, request: Request<v1::ConfigUnsetRequest>) -> Reply<v1::ConfigChange> {
        let (peer, request) = split(request);
        let scope = self.scope(&peer, request.scope).await?;
        wire::change(scope.profile.unset(&request.key, scope.author(request.dry_run).await).await)
    }

    async fn show(&self, request: Request<v1::ConfigShowRequest>) -> Reply<v1::ConfigOverview> {
        let (peer, request) = split(request);
        let snapshot = self.scope(&peer, request.scope).await?.snapshot().await;
        Ok(Response::new(wire::overview(
            &snapshot,
            snapshot.overview(request.defaults).map_err(status)?,
        )))
    }

    async fn paths(&self, request: Request<v1::ConfigScope>) -> Reply<v1::ConfigPaths> {
        Ok(Response::new(wire::paths(&self.only_scope(request).await?.profile.snapshot())))
    }

    async fn explain(
        &self,
        request: Request<v1::ConfigGetRequest>,
    ) -> Reply<v1::ConfigExplanation> {
        let (peer, request) = split(request);
        let scope = self.scope(&peer, request.scope).await?;
        let snapshot = scope.snapshot().await;
        let explained = snapshot
            .explain(&request.key, |name| hermes_sandbox::command_variable(&snapshot, name));
        let mut explanation = wire::explanation(explained.map_err(status)?);
        explanation.warnings.extend(snapshot.problem().map(ToString::to_string));
        explanation.warnings.extend(scope.profile.snapshot().differs_from(&snapshot, &request.key));
        Ok(Response::new(explanation))
    }

    async fn environment(&self, request: Request<v1::ConfigScope>) -> Reply<v1::ConfigVariables> {
        let mut scope = self.only_scope(request).await?;
        // A service's own environment is the store that no file shows.
        scope.environment.take_if(|_| !self.0.on_demand);
        let variables = scope.snapshot().await.shown_variables().into_iter().map(wire::variable);
        Ok(Response::new(v1::ConfigVariables { variables: variables.collect() }))
    }

    async fn check(&self, request: Request<v1::ConfigScope>) -> Reply<v1::ConfigFindings> {
        let snapshot = self.only_scope(request).await?.snapshot().await;
        let findings = tokio::task::spawn_blocking(move || snapshot.check()).await;
        let findings = findings.map_err(|error| Status::internal(error.to_string()))?;
        Ok(Response::new(wire::findings(findings, Vec::new())))
    }

    async fn doctor(&self, request: Request<v1::ConfigDoctorRequest>) -> Reply<v1::ConfigFindings> {
        let (peer, request) = split(request);
        let scope = self.scope(&peer, request.scope).await?;
        let fixed = match request.fix {
            true => scope.profile.repair(scope.author(false).await).await.map_err(status)?,
            false => Vec::new(),
        };
        let callers = scope.snapshot().await;
        let findings = doctor::examine(&self.0, &scope.profile, &callers).await.map_err(status)?;
        Ok(Response::new(wire::findings(findings, fixed)))
    }

    async fn read_text(&self, request: Request<v1::ConfigScope>) -> Reply<v1::ConfigText> {
        let profile = self.only_scope(request).await?.profile;
        let ConfigText { text, revision } = profile.config_text().await.map_err(status)?;
        Ok(Response::new(v1::ConfigText {
            text,
            revision,
            file: wire::paths(&profile.snapshot()).config_file,
        }))
    }

    async fn recommendations(
        &self,
        request: Request<v1::ConfigScope>,
    ) -> Reply<v1::RecommendationList> {
        let snapshot = self.only_scope(request).await?.profile.snapshot();
        let shown = doctor::recommended(&self.0, &snapshot).await.into_iter().map(|it| {
            v1::Recommendation {
                key: it.key.to_owned(),
                value: it.value.to_owned(),
                benefit: it.benefit.to_owned(),
            }
        });
        Ok(Response::new(v1::RecommendationList { recommendations: shown.collect() }))
    }

    async fn write_text(
        &self,
        request: Request<v1::ConfigWriteTextRequest>,
    ) -> Reply<v1::ConfigChange> {
        let (peer, request) = split(request);
        let scope = self.scope(&peer, request.scope).await?;
        let text = ConfigText { text: request.text, revision: request.revision };
        wire::change(scope.profile.replace_config_text(text, scope.author(false).await).await)
    }

    async fn history(&self, request: Request<v1::ConfigScope>) -> Reply<v1::ConfigHistory> {
        let revisions = self.only_scope(request).await?.profile.history().await.map_err(status)?;
        Ok(Response::new(v1::ConfigHistory {
            revisions: revisions.into_iter().map(wire::revision).collect(),
        }))
    }

    async fn undo(&self, request: Request<v1::ConfigUndoRequest>) -> Reply<v1::ConfigChange> {
        let (peer, request) = split(request);
        let scope = self.scope(&peer, request.scope).await?;
        wire::change(scope.profile.undo(request.id, scope.author(request.dry_run).await).await)
    }

    async fn schema(&self, _: Request<v1::ConfigSchemaRequest>) -> Reply<v1::ConfigSchema> {
        Ok(Response::new(v1::ConfigSchema { json: format!("{:#}", hermes_config::json_schema()) }))
    }
}
