//! Finds skills on disk, and knows cheaply whether it has to look again.
//!
//! The kernel's change events are read when the catalog is asked for, not by a thread. So an edit
//! that has finished is always seen, and an idle daemon does no work.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use inotify::{Inotify, WatchMask};

use super::catalog::{Broken, Catalog};
use super::skill::{Location, SKILL_FILE, Skill, read_text};

pub(super) const SUPPORT_DIRECTORIES: [&str; 4] = ["references", "templates", "scripts", "assets"];
const OTHER_SKIPPED: [&str; 4] = ["node_modules", "venv", "site-packages", "__pycache__"];
const MAX_DEPTH: usize = 8;
const MAX_DIRECTORIES: usize = 20_000;
/// Network filesystems send no events, so a scan is trusted for this long at most.
const MAX_AGE: Duration = Duration::from_secs(30);
/// Timestamps are coarse: a file this fresh can change again without its stamp changing.
const SETTLING: Duration = Duration::from_secs(2);

/// A directory that holds skills, and which of `skills.external_dirs` it is.
pub(super) type Root = (PathBuf, Option<usize>);
/// Device and inode.
type Identity = (u64, u64);
type Stamp = (Identity, u64, i64, i64);

pub(super) fn is_searched(directory_name: &str) -> bool {
    !directory_name.starts_with('.')
        && !SUPPORT_DIRECTORIES.contains(&directory_name)
        && !OTHER_SKIPPED.contains(&directory_name)
}

#[derive(Default)]
pub(super) struct Scanner {
    catalog: Arc<Catalog>,
    roots: Vec<(Root, Option<Identity>)>,
    events: Option<Inotify>,
    /// Unset once something has changed, and when changes cannot be watched.
    scanned: Option<Instant>,
    parsed: HashMap<PathBuf, (Stamp, Arc<Skill>)>,
}

impl Scanner {
    /// The last scan, if nothing has changed since.
    pub fn unchanged(&mut self, roots: &[Root]) -> Option<Arc<Catalog>> {
        if self.take_events() || self.roots != identified(roots) {
            self.scanned = None;
        }
        self.scanned.filter(|at| at.elapsed() < MAX_AGE).map(|_| self.catalog.clone())
    }

    /// Walks the roots, and parses the files whose stamp has changed. This blocks.
    pub fn scan(&mut self, roots: &[Root]) -> Arc<Catalog> {
        let roots = identified(roots);
        if roots != self.roots {
            (self.events, self.parsed) = (None, HashMap::new());
        }
        if self.events.is_none() && roots.iter().any(|(_, identity)| identity.is_some()) {
            self.events = Inotify::init().ok();
        }
        self.take_events();
        let mut walk = Walk {
            events: self.events.as_ref(),
            before: std::mem::take(&mut self.parsed),
            all_watched: true,
            ..Walk::default()
        };
        for ((directory, external), _) in &roots {
            walk.external = *external;
            walk.directory(directory, "");
        }
        self.scanned = walk.all_watched.then(Instant::now);
        self.catalog = Arc::new(Catalog::new(walk.skills, walk.broken));
        self.parsed = walk.parsed;
        self.roots = roots;
        self.catalog.clone()
    }

    fn take_events(&mut self) -> bool {
        let Some(events) = &mut self.events else { return false };
        let mut buffer = [0; 4096];
        let mut any = false;
        while events.read_events(&mut buffer).is_ok() {
            any = true;
        }
        any
    }
}

fn identity(metadata: &Metadata) -> Identity {
    (metadata.dev(), metadata.ino())
}

fn identified(roots: &[Root]) -> Vec<(Root, Option<Identity>)> {
    roots
        .iter()
        .map(|root| (root.clone(), fs::metadata(&root.0).ok().as_ref().map(identity)))
        .collect()
}

