//! Why a connection was not made, in words for the model.

use std::io;

use hermes_core::NetworkRefusal;

use crate::{BlocklistError, Destination};

#[derive(Debug, thiserror::Error)]
pub enum NetError {
    #[error("that is not a URL: {0}")]
    Malformed(#[from] url::ParseError),
    #[error("refused: only http and https URLs can be opened, not {0}:")]
    Scheme(String),
    #[error(
        "refused: {0} is a private address. The operator can allow those with \
         security.allow_private_urls"
    )]
    Private(String),
    #[error("refused: {0} is a link-local or cloud metadata address, which is never allowed")]
    Metadata(String),
    #[error("refused {to}: {reason}.{}", advice(to, *reason))]
    Wall { to: Destination, reason: NetworkRefusal },
    #[error(transparent)]
    Blocklist(#[from] BlocklistError),
    #[error("cannot find the host {host}: {source}")]
    Lookup { host: String, source: io::Error },
    #[error("cannot connect to {host}: {source}")]
    Connect { host: String, source: io::Error },
    #[error("{0} is not an http:// proxy URL; correct or unset it")]
    Proxy(&'static str),
    #[error("the value of {0} cannot stand in a header; the operator must correct it")]
    UnusableSecret(String),
    #[error("the reply of {0} was withheld, as its encoding cannot be searched for secrets")]
    Unsearchable(Destination),
}

fn advice(to: &Destination, reason: NetworkRefusal) -> String {
    match reason {
        NetworkRefusal::Unlisted | NetworkRefusal::Private => format!(
            " Do not try another way to it. The operator can allow it with \
             `hermesctl config set --append terminal.allowed_hosts {}`",
            to.entry()
        ),
        NetworkRefusal::Denied | NetworkRefusal::NoNetwork => {
            " Do not try another way to it".into()
        }
        _ => String::new(),
    }
}
