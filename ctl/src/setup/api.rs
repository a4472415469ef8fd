//! Turning on the HTTP API.

use std::time::Duration;

use anyhow::anyhow;
use hermes_proto::v1::StatusRequest;
use hermes_proto::v1::control_client::ControlClient;
use tokio::time::{Instant, sleep};

use super::Settings;
use crate::connect::Connection;
use crate::context::Context;
use crate::output;

const KEY_VARIABLE: &str = "API_SERVER_KEY";

/// How long a service gets to follow the new settings.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(serde::Serialize)]
pub struct Server {
    /// Absent while nothing listens.
    pub url: Option<String>,
    /// Absent if it had a key already.
    pub key: Option<String>,
}

pub async fn is_on(settings: &mut Settings) -> anyhow::Result<bool> {
    Ok(settings.get(KEY_VARIABLE).await?.is_some())
}

pub async fn turn_on(
    settings: &mut Settings,
    port: Option<u16>,
    connection: &Connection,
    cx: &Context,
) -> anyhow::Result<Server> {
    // A key alone opens the listener, so the port comes first.
    if let Some(port) = port {
        settings.set("API_SERVER_PORT", &port.to_string()).await?;
    }
    let mut key = None;
    if !is_on(settings).await? {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(|cause| anyhow!("cannot generate a key: {cause}"))?;
        settings.set(KEY_VARIABLE, key.insert(hex::encode(bytes))).await?;
    }
    settings.set("API_SERVER_ENABLED", "true").await?;
    let url =
        if connection.daemon.on_demand { None } else { listening_at(port, connection, cx).await? };
    Ok(Server { url, key })
}

async fn listening_at(
    port: Option<u16>,
    connection: &Connection,
    cx: &Context,
) -> anyhow::Result<Option<String>> {
    let mut client = ControlClient::new(connection.channel.clone());
    let deadline = Instant::now() + PATIENCE;
    loop {
        let status = client.status(StatusRequest { profile: cx.profile() }).await?.into_inner();
        let listener = status
            .listeners
            .into_iter()
            .find(|it| it.profile == status.profile)
            .unwrap_or_default();
        let is_new = |url: &String| port.is_none_or(|port| url.contains(&format!(":{port}")));
        if listener.url.as_ref().is_some_and(is_new) {
            return Ok(listener.url);
        }
        if Instant::now() >= deadline {
            output::warning(
                listener
                    .problem
                    .as_deref()
                    .unwrap_or("the HTTP API is not listening; see `hermesctl status`"),
            );
            return Ok(listener.url);
        }
        sleep(Duration::from_millis(50)).await;
    }
}
