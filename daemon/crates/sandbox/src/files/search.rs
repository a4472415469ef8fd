//! Choosing files and searching them. The choice is made here, so it is the same on every backend.

use std::ffi::{OsStr, OsString};
use std::ops::ControlFlow;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use super::pattern::matcher;
use super::{Entry, FileError, Files, Kind};

const MAX_FILES: usize = 200_000;

/// The files at or below a path.
#[derive(Debug)]
pub struct Listing {
    /// What the path itself is.
    pub entry: Entry,
    /// The directory that `files` are relative to.
    pub root: PathBuf,
    /// Sorted.
    pub files: Vec<PathBuf>,
    /// False when there were too many files to list.
    pub complete: bool,
}

/// A line that matched, or stands near one that did.
#[derive(Debug)]
pub struct Hit {
    pub file: PathBuf,
    pub line: u64,
    pub is_match: bool,
    /// Unmasked, without the line feed. A remote sandbox does not convert it to UTF-8.
    pub bytes: Vec<u8>,
}

/// A glob that matches at any depth.
fn glob(pattern: &str) -> Result<GlobMatcher, FileError> {
    let anywhere = match pattern.strip_prefix("./") {
        Some(anchored) => anchored.to_owned(),
        None => format!("**/{}", pattern.trim_start_matches('/')),
    };
    let glob = GlobBuilder::new(&anywhere).literal_separator(true).build();
    Ok(glob.map_err(|error| FileError::Pattern(error.kind().to_string()))?.compile_matcher())
}

impl Files<'_> {
    /// Lists the files that match `pattern`, or do not if it starts with `!`. Links, what git
    /// ignores, and hidden files are left out; a pattern that names a hidden file finds those too.
    pub async fn list(&self, path: &str, pattern: Option<&str>) -> Result<Listing, FileError> {
        let excluded = pattern.and_then(|pattern| pattern.strip_prefix('!'));
        let glob = excluded.or(pattern).map(glob).transpose()?;
        let names_hidden = |part: &str| part.starts_with('.') && part != ".";
        let hidden = pattern.is_some_and(|pattern| pattern.split('/').any(names_hidden));
        let wanted = |file: &Path| {
            (hidden || !file.iter().any(|part| part.as_bytes().starts_with(b".")))
                && glob.as_ref().is_none_or(|glob| glob.is_match(file) == excluded.is_none())
        };
        let request = ["list", path, if hidden { "hidden" } else { "plain" }];
        let mut call = self.start(&request, Vec::new()).await?;
        let listing = async {
            let entry = call.reply.header().await?;
            let (mut root, mut files) = (entry.path.clone(), Vec::new());
            if entry.kind == Kind::File {
                files.extend(entry.path.file_name().map(PathBuf::from));
                root.pop();
            }
            while let Some(name) = call.reply.name().await? {
                if files.len() == MAX_FILES {
                    return Ok(Listing { entry, root, files, complete: false });
                }
                files.extend(Some(PathBuf::from(OsString::from_vec(name))).filter(|f| wanted(f)));
            }
            Ok(Listing { entry, root, files, complete: true })
        };
        let mut listing = match listing.await {
            Ok(listing) if !listing.complete => listing,
            listing => call.finish(listing).await?,
        };
        listing.files.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        listing.files.dedup();
        Ok(listing)
    }

    /// Gives `each` the lines that match in the listed text files, in order, with `context` lines
    /// around them. Of a long line it gets `clip` bytes.
    pub async fn grep(
        &self,
        listing: &Listing,
        pattern: &str,
        context: usize,
        clip: usize,
        mut each: impl FnMut(Hit) -> ControlFlow<()>,
    ) -> Result<(), FileError> {
        let hit = |file, line, rest: &[u8]| {
            let (mark, bytes) = rest.split_first().unwrap_or((&b':', &[]));
            each(Hit { file, line, is_match: *mark == b':', bytes: bytes.to_vec() })
        };
        self.scan(listing, pattern, &context.to_string(), clip, hit).await
    }

    /// How many lines match, for each listed text file that has any.
    pub async fn count(
        &self,
        listing: &Listing,
        pattern: &str,
    ) -> Result<Vec<(PathBuf, u64)>, FileError> {
        let mut counts = Vec::new();
        let note = |file, count, _: &[u8]| {
            counts.extend((count > 0).then_some((file, count)));
            if counts.len() > MAX_FILES {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        self.scan(listing, pattern, "count", 0, note).await?;
        Ok(counts)
    }

    /// Runs a `grep` request, and gives `each` the file, number and rest of every line.
    async fn scan(
        &self,
        listing: &Listing,
        pattern: &str,
        context: &str,
        clip: usize,
        mut each: impl FnMut(PathBuf, u64, &[u8]) -> ControlFlow<()>,
    ) -> Result<(), FileError> {
        // Checked here, so that every backend refuses the same patterns in the same words.
        matcher(pattern)?;
        if listing.files.is_empty() {
            return Ok(());
        }
        // The prefix keeps grep from taking a file named "-" for its input.
        let names =
            listing.files.iter().flat_map(|file| [b"./", file.as_os_str().as_bytes(), b"\0"]);
        let request = ["grep", &listing.root.to_string_lossy(), pattern, context];
        let mut call = self.start(&request, names.flatten().copied().collect()).await?;
        let scanned = async {
            while let Some(name) = call.reply.name().await? {
                let line = call.reply.record(b'\n', clip + 24).await?.ok_or(FileError::Garbled)?;
                let (digits, rest) =
                    line.split_at(line.iter().take_while(|byte| byte.is_ascii_digit()).count());
                let number = String::from_utf8_lossy(digits).parse().or(Err(FileError::Garbled))?;
                let file = OsStr::from_bytes(name.strip_prefix(b"./").unwrap_or(&name));
                if each(file.into(), number, &rest[..rest.len().min(clip + 1)]).is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        };
        match scanned.await {
            Ok(ControlFlow::Break(())) => Ok(()),
            scanned => call.finish(scanned).await.map(drop),
        }
    }
}