#[derive(Default)]
struct Walk<'a> {
    events: Option<&'a Inotify>,
    external: Option<usize>,
    before: HashMap<PathBuf, (Stamp, Arc<Skill>)>,
    parsed: HashMap<PathBuf, (Stamp, Arc<Skill>)>,
    visited: HashSet<Identity>,
    skills: Vec<Arc<Skill>>,
    broken: Vec<Broken>,
    all_watched: bool,
}

impl Walk<'_> {
    fn directory(&mut self, path: &Path, relative: &str) {
        // A dangling link or a missing root holds no skills; a link can also lead back up.
        let Some(metadata) = fs::metadata(path).ok().filter(Metadata::is_dir) else { return };
        if !self.visited.insert(identity(&metadata)) || self.visited.len() > MAX_DIRECTORIES + 1 {
            return;
        }
        if self.visited.len() > MAX_DIRECTORIES {
            return self.report(path, "the search stopped here, after 20,000 directories");
        }
        // Before reading, so that no change falls between the two.
        self.watch(path);
        let mut entries = match fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<_>>>)
        {
            Ok(entries) => entries,
            Err(error) => return self.report(path, error),
        };
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        for entry in entries {
            let (name, Ok(kind)) = (entry.file_name(), entry.file_type()) else { continue };
            let name = name.to_string_lossy();
            if name == SKILL_FILE {
                if kind.is_symlink() {
                    self.watch(&entry.path());
                }
                self.skill(entry.path(), relative);
            } else if !kind.is_file()
                && is_searched(&name)
                && relative.matches('/').count() + 1 < MAX_DEPTH
            {
                self.directory(&entry.path(), format!("{relative}/{name}").trim_start_matches('/'));
            }
        }
    }

    fn skill(&mut self, file: PathBuf, relative: &str) {
        let read = fs::metadata(&file).and_then(|metadata| {
            let stamp =
                (identity(&metadata), metadata.len(), metadata.ctime(), metadata.ctime_nsec());
            let skill = match self.before.remove(&file) {
                Some((known, skill)) if known == stamp => skill,
                _ => {
                    // An external directory may itself be one skill.
                    let own_name = file
                        .parent()
                        .and_then(Path::file_name)
                        .unwrap_or_default()
                        .to_string_lossy();
                    let relative =
                        if relative.is_empty() { &own_name } else { relative }.to_owned();
                    let location =
                        Location { file: file.clone(), relative, external: self.external };
                    Arc::new(Skill::parse(&read_text(&file)?, location))
                }
            };
            if metadata.modified()?.elapsed().is_ok_and(|age| age > SETTLING) {
                self.parsed.insert(file.clone(), (stamp, skill.clone()));
            }
            Ok(skill)
        });
        match read {
            Ok(skill) => self.skills.push(skill),
            Err(error) => self.report(&file, error),
        }
    }

    fn watch(&mut self, path: &Path) {
        let changes = WatchMask::CREATE
            | WatchMask::DELETE
            | WatchMask::MOVE
            | WatchMask::MODIFY
            | WatchMask::ATTRIB;
        let itself = WatchMask::DELETE_SELF | WatchMask::MOVE_SELF;
        self.all_watched &=
            self.events.is_some_and(|events| match events.watches().add(path, changes | itself) {
                Ok(_) => true,
                // What cannot be read holds no skill, and its parent reports a change of mode.
                Err(error) => matches!(
                    error.kind(),
                    io::ErrorKind::PermissionDenied | io::ErrorKind::NotFound
                ),
            });
    }

    fn report(&mut self, path: &Path, problem: impl ToString) {
        self.broken.push(Broken { path: path.to_owned(), problem: problem.to_string() });
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;
    use std::time::SystemTime;

    use super::*;

    fn write(root: &Path, directory: &str, text: impl AsRef<[u8]>) -> PathBuf {
        fs::create_dir_all(root.join(directory)).unwrap();
        let file = root.join(directory).join(SKILL_FILE);
        fs::write(&file, text).unwrap();
        file
    }

    fn described(scanner: &mut Scanner, roots: &[Root]) -> Vec<String> {
        let catalog = scanner.unchanged(roots).unwrap_or_else(|| scanner.scan(roots));
        catalog
            .skills
            .iter()
            .map(|skill| format!("{}={}", skill.location.relative, skill.description))
            .collect()
    }

    #[test]
    fn every_finished_change_is_seen_at_once() {
        let home = tempfile::tempdir().unwrap();
        let root = home.path().join("skills");
        let (mut scanner, roots) = (Scanner::default(), [(root.clone(), None)]);
        assert!(described(&mut scanner, &roots).is_empty());
        write(&root, "a", "one");
        assert_eq!(described(&mut scanner, &roots), ["a=one"]);
        write(&root, "a", "two");
        write(&root, "new/deep/b", "three");
        assert_eq!(described(&mut scanner, &roots), ["a=two", "new/deep/b=three"]);
        fs::rename(root.join("new"), root.join("old")).unwrap();
        fs::remove_dir_all(root.join("a")).unwrap();
        assert_eq!(described(&mut scanner, &roots), ["old/deep/b=three"]);
        fs::remove_dir_all(&root).unwrap();
        write(&root, "c", "four");
        assert_eq!(described(&mut scanner, &roots), ["c=four"]);
        write(&root, "c", "five");
        assert_eq!(described(&mut scanner, &roots), ["c=five"]);
    }

    #[test]
    fn nothing_is_walked_without_a_change_and_only_changed_files_are_parsed() {
        let root = tempfile::tempdir().unwrap();
        let old = fs::File::open(write(root.path(), "a", "one")).unwrap();
        old.set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
        let (mut scanner, roots) = (Scanner::default(), [(root.path().to_owned(), None)]);
        let first = scanner.scan(&roots);
        read_text(&first.skills[0].location.file).unwrap();
        assert!(Arc::ptr_eq(&scanner.unchanged(&roots).unwrap(), &first));
        write(root.path(), "b", "two");
        assert!(scanner.unchanged(&roots).is_none());
        assert!(scanner.unchanged(&roots).is_none());
        assert!(Arc::ptr_eq(&scanner.scan(&roots).skills[0], &first.skills[0]));
    }

    #[test]
    fn links_are_followed_once_and_watched() {
        let (root, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        write(elsewhere.path(), "a", "one");
        symlink(elsewhere.path().join("a"), root.path().join("a")).unwrap();
        symlink(root.path(), root.path().join("loop")).unwrap();
        fs::create_dir(root.path().join("b")).unwrap();
        symlink(write(elsewhere.path(), "b", "two"), root.path().join("b/SKILL.md")).unwrap();
        let (mut scanner, roots) = (Scanner::default(), [(root.path().to_owned(), None)]);
        assert_eq!(described(&mut scanner, &roots), ["a=one", "b=two"]);
        write(elsewhere.path(), "a", "three");
        assert_eq!(described(&mut scanner, &roots), ["a=three", "b=two"]);
        write(elsewhere.path(), "b", "four");
        assert_eq!(described(&mut scanner, &roots), ["a=three", "b=four"]);
    }

    #[test]
    fn broken_skills_are_reported_and_hide_no_other() {
        let root = tempfile::tempdir().unwrap();
        write(root.path(), "binary", [0, 1, 2]);
        write(root.path(), "huge", "a".repeat((1 << 20) + 1));
        fs::create_dir(root.path().join("pipe")).unwrap();
        nix::unistd::mkfifo(&root.path().join("pipe/SKILL.md"), nix::sys::stat::Mode::S_IRWXU)
            .unwrap();
        for directory in ["works", "works/references/x", ".archive/y", "node_modules/z"] {
            write(root.path(), directory, "fine");
        }
        let (mut scanner, roots) = (Scanner::default(), [(root.path().to_owned(), None)]);
        assert_eq!(described(&mut scanner, &roots), ["works=fine"]);
        let problems: Vec<_> =
            scanner.catalog.broken.iter().map(|broken| &*broken.problem).collect();
        assert_eq!(
            problems,
            ["it is not text", "it is larger than 1 MiB", "it is not a regular file"]
        );
    }
}
