//! Where a model's URL may lead: the rule that the web tools and the browser share.

mod address;
mod blocklist;
mod guard;
mod upstream;

pub(crate) use blocklist::Blocklist;
pub(crate) use guard::{Guard, NetError, parse_url};
pub(crate) use upstream::Upstream;
