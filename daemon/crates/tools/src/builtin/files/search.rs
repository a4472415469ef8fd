//! `search_files`.

use std::ops::ControlFlow;
use std::path::Path;

use async_trait::async_trait;
use hermes_config::keys;
use hermes_model::ToolSpec;
use hermes_sandbox::files::{Hit, Kind, Listing};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::encoding::decode_narrow;
use super::workspace::{Workspace, bytes_to_mask, check_path, clip, not_a_file};
use crate::ToolContext;
use crate::tool::{Tool, ToolError, ToolOutput, parse_args};

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 1000;
const MAX_CONTEXT: usize = 20;
const MAX_LINE_CHARS: usize = 500;
const MAX_PAGE_BYTES: usize = 100_000;
/// How many matches are counted beyond the page before the search stops.
const MAX_COUNTED: usize = 10_000;

pub(super) struct SearchFiles(ToolSpec);

#[derive(Deserialize)]
struct Args {
    pattern: String,
    #[serde(default)]
    target: Target,
    #[serde(default)]
    path: String,
    #[serde(default)]
    file_glob: String,
    limit: Option<usize>,
    #[serde(default)]
    offset: usize,
    #[serde(default)]
    output_mode: OutputMode,
    #[serde(default)]
    context: usize,
}

#[derive(Deserialize, Default, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Target {
    #[default]
    Content,
    Files,
}

#[derive(Deserialize, Default, PartialEq)]
#[serde(rename_all = "snake_case")]
enum OutputMode {
    #[default]
    Content,
    FilesOnly,
    Count,
}

impl SearchFiles {
    pub fn new() -> Self {
        Self(ToolSpec::new(
            "search_files",
            "Search inside files by regex, or with target files find them by glob. Skips git-ignored files, and hidden ones unless the glob names them.",
            json!({"type": "object", "required": ["pattern"], "properties": {
                "pattern": {"type": "string"},
                "target": {"type": "string", "enum": ["content", "files"]},
                "path": {"type": "string"},
                "file_glob": {"type": "string", "description": "Such as *.py"},
                "limit": {"type": "integer", "description": "Default 50"},
                "offset": {"type": "integer"},
                "output_mode": {"type": "string", "enum": ["content", "files_only", "count"]},
                "context": {"type": "integer", "description": "Lines around a match"},
            }}),
        ))
    }
}

#[async_trait]
impl Tool for SearchFiles {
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
        let mut args: Args = parse_args(args)?;
        if args.path.is_empty() {
            args.path.push('.');
        }
        check_path(&args.path)?;
        let workspace = Workspace::new(cx).await?;
        let glob = match args.target {
            // A bare word is a part of a name.
            Target::Files
                if !args.pattern.contains(['*', '?', '[', '{', '/'])
                    && !args.pattern.starts_with('.') =>
            {
                format!("*{}*", args.pattern)
            }
            Target::Files => args.pattern.clone(),
            Target::Content => args.file_glob.clone(),
        };
        let mut listing =
            workspace.files().list(&args.path, Some(&*glob).filter(|g| !g.is_empty())).await?;
        if !matches!(listing.entry.kind, Kind::File | Kind::Directory) {
            return Err(not_a_file(&listing.entry));
        }
        if args.target == Target::Content {
            workspace.check_read(&listing.entry)?;
            listing
                .files
                .retain(|file| workspace.policy.unreadable(&listing.root.join(file)).is_none());
        }
        let search = Search { workspace: &workspace, listing: &listing, args: &args };
        let mut result = match (&args.target, &args.output_mode) {
            (Target::Files, _) => search.names(listing.files.iter().map(AsRef::as_ref)),
            (_, OutputMode::Content) => search.lines().await?,
            _ => search.counts().await?,
        };
        if !listing.complete {
            result["truncated"] = true.into();
            result["hint"] =
                "There are too many files to search them all; narrow the path or the glob.".into();
        }
        Ok(ToolOutput::ok(result))
    }
}

struct Search<'a> {
    workspace: &'a Workspace<'a>,
    listing: &'a Listing,
    args: &'a Args,
}

