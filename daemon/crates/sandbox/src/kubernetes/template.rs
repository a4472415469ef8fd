//! The operator's pod template.

use hermes_config::Snapshot;
use serde_json::Value;

/// What tells the entries of a list apart. One volume may be mounted twice, so the path is first.
const MERGE_KEYS: [&str; 2] = ["mountPath", "name"];

/// Fields that say where and how large, and give a command nothing more to reach.
const HARMLESS_IN_POD: &str = "affinity containers dnsConfig dnsPolicy hostAliases \
    imagePullSecrets nodeName nodeSelector priorityClassName runtimeClassName schedulerName \
    tolerations topologySpreadConstraints";
const HARMLESS_IN_CONTAINER: &str = "name image imagePullPolicy resources";

/// Maps are merged, and so are lists of named entries. `null` removes, and all else replaces.
pub(super) fn merge(base: &mut Value, patch: Value) {
    let key = |entry: &Value| MERGE_KEYS.iter().find_map(|key| entry.get(key)).cloned();
    match (base, patch) {
        (Value::Object(base), Value::Object(patch)) => {
            for (name, value) in patch {
                if value.is_null() {
                    base.remove(&name);
                } else {
                    merge(base.entry(name).or_insert(Value::Null), value);
                }
            }
        }
        (Value::Array(base), Value::Array(patch)) if base.first().and_then(key).is_some() => {
            for entry in patch {
                match base.iter_mut().find(|known| key(known) == key(&entry)) {
                    Some(known) => merge(known, entry),
                    None => base.push(entry),
                }
            }
        }
        (base, patch) => *base = patch,
    }
}

/// The error continues a sentence that starts with the setting's name.
pub(super) fn check(snapshot: &Snapshot, template: &Value) -> Result<(), String> {
    for (name, value) in template.as_object().into_iter().flatten() {
        let is_known = matches!(&**name, "metadata" | "spec") && value.is_object();
        if !is_known && !matches!(&**name, "apiVersion" | "kind") {
            return Err(format!("takes the maps `metadata` and `spec`; correct its {name:?}"));
        }
    }
    let texts = texts(template);
    let is_inside = |value: &str| texts.iter().any(|text| text.contains(value));
    let mut variables = snapshot.vars();
    match variables.find(|own| is_inside(&own.value) && snapshot.masker().knows(&own.value)) {
        Some(secret) => Err(format!(
            "holds the value of {}, which all who can list pods could read; \
             grant it with terminal.env_passthrough",
            secret.name
        )),
        None => Ok(()),
    }
}

fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::Object(entries) => entries.values().flat_map(texts).collect(),
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        other => other.as_str().into_iter().collect(),
    }
}

/// Whether it may give commands something of value: a volume, an account, a privilege.
pub(super) fn may_share(template: &Value) -> bool {
    let has_other = |map: &Value, harmless: &str| {
        let mut fields = map.as_object().into_iter().flat_map(|map| map.keys());
        fields.any(|field| harmless.split(' ').all(|known| known != field))
    };
    let spec = &template["spec"];
    let mut containers = spec["containers"].as_array().into_iter().flatten();
    has_other(spec, HARMLESS_IN_POD)
        || containers.any(|container| has_other(container, HARMLESS_IN_CONTAINER))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn named_entries_merge_other_lists_are_replaced_and_null_removes() {
        let mut base = json!({
            "user": 1000,
            "drop": ["ALL"],
            "containers": [{"name": "a", "image": "x", "mounts": [{"name": "v", "mountPath": "/1"}]}],
        });
        let patch = json!({
            "user": null,
            "drop": ["KILL"],
            "containers": [{"name": "a", "mounts": [{"name": "v", "mountPath": "/2"}]}, {"name": "b"}],
        });
        merge(&mut base, patch);
        let mounts = json!([{"name": "v", "mountPath": "/1"}, {"name": "v", "mountPath": "/2"}]);
        let containers = json!([{"name": "a", "image": "x", "mounts": mounts}, {"name": "b"}]);
        assert_eq!(base, json!({"drop": ["KILL"], "containers": containers}));
    }

    #[test]
    fn only_placement_and_size_leave_a_pod_isolated() {
        for (spec, shares) in [
            (json!({}), false),
            (
                json!({"tolerations": [], "containers": [{"name": "sandbox", "resources": {}}]}),
                false,
            ),
            (json!({"volumes": []}), true),
            (json!({"serviceAccountName": "deployer"}), true),
            (json!({"containers": [{"name": "sandbox", "envFrom": []}]}), true),
        ] {
            assert_eq!(may_share(&json!({"spec": spec})), shares, "{spec}");
        }
    }
}
