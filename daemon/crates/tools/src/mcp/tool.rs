//! A server's offer as a tool, and its reply as a result.

use std::sync::Arc;

use async_trait::async_trait;
use hermes_model::ToolSpec;
use serde_json::{Map, Value, json};

use super::Mcp;
use super::offer::{CALL_TOOL, Offer};
use crate::ToolContext;
use crate::tool::{Tool, ToolError, ToolOutput};

/// What every provider with vision accepts.
const IMAGE_TYPES: &[&str] = &["image/png", "image/jpeg", "image/gif", "image/webp"];
const MAX_IMAGE_BYTES: usize = 5 * 1024 * 1024;
const MAX_IMAGES: usize = 4;

pub(super) struct McpTool {
    mcp: Arc<Mcp>,
    /// Looked up at each call, so that an edit applies in the middle of a turn.
    server: String,
    spec: ToolSpec,
    toolset: String,
    remote_name: String,
    method: &'static str,
    read_only: bool,
    parallel: bool,
}

impl McpTool {
    pub fn new(mcp: Arc<Mcp>, server: &str, offer: &Offer, name: String) -> Self {
        Self {
            spec: ToolSpec::new(name, &offer.description, offer.parameters.clone()),
            toolset: format!("mcp-{server}"),
            remote_name: offer.name.clone(),
            method: offer.method,
            read_only: offer.read_only,
            parallel: offer.parallel,
            mcp,
            server: server.to_owned(),
        }
    }
}

#[async_trait]
impl Tool for McpTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn toolset(&self) -> &str {
        &self.toolset
    }

    fn read_only(&self, _args: &Value) -> bool {
        self.read_only
    }

    fn parallel(&self, _args: &Value) -> bool {
        self.parallel
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let server = self.mcp.server(&self.server);
        let server = server
            .filter(|server| server.settings.allows(self.method, &self.remote_name))
            .ok_or_else(|| ToolError::new("the operator has just turned this tool off"))?;
        if self.method == CALL_TOOL {
            let params = json!({"name": self.remote_name, "arguments": args});
            return Ok(call_result(&server.request(CALL_TOOL, params, &cx.scope.cancel).await?));
        }
        let mut reply = server.request(self.method, args, &cx.scope.cancel).await?;
        if let Some(contents) = reply["contents"].as_array() {
            reply = json!({"result": contents.iter().map(resource_text).collect::<Vec<_>>().join("\n")});
        }
        Ok(ToolOutput::ok(reply))
    }
}

fn call_result(reply: &Value) -> ToolOutput {
    let (mut texts, mut images) = (Vec::new(), Vec::new());
    for block in reply["content"].as_array().into_iter().flatten() {
        let field = |name: &str| block[name].as_str().unwrap_or_default();
        let showable =
            IMAGE_TYPES.contains(&field("mimeType")) && field("data").len() <= MAX_IMAGE_BYTES;
        match field("type") {
            "text" => texts.push(field("text").to_owned()),
            "image" if showable && images.len() < MAX_IMAGES => {
                images.push(format!("data:{};base64,{}", field("mimeType"), field("data")));
            }
            "resource" => texts.push(resource_text(&block["resource"])),
            "resource_link" => {
                texts.push(format!("[resource {}: {}]", field("name"), field("uri")))
            }
            other => texts
                .push(format!("[{other} content of type {} cannot be shown]", field("mimeType"))),
        }
    }
    let is_error = reply["isError"] == true;
    let (text, structured) = (texts.join("\n"), &reply["structuredContent"]);
    let key = if is_error { "error" } else { "result" }.to_owned();
    let mut fields = Map::new();
    if text.is_empty() && !structured.is_null() {
        fields.insert(key, structured.clone());
    } else {
        // Servers commonly send the same value twice, once as text.
        let repeated = serde_json::from_str::<Value>(&text)
            .is_ok_and(|parsed| parsed == *structured)
            || *structured == json!({"result": text});
        fields.insert(key, text.into());
        if !structured.is_null() && !repeated {
            fields.insert("structuredContent".to_owned(), structured.clone());
        }
    }
    ToolOutput { value: fields.into(), is_error, images }
}

fn resource_text(resource: &Value) -> String {
    let field = |name: &str| resource[name].as_str();
    field("text").map(str::to_owned).unwrap_or_else(|| {
        format!("[binary resource {} cannot be shown]", field("uri").unwrap_or_default())
    })
}
