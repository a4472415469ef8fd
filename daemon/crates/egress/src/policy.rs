//! What the settings say about a destination, before any lookup.

use std::sync::Arc;

use hermes_config::hosts::{HostRule, Ports};
use hermes_config::keys::walls::{self, NetworkMode};
use hermes_config::keys::{hosts, web};
use hermes_config::{Live, Snapshot};
use hermes_secret::Secret;
use parking_lot::Mutex;

use crate::Destination;
use crate::destination::is_loopback;

/// A granted variable whose value may go only to `hosts`.
#[derive(Clone)]
pub struct Binding {
    pub name: String,
    pub value: Secret,
    pub hosts: Vec<HostRule>,
    /// Only the operator's own entries open a private address.
    pub is_from_skill: bool,
}

/// Where commands run. The proxy gives them no private address that they would lack without it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    ThisMachine,
    /// It shares the machine's networks, but not its loopback.
    Container,
    /// The cluster's policies decide what is private to it, and the proxy cannot know them.
    Cluster,
}

impl Binding {
    pub(crate) fn covers(&self, to: &Destination) -> bool {
        self.hosts.iter().any(|rule| to.is_covered_by(rule))
    }

    /// Plain HTTP carries the value only where the operator can have meant that.
    pub(crate) fn allows_cleartext(&self, to: &Destination, is_private: bool) -> bool {
        self.hosts
            .iter()
            .filter(|rule| to.is_covered_by(rule))
            .any(|rule| rule.ports == Ports::One(80) || (is_private && rule.ports != Ports::Web))
    }
}

type Bindings = dyn Fn(&Snapshot) -> Vec<Binding> + Send + Sync;

/// Where a run's policy comes from. The newest settings apply to each connection and request.
pub struct Rules {
    pub(crate) live: Live,
    is_tenant: bool,
    site: Site,
    bindings: Box<Bindings>,
    newest: Mutex<Option<Arc<Policy>>>,
}

impl Rules {
    pub fn new(live: Live) -> Self {
        let (bindings, newest) = (Box::new(|_: &Snapshot| Vec::new()), Mutex::default());
        Self { live, is_tenant: false, site: Site::ThisMachine, bindings, newest }
    }

    /// Another principal reaches a private address only if the operator has named it.
    pub fn for_tenant(self, is_tenant: bool) -> Self {
        Self { is_tenant, ..self }
    }

    pub fn for_commands_in(self, site: Site) -> Self {
        Self { site, ..self }
    }

    pub fn with_bindings(
        self,
        bindings: impl Fn(&Snapshot) -> Vec<Binding> + Send + Sync + 'static,
    ) -> Self {
        Self { bindings: Box::new(bindings), ..self }
    }

    pub(crate) fn policy(&self) -> Arc<Policy> {
        let (snapshot, mut newest) = (self.live.now(), self.newest.lock());
        if let Some(known) = newest.as_ref().filter(|it| Arc::ptr_eq(&it.snapshot, &snapshot)) {
            return known.clone();
        }
        let bindings = (self.bindings)(&snapshot);
        let mut rules = snapshot.get(&hosts::ALLOWED_HOSTS);
        let operators = bindings.iter().filter(|binding| !binding.is_from_skill);
        rules.extend(operators.flat_map(|binding| binding.hosts.iter().cloned()));
        let mode = snapshot.get(&walls::NETWORK).unwrap_or(NetworkMode::None);
        let Self { is_tenant, site, .. } = *self;
        let policy = Policy { snapshot, mode, is_tenant, site, rules, bindings };
        newest.insert(Arc::new(policy)).clone()
    }
}

pub(crate) struct Policy {
    pub snapshot: Arc<Snapshot>,
    pub mode: NetworkMode,
    pub is_tenant: bool,
    site: Site,
    /// The operator's.
    rules: Vec<HostRule>,
    pub bindings: Vec<Binding>,
}

/// Who connects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Client {
    Command,
    WebTool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Listing {
    Unlisted,
    /// By a wildcard, or by a skill.
    Loose,
    Exact,
}

/// The addresses that a destination may turn out to have. Link-local ones are never among them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Extent {
    Public,
    PrivateNetworks,
    /// The daemon's own loopback too.
    ThisMachine,
}

impl Policy {
    /// Whether the session has a network of its own.
    pub fn is_walled(&self) -> bool {
        self.mode != NetworkMode::Host || self.is_tenant
    }

    pub fn listing(&self, to: &Destination) -> Listing {
        let covering = self.rules.iter().filter(|rule| to.is_covered_by(rule));
        let listing =
            covering.map(|rule| if rule.is_wildcard { Listing::Loose } else { Listing::Exact });
        let listing = listing.max().or_else(|| self.is_bound(to).then_some(Listing::Loose));
        listing.filter(|_| self.mode != NetworkMode::None).unwrap_or(Listing::Unlisted)
    }

