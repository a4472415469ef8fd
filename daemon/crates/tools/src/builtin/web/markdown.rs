//! Turns HTML into Markdown, in a child process.

use std::io;

use dom_smoothie::{Config, Readability, TextMode};
use hermes_process::Isolated;
use serde::{Deserialize, Serialize};

use crate::tool::ToolError;

const READER: Isolated = Isolated { argument: "--internal-read-html", work: read };

#[derive(Serialize, Deserialize, Default)]
pub(super) struct Readable {
    pub title: String,
    pub content: String,
}

pub(super) async fn from_html(url: &url::Url, html: &str) -> Result<Readable, ToolError> {
    let output = READER.run(format!("{url}\n{html}").as_bytes()).await?;
    output
        .and_then(|output| serde_json::from_slice(&output).ok())
        .ok_or_else(|| ToolError::new("the page is too large or too deeply nested to read"))
}

/// Call early in `main`: never returns when this process was started to read a page.
pub fn read_html_if_helper() {
    READER.serve_if_asked();
}

fn read(input: Vec<u8>) -> io::Result<Vec<u8>> {
    let input = String::from_utf8(input).map_err(io::Error::other)?;
    let (url, html) = input.split_once('\n').unwrap_or_default();
    Ok(serde_json::to_vec(&convert(url, html).map_err(io::Error::other)?)?)
}

/// The page's main text, or all of it where no part stands out.
fn convert(url: &str, html: &str) -> Result<Readable, dom_smoothie::ReadabilityError> {
    let config = Config { text_mode: TextMode::Markdown, ..Config::default() };
    if let Ok(article) = Readability::new(html, Some(url), Some(config))?.parse() {
        return Ok(Readable { title: article.title, content: article.text_content.trim().into() });
    }
    let page = Readability::new(html, Some(url), None)?;
    let content = page.doc.md(None).trim().into();
    Ok(Readable { title: page.get_article_title().to_string(), content })
}
