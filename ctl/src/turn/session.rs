//! Which session `--resume` and `--continue` mean.

use anyhow::Context as _;
use hermes_proto::v1::sessions_client::SessionsClient;
use hermes_proto::v1::{Session, SessionCreateRequest, SessionListRequest, SessionReference};
use tonic::transport::Channel;
use tonic::{Code, Status};

use super::{AgentFlags, input};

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

    /// The newest session, or the newest that was begun in `directory`.
    async fn latest(&mut self, directory: Option<&str>) -> anyhow::Result<Session> {
        let request = SessionListRequest {
            profile: self.profile.clone(),
            limit: 1,
            offset: 0,
            source: Some(self.source.clone()),
            workspace: directory.map(str::to_owned),
        };
        let newest =
            self.client.list(request).await?.into_inner().sessions.pop().with_context(|| {
                let place = directory.map(|path| format!(" in {path}")).unwrap_or_default();
                format!("there is no session to continue{place}; see `hermesctl sessions list`")
            })?;
        Ok(self.get(&newest.id).await?)
    }
}