impl Search<'_> {
    fn limit(&self) -> usize {
        self.args.limit.unwrap_or(DEFAULT_LIMIT).clamp(1, MAX_LIMIT)
    }

    /// A listed file's path, spelled so that the other tools find it.
    fn shown(&self, file: &Path) -> String {
        match self.args.path.as_str() {
            path if self.listing.entry.kind == Kind::File => path.to_owned(),
            "." => file.display().to_string(),
            path => Path::new(path).join(file).display().to_string(),
        }
    }

    /// A result for a page of `shown` out of `total` items.
    fn page(&self, key: &str, items: Value, shown: usize, total: usize) -> Value {
        let mut result = json!({"total_count": total, key: items});
        let next = self.args.offset.saturating_add(shown);
        if next < total {
            result["truncated"] = true.into();
            result["next_offset"] = next.into();
        }
        result
    }

    fn names<'a>(&self, files: impl ExactSizeIterator<Item = &'a Path>) -> Value {
        let total = files.len();
        let page: Vec<_> =
            files.skip(self.args.offset).take(self.limit()).map(|f| self.shown(f)).collect();
        self.page("files", json!(page), page.len(), total)
    }

    async fn counts(&self) -> Result<Value, ToolError> {
        let counts = self.workspace.files().count(self.listing, &self.args.pattern).await?;
        if self.args.output_mode == OutputMode::FilesOnly {
            return Ok(self.names(counts.iter().map(|(file, _)| file.as_path())));
        }
        let page = counts.iter().skip(self.args.offset).take(self.limit());
        let page: Map<_, _> = page.map(|(file, count)| (self.shown(file), json!(count))).collect();
        let shown = page.len();
        let mut result = self.page("counts", page.into(), shown, counts.len());
        result["total_count"] =
            counts.iter().fold(0u64, |sum, (_, n)| sum.saturating_add(*n)).into();
        Ok(result)
    }

    async fn lines(&self) -> Result<Value, ToolError> {
        let width =
            self.workspace.snapshot.get(&keys::tools::OUTPUT_MAX_LINE_LENGTH).min(MAX_LINE_CHARS);
        let (first, context) = (self.args.offset, self.args.context.min(MAX_CONTEXT));
        let mut end = first.saturating_add(self.limit());
        let (mut hits, mut total, mut bytes) = (Vec::<Hit>::new(), 0, 0);
        let collect = |hit: Hit| {
            if hit.is_match && bytes > MAX_PAGE_BYTES && total > first {
                end = end.min(total);
            }
            let wanted = if hit.is_match {
                (first..end).contains(&total)
            } else {
                (first..=end).contains(&total)
            };
            total += usize::from(hit.is_match);
            if wanted && bytes <= 2 * MAX_PAGE_BYTES {
                bytes += hit.bytes.len().min(width) + hit.file.as_os_str().len() + 40;
                hits.push(hit);
            }
            if total >= end.saturating_add(MAX_COUNTED) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let files = self.workspace.files();
        files
            .grep(self.listing, &self.args.pattern, context, bytes_to_mask(width), collect)
            .await?;

        let mut matches = Vec::new();
        // Neighbouring lines are masked together, since a key can span them.
        for run in hits.chunk_by(|a, b| a.file == b.file && a.line.checked_add(1) == Some(b.line)) {
            let lines = run.iter().map(|hit| {
                let (text, encoding) = decode_narrow(&hit.bytes);
                format!("{}\n", encoding.shown(&text))
            });
            let text: String = lines.collect();
            for (hit, line) in run.iter().zip(self.workspace.masker.mask_lines(&text).lines()) {
                // Context may belong to a match on another page.
                if run
                    .iter()
                    .any(|near| near.is_match && near.line.abs_diff(hit.line) <= context as u64)
                {
                    let mut item = json!({"path": self.shown(&hit.file), "line": hit.line, "content": clip(line, width)});
                    if !hit.is_match {
                        item["context"] = true.into();
                    }
                    matches.push(item);
                }
            }
        }
        let shown = hits.iter().filter(|hit| hit.is_match).count();
        let mut result = self.page("matches", matches.into(), shown, total);
        if total >= end.saturating_add(MAX_COUNTED) {
            result["hint"] =
                "The search stopped early, so there may be more than total_count.".into();
        }
        Ok(result)
    }
}
