//! `web_search`.

use std::time::Duration;

use async_trait::async_trait;
use hermes_config::Snapshot;
use hermes_model::ToolSpec;
use serde::Deserialize;
use serde_json::{Value, json};

use super::fetch::{describe, read_body};
use super::service::Service;
use super::until_stopped;
use crate::ToolContext;
use crate::net::parse_url;
use crate::text::one_line;
use crate::tool::{Tool, ToolError, ToolOutput, parse_args};

const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Search(ToolSpec);

#[derive(Deserialize)]
struct Args {
    query: String,
    limit: Option<usize>,
}

impl Search {
    pub fn new() -> Self {
        Self(ToolSpec::new(
            "web_search",
            "Searches the web. Gives titles, URLs and snippets, 5 by default.",
            json!({"type": "object", "required": ["query"], "properties": {
                "query": {"type": "string"},
                "limit": {"type": "integer"},
            }}),
        ))
    }
}

#[async_trait]
impl Tool for Search {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn toolset(&self) -> &str {
        "web"
    }

    fn read_only(&self, _args: &Value) -> bool {
        true
    }

    fn available(&self, snapshot: &Snapshot) -> bool {
        Service::chosen(snapshot).is_some()
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let Args { query, limit } = parse_args(args)?;
        if query.trim().is_empty() {
            return Err(ToolError::new("the query is empty"));
        }
        let snapshot = cx.snapshot();
        let service = Service::chosen(&snapshot)
            .ok_or_else(|| ToolError::new("no search service is set up any more"))?;
        let found = search(service, &snapshot, &query, limit.unwrap_or(5).clamp(1, 100));
        let found = until_stopped(cx, found).await;
        let found = found.map_err(|why| ToolError::new(format!("{}: {why}", service.name())))?;
        Ok(ToolOutput::ok(json!({"success": true, "data": {"web": found}})))
    }
}

/// The service's address is the operator's choice, not the model's, so it may be private.
async fn search(
    service: Service,
    snapshot: &Snapshot,
    query: &str,
    limit: usize,
) -> Result<Vec<Value>, ToolError> {
    let client = hermes_model::http_client(snapshot).await?;
    let request = service.request(&client, snapshot, query, limit)?.timeout(TIMEOUT);
    let response = request.send().await.map_err(describe)?;
    let status = response.status();
    let (body, _) = read_body(response).await?;
    let short = |text: &str, max_chars| one_line(&snapshot.masker().mask(text), max_chars);
    if !status.is_success() {
        let (advice, said) = (service.advice(status), short(&String::from_utf8_lossy(&body), 300));
        return Err(ToolError::new(format!("answered {status}{advice}. {said}").trim_end()));
    }
    let reply = serde_json::from_slice(&body)
        .map_err(|error| ToolError::new(format!("the reply is not JSON: {error}")))?;
    let results = service.results(&reply)?.into_iter().filter(|[url, ..]| parse_url(url).is_ok());
    let results = results.take(limit).map(|[url, title, description]| {
        json!({"url": url, "title": short(title, 300), "description": short(description, 2000)})
    });
    Ok(results.collect())
}
