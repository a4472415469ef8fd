//! `read_file`.

use async_trait::async_trait;
use hermes_config::keys;
use hermes_model::ToolSpec;
use hermes_sandbox::files::{Entry, Kind};
use hermes_text::Decoded;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::encoding::{Encoding, decode};
use super::workspace::{MAX_FILE_BYTES, Workspace, bytes_to_mask, clip, not_a_file};
use crate::tool::{Tool, ToolError, ToolOutput, parse_args};
use crate::{ToolContext, arguments};

const DEFAULT_LINES: usize = 500;
/// Keeps a page of wide characters within the size of one result.
const MAX_PAGE_BYTES: usize = 200 * 1024;
/// Lines fetched around a page of a large file, so that a key that spans lines is recognised.
const MARGIN_LINES: usize = 200;
const IMAGE_TYPES: &[&str] = &["png", "jpg", "jpeg", "gif", "webp", "bmp", "ico"];

pub(super) struct ReadFile(ToolSpec);

#[derive(Deserialize, JsonSchema)]
struct Args {
    path: String,
    /// First line, from 1
    #[serde(default)]
    offset: usize,
    /// Lines; default 500
    limit: Option<usize>,
}

#[derive(Default, Serialize)]
struct Content {
    content: String,
    total_lines: usize,
    truncated: bool,
    is_binary: bool,
    is_image: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_offset: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    encoding: Option<String>,
    file_size: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    directory_instructions: Option<String>,
}

impl ReadFile {
    pub fn new() -> Self {
        Self(arguments::spec::<Args>(
            "read_file",
            "Read a text file. Each line comes as `N|text`; the `N|` is not in the file. If truncated, go on from next_offset.",
        ))
    }
}

#[async_trait]
impl Tool for ReadFile {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn toolset(&self) -> &str {
        super::TOOLSET
    }

    fn read_only(&self, _args: &Value) -> bool {
        true
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let args: Args = parse_args(args)?;
        let workspace = Workspace::new(cx).await?;
        let mut entry = workspace.open(&args.path).await?;
        workspace.check_read(&entry)?;
        if entry.kind != Kind::File {
            let mut output = ToolOutput::from(not_a_file(&entry));
            if let similar @ [_, ..] = &similar_files(&entry)[..] {
                output.value["similar_files"] = json!(similar);
            }
            return Ok(output);
        }
        let settings = &workspace.snapshot;
        let page = Page {
            first: args.offset.max(1),
            lines: args
                .limit
                .unwrap_or(DEFAULT_LINES)
                .min(settings.get(&keys::tools::OUTPUT_MAX_LINES))
                .max(1),
            line_chars: settings.get(&keys::tools::OUTPUT_MAX_LINE_LENGTH),
            chars: settings.get(&keys::tools::FILE_READ_MAX_CHARS),
        };
        let (mut bytes, mut known_total, mut skipped) = (std::mem::take(&mut entry.bytes), None, 0);
        if !entry.whole && !bytes.contains(&0) {
            skipped = (page.first - 1).saturating_sub(MARGIN_LINES);
            let window = (skipped as u64 + 1, page.lines.saturating_add(2 * MARGIN_LINES) as u64);
            let width = bytes_to_mask(page.line_chars);
            let lines = workspace
                .files()
                .lines(&entry.path, window, width, MAX_FILE_BYTES as usize)
                .await?;
            (known_total, bytes) = (Some(lines.0 as usize), lines.1);
        }
        let masker = workspace.masker.clone();
        let rendered = tokio::task::spawn_blocking(move || {
            let (text, encoding) = match known_total {
                Some(_) => {
                    let Decoded { text, encoding, lossy } = hermes_text::decode(&bytes, None);
                    (text, Encoding { stored: encoding, damaged: lossy })
                }
                None => decode(&bytes).filter(|_| entry.whole)?,
            };
            let text = encoding.shown(&text);
            let total = known_total.unwrap_or_else(|| text.lines().count());
            let content = page.render(&masker.mask_lines(&text), skipped, total);
            Some(Content { encoding: encoding.note(), ..content })
        });
        ToolOutput::of(&Content {
            file_size: entry.size,
            directory_instructions: workspace.new_instructions(&entry.nearby).await?,
            ..rendered.await?.unwrap_or_else(|| binary(&entry))
        })
    }
}

struct Page {
    first: usize,
    lines: usize,
    line_chars: usize,
    chars: usize,
}

impl Page {
    /// `text` is a file of `total` lines, less the first `skipped`.
    fn render(&self, text: &str, skipped: usize, total: usize) -> Content {
        let (mut content, mut chars, mut next) = (Vec::new(), 0, self.first);
        let mut bytes = 0;
        for line in text.lines().skip(self.first - 1 - skipped).take(self.lines) {
            let line = format!("{next}|{}", clip(line, self.line_chars.min(self.chars)));
            chars += line.chars().count() + 1;
            bytes += line.len() + 1;
            if !content.is_empty() && (chars > self.chars || bytes > MAX_PAGE_BYTES) {
                break;
            }
            content.push(line);
            next += 1;
        }
        Content {
            content: content.join("\n"),
            total_lines: total,
            truncated: next <= total,
            next_offset: (next <= total).then_some(next),
            hint: (self.first > total.max(1))
                .then(|| format!("offset {} is past the last line", self.first)),
            ..Content::default()
        }
    }
}

fn binary(entry: &Entry) -> Content {
    let extension = entry.path.extension().unwrap_or_default();
    Content {
        is_binary: true,
        is_image: IMAGE_TYPES.iter().any(|image| extension.eq_ignore_ascii_case(image)),
        hint: Some("This is not a text file; inspect or convert it with a command.".into()),
        ..Content::default()
    }
}

/// Files beside a missing one that may have been meant, the likeliest first.
fn similar_files(entry: &Entry) -> Vec<String> {
    let wanted = entry.path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let names = entry.names.iter().filter(|_| entry.kind == Kind::Missing);
    let mut scored: Vec<_> =
        names.map(|name| (strsim::jaro_winkler(&name.to_lowercase(), &wanted), name)).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let similar = scored.iter().take(5).filter(|(score, _)| *score > 0.8);
    similar.map(|(_, name)| entry.path.with_file_name(name).display().to_string()).collect()
}
