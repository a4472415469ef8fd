//! Which walls a container can have, and what they change in it.

use hermes_config::Snapshot;
use hermes_config::keys::terminal;
use hermes_config::keys::walls::NetworkMode;
use serde_json::{Value, json};

use super::{engine, options};
use crate::{Wall, Walls};

/// The host settings that `terminal.docker_extra_args` gives. Its errors are reported elsewhere.
fn extra(snapshot: &Snapshot) -> Value {
    let mut container = json!({"HostConfig": {}});
    let _ = options::apply(&snapshot.get(&terminal::DOCKER_EXTRA_ARGS), &mut container);
    container["HostConfig"].take()
}

/// Whether Docker's own settings leave the container no network, which no wall's list undoes.
pub(super) fn is_offline(snapshot: &Snapshot) -> bool {
    !snapshot.get(&terminal::DOCKER_NETWORK) || extra(snapshot)["NetworkMode"] == "none"
}

/// Whether the container gets a proxy. With no way out, it needs none.
pub(super) fn has_proxy(snapshot: &Snapshot, walls: &Walls, address: &str) -> bool {
    match walls.network {
        // It says why a connection was refused, and shows dev servers to the browser.
        NetworkMode::None => engine::is_local(address),
        _ => walls.needs_proxy() && !is_offline(snapshot),
    }
}

pub(super) fn can_raise(snapshot: &Snapshot, walls: &Walls, wall: Wall) -> Result<(), String> {
    let address = engine::address(snapshot).map_err(|error| error.to_string())?;
    let host = extra(snapshot);
    let network = host["NetworkMode"].as_str().filter(|_| !is_offline(snapshot));
    let network = network.filter(|name| !["bridge", "default"].contains(name));
    let undoing_network = network.filter(|name| match wall {
        Wall::Files => !walls.needs_own_network() && (*name == "host" || name.contains(':')),
        // The proxy would lead out of a closed network, or be open to others in a shared one.
        _ => walls.network == NetworkMode::Host,
    });
    let added = host["CapAdd"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let mut added = added.map(str::to_ascii_uppercase);
    let may_mount = added.any(|name| name == "ALL" || name.ends_with("SYS_ADMIN"));
    let needs_this_machine = match wall {
        Wall::Resources => return Ok(()),
        Wall::Network | Wall::Secrets => has_proxy(snapshot, walls, &address),
        Wall::Files => {
            let files = walls.files.as_ref();
            files.is_some_and(|files| !(files.readable.is_empty() && files.writable.is_empty()))
                || snapshot.get(&terminal::DOCKER_MOUNT_CWD_TO_WORKSPACE) && !walls.tenant
        }
    };
    Err(if needs_this_machine && !engine::is_local(&address) {
        "it needs a Docker engine on this machine, and DOCKER_HOST names another".into()
    } else if let Some(network) = undoing_network {
        format!("terminal.docker_extra_args joins the network {network:?}; remove that option")
    } else if may_mount && wall == Wall::Files {
        "terminal.docker_extra_args lets commands mount; remove its --cap-add".into()
    } else {
        return Ok(());
    })
}

/// It comes after `terminal.docker_extra_args`, which cannot lower a wall.
pub(super) fn apply(snapshot: &Snapshot, walls: &Walls, container: &mut Value) {
    let host = &mut container["HostConfig"];
    if walls.needs_own_network() {
        host["NetworkMode"] = "none".into();
    }
    if walls.files.is_some() {
        host["ReadonlyRootfs"] = true.into();
    }
    let lower = |known: &Value, limit: u64| {
        known.as_u64().filter(|known| *known > 0).map_or(limit, |known| known.min(limit))
    };
    if let Some(megabytes) = walls.limits.memory_mb {
        host["Memory"] = lower(&host["Memory"], megabytes.saturating_mul(1 << 20)).into();
        host["MemorySwap"] = host["Memory"].clone();
    }
    if let Some(processes) = walls.limits.processes {
        host["PidsLimit"] = lower(&extra(snapshot)["PidsLimit"], processes.into()).into();
    }
}
