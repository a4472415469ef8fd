//! `read_file`.

use async_trait::async_trait;
use hermes_config::keys;
use hermes_model::ToolSpec;
use hermes_sandbox::files::{Entry, Kind};
use hermes_secret::Masker;
use hermes_text::Decoded;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::document::{DocumentError, Format, MAX_DOCUMENT_BYTES};
use super::encoding::{Encoding, decode};
use super::image::Image;
use super::page::{Content, Page};
use super::workspace::{MAX_FILE_BYTES, Workspace, bytes_to_mask, not_a_file};
use crate::tool::{Tool, ToolError, ToolOutput, parse_args};
use crate::{ToolContext, arguments};

const DEFAULT_LINES: usize = 500;
/// Lines fetched around a page of a large file, so that a key that spans lines is recognised.
const MARGIN_LINES: usize = 200;

pub(super) struct ReadFile(ToolSpec);

#[derive(Deserialize, JsonSchema)]
struct Args {
    path: String,
    /// First line, from 1
    #[serde(default)]
    offset: usize,
    /// Lines; default 500
    limit: Option<usize>,
    /// A notebook's JSON, to edit it
    #[serde(default)]
    raw: bool,
}

impl ReadFile {
    pub fn new() -> Self {
        Self(arguments::spec::<Args>(
            "read_file",
            "Read text, an image, PDF, docx, xlsx or notebook. Each line comes as `N|text`; the `N|` is not in the file. If truncated, go on from next_offset.",
        ))
    }
}

#[async_trait]
impl Tool for ReadFile {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn toolset(&self) -> &str {
        "file"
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
        let (nearby, file_size) = (std::mem::take(&mut entry.nearby), entry.size);
        let (content, image) = match Format::of(&entry).filter(|_| !args.raw) {
            Some(format) => (read_document(&workspace, entry, format, page).await?, None),
            None => read_plain(&workspace, entry, page).await?,
        };
        let directory_instructions = workspace.new_instructions(&nearby).await?;
        let output = ToolOutput::of(&Content { file_size, directory_instructions, ..content })?;
        Ok(ToolOutput { images: Vec::from_iter(image), ..output })
    }
}

async fn read_document(
    workspace: &Workspace<'_>,
    mut entry: Entry,
    format: Format,
    page: Page,
) -> Result<Content, ToolError> {
    let path = entry.path.to_string_lossy().into_owned();
    if !entry.whole && entry.size <= MAX_DOCUMENT_BYTES {
        entry = workspace.files().open(&path, MAX_DOCUMENT_BYTES, &[]).await?;
        workspace.check_read(&entry)?;
    }
    let text = match entry.whole {
        true => workspace.until_stopped(format.text(&entry.bytes)).await??,
        false => Err(DocumentError::TooLarge),
    };
    let (content, hint) = match text {
        Ok(text) => {
            let masker = workspace.masker.clone();
            let render = move || page.render_wrapped(&masker.mask_lines(&text));
            let content = tokio::task::spawn_blocking(render).await?;
            (Content { extracted_from: Some(format), ..content }, format.hint().to_owned())
        }
        // It is text, and can be mended as text: after a merge conflict, say.
        Err(error) if format == Format::Notebook => {
            let (content, _) = read_plain(workspace, entry, page).await?;
            let hint = format!("This is the file as it is stored, since as a notebook it {error}.");
            (content, workspace.masker.mask(&hint).into_owned())
        }
        Err(error) => {
            return Err(ToolError::new(workspace.masker.mask(&format!("{path} {error}"))));
        }
    };
    Ok(Content { hint: content.hint.or(Some(hint)), ..content })
}

/// The file as it is stored, and its `data:` URL if it is an image that can be shown.
async fn read_plain(
    workspace: &Workspace<'_>,
    entry: Entry,
    page: Page,
) -> Result<(Content, Option<String>), ToolError> {
    let masker = workspace.masker.clone();
    let render = move |text: &str, encoding: Encoding, skipped, total: Option<usize>| {
        let text = encoding.shown(text);
        let total = total.unwrap_or_else(|| text.lines().count());
        let content = page.render(&masker.mask_lines(&text), skipped, total);
        (Content { encoding: encoding.note(), ..content }, None)
    };
    if entry.whole || entry.bytes.contains(&0) {
        let masker = workspace.masker.clone();
        let whole = move || match decode(&entry.bytes).filter(|_| entry.whole) {
            Some((text, encoding)) => render(&text, encoding, 0, None),
            None => binary(&entry, &masker),
        };
        return Ok(tokio::task::spawn_blocking(whole).await?);
    }
    let skipped = (page.first - 1).saturating_sub(MARGIN_LINES);
    let window = (skipped as u64 + 1, page.lines.saturating_add(2 * MARGIN_LINES) as u64);
    let (files, width) = (workspace.files(), bytes_to_mask(page.line_chars));
    let (total, bytes) = files.lines(&entry.path, window, width, MAX_FILE_BYTES as usize).await?;
    let part = move || {
        let Decoded { text, encoding, lossy } = hermes_text::decode(&bytes, None);
        render(&text, Encoding { stored: encoding, damaged: lossy }, skipped, Some(total as usize))
    };
    Ok(tokio::task::spawn_blocking(part).await?)
}

fn binary(entry: &Entry, masker: &Masker) -> (Content, Option<String>) {
    let (is_image, hint, url) = match Image::of(entry, masker) {
        Some(Image { description, url }) => (true, description, url),
        None => {
            (false, "This is not a text file; inspect or convert it with a command.".into(), None)
        }
    };
    (Content { is_binary: true, is_image, hint: Some(hint), ..Content::default() }, url)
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
