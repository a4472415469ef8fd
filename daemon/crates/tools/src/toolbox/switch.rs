//! The change to the settings that turns one toolset, or one tool of an MCP server, on or off.

use hermes_config::Snapshot;
use serde_json::Value;

use super::{
    GROUPS, MCP_PREFIX, NO_MCP, Selection, TOOLSETS, Toolset, is_everything, means_server,
    names_mcp_server,
};
use crate::Platform;

/// A setting, and the list that it is to hold.
pub struct ListChange {
    pub key: String,
    pub list: Vec<String>,
}

/// `name` is a toolset, an MCP server, or `SERVER:TOOL`. `toolsets` are the platform's as they are
/// now. An error says why it cannot be done.
pub fn switch(
    snapshot: &Snapshot,
    platform: Platform,
    toolsets: &[Toolset],
    name: &str,
    on: bool,
) -> Result<ListChange, String> {
    let servers = snapshot.value("mcp_servers").and_then(Value::as_object);
    let servers: Vec<&str> = servers.into_iter().flat_map(|it| it.keys()).map(|it| &**it).collect();
    if let Some((server, tool)) = name.split_once(':').filter(|it| servers.contains(&it.0)) {
        return switch_tool(snapshot, server, tool, on);
    }
    let server = servers.iter().copied().find(|server| means_server(name, server));
    if server.is_none() && TOOLSETS.iter().all(|set| set.name != name) {
        return Err(format!("there is no toolset {name:?}; see `hermesctl tools list`"));
    }
    let selection = Selection::new(snapshot, platform, None);
    let stands_for_it = |entry: &String| match server {
        Some(server) => means_server(entry, server),
        None => entry == name || members(entry, toolsets).contains(&name),
    };
    if on && selection.disabled.iter().any(stands_for_it) {
        return Err(format!("agent.disabled_toolsets turns {name} off everywhere; change that"));
    }

    let everything = format!("hermes-{}", platform.name().replace('_', "-"));
    let mut list = selection.chosen.unwrap_or_else(|| vec![everything]);
    let is_offered = |it: &&str| match server {
        Some(server) if server == *it => on,
        _ => selection.every_mcp_server || list.iter().any(|entry| means_server(entry, it)),
    };
    let offered: Vec<&str> = servers.iter().copied().filter(is_offered).collect();
    let had_no_mcp = list.iter().any(|entry| entry == NO_MCP);
    let had_every_server = selection.every_mcp_server;
    list.retain(|entry| entry != NO_MCP && !names_mcp_server(snapshot, entry));
    match (server, on) {
        (Some(_), _) => {}
        (None, true) if list.iter().any(stands_for_it) => {}
        (None, true) => list.push(name.to_owned()),
        (None, false) => list = without(&list, name, toolsets),
    }

    // A list that says nothing of the servers has them all, later ones too, unless it is empty.
    if offered.is_empty() && (had_no_mcp || !servers.is_empty()) {
        list.push(NO_MCP.to_owned());
    } else if offered.len() < servers.len() || list.is_empty() || !had_every_server {
        let spelled = |it: &&str| match means_server(it, it) {
            true => it.to_string(),
            false => format!("{MCP_PREFIX}{it}"),
        };
        list.extend(offered.iter().map(spelled));
    }
    Ok(ListChange { key: format!("platform_toolsets.{}", platform.name()), list })
}

/// What a name for several toolsets stands for. One that is off is not implied by "everything".
fn members<'a>(entry: &str, toolsets: &'a [Toolset]) -> Vec<&'a str> {
    if is_everything(entry) {
        let built_in = toolsets.iter().filter(|it| it.enabled && !it.name.starts_with(MCP_PREFIX));
        return built_in.map(|it| it.name.as_str()).collect();
    }
    GROUPS.iter().find(|group| group.0 == entry).map_or_else(Vec::new, |group| group.1.to_vec())
}

/// Spells out the entries that hold `name`. The others stay, also those that only Python knows.
fn without(list: &[String], name: &str, toolsets: &[Toolset]) -> Vec<String> {
    let tools = toolsets.iter().find(|it| it.name == name).map_or(&[][..], |it| &it.tools);
    let is_meant = |entry: &str| entry == name || tools.iter().any(|tool| tool == entry);
    let mut kept: Vec<String> = Vec::new();
    for entry in list {
        let members = members(entry, toolsets);
        let parts = if members.iter().any(|it| is_meant(it)) { members } else { vec![&**entry] };
        for part in parts {
            if !is_meant(part) && !kept.iter().any(|it| it == part) {
                kept.push(part.to_owned());
            }
        }
    }
    kept
}

/// It holds for every platform.
fn switch_tool(
    snapshot: &Snapshot,
    server: &str,
    tool: &str,
    on: bool,
) -> Result<ListChange, String> {
    let read = |field: &str| {
        let key = format!("mcp_servers.{server}.tools.{field}");
        let value = snapshot.value(&key).unwrap_or(&Value::Null);
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        ListChange { list: items.iter().filter_map(Value::as_str).map(Into::into).collect(), key }
    };
    let include = read("include");
    let lists_the_wanted = !include.list.is_empty();
    let mut change = if lists_the_wanted { include } else { read("exclude") };
    change.list.retain(|entry| entry != tool);
    if on == lists_the_wanted {
        change.list.push(tool.to_owned());
    } else if change.list.iter().any(|entry| entry.contains(['*', '?', '['])) {
        return Err(format!("{} has a pattern that may match {tool}; edit that list", change.key));
    } else if lists_the_wanted && change.list.is_empty() {
        return Err(format!("it is the server's last tool; disable {server} instead"));
    }
    Ok(change)
}
