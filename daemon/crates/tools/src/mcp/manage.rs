//! What an operator does with one server: test it, log in, and forget the login.

use std::sync::Arc;

use hermes_config::keys;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::time::timeout;
use url::Url;

use super::client::RequestError;
use super::oauth::{LoginFiles, McpLogin, namesake};
use super::server::State;
use super::settings::{Settings, Transport};
use super::{Mcp, McpState, McpStatus};

#[derive(Debug, thiserror::Error)]
pub enum McpError {
    #[error("there is no MCP server named {0:?}; `hermesctl mcp list` shows them")]
    Unknown(String),
    #[error("{0}")]
    Failed(String),
}

impl Mcp {
    /// Its status once it has answered a ping, or has failed to. One that is down is tried again.
    pub async fn test(self: &Arc<Self>, name: &str) -> Result<McpStatus, McpError> {
        let mut failure = None;
        if let Some(server) = self.server(name) {
            let limit = server.settings.connect_timeout;
            let was_connecting = !server.state.borrow().has_tried();
            let first = async { server.state.subscribe().wait_for(State::has_tried).await.is_ok() };
            server.stop.run_until_cancelled(first).await;
            if !was_connecting || server.state.borrow().client().is_some() {
                let ping = timeout(limit, server.request("ping", json!({}), &server.stop)).await;
                // A server that knows no `ping` has answered all the same.
                let error = ping.unwrap_or(Err(RequestError::TimedOut(limit))).err();
                failure = error.filter(|error| !matches!(error, RequestError::Refused(_)));
            }
        }
        let status = self.status().into_iter().find(|status| status.name == name);
        let mut status = status.ok_or_else(|| McpError::Unknown(name.to_owned()))?;
        if let Some(failure) = failure.filter(|_| status.error.is_none()) {
            let error = self.profile.snapshot().masker().mask(&failure.to_string()).into_owned();
            (status.state, status.error) = (McpState::Failed, Some(error));
        }
        Ok(status)
    }

    /// Also returns the listener that the browser will be sent back to.
    pub async fn begin_login(&self, name: &str) -> Result<(McpLogin, TcpListener), McpError> {
        let snapshot = self.profile.snapshot();
        let entry = snapshot.get(&keys::mcp::SERVERS).swap_remove(name);
        let entry = entry.ok_or_else(|| McpError::Unknown(name.to_owned()))?;
        let begin = async {
            let settings = Settings::new(&entry, &snapshot)?.ok_or("it is disabled")?;
            let Transport::Http { url, oauth: Some(oauth), .. } = &settings.transport else {
                return Err(format!(
                    "its entry needs a `url` and `auth: oauth`; run `hermesctl config set mcp_servers.{name}.auth oauth`"
                ));
            };
            if let Some(other) = namesake(&snapshot, name) {
                return Err(format!("it would share its login's files with {other}; rename one"));
            }
            let url = Url::parse(url.expose()).map_err(|error| error.to_string())?;
            McpLogin::begin(name, &url, oauth, &snapshot).await
        };
        begin.await.map_err(|cause| self.failed(format!("cannot log in to {name}: {cause}")))
    }

    /// `address` is where the browser was sent. The server is then connected anew.
    pub async fn finish_login(
        self: &Arc<Self>,
        name: &str,
        login: McpLogin,
        address: &str,
    ) -> Result<(), McpError> {
        login.finish(address).await.map_err(|cause| self.failed(cause))?;
        if let Some(client) = self.server(name).and_then(|server| server.state.borrow().client()) {
            client.disconnect();
        }
        Ok(())
    }

    /// Deletes the stored login, also of a server that is no longer set. False if there was none.
    pub async fn forget_login(&self, name: &str) -> Result<bool, McpError> {
        let snapshot = self.profile.snapshot();
        if namesake(&snapshot, name).is_some() {
            return Ok(false);
        }
        let files = LoginFiles::new(&snapshot, name);
        let removed = async { tokio::task::spawn_blocking(move || files.remove()).await? };
        removed.await.map_err(|error: std::io::Error| {
            self.failed(format!("the login to {name} could not be deleted: {error}"))
        })
    }

    fn failed(&self, text: String) -> McpError {
        let masked = self.profile.snapshot().masker().mask(&text).into_owned();
        McpError::Failed(crate::text::one_line(&masked, 2 * super::session::MAX_ERROR_CHARS))
    }
}
