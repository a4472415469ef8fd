//! Collecting the files that a run's globs match.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use hermes_core::{Artifact, LeftOut, Omission, Receipt};
use hermes_secret::Masker;
use hermes_store::RunFile;
use hermes_tools::PathRules;

use crate::listing::Kind;
use crate::path::InnerPath;
use crate::script::{self, Channel, Found, Start};
use crate::stored::Writer;
use crate::{Error, Result, Site, report, secrets};

const MOST_GLOBS: usize = 32;
const MAX_GLOB_BYTES: usize = 1024;
const MOST_ARTIFACTS: usize = 1000;
const MAX_FILE_BYTES: u64 = 32 << 20;
const MAX_TOTAL_BYTES: u64 = 128 << 20;
const MOST_LOOKED_AT: usize = 1_000_000;
const ANY_DEPTH: usize = 4096;

struct Pattern {
    text: String,
    matcher: GlobSet,
    /// The names before the first wildcard, and how far below them a match can be.
    start: Option<InnerPath>,
    depth: usize,
}

impl Pattern {
    /// The error follows the glob in a sentence.
    fn new(text: &str) -> Result<Self, String> {
        let whole = if matches!(text, "." | "./") { "**" } else { text };
        let path = InnerPath::new(whole.as_bytes()).filter(|_| text.len() <= MAX_GLOB_BYTES);
        let glob = path.ok_or_else(|| {
            format!(
                "must be relative to the workspace, hold neither `..` nor `.git`, and have 1 to \
                 {MAX_GLOB_BYTES} bytes"
            )
        })?;
        let glob = glob.to_string();
        let names: Vec<&str> = glob.split('/').collect();
        let plain =
            names.iter().take_while(|name| !name.contains(['*', '?', '[', '{', '\\'])).count();
        // A directory stands for all in it.
        let below = (plain == names.len() || text.ends_with('/')).then(|| format!("{glob}/**"));
        let is_deep = below.is_some() || glob.contains("**");
        let mut matcher = GlobSetBuilder::new();
        let problem = |error: globset::Error| format!("is not a glob: {}", error.kind());
        for glob in below.iter().chain([&glob]) {
            matcher.add(GlobBuilder::new(glob).literal_separator(true).build().map_err(problem)?);
        }
        Ok(Self {
            text: text.to_owned(),
            matcher: matcher.build().map_err(problem)?,
            start: InnerPath::new(names[..plain].join("/").as_bytes()),
            depth: if is_deep { ANY_DEPTH } else { names.len() - plain },
        })
    }
}

/// The error follows the field's name in a sentence.
pub fn check_globs(globs: &[String]) -> Result<(), String> {
    patterns(globs).map(drop)
}

fn patterns(globs: &[String]) -> Result<Vec<Pattern>, String> {
    if globs.len() > MOST_GLOBS {
        return Err(format!("has more than {MOST_GLOBS} globs"));
    }
    let parse = |glob: &String| {
        let shown = &glob[..glob.floor_char_boundary(100)];
        Pattern::new(glob).map_err(|problem| format!("has {shown:?}, which {problem}"))
    };
    globs.iter().map(parse).collect()
}

struct Collector {
    root: PathBuf,
    rules: PathRules,
    masker: Masker,
    writer: Writer,
    artifacts: Vec<Artifact>,
    left_out: BTreeMap<InnerPath, Omission>,
    warnings: Vec<String>,
}

