//! `vision_analyze`. It only fetches the image: the agent shows that to a model that can see.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use hermes_config::keys::auxiliary::VISION_DOWNLOAD_TIMEOUT;
use hermes_egress::parse_url;
use hermes_model::ToolSpec;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::files::image::{self, Image};
use super::web::fetch::Fetcher;
use crate::tool::{Tool, ToolError, ToolOutput, parse_args, until_stopped};
use crate::{ToolContext, arguments};

pub const TOOL: &str = "vision_analyze";

pub(crate) fn tools() -> Vec<Arc<dyn Tool>> {
    let spec = arguments::spec::<Args>(TOOL, "Look at an image, given its URL or path.");
    vec![Arc::new(Vision(spec))]
}

struct Vision(ToolSpec);

#[derive(Deserialize, JsonSchema)]
struct Args {
    image_url: String,
    #[expect(dead_code, reason = "the model that is shown the image answers it")]
    question: Option<String>,
}

#[async_trait]
impl Tool for Vision {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn toolset(&self) -> &str {
        "vision"
    }

    fn read_only(&self, _args: &Value) -> bool {
        true
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let Args { image_url, .. } = parse_args(args)?;
        let place = image_url.trim();
        let image = match place.split_once(':') {
            Some((scheme, _)) if ["http", "https"].contains(&&*scheme.to_ascii_lowercase()) => {
                require(cx, &["web_extract", "browser_navigate", "terminal"], "the web")?;
                examine(until_stopped(cx, download(place, cx)).await?, cx).await?
            }
            Some(("data", rest)) => {
                let encoded = rest.split_once(";base64,").map_or("", |(_, encoded)| encoded);
                examine(BASE64_STANDARD.decode(encoded)?, cx).await?
            }
            _ => {
                require(cx, &["read_file", "terminal"], "files")?;
                image::read(place.strip_prefix("file://").unwrap_or(place), cx).await?
            }
        };
        match image.ok_or_else(|| ToolError::new("this is not a PNG, JPEG, GIF or WebP image"))? {
            Image { description, url: Some(url) } => {
                let output = ToolOutput::ok(json!({"success": true, "analysis": description}));
                Ok(ToolOutput { images: vec![url], ..output })
            }
            Image { description, url: None } => Err(ToolError::new(description)),
        }
    }
}

/// An operator who has taken files or the web away from a run does not expect this tool to reach them.
fn require(cx: &ToolContext, one_of: &[&str], what: &str) -> Result<(), ToolError> {
    match one_of.iter().any(|tool| cx.host.offers(tool)) {
        true => Ok(()),
        false => Err(ToolError::new(format!("this run has no toolset that reaches {what}"))),
    }
}

async fn download(url: &str, cx: &ToolContext) -> Result<Vec<u8>, ToolError> {
    let limit = Duration::from_secs(cx.snapshot().get(&VISION_DOWNLOAD_TIMEOUT));
    let fetcher = Fetcher::new(cx.guard().await?).await?;
    let download = tokio::time::timeout(limit, fetcher.get(parse_url(url)?)).await;
    Ok(download.map_err(|_| ToolError::new(format!("not downloaded within {limit:?}")))??.body)
}

async fn examine(bytes: Vec<u8>, cx: &ToolContext) -> Result<Option<Image>, ToolError> {
    let masker = cx.snapshot().masker().clone();
    let examine = move || Image::of_bytes(&bytes, bytes.len() as u64, &masker);
    Ok(tokio::task::spawn_blocking(examine).await?)
}
