//! `search_files`.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::ops::ControlFlow;
use std::path::Path;

use async_trait::async_trait;
use hermes_config::keys;
use hermes_model::ToolSpec;
use hermes_sandbox::files::{FileError, Hit, Kind, Listing};
use hermes_secret::Masker;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::search_hints as hints;
use super::workspace::{Workspace, bytes_to_mask, check_path, clip, not_a_file};
use crate::tool::{Tool, ToolError, ToolOutput, parse_args};
use crate::{ToolContext, arguments};

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 1000;
const MAX_CONTEXT: usize = 20;
const MAX_LINE_CHARS: usize = 500;
const MAX_PAGE_BYTES: usize = 100_000;
/// How many matches are counted beyond the page before the search stops.
const MAX_COUNTED: usize = 10_000;

/// More lines than this are given as text, which does not repeat the path and the field names.
const MAX_RECORDS: usize = 4;

pub(super) struct SearchFiles(ToolSpec);

#[derive(Deserialize, JsonSchema)]
struct Args {
    pattern: String,
    #[serde(default)]
    target: Target,
    #[serde(default)]
    path: String,
    /// Such as *.py
    #[serde(default)]
    file_glob: String,
    /// Default 50
    limit: Option<usize>,
    #[serde(default)]
    offset: usize,
    #[serde(default)]
    output_mode: OutputMode,
    /// Lines around a match
    #[serde(default)]
    context: usize,
    /// For scripts, which always get `matches`.
    #[serde(default)]
    #[schemars(skip)]
    as_records: bool,
}

#[derive(Deserialize, JsonSchema, Default, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Target {
    #[default]
    Content,
    Files,
}

#[derive(Deserialize, JsonSchema, Default, PartialEq)]
#[serde(rename_all = "snake_case")]
enum OutputMode {
    #[default]
    Content,
    FilesOnly,
    Count,
}

#[derive(Serialize)]
struct Found {
    total_count: u64,
    #[serde(flatten)]
    items: Items,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_offset: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Items {
    Files(Vec<String>),
    Counts(BTreeMap<String, u64>),
    Matches(Vec<Line>),
    MatchesText(String),
}

#[derive(Serialize)]
struct Line {
    path: String,
    line: u64,
    content: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    context: bool,
}

impl SearchFiles {
    pub fn new() -> Self {
        Self(arguments::spec::<Args>(
            "search_files",
            "Search inside files by regex, or with target files find them by glob. Skips git-ignored files, and hidden ones unless the glob names them.",
        ))
    }
}

#[async_trait]
impl Tool for SearchFiles {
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
        let mut args: Args = parse_args(args)?;
        if args.path.is_empty() {
            args.path.push('.');
        }
        check_path(&args.path)?;
        let workspace = Workspace::new(cx).await?;
        let (mut listing, glob_hint) = list(&workspace, &args).await?;
        if !matches!(listing.entry.kind, Kind::File | Kind::Directory) {
            return Err(not_a_file(&listing.entry));
        }
        let listed = listing.files.len();
        if args.target == Target::Content {
            workspace.check_read(&listing.entry)?;
            listing
                .files
                .retain(|file| workspace.policy.unreadable(&listing.root.join(file)).is_none());
        }
        let search = Search { workspace: &workspace, listing: &listing, args: &args };
        let found = match (&args.target, &args.output_mode) {
            (Target::Files, _) => Ok(search.names(listing.files.iter().map(AsRef::as_ref))),
            (_, OutputMode::Content) => search.lines().await,
            _ => search.counts().await,
        };
        let mut found = found.map_err(|error| hints::failure(&args.pattern, error))?;
        if !listing.complete {
            found.truncated = true;
            found.hint = Some(
                "There are too many files to search them all; narrow the path or the glob.".into(),
            );
        } else if found.total_count == 0 && listed > 0 {
            let (searched, local) = (listing.files.len(), workspace.local);
            found.hint = Some(hints::no_lines(&args.pattern, searched, listed - searched, local));
        }
        found.hint = found.hint.or(glob_hint);
        ToolOutput::of(&found)
    }
}

