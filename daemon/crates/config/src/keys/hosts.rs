//! The hosts that a session may reach, and those that its secrets may go to.

use serde_json::Value;

use super::spec::MAX_REPORTED_ENTRIES;
use super::{BadField, Kind, Named, Setting};
use crate::hosts::HostRule;

keys! {
    /// The hosts that `terminal.network: allowlist` allows, such as `pypi.org`, `*.example.com`,
    /// `git.internal:8443` or `preset:npm`. With no port, an entry allows 80 and 443.
    ALLOWED_HOSTS: Vec<HostRule> = "terminal.allowed_hosts" => [], commas(), strict();
    /// The hosts of each granted variable. Commands get a placeholder, and only requests to those
    /// hosts carry the real value.
    SECRET_HOSTS: Named<Vec<HostRule>> = "terminal.secret_hosts" => {}, strict();
}

impl Setting for Vec<HostRule> {
    const KIND: Kind = Kind::TextList;

    fn from_value(value: &Value) -> Self {
        let entries = Vec::<String>::from_value(value);
        entries.iter().flat_map(|entry| HostRule::expand(entry).unwrap_or_default()).collect()
    }

    fn bad_fields(value: &Value) -> Vec<BadField> {
        let bad =
            Vec::<String>::from_value(value).into_iter().enumerate().filter_map(|(at, it)| {
                let cause = HostRule::expand(&it).err()?.to_string();
                Some(BadField { steps: vec![at.to_string()], cause })
            });
        bad.take(MAX_REPORTED_ENTRIES).collect()
    }
}

impl Setting for Named<Vec<HostRule>> {
    const KIND: Kind = Kind::Map;
    const ENTRIES: Option<Kind> = Some(Kind::TextList);

    /// A variable with no usable host stays bound, so that its value is never handed out instead.
    fn from_value(value: &Value) -> Self {
        let entries = value.as_object().into_iter().flatten();
        entries.map(|(name, hosts)| (name.clone(), Vec::from_value(hosts))).collect()
    }

    fn bad_fields(value: &Value) -> Vec<BadField> {
        let bad = value.as_object().into_iter().flatten().flat_map(|(name, hosts)| {
            Vec::<HostRule>::bad_fields(hosts).into_iter().map(|mut bad| {
                bad.steps.insert(0, name.clone());
                bad
            })
        });
        bad.take(MAX_REPORTED_ENTRIES).collect()
    }
}
