//! Refuses changes to what an administrator or a package manager controls.

use std::path::Path;

use serde_json::Value;

use crate::{Error, Result, Snapshot, keys, mirror, path};

/// With a managed file broken, nobody can tell what it pins.
pub(crate) fn require_readable(snapshot: &Snapshot) -> Result<()> {
    match snapshot.layers.managed_error() {
        Some(error) => Err(Error::Refused(format!(
            "No setting can be changed while your administrator's file is broken: {error}"
        ))),
        None => Ok(()),
    }
}

/// `HERMES_MANAGED` marks an install whose files a package manager writes.
pub(crate) fn require_unpackaged(snapshot: &Snapshot, author: &super::Author) -> Result<()> {
    let environments = author.environment.iter().chain(snapshot.layers.service.as_deref());
    let mut values = environments.filter_map(|environment| environment.get("HERMES_MANAGED"));
    if values.any(|value| !value.is_empty() && crate::parse_bool(value) != Some(false)) {
        return Err(Error::Refused("HERMES_MANAGED is set, so a package manager owns these files. Change the setting there.".to_owned()));
    }
    Ok(())
}

pub(super) fn check_key(snapshot: &Snapshot, verb: &str, steps: &[String]) -> Result<()> {
    let (key, layers) = (path::display(steps), &snapshot.layers);
    let refuse = |file: &Path| Err(refusal(verb, &format!("'{key}'"), file));
    let managed = &layers.managed_yaml.content.tree;
    // A scalar `model` pins `model.default` alone, which the loop below finds.
    let beside_shorthand = key.split_once('.').is_some_and(|(section, _)| {
        keys::shorthand(section).is_some() && !managed[section].is_object()
    });
    if pins(managed, steps) && !beside_shorthand {
        return refuse(&layers.managed_yaml.path);
    }
    let overlaps = |other: &str| {
        path::is_within(other, &key)
            || path::is_within(&key, other) && keys::shorthand(other).is_none()
    };
    for spec in
        keys::all().filter(|spec| spec.spellings().iter().any(|spelling| overlaps(spelling)))
    {
        // A managed map pins its own entries alone, and `pins` has seen to those.
        let mut pins = snapshot
            .candidates(spec)
            .into_iter()
            .filter(|found| snapshot.is_managed(found) && !found.value.is_object());
        if let Some(place) = pins.find_map(|found| found.place) {
            return refuse(&place.file);
        }
    }
    let mut variables = mirror::twins()
        .filter(|twin| overlaps(&twin.key()))
        .map(|twin| twin.variable)
        .chain([key.clone()]);
    match variables.any(|name| layers.managed_dotenv.content.last(&name).is_some()) {
        true => refuse(&layers.managed_dotenv.path),
        false => Ok(()),
    }
}

pub(super) fn check_variable(snapshot: &Snapshot, verb: &str, name: &str) -> Result<()> {
    let by_name = snapshot.variables.stack(name).map(Into::into);
    let by_key = keys::for_variable(name).into_iter().flat_map(|spec| snapshot.candidates(spec));
    match by_name
        .chain(by_key)
        .find(|found| snapshot.is_managed(found))
        .and_then(|found| found.place)
    {
        Some(place) => Err(refusal(verb, name, &place.file)),
        None => Ok(()),
    }
}

/// Whether the managed tree has a leaf at, above or below `steps`.
fn pins(node: &Value, steps: &[String]) -> bool {
    match (node, steps.split_first()) {
        (Value::Null, _) => false,
        (Value::Object(entries), Some((step, below))) => {
            entries.get(step).is_some_and(|child| pins(child, below))
        }
        (Value::Object(entries), None) => entries.values().any(|child| pins(child, &[])),
        _ => true,
    }
}

fn refusal(verb: &str, what: &str, file: &Path) -> Error {
    Error::Refused(format!(
        "Cannot {verb} {what}: it is managed by your administrator ({}) and cannot be changed. Contact your administrator to modify it.",
        file.display()
    ))
}
