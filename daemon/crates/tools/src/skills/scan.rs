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
/// How long a scan is trusted where a change may send no event: on a network filesystem, and
/// behind a link, whose way to its target is not watched.
const MAX_AGE: Duration = Duration::from_secs(30);
/// The `statfs` types of ext2 to ext4, XFS, Btrfs, ZFS, F2FS, bcachefs, tmpfs and overlayfs.
const LOCAL_FILESYSTEMS: [u32; 8] = [
    0xef53,
    0x5846_5342,
    0x9123_683e,
    0x2fc1_2fc1,
    0xf2f5_2010,
    0xca45_1a4e,
    0x0102_1994,
    0x794c_7630,
];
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
    validity: Validity,
    parsed: HashMap<PathBuf, (Stamp, Arc<Skill>)>,
}

/// How long the last scan stands.
#[derive(Default)]
enum Validity {
    /// Something has changed, or changes cannot be watched.
    #[default]
    Over,
    UntilAnEvent,
    UntilAnEventOr(Instant),
}

impl Scanner {
    /// The skills on disk now. This blocks.
    pub fn catalog(&mut self, roots: &[Root]) -> Arc<Catalog> {
        self.unchanged(roots, Instant::now()).unwrap_or_else(|| self.scan(roots))
    }

    /// The last scan, if nothing has changed since.
    fn unchanged(&mut self, roots: &[Root], now: Instant) -> Option<Arc<Catalog>> {
        if self.take_events() || self.roots != identified(roots) {
            self.validity = Validity::Over;
        }
        let stands = match self.validity {
            Validity::Over => false,
            Validity::UntilAnEvent => true,
            Validity::UntilAnEventOr(end) => now < end,
        };
        stands.then(|| self.catalog.clone())
    }

    /// Walks the roots, and parses the files whose stamp has changed.
    fn scan(&mut self, roots: &[Root]) -> Arc<Catalog> {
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
        self.validity = match (walk.all_watched, walk.may_miss_changes) {
            (false, _) => Validity::Over,
            (true, true) => Validity::UntilAnEventOr(Instant::now() + MAX_AGE),
            (true, false) => Validity::UntilAnEvent,
        };
        self.catalog =
            Arc::new(Catalog { linked: walk.linked, ..Catalog::new(walk.skills, walk.broken) });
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

fn is_local(path: &Path) -> bool {
    nix::sys::statfs::statfs(path)
        .is_ok_and(|found| LOCAL_FILESYSTEMS.contains(&(found.filesystem_type().0 as u32)))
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
    linked: Vec<PathBuf>,
    devices: HashSet<u64>,
    all_watched: bool,
    may_miss_changes: bool,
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
        if self.devices.insert(metadata.dev()) {
            self.may_miss_changes |= !is_local(path);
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
                    self.link(&entry.path());
                    self.watch(&entry.path());
                }
                self.skill(entry.path(), relative);
            } else if !kind.is_file()
                && is_searched(&name)
                && relative.matches('/').count() + 1 < MAX_DEPTH
            {
                if kind.is_symlink() && !entry.path().is_file() {
                    self.link(&entry.path());
                }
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

    fn link(&mut self, path: &Path) {
        self.may_miss_changes = true;
        // The link itself is listed too: where it leads may be missing, or behind further links.
        self.linked.extend(path.canonicalize().into_iter().chain([path.to_owned()]));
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
        scanner
            .catalog(roots)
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
        let (now, later) = (Instant::now(), Instant::now() + MAX_AGE * 2);
        assert!(Arc::ptr_eq(&scanner.unchanged(&roots, now).unwrap(), &first));
        assert_eq!(scanner.unchanged(&roots, later).is_some(), is_local(root.path()));
        write(root.path(), "b", "two");
        assert!(scanner.unchanged(&roots, now).is_none());
        assert!(scanner.unchanged(&roots, now).is_none());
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
        assert!(scanner.unchanged(&roots, Instant::now() + MAX_AGE * 2).is_none());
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
