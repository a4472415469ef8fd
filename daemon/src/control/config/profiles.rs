//! The `Profiles` service.

use std::sync::Arc;

use hermes_config::{Profile, keys};
use hermes_proto::v1;
use tonic::{Request, Response, Status};

use super::wire::{Reply, status};
use crate::Daemon;

pub struct Service(pub Arc<Daemon>);

impl Service {
    fn summary(&self, profile: &Profile) -> v1::ProfileSummary {
        let snapshot = profile.snapshot();
        v1::ProfileSummary {
            name: profile.name().to_owned(),
            home: profile.home().display().to_string(),
            active: self.0.config.active_profile() == profile.name(),
            model: snapshot.get(&keys::model::DEFAULT),
            api_port: snapshot
                .get(&keys::api::ENABLED)
                .then(|| snapshot.get(&keys::api::PORT).into()),
            problem: snapshot.problem().map(ToString::to_string),
        }
    }

    async fn find(&self, name: Option<&str>) -> Result<Arc<Profile>, Status> {
        self.0.config.rescan().await;
        self.0.config.profile(name).map_err(status)
    }
}

#[tonic::async_trait]
impl v1::profiles_server::Profiles for Service {
    async fn list(&self, _: Request<v1::ProfileListRequest>) -> Reply<v1::ProfileList> {
        self.0.config.rescan().await;
        let profiles = self.0.config.profiles().borrow().clone();
        Ok(Response::new(v1::ProfileList {
            profiles: profiles.values().map(|profile| self.summary(profile)).collect(),
        }))
    }

    async fn create(
        &self,
        request: Request<v1::ProfileCreateRequest>,
    ) -> Reply<v1::ProfileSummary> {
        let request = request.into_inner();
        let parent = match request.clone_from.as_deref() {
            Some(name) => Some(self.find(Some(name).filter(|name| !name.is_empty())).await?),
            None => None,
        };
        let profile =
            self.0.config.create_profile(&request.name, parent.as_deref()).await.map_err(status)?;
        Ok(Response::new(self.summary(&profile)))
    }

    async fn r#use(&self, request: Request<v1::ProfileReference>) -> Reply<v1::ProfileSummary> {
        let profile = self.0.config.use_profile(&request.get_ref().name).await.map_err(status)?;
        Ok(Response::new(self.summary(&profile)))
    }

    async fn delete(&self, request: Request<v1::ProfileReference>) -> Reply<v1::ProfileSummary> {
        let profile = self.find(Some(&request.get_ref().name)).await?;
        let name = profile.name();
        if name != hermes_config::DEFAULT_PROFILE {
            let opened = self.0.runtime.opened();
            if opened.iter().any(|runs| runs.profile().name() == name && runs.live_count() > 0) {
                return Err(Status::failed_precondition(format!(
                    "The profile '{name}' has live runs. Stop them with `hermesctl -p {name} runs stop --all`."
                )));
            }
            self.0.runtime.close_profile(name).await;
        }
        self.0.config.delete_profile(&profile).await.map_err(status)?;
        Ok(Response::new(self.summary(&profile)))
    }
}
