//! Chooses the tools that a turn is offered.

mod switch;

use std::sync::Arc;

use hermes_config::{Snapshot, keys};
use hermes_core::ToolLimit;
use hermes_model::ToolSpec;
use serde_json::Value;

pub use self::switch::{ListChange, switch};
use crate::Platform;
pub use crate::builtin::CRONJOB;
use crate::builtin::TOOLSETS;
use crate::tool::Tool;

const MCP_PREFIX: &str = "mcp-";
const WEBHOOK_DEFAULT: &str = "hermes-webhook";
const NO_MCP: &str = "no_mcp";

/// Names that stand for several toolsets or tools.
const GROUPS: &[(&str, &[&str])] = &[
    ("search", &["web_search"]),
    ("safe", &["web", "vision"]),
    ("debugging", &["terminal", "file", "web"]),
    (
        "coding",
        &[
            "terminal",
            "file",
            "code_execution",
            "web",
            "browser",
            "vision",
            "skills",
            "todo",
            "memory",
            "session_search",
            "delegation",
            "clarify",
        ],
    ),
];

/// A toolset as clients list it.
#[derive(Clone, Debug)]
pub struct Toolset {
    pub name: String,
    pub label: String,
    pub description: String,
    /// The platform's settings choose it.
    pub enabled: bool,
    /// At least one of its tools can work here.
    pub configured: bool,
    pub tools: Vec<String>,
}

/// The tools of one turn, always in the same order so that providers can cache the request.
#[derive(Clone, Default)]
pub struct Toolbox(Arc<[Arc<dyn Tool>]>);

impl Toolbox {
    pub fn choose(all: &[Arc<dyn Tool>], selection: &Selection, snapshot: &Snapshot) -> Self {
        let offered =
            all.iter().filter(|tool| selection.includes(tool.as_ref()) && tool.available(snapshot));
        Self(offered.cloned().collect())
    }

    pub fn without(&self, is_left_out: impl Fn(&str) -> bool) -> Self {
        Self(self.0.iter().filter(|tool| !is_left_out(&tool.spec().name)).cloned().collect())
    }

    /// The names of the tools that one of `toolsets` stands for. MCP tools count only `with_mcp`.
    pub fn names_within(&self, toolsets: Option<&[String]>, with_mcp: bool) -> Vec<String> {
        let is_chosen = |tool: &&Arc<dyn Tool>| match tool.toolset().starts_with(MCP_PREFIX) {
            true if !with_mcp => false,
            _ => toolsets.is_none_or(|names| names.iter().any(|name| covers(name, tool.as_ref()))),
        };
        self.0.iter().filter(is_chosen).map(|tool| tool.spec().name.clone()).collect()
    }

