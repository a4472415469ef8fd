//! `web_search`.

use std::time::Duration;

use async_trait::async_trait;
use hermes_config::Snapshot;
use hermes_egress::{Blocklist, Guard, parse_url};
use hermes_model::ToolSpec;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fetch::{describe, read_body};
use super::service::Service;
use crate::text::one_line;
use crate::tool::{Tool, ToolError, ToolOutput, parse_args, until_stopped};
use crate::{ToolContext, arguments};

const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Search(ToolSpec);

#[derive(Deserialize, JsonSchema)]
struct Args {
    query: String,
    limit: Option<usize>,
}

#[derive(Serialize)]
struct Found {
    success: bool,
    data: Data,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
}

#[derive(Serialize)]
struct Data {
    web: Vec<Hit>,
}

#[derive(Serialize)]
struct Hit {
    url: String,
    title: String,
    description: String,
}

impl Search {
    pub fn new() -> Self {
        Self(arguments::spec::<Args>(
            "web_search",
            "Searches the web. Gives titles, URLs and snippets, 5 by default.",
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
        let found =
            search(service, cx.guard().await?, &snapshot, &query, limit.unwrap_or(5).clamp(1, 100));
        let found = until_stopped(cx, found).await;
        let found = found.map_err(|why| ToolError::new(format!("{}: {why}", service.name())))?;
        ToolOutput::of(&found)
    }
}

/// The service's address is the operator's choice, not the model's, so it may be private.
async fn search(
    service: Service,
    guard: Guard,
    snapshot: &Snapshot,
    query: &str,
    limit: usize,
) -> Result<Found, ToolError> {
    let blocklist = Blocklist::load(snapshot).await?;
    let client = hermes_model::http_client(snapshot).await?;
    let request = service.request(&client, snapshot, query, limit)?.timeout(TIMEOUT);
    let request = request.build().map_err(describe)?;
    guard.check_service(request.url()).await?;
    let response = client.execute(request).await.map_err(describe)?;
    let status = response.status();
    let (body, _) = read_body(response).await?;
    let short = |text: &str, max_chars| one_line(&snapshot.masker().mask(text), max_chars);
    if !status.is_success() {
        let (advice, said) = (service.advice(status), short(&String::from_utf8_lossy(&body), 300));
        return Err(ToolError::new(format!("answered {status}{advice}. {said}").trim_end()));
    }
    let reply = serde_json::from_slice(&body)
        .map_err(|error| ToolError::new(format!("the reply is not JSON: {error}")))?;
    let (mut web, mut blocked) = (Vec::new(), 0);
    for [url, title, description] in service.results(&reply)? {
        match parse_url(&url) {
            _ if web.len() == limit => break,
            Ok(parsed) if blocklist.check(parsed.host_str().unwrap_or_default()).is_err() => {
                blocked += 1
            }
            Ok(_) => web.push(Hit {
                url,
                title: short(&title, 300),
                description: short(&description, 2000),
            }),
            Err(_) => {}
        }
    }
    let hint = (blocked > 0)
        .then(|| format!("{blocked} result(s) were left out by security.website_blocklist."));
    Ok(Found { success: true, data: Data { web }, hint })
}
