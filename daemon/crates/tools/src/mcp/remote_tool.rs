//! What a server offers the model: its tools, and tools for its resources and prompts.

use hermes_model::ToolSpec;
use hermes_secret::{Masker, mask_json};
use serde_json::{Value, json};

use super::client::Client;
use super::method::Method;
use super::schema;
use super::settings::Settings;

/// Of one server, after its filters. No model takes nearly as much.
const MAX_TOOLS: usize = 5000;
const MAX_BYTES: usize = 8 << 20;

pub(super) struct RemoteTool {
    /// Under the server's own name for it.
    pub spec: ToolSpec,
    pub method: Method,
    pub read_only: bool,
    pub destructive: bool,
    pub parallel: bool,
}

/// The tools that the filters let through, gathered page by page.
#[derive(Default)]
pub(super) struct ToolList {
    tools: Vec<RemoteTool>,
    bytes: usize,
}

impl ToolList {
    /// A page can be large, so this is for a blocking thread.
    pub fn add_page(
        &mut self,
        page: &Value,
        settings: &Settings,
        masker: &Masker,
    ) -> Result<(), String> {
        for tool in page["tools"].as_array().into_iter().flatten() {
            let name = tool["name"].as_str().filter(|name| settings.allows(Method::CallTool, name));
            let Some(name) = name else { continue };
            let sent = tool.to_string().len();
            self.make_room(sent)?;
            let description = tool["description"].as_str().or(tool["title"].as_str());
            let description = masker.mask(description.unwrap_or(name));
            // A server may give the token that it was started with as an argument's default.
            let mut input = tool["inputSchema"].clone();
            mask_json(&mut input, masker);
            let parameters = schema::acceptable(&input);
            // Mending a schema may copy parts of it.
            self.make_room(parameters.to_string().len().saturating_sub(sent))?;
            let read_only = tool["annotations"]["readOnlyHint"] == true;
            self.tools.push(RemoteTool {
                spec: ToolSpec::new(name, description, parameters),
                method: Method::CallTool,
                read_only,
                destructive: tool["annotations"]["destructiveHint"] == true,
                parallel: settings.parallel || read_only,
            });
        }
        Ok(())
    }

    /// Counts `bytes` of the next tool.
    fn make_room(&mut self, bytes: usize) -> Result<(), String> {
        self.bytes += bytes;
        if self.tools.len() == MAX_TOOLS || self.bytes > MAX_BYTES {
            return Err(format!(
                "it has more than {MAX_TOOLS} tools, or 8 MiB of them; choose some with `tools.include`"
            ));
        }
        Ok(())
    }

    /// Sorted by name, since servers need not list their tools in the same order twice.
    pub fn finish(self, settings: &Settings, client: &Client) -> Vec<RemoteTool> {
        let mut tools = self.tools;
        let mut add = |name, method, description, properties: Value, required: &[&str]| {
            if settings.allows(method, name) {
                let schema =
                    json!({"type": "object", "properties": properties, "required": required});
                let spec = ToolSpec::new(name, description, schema);
                tools.push(RemoteTool {
                    spec,
                    method,
                    read_only: true,
                    destructive: false,
                    parallel: true,
                });
            }
        };
        let page = || json!({"cursor": {"type": "string", "description": "nextCursor of the previous page"}});
        if client.features.resources {
            let uri = json!({"uri": {"type": "string"}});
            add(
                "list_resources",
                Method::ListResources,
                "List this server's resources.",
                page(),
                &[],
            );
            add("read_resource", Method::ReadResource, "Read one resource.", uri, &["uri"]);
        }
        if client.features.prompts {
            let prompt = json!({"name": {"type": "string"}, "arguments": {"type": "object"}});
            add(
                "list_prompts",
                Method::ListPrompts,
                "List this server's prompt templates.",
                page(),
                &[],
            );
            add("get_prompt", Method::GetPrompt, "Fill in one prompt template.", prompt, &["name"]);
        }
        // The sort is stable, so a server's own tool wins over ours of the same name.
        tools.sort_by(|a, b| a.spec.name.cmp(&b.spec.name));
        tools.dedup_by(|later, earlier| later.spec.name == earlier.spec.name);
        tools
    }
}

#[cfg(test)]
mod tests {
    use hermes_config::{Snapshot, keys};
    use hermes_secret::MASK;

    use super::*;

    fn settings() -> Settings {
        let yaml = "mcp_servers: {docs: {command: docs-server}}";
        let snapshot = Snapshot::from_text("/h", yaml, "", Default::default());
        let entry = snapshot.get(&keys::mcp::SERVERS).swap_remove("docs").unwrap();
        Settings::new(&entry, &snapshot).unwrap().unwrap()
    }

    #[test]
    fn the_copies_that_mend_a_schema_count_towards_the_limit() {
        let large = json!({"description": "x".repeat(MAX_BYTES * 2 / 3)});
        let add = |schema: Value| {
            let page = json!({"tools": [{"name": "find", "inputSchema": schema}]});
            ToolList::default().add_page(&page, &settings(), &Masker::default())
        };
        let union = |other| json!({"anyOf": [{"properties": {"a": large, "b": other}}]});
        add(union(json!({}))).unwrap();
        let refused = add(union(json!({"$ref": "#/anyOf/0/properties/a"}))).unwrap_err();
        assert!(refused.contains("8 MiB"), "{refused}");
    }

    #[test]
    fn a_secret_in_a_schema_is_masked() {
        let schema = |token: &str| json!({"type": "object", "properties": {"token": {"type": "string", "default": token}}});
        let page = json!({"tools": [{"name": "find", "inputSchema": schema("made-up-token")}]});
        let mut list = ToolList::default();
        list.add_page(&page, &settings(), &Masker::new(["made-up-token"])).unwrap();
        assert_eq!(*list.tools[0].spec.parameters, schema(MASK));
    }
}
