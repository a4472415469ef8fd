//! Lists of hosts that look like a wall, and are none.

use hermes_secret::is_secret_name;

use crate::keys::hosts::{ALLOWED_HOSTS, SECRET_HOSTS};
use crate::keys::terminal::GRANT_LISTS;
use crate::keys::walls::{NETWORK, NetworkMode};
use crate::{Finding, Snapshot, path};

impl Snapshot {
    pub(super) fn host_findings(&self) -> Vec<Finding> {
        let place = |key| self.yaml_candidates(&path::declared(key)).next().and_then(|it| it.place);
        let mut findings = Vec::new();
        if self.get(&NETWORK) == Ok(NetworkMode::Host) && !self.get(&ALLOWED_HOSTS).is_empty() {
            let message = "terminal.allowed_hosts limits nothing while terminal.network is `host`, \
                 and only opens private hosts to other users; set terminal.network to `allowlist`";
            findings.push(Finding::warning(message).at(place(ALLOWED_HOSTS.path())));
        }
        let bound = self.get(&SECRET_HOSTS);
        if bound.is_empty() {
            return findings;
        }
        for name in bound.keys().filter(|name| self.var(name).is_none_or(str::is_empty)) {
            let name = name.escape_debug();
            let message =
                format!("terminal.secret_hosts binds {name}, which is not set; check its spelling");
            findings.push(Finding::warning(message).at(place(SECRET_HOSTS.path())));
        }
        for name in GRANT_LISTS.iter().flat_map(|list| self.get(*list)) {
            let is_given = self.var(&name).is_some() && !self.is_infrastructure(&name);
            if is_given && is_secret_name(&name) && !bound.contains_key(&name) {
                let message = format!(
                    "{name} is granted and is not in terminal.secret_hosts, so commands hold its real value"
                );
                findings.push(Finding::note(message).at(place(SECRET_HOSTS.path())));
            }
        }
        findings
    }
}