pub(crate) async fn collect(
    site: &Site,
    directory: &str,
    globs: &[String],
    writer: Writer,
    receipt: &mut Receipt,
) -> Result<()> {
    let patterns = patterns(globs).map_err(Error::Failed)?;
    let (rules, masker, root) = (site.rules().await?, site.masker().await, directory.into());
    let (artifacts, left_out, warnings) = Default::default();
    let mut collector = Collector { root, rules, masker, writer, artifacts, left_out, warnings };
    let talk = move |channel: &mut Channel| {
        if !channel.is_ready()? {
            return Err(Error::Missing(collector.root.display().to_string()));
        }
        let wanted = collector.choose(channel, &patterns)?;
        collector.fetch(channel, wanted)?;
        let left_out: Vec<LeftOut> = report::first_left_out(&collector.left_out);
        Ok((collector.artifacts, left_out, collector.warnings))
    };
    let (artifacts, left_out, warnings) =
        script::exchange(site, (script::FILES, Start::Anywhere), &["read", directory], talk)
            .await?;
    receipt.artifacts = artifacts;
    receipt.left_out.extend(left_out);
    receipt.warnings.extend(warnings);
    Ok(())
}

impl Collector {
    fn choose(
        &mut self,
        channel: &mut Channel,
        patterns: &[Pattern],
    ) -> Result<BTreeSet<InnerPath>> {
        let (mut matches, mut looked_at) = (BTreeMap::new(), 0);
        for Pattern { text, matcher, start, depth } in patterns {
            channel.send_line(&depth.to_string())?;
            match start {
                Some(start) => channel.send_paths([start])?,
                None => channel.send_block(|block| Ok(block.write_all(b".\0")?))?,
            }
            let mut has_matched = false;
            while let Some(field) = channel.item()? {
                looked_at += 1;
                if looked_at > MOST_LOOKED_AT {
                    return Err(Error::TooManyFiles(MOST_LOOKED_AT));
                }
                let found = Found::parse(&field).filter(|it| it.kind != Some(Kind::Directory));
                if let Some(found) = found.filter(|it| matcher.is_match(it.path.as_path())) {
                    has_matched = true;
                    matches.insert(found.path, (found.kind, found.size));
                }
            }
            if !has_matched {
                self.warnings.push(format!("the artifact glob {text:?} matched no file"));
            }
        }
        let (mut wanted, mut room) = (BTreeSet::new(), MAX_TOTAL_BYTES);
        for (path, (kind, size)) in matches {
            let omission = match kind {
                _ if !self.may_read(path.as_path()) => Omission::Refused,
                _ if secrets::in_text(&self.masker, &path.to_string()) => Omission::Secret,
                Some(Kind::Link) => Omission::Link,
                None => Omission::Unreadable,
                _ if size > MAX_FILE_BYTES.min(room) || wanted.len() == MOST_ARTIFACTS => {
                    Omission::Size
                }
                _ => {
                    room -= size;
                    wanted.insert(path);
                    continue;
                }
            };
            self.left_out.insert(path, omission);
        }
        Ok(wanted)
    }

    fn may_read(&self, path: &Path) -> bool {
        self.rules.may_read(&self.root.join(path))
    }

    fn fetch(&mut self, channel: &mut Channel, mut wanted: BTreeSet<InnerPath>) -> Result<()> {
        channel.send_line("")?;
        channel.send_paths(&wanted)?;
        channel.receive_files((MAX_FILE_BYTES, MAX_TOTAL_BYTES), |path, node, content| {
            if node.kind != Kind::File || !wanted.remove(&path) {
                return Ok(());
            }
            // A mask would break a file that is not plain text.
            let masked = secrets::as_text(&content).map(|text| self.masker.mask(text));
            if masked.is_none() && secrets::in_bytes(&self.masker, &content) {
                self.left_out.insert(path, Omission::Secret);
                return Ok(());
            }
            let (path, kept) =
                (path.to_string(), masked.as_deref().map_or(&*content, str::as_bytes));
            if kept != content {
                self.warnings.push(format!("a secret was masked in the artifact {path}"));
            }
            self.artifacts.push(Artifact { path: path.clone(), bytes: kept.len() as u64 });
            self.writer.add(&RunFile::Artifact(path), kept)
        })?;
        self.left_out.extend(wanted.into_iter().map(|path| (path, Omission::Unreadable)));
        self.writer.flush()
    }
}
