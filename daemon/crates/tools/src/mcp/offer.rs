//! What a server offers the model: its tools, and tools for its resources and prompts.

use serde_json::{Value, json};

use super::connection::Client;
use super::schema;
use super::settings::Settings;

pub(super) const CALL_TOOL: &str = "tools/call";

pub(super) struct Offer {
    /// The server's own name for it.
    pub name: String,
    pub method: &'static str,
    pub description: String,
    pub parameters: Value,
    pub read_only: bool,
    pub parallel: bool,
}

/// Sorted by name, since servers need not list their tools in the same order twice.
pub(super) fn offers(settings: &Settings, client: &Client, tools: &[Value]) -> Vec<Offer> {
    let mut offers: Vec<Offer> = tools.iter().filter_map(|tool| own_tool(settings, tool)).collect();
    let mut add = |name: &str, method, description: &str, properties: Value, required: &[&str]| {
        let parameters = json!({"type": "object", "properties": properties, "required": required});
        offers.push(Offer {
            name: name.to_owned(),
            method,
            description: description.to_owned(),
            parameters,
            read_only: true,
            parallel: true,
        });
    };
    let page =
        || json!({"cursor": {"type": "string", "description": "nextCursor of the previous page"}});
    if settings.resources && client.has("resources") {
        add("list_resources", "resources/list", "List this server's resources.", page(), &[]);
        add(
            "read_resource",
            "resources/read",
            "Read one resource.",
            json!({"uri": {"type": "string"}}),
            &["uri"],
        );
    }
    if settings.prompts && client.has("prompts") {
        let properties = json!({"name": {"type": "string"}, "arguments": {"type": "object"}});
        add("list_prompts", "prompts/list", "List this server's prompt templates.", page(), &[]);
        add("get_prompt", "prompts/get", "Fill in one prompt template.", properties, &["name"]);
    }
    // The sort is stable, so a server's own tool wins over ours of the same name.
    offers.sort_by(|a, b| a.name.cmp(&b.name));
    offers.dedup_by(|later, earlier| later.name == earlier.name);
    offers
}

fn own_tool(settings: &Settings, tool: &Value) -> Option<Offer> {
    let name = tool["name"].as_str().filter(|name| settings.allows(CALL_TOOL, name))?;
    Some(Offer {
        name: name.to_owned(),
        method: CALL_TOOL,
        description: tool["description"]
            .as_str()
            .or(tool["title"].as_str())
            .unwrap_or(name)
            .to_owned(),
        parameters: schema::acceptable(&tool["inputSchema"]),
        read_only: tool["annotations"]["readOnlyHint"] == true,
        parallel: settings.parallel || tool["annotations"]["readOnlyHint"] == true,
    })
}
