//! What Open WebUI needs beyond OpenAI's API.

pub mod approval;
pub mod status;
pub mod task;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use hermes_config::keys::api::{self, ChatApprovals};
use hermes_core::Scope;
use http::HeaderMap;
use serde::Deserialize;

use super::extract::Caller;

const USER_ID: &str = "X-OpenWebUI-User-Id";
const USER_ROLE: &str = "X-OpenWebUI-User-Role";
const USER_TOKEN: &str = "X-OpenWebUI-User-Jwt";

/// Open WebUI shows who it is only when it forwards its users.
pub fn is_sender(headers: &HeaderMap) -> bool {
    headers.contains_key(USER_ID) || headers.contains_key(USER_TOKEN)
}

/// Whether a flagged command is put to this request's user in the chat.
pub fn may_approve(caller: &Caller, headers: &HeaderMap) -> bool {
    let is_chosen =
        || match caller.snapshot.get(&api::CHAT_APPROVALS).unwrap_or(ChatApprovals::Nobody) {
            // With API_SERVER_KEY, everyone with a login would be approving for the owner's shell.
            ChatApprovals::Keys => caller.identity.is_restricted(),
            ChatApprovals::Admins => role(headers).as_deref() == Some("admin"),
            ChatApprovals::Everyone => true,
            ChatApprovals::Nobody => false,
        };
    is_sender(headers) && caller.identity.has(Scope::Approve) && is_chosen()
}

/// The gate checks the token's signature only for a key that forwards users. Any other key's holder
/// is believed, as they could answer through the run's own route anyway.
fn role(headers: &HeaderMap) -> Option<String> {
    #[derive(Deserialize)]
    struct Claims {
        role: String,
    }
    let Some(token) = headers.get(USER_TOKEN) else {
        return Some(headers.get(USER_ROLE)?.to_str().ok()?.to_owned());
    };
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.to_str().ok()?.split('.').nth(1)?).ok()?;
    Some(serde_json::from_slice::<Claims>(&claims).ok()?.role)
}