    pub fn get(&self, name: &str) -> Option<&Arc<dyn Tool>> {
        self.0.iter().find(|tool| tool.spec().name == name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn has_toolset(&self, toolset: &str) -> bool {
        self.0.iter().any(|tool| tool.toolset() == toolset)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|tool| tool.spec().name.as_str())
    }

    /// The prompt's section with the instructions of the MCP servers whose tools are here.
    pub fn instructions(&self) -> Option<String> {
        let servers = self.0.iter().filter_map(|tool| {
            Some((tool.toolset().strip_prefix(MCP_PREFIX)?, tool.instructions()?))
        });
        let mut servers: Vec<_> = servers.collect();
        servers.dedup_by_key(|(name, _)| *name);
        crate::mcp::instructions::render(&servers)
    }

    pub fn specs(&self) -> impl Iterator<Item = &ToolSpec> + Clone {
        self.0.iter().map(|tool| tool.spec())
    }
}

/// The toolset names that a request or the settings give.
pub struct Selection {
    /// `None` is every toolset.
    chosen: Option<Vec<String>>,
    disabled: Vec<String>,
    every_mcp_server: bool,
    /// What the operator allows, for a request that may only narrow that.
    ceiling: Option<Box<Selection>>,
    /// What the policy of the run's key lists.
    allowed: Option<Vec<String>>,
    is_tenant: bool,
    platform: Platform,
    /// The tools of the run or the caller that this run acts for.
    within: Option<Box<Selection>>,
}

impl Selection {
    pub fn new(snapshot: &Snapshot, platform: Platform, requested: Option<&[String]>) -> Self {
        let configured = || {
            let lists = snapshot.get(&keys::agent::PLATFORM_TOOLSETS);
            let items = lists.get(platform.name())?.iter();
            // `cli: terminal, file` arrives as a list of one text.
            let names = items.flat_map(|item| item.split(',')).map(str::trim);
            let names = names.filter(|name| !name.is_empty());
            Some(names.map(str::to_owned).collect::<Vec<_>>())
        };
        let mut chosen = requested.map(<[String]>::to_vec).or_else(configured);
        // Strangers write a webhook's payload, so it gets only the tools that the operator names.
        let is_webhook = platform == Platform::Webhook;
        if is_webhook {
            let names = chosen.get_or_insert_with(|| vec![WEBHOOK_DEFAULT.to_owned()]);
            if names.extract_if(.., |name| name == WEBHOOK_DEFAULT).count() > 0 {
                names.extend(["web", "vision", "clarify"].map(str::to_owned));
            }
        }
        // A platform's list keeps all MCP servers unless it says something about them.
        let every_mcp_server = chosen.as_ref().is_none_or(|names| {
            let about_mcp = |name: &String| name == NO_MCP || names_mcp_server(snapshot, name);
            let implied = (requested.is_none() && !is_webhook)
                || names.iter().any(|name| is_everything(name));
            implied && !names.is_empty() && !names.iter().any(about_mcp)
        });
        // Only the operator writes a route, so its list replaces the platform's.
        let ceiling = (requested.is_some() && !platform.may_widen() && !is_webhook)
            .then(|| Box::new(Self::new(snapshot, platform, None)));
        let disabled = snapshot.get(&keys::agent::DISABLED_TOOLSETS);
        let allowed = snapshot.user().and_then(|user| user.policy.toolsets.clone());
        let is_tenant = snapshot.tenant().is_some();
        Self {
            chosen,
            disabled,
            every_mcp_server,
            ceiling,
            allowed,
            is_tenant,
            platform,
            within: None,
        }
    }

    pub fn within(self, snapshot: &Snapshot, limit: Option<&ToolLimit>) -> Self {
        let select = |it: &ToolLimit| {
            Self::new(snapshot, it.platform, it.toolsets.as_deref())
                .within(snapshot, it.within.as_deref())
        };
        Self { within: limit.map(select).map(Box::new), ..self }
    }

    /// A warning about the toolsets that a request names and the operator does not allow.
    pub fn withheld(&self, all: &[Arc<dyn Tool>]) -> Option<String> {
        let (ceiling, names) = (self.ceiling.as_ref()?, self.chosen.as_ref()?);
        let is_withheld = |name: &&String| {
            let mut meant = all.iter().filter(|tool| covers(name, tool.as_ref())).peekable();
            meant.peek().is_some() && !meant.any(|tool| ceiling.includes(tool.as_ref()))
        };
        let withheld: Vec<&str> = names.iter().filter(is_withheld).map(String::as_str).collect();
        (!withheld.is_empty())
            .then(|| format!("the operator does not allow these toolsets: {}", withheld.join(", ")))
    }

    /// MCP servers and the browser are behind no wall, so another user gets one only by its name.
    fn is_allowed(&self, tool: &dyn Tool) -> bool {
        let is_unwalled = tool.toolset() == "browser" || tool.toolset().starts_with(MCP_PREFIX);
        let Some(allowed) = &self.allowed else { return !(self.is_tenant && is_unwalled) };
        allowed.iter().any(|name| match tool.toolset() {
            "browser" if self.is_tenant => name == "browser",
            _ => covers(name, tool),
        })
    }

