//! `provider_routing`: which of the providers behind OpenRouter may serve a request.

use hermes_config::Snapshot;
use hermes_config::keys::model::{self as keys, DataCollection, RoutingSort};
use serde_json::{Map, Value};

/// The fields of OpenRouter's `provider` object that are set.
pub(super) fn preferences(snapshot: &Snapshot) -> Map<String, Value> {
    let list = |key| Some(snapshot.get(key)).filter(|names: &Vec<String>| !names.is_empty());
    // A word that is not understood was hardly meant to allow it.
    let collection = snapshot.get(&keys::ROUTING_DATA_COLLECTION);
    let collection = collection.map(|choice| choice.unwrap_or(DataCollection::Deny).as_str());
    let fields: [(&str, Value); 9] = [
        ("only", list(&keys::ROUTING_ONLY).into()),
        ("ignore", list(&keys::ROUTING_IGNORE).into()),
        ("order", list(&keys::ROUTING_ORDER).into()),
        ("quantizations", list(&keys::ROUTING_QUANTIZATIONS).into()),
        ("sort", snapshot.get(&keys::ROUTING_SORT).map(RoutingSort::as_str).into()),
        ("data_collection", collection.into()),
        ("require_parameters", snapshot.get(&keys::ROUTING_REQUIRE_PARAMETERS).into()),
        ("allow_fallbacks", snapshot.get(&keys::ROUTING_ALLOW_FALLBACKS).into()),
        ("zdr", snapshot.get(&keys::ROUTING_ZDR).into()),
    ];
    let set = fields.into_iter().filter(|(_, value)| !value.is_null());
    set.map(|(name, value)| (name.to_owned(), value)).collect()
}
