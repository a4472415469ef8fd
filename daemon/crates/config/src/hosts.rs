//! The entries of `terminal.allowed_hosts` and `terminal.secret_hosts`.

use std::str::FromStr;

use url::Host;

const MAX_NAME_BYTES: usize = 253;
const PRESET_PREFIX: &str = "preset:";
/// The preset that holds all the others.
const ALL_PRESETS: &str = "registries";

/// The hosts that each ecosystem's tools download packages from.
const PRESETS: [(&str, &str); 9] = [
    (
        "apt",
        "deb.debian.org security.debian.org archive.ubuntu.com security.ubuntu.com ports.ubuntu.com",
    ),
    ("conda", "conda.anaconda.org repo.anaconda.com"),
    ("crates", "index.crates.io static.crates.io static.rust-lang.org"),
    ("go", "proxy.golang.org sum.golang.org"),
    (
        "maven",
        "repo.maven.apache.org repo1.maven.org plugins.gradle.org plugins-artifacts.gradle.org",
    ),
    ("npm", "registry.npmjs.org registry.yarnpkg.com"),
    ("nuget", "api.nuget.org"),
    ("pypi", "pypi.org files.pythonhosted.org"),
    ("rubygems", "rubygems.org index.rubygems.org"),
];

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum HostError {
    #[error(
        "it must be a host such as example.com, *.example.com, example.com:8443 or [::1]:*, with \
         no scheme or path"
    )]
    Malformed,
    #[error("its port must be a number from 1 to 65535, or *")]
    Port,
    #[error("there is no such preset; they are {}, and {ALL_PRESETS} for all", PRESETS.map(|it| it.0).join(", "))]
    Preset,
}

/// One entry, such as `*.example.com:8443`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostRule {
    pub host: Host,
    /// It stands for the names below `host`, and not for `host` itself.
    pub is_wildcard: bool,
    pub ports: Ports,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ports {
    /// 80 and 443, for an entry that names none.
    Web,
    One(u16),
    Any,
}

/// A name or an address in its one spelling. An IPv6 address may be in brackets.
pub fn parse_host(text: &str) -> Option<Host> {
    if let Ok(address) = text.parse() {
        return Some(Host::Ipv6(address));
    }
    let is_label = |label: &str| {
        !label.is_empty() && label.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
    };
    // Turning a name into Punycode takes more than linear time.
    let text = Some(text).filter(|text| text.len() <= 4 * MAX_NAME_BYTES)?;
    match Host::parse(text).ok()? {
        Host::Domain(name) => {
            let name = name.strip_suffix('.').unwrap_or(&name);
            (name.len() <= MAX_NAME_BYTES && name.split('.').all(is_label))
                .then(|| Host::Domain(name.to_owned()))
        }
        address => Some(address),
    }
}

/// Takes `:PORT` off. The colons of an IPv6 address are its own, unless it is in brackets.
pub fn split_port(text: &str) -> (&str, Option<&str>) {
    match text.rsplit_once(':') {
        Some((host, port)) if !host.contains(':') || host.ends_with(']') => (host, Some(port)),
        _ => (text, None),
    }
}

impl FromStr for HostRule {
    type Err = HostError;

    fn from_str(text: &str) -> Result<Self, HostError> {
        if text.contains('/') {
            return Err(HostError::Malformed);
        }
        let (host, port) = split_port(text.trim());
        let ports = match port {
            None => Ports::Web,
            Some("*") => Ports::Any,
            Some(port) => {
                Ports::One(port.parse().ok().filter(|&it| it > 0).ok_or(HostError::Port)?)
            }
        };
        let below = host.strip_prefix("*.");
        match parse_host(below.unwrap_or(host)) {
            Some(host) if below.is_none() || matches!(host, Host::Domain(_)) => {
                Ok(Self { host, is_wildcard: below.is_some(), ports })
            }
            _ => Err(HostError::Malformed),
        }
    }
}

impl HostRule {
    /// The rules of a preset, or else the one that `entry` spells.
    pub fn expand(entry: &str) -> Result<Vec<Self>, HostError> {
        let Some(asked) = entry.trim().strip_prefix(PRESET_PREFIX) else {
            return Ok(vec![entry.parse()?]);
        };
        let presets = PRESETS.iter().filter(|(name, _)| asked == *name || asked == ALL_PRESETS);
        let hosts: Vec<_> = presets.flat_map(|(_, hosts)| hosts.split(' ')).collect();
        if hosts.is_empty() {
            return Err(HostError::Preset);
        }
        hosts.into_iter().map(str::parse).collect()
    }

    /// `host` comes from [`parse_host`].
    pub fn covers(&self, host: &Host, port: u16) -> bool {
        let has_port = match self.ports {
            Ports::Web => port == 80 || port == 443,
            Ports::One(own) => port == own,
            Ports::Any => true,
        };
        has_port
            && match (&self.host, host) {
                (Host::Domain(own), Host::Domain(name)) if self.is_wildcard => {
                    name.strip_suffix(own).is_some_and(|rest| rest.ends_with('.'))
                }
                (own, host) => own == host,
            }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_covers_its_hosts_in_any_spelling_and_no_others() {
        for (entry, covered, others) in [
            ("Jam.test.", "jam.test:80 JAM.test.:443", "jam.test:22 a.jam.test:80 logjam.test:80"),
            ("*.jam.test", "a.jam.test:80 a.b.jam.test:443", "jam.test:80 logjam.test:80"),
            ("jam.test:8443", "jam.test:8443", "jam.test:443 jam.test.example:8443"),
            ("bücher.test:*", "xn--bcher-kva.test:1", "bucher.test:1"),
            ("10.0.0.1", "10.0.0.1:80 0xa.1:80 167772161:80", "10.0.0.10:80"),
            ("[fd00:0::1]:81", "[fd00::1]:81", "[fd00::1]:80 [fd00::2]:81"),
            ("fd00::1", "[fd00::1]:443", "[fd00::1]:1"),
            ("preset:pypi", "pypi.org:443", "registry.npmjs.org:443"),
            ("preset:registries", "pypi.org:443 registry.npmjs.org:443", "example.com:443"),
        ] {
            let rules = HostRule::expand(entry).unwrap();
            let covers = |text| {
                let (host, port) = split_port(text);
                let (host, port) = (parse_host(host).unwrap(), port.unwrap().parse().unwrap());
                rules.iter().any(|rule| rule.covers(&host, port))
            };
            assert!(covered.split(' ').all(covers) && !others.split(' ').any(covers), "{entry}");
        }
    }

    #[test]
    fn what_is_not_a_host_is_refused() {
        for entry in ["", "*", "a*.test", "*.*.test", "*.10.0.0.1", "https://a.test", "10.0.0.0/8"]
        {
            assert_eq!(HostRule::expand(entry), Err(HostError::Malformed), "{entry}");
        }
        for entry in ["a.test:0", "a.test:65536", "a.test:"] {
            assert_eq!(HostRule::expand(entry), Err(HostError::Port), "{entry}");
        }
        assert_eq!(HostRule::expand("preset:jam"), Err(HostError::Preset));
    }
}
