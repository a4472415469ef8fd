//! `terminal.docker_extra_args`, in the engine's own terms.

use serde_json::{Value, json};

/// Options that take one value, each with the place that it sets.
#[rustfmt::skip]
const OPTIONS: &[(&str, &str, ValueKind)] = &[
    ("--add-host", "ExtraHosts", ValueKind::List), ("--cap-add", "CapAdd", ValueKind::List),
    ("--cap-drop", "CapDrop", ValueKind::List), ("--dns", "Dns", ValueKind::List),
    ("--dns-search", "DnsSearch", ValueKind::List), ("--group-add", "GroupAdd", ValueKind::List),
    ("--security-opt", "SecurityOpt", ValueKind::List), ("--network", "NetworkMode", ValueKind::Text),
    ("--net", "NetworkMode", ValueKind::Text), ("--runtime", "Runtime", ValueKind::Text),
    ("--cpuset-cpus", "CpusetCpus", ValueKind::Text), ("--pids-limit", "PidsLimit", ValueKind::Size),
    ("--shm-size", "ShmSize", ValueKind::Size), ("--gpus", "DeviceRequests", ValueKind::Gpus),
    ("--hostname", "Hostname", ValueKind::ContainerText), ("--user", "User", ValueKind::ContainerText),
];

#[derive(Clone, Copy)]
enum ValueKind {
    List,
    Text,
    Size,
    Gpus,
    /// Text that belongs to the container, not to its host settings.
    ContainerText,
}

/// An option that cannot be honoured is an error, since it may have been meant as a restriction.
pub(super) fn apply(arguments: &[String], container: &mut Value) -> Result<(), String> {
    // One entry may hold an option and its value.
    let mut words = arguments.iter().flat_map(|argument| argument.split_whitespace());
    while let Some(word) = words.next() {
        if word == "--read-only" {
            container["HostConfig"]["ReadonlyRootfs"] = true.into();
            continue;
        }
        let (name, inline) =
            word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
        let Some(&(_, field, shape)) = OPTIONS.iter().find(|option| option.0 == name) else {
            let known: Vec<&str> = OPTIONS.iter().map(|option| option.0).collect();
            return Err(format!(
                "terminal.docker_extra_args has {name}, which hermesd cannot apply; it knows --read-only, {}",
                known.join(", ")
            ));
        };
        let value = inline
            .or_else(|| words.next())
            .ok_or_else(|| format!("{name} in terminal.docker_extra_args needs a value"))?;
        let bad = || format!("{name} in terminal.docker_extra_args cannot be {value:?}");
        let place = match shape {
            ValueKind::ContainerText => &mut container[field],
            _ => &mut container["HostConfig"][field],
        };
        *place = match shape {
            ValueKind::Text | ValueKind::ContainerText => value.into(),
            ValueKind::List => {
                place.as_array().into_iter().flatten().cloned().chain([value.into()]).collect()
            }
            ValueKind::Size => size(value).ok_or_else(bad)?.into(),
            ValueKind::Gpus => {
                let count = if value == "all" { -1 } else { value.parse().map_err(|_| bad())? };
                json!([{"Count": count, "Capabilities": [["gpu"]]}])
            }
        };
    }
    Ok(())
}

fn size(text: &str) -> Option<i64> {
    let text = text.to_ascii_lowercase();
    let text = text.strip_suffix('b').unwrap_or(&text);
    let units = [("k", 10), ("m", 20), ("g", 30), ("", 0)];
    let (digits, shift) =
        units.iter().find_map(|(unit, shift)| Some((text.strip_suffix(unit)?, shift)))?;
    digits.parse::<i64>().ok()?.checked_mul(1 << shift)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn applied(arguments: &[&str]) -> Result<Value, String> {
        let mut container = json!({"HostConfig": {"CapAdd": ["CHOWN"]}});
        apply(&arguments.iter().map(|&a| a.to_owned()).collect::<Vec<_>>(), &mut container)
            .map(|()| container)
    }

    #[test]
    fn every_spelling_of_an_option_applies() {
        let container =
            applied(&["--cap-add", "NET_RAW", "--shm-size=1g", "--hostname box"]).unwrap();
        let host = json!({"CapAdd": ["CHOWN", "NET_RAW"], "ShmSize": 1 << 30});
        assert_eq!(container, json!({"HostConfig": host, "Hostname": "box"}));
    }

    #[test]
    fn what_cannot_be_applied_is_named() {
        assert!(applied(&["--ulimit=nofile=5"]).unwrap_err().contains("has --ulimit,"));
        assert!(applied(&["--shm-size", "lots"]).unwrap_err().contains("\"lots\""));
        assert!(applied(&["--dns"]).unwrap_err().contains("needs a value"));
    }
}
