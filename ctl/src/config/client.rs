//! The connection that the `config`, `env` and `profile` commands share.

use hermes_proto::MAX_MESSAGE_BYTES;
use hermes_proto::v1::ConfigScope;
use hermes_proto::v1::config_client::ConfigClient;

use crate::connect::{Channel, Start};
use crate::context::Context;

/// The `Config` service, with the profile and caller that every request carries.
pub struct Client {
    pub rpc: ConfigClient<Channel>,
    pub(super) scope: ConfigScope,
}

impl Client {
    pub async fn connect(cx: &Context) -> anyhow::Result<Self> {
        let connection = cx.connect(Start::OnDemand).await?;
        let scope = ConfigScope { profile: cx.profile(), caller: connection.caller() };
        Ok(Self {
            rpc: ConfigClient::new(connection.channel).max_decoding_message_size(MAX_MESSAGE_BYTES),
            scope,
        })
    }

    pub fn scope(&self) -> ConfigScope {
        self.scope.clone()
    }
}
