//! `NO_PROXY` as curl reads it, plus `host:port` and `*.domain`.

#[cfg(test)]
mod fuzz;

use std::net::IpAddr;

use hermes_config::Snapshot;
use ipnet::IpNet;

/// The hosts that are reached without the operator's proxy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NoProxy(String);

impl NoProxy {
    pub fn new(snapshot: &Snapshot) -> Self {
        let mut lists = ["no_proxy", "NO_PROXY"].into_iter().filter_map(|name| snapshot.var(name));
        Self(lists.find(|list| !list.trim().is_empty()).unwrap_or_default().to_ascii_lowercase())
    }

    /// `host` is a name or an address, with or without brackets.
    pub fn covers(&self, host: &str, port: u16) -> bool {
        self.has_entry(host, Some(port))
    }

    pub fn covers_every_port(&self, host: &str) -> bool {
        self.has_entry(host, None)
    }

    fn has_entry(&self, host: &str, port: Option<u16>) -> bool {
        let host = host.trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase();
        let entries = self.0.split(|c: char| c == ',' || c.is_whitespace());
        entries.map(split_port).any(|(pattern, only_port)| {
            (only_port.is_none() || only_port == port) && matches(pattern, &host)
        })
    }
}

fn split_port(entry: &str) -> (&str, Option<u16>) {
    // The colons of an IPv6 address are its own, unless it is in brackets.
    let split =
        entry.rsplit_once(':').filter(|(host, _)| !host.contains(':') || host.ends_with(']'));
    let split = split.and_then(|(host, port)| Some((host, Some(port.parse().ok()?))));
    let (host, port) = split.unwrap_or((entry, None));
    (host.trim_matches(['[', ']']), port)
}

fn matches(pattern: &str, host: &str) -> bool {
    if pattern == "*" {
        return true;
    }
    if let Ok(address) = host.parse::<IpAddr>() {
        return pattern.parse() == Ok(address)
            || pattern.parse::<IpNet>().is_ok_and(|network| network.contains(&address));
    }
    let only_below = pattern.strip_prefix("*.");
    let domain = only_below.unwrap_or(pattern).trim_matches('.');
    let within = |rest: &str| rest.ends_with('.') || (rest.is_empty() && only_below.is_none());
    !domain.is_empty() && host.strip_suffix(domain).is_some_and(within)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_covers_its_hosts_and_no_others() {
        for (list, covered, not_covered) in [
            ("*", "10.0.0.1 [::1] a.test", ""),
            ("a.test, .b.test c.test.", "A.test x.a.test b.test c.test a.test.", "xa.test test"),
            ("*.a.test", "x.a.test x.y.a.test", "a.test xa.test"),
            ("a.test:80,b.test:81,10.0.0.1:80,[::1]:80", "x.a.test 10.0.0.1 ::1", "b.test"),
            ("10.0.0.0/8,fd00::/8,::1", "10.9.9.9 [fd00::1] [0:0::1]", "11.0.0.1 ::2 ten.test"),
            ("0.0.1,,.,[::1]:81", "", "10.0.0.1 a.test ::1"),
        ] {
            let covers = |host| NoProxy(list.into()).covers(host, 80);
            assert!(covered.split_whitespace().all(covers), "{list}");
            assert!(!not_covered.split_whitespace().any(covers), "{list}");
        }
    }
}
