//! Which walls a container can have, and what they change in it.

use hermes_config::Snapshot;
use hermes_config::keys::terminal;
use hermes_config::keys::walls::NetworkMode;
use serde_json::{Value, json};

use super::{engine, options};
use crate::{Wall, Walls};

/// Whether the container gets a proxy. With no way out, it needs none.
pub(super) fn has_proxy(snapshot: &Snapshot, walls: &Walls, address: &str) -> bool {
    match walls.network {
        // It says why a connection was refused, and shows dev servers to the browser.
        NetworkMode::None => engine::is_local(address),
        _ => walls.needs_proxy() && snapshot.get(&terminal::DOCKER_NETWORK),
    }
}

pub(super) fn can_raise(snapshot: &Snapshot, walls: &Walls, wall: Wall) -> Result<(), String> {
    let address = engine::address(snapshot).map_err(|error| error.to_string())?;
    let mut container = json!({});
    options::apply(&snapshot.get(&terminal::DOCKER_EXTRA_ARGS), &mut container)?;
    let host = &container["HostConfig"];
    let network = host["NetworkMode"].as_str().unwrap_or_default();
    let shares_network = (network == "host" || network.starts_with("container:"))
        && !walls.needs_own_network()
        && snapshot.get(&terminal::DOCKER_NETWORK);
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
    } else if shares_network {
        format!("terminal.docker_extra_args shares the network {network:?}; remove that option")
    } else if may_mount && wall == Wall::Files {
        "terminal.docker_extra_args lets commands mount; remove its --cap-add".into()
    } else {
        return Ok(());
    })
}

/// It comes after `terminal.docker_extra_args`, which cannot lower a wall.
pub(super) fn apply(walls: &Walls, container: &mut Value) {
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
        host["PidsLimit"] = processes.into();
    }
}
