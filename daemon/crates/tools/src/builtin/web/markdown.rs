//! Turns HTML into Markdown, in a child process.
//!
//! A page can be written to overflow a parser's stack or to take minutes and gigabytes. A child
//! can be limited and ended; a thread of the daemon cannot.

use std::io::{self, Read, Write};

use dom_smoothie::{Config, Readability, TextMode};
use hermes_process::{Spawn, Stdio};
use nix::sys::resource::{Resource, setrlimit};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::Semaphore;

use crate::tool::ToolError;

const HELPER_ARGUMENT: &str = "--internal-read-html";
const MAX_HELPER_MEMORY: u64 = 512 * 1024 * 1024;
const MAX_OUTPUT_BYTES: u64 = 32 * 1024 * 1024;

static HELPERS: Semaphore = Semaphore::const_new(4);

#[derive(Serialize, Deserialize, Default)]
pub(super) struct Readable {
    pub title: String,
    pub content: String,
}

pub(super) async fn from_html(url: &url::Url, html: &str) -> Result<Readable, ToolError> {
    let _turn = HELPERS.acquire().await?;
    let helper = Spawn::new("/proc/self/exe").arg(HELPER_ARGUMENT);
    let mut child = hermes_process::spawn(helper.stdin(Stdio::Piped).stdout(Stdio::Piped)).await?;
    let mut output = Vec::new();
    if let (Some(mut stdin), Some(stdout)) = (child.take_stdin(), child.take_stdout()) {
        stdin.write_all(format!("{url}\n{html}").as_bytes()).await?;
        drop(stdin);
        stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut output).await?;
    }
    serde_json::from_slice(&output)
        .map_err(|_| ToolError::new("the page is too large or too deeply nested to read"))
}

/// Call early in `main`: never returns when this process was started to read a page.
pub fn read_html_if_helper() {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == HELPER_ARGUMENT) {
        std::process::exit(i32::from(serve().is_err()));
    }
}

fn serve() -> io::Result<()> {
    // This fails only under a limit that is lower already.
    let _ = setrlimit(Resource::RLIMIT_DATA, MAX_HELPER_MEMORY, MAX_HELPER_MEMORY);
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    let mut input = String::new();
    io::stdin().read_to_string(&mut input)?;
    let (url, html) = input.split_once('\n').unwrap_or_default();
    let readable = convert(url, html).map_err(io::Error::other)?;
    io::stdout().write_all(&serde_json::to_vec(&readable)?)?;
    io::stdout().flush()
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
