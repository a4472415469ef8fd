//! Secrets that come from outside the home: the `secrets:` block and systemd's credentials.

mod credentials;
mod programs;

use std::collections::BTreeMap;

use hermes_secret::Secret;

pub(crate) use credentials::credentials;
use programs::Program;

use crate::keys::secrets as key;
use crate::layers::{Fetched, FetchedSecret, Rank};
use crate::{DEFAULT_PROFILE, Finding, Snapshot, dotenv};

/// What the `secrets:` block asks for. The sources run again when this changes.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Sources {
    programs: Vec<Program>,
    preserved: Vec<String>,
    /// `_WORK` in the profile `work`.
    profile_suffix: Option<String>,
}

impl Sources {
    pub fn of(snapshot: &Snapshot) -> Self {
        let mut programs = Program::enabled(snapshot);
        if programs.is_empty() {
            return Self::default();
        }
        let order = snapshot.get(&key::SOURCES);
        let rank = |name| order.iter().position(|listed| listed == name).unwrap_or(order.len());
        // A source that names its variables is more deliberate than one that supplies all it has.
        programs.sort_by_key(|program| (!program.is_mapped(), rank(program.name())));
        let aliased = snapshot.get(&key::PROFILE_ALIAS) && snapshot.profile() != DEFAULT_PROFILE;
        let suffix = format!("_{}", snapshot.profile().to_ascii_uppercase().replace('-', "_"));
        Self {
            programs,
            preserved: snapshot.get(&key::PRESERVE_EXISTING),
            profile_suffix: aliased.then_some(suffix),
        }
    }

    /// Asks each source in turn. One that fails keeps what it supplied before.
    pub async fn fetch(&self, snapshot: &Snapshot) -> Fetched {
        let tokens =
            [&key::BITWARDEN_TOKEN_ENV, &key::ONEPASSWORD_TOKEN_ENV].map(|key| snapshot.get(key));
        let mut fetched = Fetched::default();
        let mut suppliers = BTreeMap::new();
        for program in &self.programs {
            let supplier = program.label();
            let mut values = BTreeMap::new();
            if let Err(cause) = program.run(snapshot, &mut values).await {
                let cause = snapshot
                    .masker()
                    .with(values.values().map(Secret::expose))
                    .mask(&cause)
                    .into_owned();
                fetched.findings.push(Finding::error(format!("{supplier} failed: {cause}")));
                for old in
                    snapshot.layers.fetched.secrets.iter().filter(|old| old.supplier == supplier)
                {
                    values.entry(old.name.clone()).or_insert_with(|| old.value.clone());
                }
            }
            self.add_aliases(&mut values);
            for (name, value) in
                values.into_iter().filter(|(_, value)| !value.expose().trim().is_empty())
            {
                let skipped = if !dotenv::is_name(&name) || value.expose().contains('\0') {
                    "it cannot be a variable".to_owned()
                } else if tokens.contains(&name) || dotenv::is_loader_name(&name) {
                    "no source may set it".to_owned()
                } else if let Some(first) = suppliers.get(&name) {
                    format!("{first} supplied it first")
                } else {
                    let rank = match program.overrides {
                        _ if self.preserved.contains(&name) => Rank::Yields,
                        true => Rank::Overrides,
                        false => Rank::FillsGap,
                    };
                    suppliers.insert(name.clone(), supplier);
                    fetched.secrets.push(FetchedSecret { name, value, supplier, rank });
                    continue;
                };
                fetched.findings.push(Finding::warning(format!(
                    "{supplier}: '{}' is skipped: {skipped}",
                    name.escape_debug()
                )));
            }
            let count = suppliers.values().filter(|name| **name == supplier).count();
            tracing::info!(profile = snapshot.profile(), "{supplier} supplied {count} secret(s)");
        }
        fetched
    }

    fn add_aliases(&self, values: &mut BTreeMap<String, Secret>) {
        let Some(suffix) = &self.profile_suffix else { return };
        let aliases = values.iter().filter_map(|(name, value)| {
            Some((name.strip_suffix(suffix)?.to_owned(), value.clone()))
        });
        let aliases: Vec<_> =
            aliases.filter(|(name, _)| hermes_secret::is_secret_name(name)).collect();
        values.extend(aliases);
    }
}