    /// `None` if the destination is closed.
    pub fn extent(&self, listing: Listing, client: Client) -> Option<Extent> {
        let heeds_list = self.is_walled() || client == Client::Command;
        Some(match (self.mode, listing) {
            (NetworkMode::None, _) | (NetworkMode::Allowlist, Listing::Unlisted) => return None,
            (_, Listing::Exact) if heeds_list => Extent::ThisMachine,
            (NetworkMode::Allowlist, _) => Extent::Public,
            _ if self.is_tenant => Extent::Public,
            _ => match client {
                Client::Command => match self.site {
                    Site::ThisMachine => Extent::ThisMachine,
                    Site::Container => Extent::PrivateNetworks,
                    Site::Cluster => Extent::Public,
                },
                Client::WebTool if self.snapshot.get(&web::ALLOW_PRIVATE_URLS) => {
                    Extent::ThisMachine
                }
                Client::WebTool => Extent::Public,
            },
        })
    }

    pub fn is_bound(&self, to: &Destination) -> bool {
        self.bindings.iter().any(|binding| binding.covers(to))
    }

    /// Whether a connection to loopback may be meant for the daemon's machine, or carry a secret.
    pub fn concerns_loopback(&self) -> bool {
        let mut bound = self.bindings.iter().flat_map(|binding| &binding.hosts);
        self.mode == NetworkMode::Audit
            || self.loopback_rules().next().is_some()
            || bound.any(|rule| is_loopback(&rule.host))
    }

    /// The entries that name the daemon's own loopback, those of secrets first.
    pub fn loopback_rules(&self) -> impl Iterator<Item = &HostRule> {
        let rules = self.rules.iter().rev().filter(|_| self.mode != NetworkMode::None);
        rules.filter(|rule| !rule.is_wildcard && is_loopback(&rule.host))
    }
}

#[cfg(test)]
mod tests {
    use super::Client::{Command, WebTool};
    use super::Extent::{PrivateNetworks, Public, ThisMachine};
    use super::*;

    fn rules(mode: &str, more: &str) -> Rules {
        let yaml = format!(
            "terminal: {{network: {mode}, allowed_hosts: [named.test, '*.wild.test']}}\n{more}"
        );
        let snapshot = Snapshot::from_text("/nonexistent", &yaml, "", Default::default());
        Rules::new(Live::fixed(Arc::new(snapshot)))
    }

    #[test]
    fn each_mode_reaches_what_it_says() {
        let private = "security: {allow_private_urls: true}";
        let (all, public) = (Some(ThisMachine), Some(Public));
        let remote = Some(PrivateNetworks);
        let cases = [
            (rules("none", private), Command, [None, None, None]),
            (rules("none", private), WebTool, [None, None, None]),
            (rules("misspelt", ""), Command, [None, None, None]),
            (rules("allowlist", ""), Command, [all, public, None]),
            (rules("allowlist", private), WebTool, [all, public, None]),
            (rules("audit", ""), Command, [all, all, all]),
            (rules("audit", ""), WebTool, [all, public, public]),
            (rules("audit", "").for_tenant(true), Command, [all, public, public]),
            (rules("host", ""), Command, [all, all, all]),
            (rules("host", ""), WebTool, [public, public, public]),
            (rules("host", private), WebTool, [all, all, all]),
            (rules("host", "").for_tenant(true), Command, [all, public, public]),
            (rules("host", private).for_tenant(true), WebTool, [all, public, public]),
            (rules("host", "").for_commands_in(Site::Container), Command, [all, remote, remote]),
            (rules("host", "").for_commands_in(Site::Cluster), Command, [all, public, public]),
            (rules("audit", "").for_commands_in(Site::Cluster), Command, [all, public, public]),
        ];
        for (number, (rules, client, expected)) in cases.into_iter().enumerate() {
            let policy = rules.policy();
            let found = ["named.test", "a.wild.test", "other.test"].map(|host| {
                policy.extent(policy.listing(&Destination::new(host, 443).unwrap()), client)
            });
            assert_eq!(found, expected, "case {number}");
        }
    }

    #[test]
    fn a_secret_goes_unencrypted_only_to_a_named_private_port_or_to_port_80_by_name() {
        for (entry, port, is_private, expected) in [
            ("a.test", 80, false, false),
            ("a.test", 80, true, false),
            ("a.test:80", 80, false, true),
            ("a.test:8443", 8443, false, false),
            ("a.test:*", 80, false, false),
            ("a.test:8080", 8080, true, true),
        ] {
            let hosts = vec![entry.parse().unwrap()];
            let binding = Binding {
                name: "A".into(),
                value: Secret::new("made-up"),
                hosts,
                is_from_skill: false,
            };
            let to = Destination::new("a.test", port).unwrap();
            assert_eq!(binding.allows_cleartext(&to, is_private), expected, "{entry}");
        }
    }
}