    fn includes(&self, tool: &dyn Tool) -> bool {
        if !self.is_allowed(tool)
            || self.ceiling.iter().chain(&self.within).any(|outer| !outer.includes(tool))
        {
            return false;
        }
        match (tool.toolset(), self.platform) {
            (CRONJOB | "memory" | "clarify", Platform::Cron) => return false,
            (CRONJOB, _) if !self.chosen.iter().flatten().any(|it| it == CRONJOB) => return false,
            _ => {}
        }
        let named_in = |names: &[String]| names.iter().any(|name| covers(name, tool));
        let implied = self.every_mcp_server && tool.toolset().starts_with(MCP_PREFIX);
        (implied || self.chosen.as_deref().is_none_or(named_in)) && !named_in(&self.disabled)
    }
}

pub fn is_of_mcp_server(tool: &dyn Tool) -> bool {
    tool.toolset().starts_with(MCP_PREFIX)
}

fn is_everything(name: &str) -> bool {
    name == "all" || name == "*" || name.starts_with("hermes-")
}

fn built_in_names() -> impl Iterator<Item = &'static str> {
    TOOLSETS.iter().map(|set| set.name).chain(GROUPS.iter().map(|group| group.0))
}

/// A server that is called like a built-in toolset, as `memory` often is, needs its prefix.
fn means_server(name: &str, server: &str) -> bool {
    name.strip_prefix(MCP_PREFIX) == Some(server)
        || (name == server && built_in_names().all(|own| own != name))
}

fn names_mcp_server(snapshot: &Snapshot, name: &str) -> bool {
    let servers = snapshot.value("mcp_servers").and_then(Value::as_object);
    servers.is_some_and(|servers| servers.keys().any(|server| means_server(name, server)))
}

fn covers(name: &str, tool: &dyn Tool) -> bool {
    if let Some(server) = tool.toolset().strip_prefix(MCP_PREFIX) {
        return means_server(name, server);
    }
    let members = GROUPS.iter().find(|(group, _)| *group == name).map_or(&[][..], |group| group.1);
    is_everything(name)
        || name == tool.toolset()
        || members.iter().any(|member| *member == tool.toolset() || *member == tool.spec().name)
}

/// A warning about the requested names that choose nothing, if there are any.
pub fn unknown_names(snapshot: &Snapshot, requested: &[String]) -> Option<String> {
    let unknown = requested.iter().map(String::as_str).filter(|name| {
        !(is_everything(name)
            || *name == NO_MCP
            || names_mcp_server(snapshot, name)
            || built_in_names().any(|own| own == *name))
    });
    let unknown = unknown.collect::<Vec<_>>().join(", ");
    let known = built_in_names().collect::<Vec<_>>().join(", ");
    (!unknown.is_empty()).then(|| {
        format!("unknown toolset: {unknown}. The toolsets are {known} and the MCP servers")
    })
}

pub fn describe(all: &[Arc<dyn Tool>], selection: &Selection, snapshot: &Snapshot) -> Vec<Toolset> {
    let mut toolsets: Vec<Toolset> = Vec::new();
    let is_listed = |name: &str| !crate::Honcho::owns_tool(name) || snapshot.uses_honcho();
    for tool in all.iter().filter(|tool| is_listed(&tool.spec().name)) {
        let name = tool.toolset();
        let index = toolsets.iter().position(|set| set.name == name).unwrap_or_else(|| {
            let server = (name.trim_start_matches(MCP_PREFIX), "Tools of an MCP server");
            let own = TOOLSETS.iter().find(|set| set.name == name);
            let (label, description) = own.map_or(server, |set| (set.label, set.description));
            toolsets.push(Toolset {
                name: name.to_owned(),
                label: label.to_owned(),
                description: description.to_owned(),
                enabled: false,
                configured: false,
                tools: Vec::new(),
            });
            toolsets.len() - 1
        });
        let toolset = &mut toolsets[index];
        toolset.enabled |= selection.includes(tool.as_ref());
        toolset.configured |= tool.available(snapshot);
        toolset.tools.push(tool.spec().name.clone());
    }
    toolsets.iter_mut().for_each(|toolset| toolset.tools.sort());
    toolsets
}
