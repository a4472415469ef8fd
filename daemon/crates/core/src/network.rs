//! What the network wall reports of a run.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A run reports each of these once.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NetworkEvent {
    /// As a URL spells it, so an IPv6 address is in brackets.
    pub host: String,
    pub port: u16,
    #[serde(flatten)]
    pub outcome: NetworkOutcome,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum NetworkOutcome {
    Refused {
        reason: NetworkRefusal,
    },
    /// Allowed under `audit`, where `allowlist` would have refused it.
    Audited,
    /// A request carried the real value of the variable `name`.
    SecretSent {
        name: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NetworkRefusal {
    /// `terminal.network` is `none`.
    NoNetwork,
    Unlisted,
    /// A person was asked, and did not approve.
    Denied,
    Private,
    /// Nothing listens there inside the session, and the machine's own port is not listed.
    Loopback,
    LinkLocal,
    /// The `Host` header or the TLS server name is not that of the connection.
    OtherName,
    /// A secret would have gone out unencrypted.
    Cleartext,
}

impl NetworkEvent {
    /// Its name in the API.
    pub fn name(&self) -> &'static str {
        match self.outcome {
            NetworkOutcome::Refused { .. } => "network.refused",
            NetworkOutcome::Audited => "network.audited",
            NetworkOutcome::SecretSent { .. } => "network.secret_sent",
        }
    }
}

impl fmt::Display for NetworkEvent {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, outcome } = self;
        match outcome {
            NetworkOutcome::Refused { reason } => write!(out, "refused {host}:{port}: {reason}"),
            NetworkOutcome::Audited => {
                write!(out, "allowed {host}:{port}, which is not in terminal.allowed_hosts")
            }
            NetworkOutcome::SecretSent { name } => write!(out, "sent {name} to {host}:{port}"),
        }
    }
}

impl fmt::Display for NetworkRefusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::NoNetwork => "terminal.network is `none`",
            Self::Unlisted => "it is not in terminal.allowed_hosts",
            Self::Denied => "it is not in terminal.allowed_hosts, and was not approved",
            Self::Private => {
                "it is a private address, and no entry of terminal.allowed_hosts names it exactly"
            }
            Self::Loopback => {
                "nothing listens there inside the session, and the machine's own port is not in \
                 terminal.allowed_hosts"
            }
            Self::LinkLocal => {
                "it is a link-local or cloud metadata address, which is never allowed"
            }
            Self::OtherName => "the request's Host or TLS server name is that of another host",
            Self::Cleartext => "the request holds a secret and is not encrypted; use https",
        })
    }
}
