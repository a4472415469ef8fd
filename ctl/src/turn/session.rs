//! Which session `--resume` and `--continue` mean.

use std::path::Path;

use anyhow::Context as _;
use hermes_proto::v1::sessions_client::SessionsClient;
use hermes_proto::v1::{Session, SessionCreateRequest, SessionListRequest, SessionReference};
use tonic::transport::Channel;
use tonic::{Code, Status};

use super::{AgentFlags, input};

/// How many recent sessions `latest` looks through for one of this directory.
const RECENT: u32 = 50;

pub struct Finder {
    client: SessionsClient<Channel>,
    profile: String,
    source: String,
}

impl Finder {
    pub fn new(channel: Channel, profile: String, source: Option<&str>) -> Self {
        let source = source.unwrap_or("cli").to_owned();
        Self { client: SessionsClient::new(channel), profile, source }
    }

    /// The session that the flags name, if they name one.
    pub async fn find(
        &mut self,
        flags: &AgentFlags,
        create: bool,
    ) -> anyhow::Result<Option<Session>> {
        let session = match (flags.resume.as_deref(), flags.continue_session.as_deref()) {
            (None, None) => return Ok(None),
            (Some("latest"), _) => self.latest(Some(&input::directory(None)?)).await?,
            (Some(name), _) => self.get(name).await?,
            (None, Some("")) => self.latest(None).await?,
            (None, Some(name)) => match self.get(name).await {
                Err(status) if create && status.code() == Code::NotFound => {
                    self.create(name).await?
                }
                found => found?,
            },
        };
        Ok(Some(session))
    }

    pub async fn get(&mut self, name: &str) -> Result<Session, Status> {
        let request = SessionReference { profile: self.profile.clone(), name: name.to_owned() };
        Ok(self.client.get(request).await?.into_inner())
    }

    async fn create(&mut self, title: &str) -> Result<Session, Status> {
        let request = SessionCreateRequest {
            profile: self.profile.clone(),
            title: Some(title.to_owned()),
            source: Some(self.source.clone()),
        };
        match self.client.create(request).await {
            Ok(created) => Ok(created.into_inner()),
            // Another caller may have made it just now.
            Err(refusal) => self.get(title).await.map_err(|_| refusal),
        }
    }

    /// The newest session, or the newest that is at or below `directory`.
    async fn latest(&mut self, directory: Option<&str>) -> anyhow::Result<Session> {
        let request = SessionListRequest {
            profile: self.profile.clone(),
            limit: RECENT,
            offset: 0,
            source: Some(self.source.clone()),
        };
        let mut found = None;
        for listed in self.client.list(request).await?.into_inner().sessions {
            let session = self.get(&listed.id).await?;
            let is_here =
                |wanted| session.cwd.as_ref().is_some_and(|cwd| Path::new(cwd).starts_with(wanted));
            if directory.is_none_or(is_here) {
                found = Some(session);
                break;
            }
        }
        let place = directory.map(|path| format!(" in {path}")).unwrap_or_default();
        found.with_context(|| {
            format!("there is no session to continue{place}; see `hermesctl sessions list`")
        })
    }
}
