//! The keys that `credential_pools` lists for a provider.

use hermes_config::Snapshot;
use hermes_config::keys::model::{self as keys, PoolStrategy, is_variable_name};

use super::entry::slug;
use super::table::Provider;
use crate::keys::Key;

/// The provider that `id` means, as endpoints name it.
pub(super) fn canonical(id: &str) -> String {
    match slug(id) {
        id if id == "custom" || id.starts_with("custom:") => id,
        id => Provider::named(&id).map_or(format!("custom:{id}"), |known| known.name().into()),
    }
}

/// An item is a variable's name, or a key that `${NAME}` has filled in.
pub(super) fn key(snapshot: &Snapshot, id: &str, position: usize, item: &str) -> Option<Key> {
    match snapshot.var(item) {
        Some(value) => Key::new(value, item),
        None if is_variable_name(item) || item.contains("${") => None,
        None => Key::new(item, format!("key {} of credential_pools.{id}", position + 1)),
    }
}

pub(super) fn listed(snapshot: &Snapshot, name: &str) -> Vec<Key> {
    let pools = snapshot.get(&keys::CREDENTIAL_POOLS);
    let own = pools.iter().filter(|(id, _)| canonical(id) == name).flat_map(|(id, items)| {
        items.iter().enumerate().filter_map(move |(position, it)| key(snapshot, id, position, it))
    });
    own.collect()
}

pub(super) fn strategy(snapshot: &Snapshot, name: &str) -> PoolStrategy {
    let strategies = snapshot.get(&keys::POOL_STRATEGIES).0;
    let own = strategies.into_iter().find(|(id, _)| canonical(id) == name);
    own.map_or(PoolStrategy::FillFirst, |(_, strategy)| strategy)
}
