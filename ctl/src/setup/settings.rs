//! Reads and writes settings as `hermesctl config` does, printing only warnings.

use anyhow::Context as _;
use hermes_proto::v1::config_client::ConfigClient;
use hermes_proto::v1::{ConfigGetRequest, ConfigScope, ConfigSetRequest, ConfigUnsetRequest};
use tonic::{Code, Response, Status};

use crate::connect::Channel;
use crate::output;

pub struct Settings {
    client: ConfigClient<Channel>,
    scope: Option<ConfigScope>,
}

impl Settings {
    pub fn new(channel: Channel, profile: String) -> Self {
        Self {
            client: ConfigClient::new(channel),
            scope: Some(ConfigScope { profile, caller: None }),
        }
    }

    /// The value in force, masked if it is a secret.
    pub async fn get(&mut self, key: &str) -> anyhow::Result<Option<String>> {
        let request =
            ConfigGetRequest { scope: self.scope.clone(), key: key.to_owned(), reveal: false };
        let value = if_set(self.client.get(request).await)?;
        Ok(value.map(|value| value.text).filter(|text| !text.trim().is_empty()))
    }

    /// Whether a variable's value is from the environment that the daemon was started in.
    pub async fn is_inherited(&mut self, name: &str) -> anyhow::Result<bool> {
        let listed = self.client.environment(self.scope.clone().unwrap_or_default()).await?;
        Ok(listed.get_ref().variables.iter().any(|it| it.name == name && it.source == "inherited"))
    }

    pub async fn set(&mut self, key: &str, value: &str) -> anyhow::Result<()> {
        let request = ConfigSetRequest {
            scope: self.scope.clone(),
            key: key.to_owned(),
            value: value.to_owned(),
            ..ConfigSetRequest::default()
        };
        let change =
            self.client.set(request).await.with_context(|| format!("cannot save {key}"))?;
        change.into_inner().warnings.into_iter().for_each(output::warning);
        Ok(())
    }

    pub async fn unset(&mut self, key: &str) -> anyhow::Result<()> {
        let request =
            ConfigUnsetRequest { scope: self.scope.clone(), key: key.to_owned(), dry_run: false };
        if_set(self.client.unset(request).await).with_context(|| format!("cannot clear {key}"))?;
        Ok(())
    }
}

fn if_set<T>(reply: Result<Response<T>, Status>) -> Result<Option<T>, Status> {
    match reply {
        Err(status) if status.code() == Code::NotFound => Ok(None),
        reply => Ok(Some(reply?.into_inner())),
    }
}
