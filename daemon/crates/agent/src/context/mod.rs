//! The files that a session's prompt starts with: SOUL.md, the project's instructions and memory.
//!
//! They are read from the host, so that a conversation without tool calls starts no sandbox. In a
//! remote one, a project's instructions come with the first file read there.

pub(crate) mod screen;

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use hermes_config::{Snapshot, keys};
use hermes_secret::Masker;

use crate::ToolContext;
use crate::tools::files::encoding::decode;
use crate::tools::files::endings::plain;
use crate::tools::files::policy::Policy;
use crate::tools::memory;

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
pub(crate) const SEEN_STATE: &str = "context_files";
pub(crate) const MAX_SEEN: usize = 256;

/// Masked text, ready for the prompt.
#[derive(Default)]
pub(crate) struct Loaded {
    pub soul: Option<String>,
    pub project: Option<String>,
    pub memory: Option<String>,
}

/// Reads the files for a session that starts in `directory`, with a model of `context_tokens`.
pub(crate) async fn load(
    cx: &ToolContext,
    directory: Option<PathBuf>,
    context_tokens: u64,
) -> Loaded {
    let (snapshot, session_key) = (cx.snapshot(), cx.scope.session_key.clone());
    let read = tokio::task::spawn_blocking(move || {
        // 6% of the window, at four characters a token.
        let share = (context_tokens / 100 * 24).clamp(20_000, 500_000) as usize;
        let max_chars = snapshot.get(&keys::tools::CONTEXT_FILE_MAX_CHARS).unwrap_or(share);
        let local = snapshot.get(&keys::terminal::BACKEND) == "local";
        let files = directory.filter(|_| local).map_or_else(Vec::new, |dir| project_files(&dir));
        let soul = read_text(&snapshot.home().join("SOUL.md"));
        let loaded = Loaded {
            soul: soul.and_then(|text| fitted(&text, snapshot.masker(), max_chars)),
            project: project(&files, &snapshot, max_chars),
            memory: memory::prompt(&snapshot, session_key.as_deref()),
        };
        (loaded, files)
    });
    let (loaded, files) = read.await.unwrap_or_default();
    if !files.is_empty()
        && let Err(error) = cx.set_state(SEEN_STATE, &files).await
    {
        tracing::warn!("cannot record the session's context files: {error}");
    }
    loaded
}

/// The files of the first kind that the project has.
fn project_files(directory: &Path) -> Vec<PathBuf> {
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

fn project(files: &[PathBuf], snapshot: &Snapshot, max_chars: usize) -> Option<String> {
    let directory = files.first()?.parent()?;
    let root = directory.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(directory);
    let policy = Policy::load(snapshot, true);
    let sections = files.iter().filter_map(|path| {
        // This is outside the sandbox, so a link must not lead to anything but the project's own.
        let real = path.canonicalize().ok()?;
        let hermes = snapshot.root().canonicalize().ok()?;
        let stays =
            real.starts_with(root) && real.starts_with(&hermes) == path.starts_with(&hermes);
        if real != *path && (!stays || policy.unreadable(&real).is_some()) {
            return Some(format!(
                "## {}\nNot loaded: it is a link that leaves the project.",
                path.display()
            ));
        }
        section(path, &read_text(&real)?, snapshot.masker(), max_chars / files.len())
    });
    let text = sections.collect::<Vec<_>>().join("\n\n");
    (!text.is_empty()).then(|| format!("# The project's instructions\n{text}"))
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

fn read_text(path: &Path) -> Option<String> {
    // Opening a pipe would block.
    if !path.is_file() {
        return None;
    }
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    let problem = match (read, decode(&bytes)) {
        (Err(error), _) => error.to_string(),
        _ if bytes.len() as u64 > MAX_FILE_BYTES => {
            format!("it is over {} MiB", MAX_FILE_BYTES >> 20)
        }
        (_, None) => "it is not text".to_owned(),
        (_, Some((text, encoding))) => return Some(encoding.shown(&text).into()),
    };
    tracing::warn!("left {path:?} out of the prompt: {problem}");
    None
}