/// The files that the call's glob chooses, and what to say about that choice.
async fn list(
    workspace: &Workspace<'_>,
    args: &Args,
) -> Result<(Listing, Option<String>), FileError> {
    let given = if args.target == Target::Files { &args.pattern } else { &args.file_glob };
    // A bare word is a part of a name.
    let is_word = args.target == Target::Files
        && !given.contains(['*', '?', '[', '{', '/'])
        && !given.starts_with('.');
    let glob = if is_word { format!("*{given}*") } else { given.clone() };
    let files = workspace.files();
    let by_glob = files.list(&args.path, Some(&*glob).filter(|glob| !glob.is_empty())).await;
    let is_empty = by_glob.as_ref().map_or(true, |listing| listing.files.is_empty());
    // As a glob, `.*\.md` would find the hidden ones only.
    if let Some(regex) = hints::meant_as_regex(given).filter(|_| is_empty || given.contains("\\."))
    {
        let mut listing = files.list(&args.path, None).await?;
        let matches = |text: &OsStr| regex.is_match(&text.to_string_lossy());
        listing
            .files
            .retain(|file| matches(file.as_os_str()) || file.file_name().is_some_and(matches));
        if !listing.files.is_empty() {
            return Ok((listing, Some(format!("`{given}` was read as a regex, not as a glob."))));
        }
    }
    Ok((by_glob?, is_empty.then(|| hints::no_files(given))))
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
    fn page(&self, items: Items, shown: usize, total: usize) -> Found {
        let (offset, next) = (self.args.offset, self.args.offset.saturating_add(shown));
        Found {
            total_count: total as u64,
            items,
            truncated: next < total,
            next_offset: (next < total).then_some(next),
            hint: (total > 0 && offset >= total)
                .then(|| format!("offset {offset} is past the last of {total} results")),
        }
    }

    fn names<'a>(&self, files: impl ExactSizeIterator<Item = &'a Path>) -> Found {
        let total = files.len();
        let page: Vec<_> =
            files.skip(self.args.offset).take(self.limit()).map(|f| self.shown(f)).collect();
        let shown = page.len();
        self.page(Items::Files(page), shown, total)
    }

    async fn counts(&self) -> Result<Found, FileError> {
        let counts = self.workspace.files().count(self.listing, &self.args.pattern).await?;
        if self.args.output_mode == OutputMode::FilesOnly {
            return Ok(self.names(counts.iter().map(|(file, _)| file.as_path())));
        }
        let page = counts.iter().skip(self.args.offset).take(self.limit());
        let page: BTreeMap<_, _> = page.map(|(file, count)| (self.shown(file), *count)).collect();
        let shown = page.len();
        let total_count = counts.iter().fold(0u64, |sum, (_, n)| sum.saturating_add(*n));
        Ok(Found { total_count, ..self.page(Items::Counts(page), shown, counts.len()) })
    }

    async fn lines(&self) -> Result<Found, FileError> {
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

        let shown = hits.iter().filter(|hit| hit.is_match).count();
        let masker = self.workspace.masker.clone();
        let lines = tokio::task::spawn_blocking(move || masked_lines(&hits, context, &masker));
        let lines = lines.await.map_err(io::Error::other)?.into_iter().map(|(hit, text)| Line {
            path: self.shown(&hit.file),
            line: hit.line,
            content: clip(&text, width),
            context: !hit.is_match,
        });
        let lines: Vec<_> = lines.collect();
        let items = if self.args.as_records || lines.len() <= MAX_RECORDS {
            Items::Matches(lines)
        } else {
            Items::MatchesText(grouped(&lines))
        };
        let mut found = self.page(items, shown, total);
        if total >= end.saturating_add(MAX_COUNTED) {
            found.hint =
                Some("The search stopped early, so there may be more than total_count.".into());
        }
        Ok(found)
    }
}

/// The hits that are matches or lie within `context` of one, each with its text.
fn masked_lines(hits: &[Hit], context: usize, masker: &Masker) -> Vec<(Hit, String)> {
    let mut lines = Vec::new();
    // Neighbouring lines are masked together, since a key can span them.
    for run in hits.chunk_by(|a, b| a.file == b.file && a.line.checked_add(1) == Some(b.line)) {
        let bytes: Vec<u8> =
            run.iter().flat_map(|hit| hit.bytes.iter().chain(b"\n")).copied().collect();
        let text = hermes_text::decode(&bytes, None).text;
        for (hit, line) in run.iter().zip(masker.mask_lines(&text).lines()) {
            // Context may belong to a match on another page.
            if run
                .iter()
                .any(|near| near.is_match && near.line.abs_diff(hit.line) <= context as u64)
            {
                let hit = Hit { file: hit.file.clone(), bytes: Vec::new(), ..*hit };
                lines.push((hit, line.to_owned()));
            }
        }
    }
    lines
}

/// As ripgrep prints them: each path once, then `N:match` and `N-context`.
fn grouped(lines: &[Line]) -> String {
    let file = |lines: &[Line]| {
        let numbered = lines.iter().map(|Line { line, content, context, .. }| {
            format!("\n{line}{}{content}", if *context { '-' } else { ':' })
        });
        lines[0].path.clone() + &numbered.collect::<String>()
    };
    lines.chunk_by(|a, b| a.path == b.path).map(file).collect::<Vec<_>>().join("\n\n")
}
