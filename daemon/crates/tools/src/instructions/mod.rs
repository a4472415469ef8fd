//! Files of instructions for the model: SOUL.md, and a project's AGENTS.md and its like.

pub(crate) mod screen;

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use hermes_config::Snapshot;
use hermes_secret::Masker;
use nix::errno::Errno;

use crate::builtin::files::encoding::decode;
use crate::builtin::files::endings::plain;
use crate::builtin::files::policy::Policy;

/// These are also sought above the directory, up to the repository's root.
const HERMES_FILES: &[&str] = &[".hermes.md", "HERMES.md"];
/// A directory's instructions are in the first of these that it has.
pub(crate) const DIRECTORY_FILES: &[&str] =
    &[".hermes.md", "HERMES.md", "AGENTS.md", "agents.md", "CLAUDE.md", "claude.md", CURSOR_FILE];
const CURSOR_FILE: &str = ".cursorrules";
const MAX_CURSOR_RULES: usize = 64;

pub(crate) const MAX_FILE_BYTES: u64 = 4 * 1024 * 1024;
pub(crate) const DIRECTORY_MAX_CHARS: usize = 8000;
/// The session's list of the instruction files that it has been shown, and its greatest length.
pub const SEEN_STATE: &str = "context_files";
pub(crate) const MAX_SEEN: usize = 256;

/// The home's SOUL.md, masked. Like the other readers here, it blocks on the file system.
pub fn soul(snapshot: &Snapshot, max_chars: usize) -> io::Result<Option<String>> {
    let text = read_text(&snapshot.home().join("SOUL.md"), true)?;
    Ok(text.and_then(|text| fitted(&text, snapshot.masker(), max_chars)))
}

/// The files of the first kind that the project has.
pub fn project_files(directory: &Path) -> Vec<PathBuf> {
    let Ok(directory) = directory.canonicalize() else { return Vec::new() };
    let first_in =
        |dir: &Path, names: &[&str]| names.iter().map(|name| dir.join(name)).find(|p| p.is_file());
    let to_root = directory.ancestors().position(|dir| dir.join(".git").exists()).unwrap_or(0);
    let found = (directory.ancestors().take(to_root + 1))
        .find_map(|dir| first_in(dir, HERMES_FILES))
        .or_else(|| first_in(&directory, &DIRECTORY_FILES[HERMES_FILES.len()..]));
    if let Some(file) = found.as_ref().filter(|file| !file.ends_with(CURSOR_FILE)) {
        return vec![file.clone()];
    }
    let rules = fs::read_dir(directory.join(".cursor/rules")).into_iter().flatten().flatten();
    let mut rules: Vec<_> = rules
        .map(|entry| entry.path())
        .filter(|p| p.extension().is_some_and(|e| e == "mdc"))
        .collect();
    rules.sort();
    found.into_iter().chain(rules.into_iter().take(MAX_CURSOR_RULES)).collect()
}

/// Behind the file wall, `within` has the session's own directories, and nothing else is read.
pub fn project(
    files: &[PathBuf],
    within: &[PathBuf],
    snapshot: &Snapshot,
    max_chars: usize,
) -> io::Result<Option<String>> {
    let Some(directory) = files.first().and_then(|file| file.parent()) else { return Ok(None) };
    let root = directory.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(directory);
    let (policy, hermes) = (Policy::load(snapshot, true), snapshot.root().canonicalize()?);
    let mut sections = Vec::new();
    for path in files {
        // This is outside the sandbox, so a link must not lead to anything but the project's own.
        let Ok(real) = path.canonicalize() else { continue };
        if !within.is_empty() && !within.iter().any(|own| real.starts_with(own)) {
            sections
                .push(format!("## {}\nNot loaded: it is outside the workspace.", path.display()));
            continue;
        }
        let stays =
            real.starts_with(root) && real.starts_with(&hermes) == path.starts_with(&hermes);
        if real != *path && (!stays || policy.unreadable(&real).is_some()) {
            let notice = "Not loaded: it is a link that leaves the project.";
            sections.push(format!("## {}\n{notice}", path.display()));
        } else if let Some(text) = read_text(&real, false)? {
            sections.extend(section(path, &text, snapshot.masker(), max_chars / files.len()));
        }
    }
    let text = sections.join("\n\n");
    Ok((!text.is_empty()).then(|| format!("# The project's instructions\n{text}")))
}

/// A project's instruction file under its name, or a notice of why it is left out.
pub(crate) fn section(
    path: &Path,
    text: &str,
    masker: &Masker,
    max_chars: usize,
) -> Option<String> {
    let body = match screen::objection(text) {
        Some(why) => format!("Not loaded: it {why}. Tell the user."),
        None => fitted(text, masker, max_chars)?,
    };
    Some(format!("## {}\n{body}", path.display()))
}

/// Masked, then cut to the first 70% and the last 20% of `max_chars` if it is longer.
fn fitted(text: &str, masker: &Masker, max_chars: usize) -> Option<String> {
    let text = plain(masker.mask(text).trim());
    let length = text.chars().count();
    if length <= max_chars {
        return (length > 0).then_some(text);
    }
    let (head, tail) = (max_chars * 7 / 10, max_chars / 5);
    let offset = |chars: usize| text.char_indices().nth(chars).map_or(text.len(), |(at, _)| at);
    let (start, end) = (&text[..offset(head)], &text[offset(length - tail)..]);
    Some(format!(
        "{start}\n[{} characters left out; the file has them]\n{end}",
        length - head - tail
    ))
}

fn read_text(path: &Path, may_be_link: bool) -> io::Result<Option<String>> {
    // Opening a pipe would block.
    if !path.is_file() {
        return Ok(None);
    }
    let read = || {
        let mut bytes = Vec::new();
        let file = File::open(path)?;
        if !may_be_link && fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))? != path {
            return Err(io::Error::other("it was swapped for a link"));
        }
        file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(io::Error::other(format!("it is over {} MiB", MAX_FILE_BYTES >> 20)));
        }
        let (text, encoding) = decode(&bytes).ok_or_else(|| io::Error::other("it is not text"))?;
        Ok(encoding.shown(&text).into())
    };
    unless_unusable(path, read())
}

/// A file that is unusable is left out. A fault that may pass stays an error, because a session
/// reads these files only once.
pub(crate) fn unless_unusable<T>(path: &Path, read: io::Result<T>) -> io::Result<Option<T>> {
    let error = match read {
        Ok(content) => return Ok(Some(content)),
        Err(error) => error,
    };
    let errno = error.raw_os_error().map(Errno::from_raw);
    if matches!(errno, Some(Errno::EMFILE | Errno::ENFILE | Errno::ENOMEM | Errno::EIO)) {
        return Err(io::Error::new(error.kind(), format!("{}: {error}", path.display())));
    }
    tracing::warn!("left {path:?} out of the prompt: {error}");
    Ok(None)
}
