//! Gathers the parts of a command's root directory. A later part replaces one at the same path.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use hermes_process::{Content, Part, Root};

use crate::local::resolve::{Resolved, resolve};

pub(super) struct View {
    parts: BTreeMap<PathBuf, Content>,
    links: BTreeMap<PathBuf, PathBuf>,
    /// Where the session's commands may have made symlinks, which must open nothing.
    writable: Vec<PathBuf>,
}

impl View {
    pub fn new(writable: Vec<PathBuf>) -> Self {
        Self { parts: BTreeMap::new(), links: BTreeMap::new(), writable }
    }

    /// `path` is free of symlinks.
    pub fn put(&mut self, path: &Path, content: Content) {
        self.parts.insert(path.into(), content);
    }

    pub fn link(&mut self, link: impl Into<PathBuf>, target: impl Into<PathBuf>) {
        self.links.insert(link.into(), target.into());
    }

    /// Shows a place under the path given, and returns its real one.
    pub fn share(&mut self, path: &Path, content: Content) -> Option<PathBuf> {
        self.keep_links(path).inspect(|real| self.put(real, content))
    }

    /// Shows a place read-only, unless the session may write it.
    pub fn share_unless_writable(&mut self, path: &Path) {
        if let Some(real) = self.keep_links(path).filter(|real| !self.is_writable(real)) {
            self.parts.entry(real).or_insert(Content::ReadOnly);
        }
    }

    /// For a place that need not exist on the host.
    pub fn mount_at(&mut self, path: &Path, content: Content) {
        let real = self.keep_links(path);
        self.put(real.as_deref().unwrap_or(path), content);
    }

    /// Makes `path` lead where it does on the host, which is returned, and shows nothing there.
    pub fn keep_links(&mut self, path: &Path) -> Option<PathBuf> {
        let Resolved { real, missing, links } = resolve(path)?;
        if missing.is_some() || links.iter().any(|(link, _)| self.is_writable(link)) {
            return None;
        }
        self.links.extend(links);
        Some(real)
    }

    /// Covers something that lies in a part which is shown.
    pub fn hide(&mut self, path: &Path) {
        if self.shows(path)
            && !self.parts.contains_key(path)
            && let Ok(found) = path.symlink_metadata()
            && !found.is_symlink()
        {
            self.put(path, if found.is_dir() { Content::Empty } else { Content::Blocked });
        }
    }

    /// Whether a command finds at `path` what the host has there.
    pub fn shows(&self, path: &Path) -> bool {
        matches!(self.content_at(path), Some(Content::ReadOnly | Content::Writable))
    }

    fn content_at(&self, path: &Path) -> Option<&Content> {
        path.ancestors().find_map(|above| self.parts.get(above))
    }

    fn is_writable(&self, path: &Path) -> bool {
        self.writable.iter().any(|place| path.starts_with(place))
    }

    pub fn finish(self, pinned: BTreeSet<PathBuf>) -> Root {
        let is_needed = |path: &Path, content: &Content| {
            *content != Content::ReadOnly
                || path.parent().and_then(|parent| self.content_at(parent)) != Some(content)
        };
        let parts = self.parts.iter().filter(|(path, content)| is_needed(path, content));
        let links = self.links.iter().filter(|(link, _)| !self.shows(link));
        Root {
            parts: parts
                .map(|(path, it)| Part { path: path.clone(), content: it.clone() })
                .collect(),
            links: links.map(|(link, target)| (link.clone(), target.clone())).collect(),
            pinned: pinned.into_iter().collect(),
        }
    }
}
