//! The `Users` service.

use std::sync::Arc;

use hermes_access::{KeyState, parse_user};
use hermes_agent::SharedApprovals;
use hermes_proto::v1;
use hermes_runs::{Principal, UserRuns};
use hermes_secret::Secret;
use tonic::{Request, Response, Status};

use super::keys::refusal;
use super::lookup::{self, Peer};
use crate::Daemon;

type Reply<T> = Result<Response<T>, Status>;

pub struct Service(pub Arc<Daemon>);

#[tonic::async_trait]
impl v1::users_server::Users for Service {
    async fn get(&self, request: Request<v1::UserReference>) -> Reply<v1::User> {
        self.find(&Peer::of(&request), Some(request.into_inner())).await?.reply().await
    }

    async fn set_secret(&self, request: Request<v1::UserSecretRequest>) -> Reply<v1::User> {
        let (peer, request) = (Peer::of(&request), request.into_inner());
        let (user, value) = (self.find(&peer, request.user).await?, request.value.map(Secret::new));
        user.runs.set_user_secret(&user.name, &request.name, value).await.map_err(refusal)?;
        user.reply().await
    }

    async fn revoke_approval(&self, request: Request<v1::UserApprovalRequest>) -> Reply<v1::User> {
        let (peer, request) = (Peer::of(&request), request.into_inner());
        let user = self.find(&peer, request.user).await?;
        if !user.runs.revoke_user_approval(&user.name, &request.category).await.map_err(refusal)? {
            return Err(Status::not_found(
                "that category is not listed; see `hermesctl users show`",
            ));
        }
        user.reply().await
    }
}

struct User {
    runs: UserRuns,
    name: Principal,
}

impl Service {
    async fn find(&self, peer: &Peer, user: Option<v1::UserReference>) -> Result<User, Status> {
        let v1::UserReference { profile, name } = user.unwrap_or_default();
        let name = parse_user(&name).map_err(refusal)?;
        if name.is_owner() {
            return Err(Status::invalid_argument(
                "the owner's secrets and approvals are settings; see `hermesctl config`",
            ));
        }
        let runs = lookup::user_runs(&self.0, peer, &profile).await?;
        runs.keyring().map_err(refusal)?;
        Ok(User { runs, name })
    }
}

impl User {
    fn approvals(&self) -> Result<SharedApprovals<'_>, Status> {
        let approvals = self.runs.agent().shared_approvals(&self.name);
        approvals.ok_or_else(|| Status::internal("the user's approvals are not in the store"))
    }

    async fn reply(&self) -> Reply<v1::User> {
        let Self { runs, name } = self;
        let mut keys = runs.keyring().map_err(refusal)?.list().await.map_err(refusal)?;
        keys.retain(|key| key.user == *name && KeyState::of(key) == KeyState::Active);
        Ok(Response::new(v1::User {
            name: name.to_string(),
            workspace: runs.snapshot().workspace_of(name).display().to_string(),
            keys: keys.iter().map(|key| key.name.clone()).collect(),
            secrets: runs.user_secret_names(name).await.map_err(refusal)?,
            approvals: self.approvals()?.list().await.map_err(refusal)?.into_iter().collect(),
        }))
    }
}
