//! Tells when the files may have changed, and which of them a program still has open for writing.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use notify::event::{AccessKind, AccessMode, CreateKind, ModifyKind};
use notify::{Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::disk;

/// A file that is written to but never closed is applied after this much quiet.
const ABANDONED_AFTER: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct Writers(Mutex<Watched>);

#[derive(Default)]
struct Watched {
    /// Where each file really is.
    targets: HashMap<PathBuf, PathBuf>,
    /// The paths whose events matter: targets, and the links and missing directories on the way.
    relevant: HashSet<PathBuf>,
    /// The directory whose every entry matters.
    listed: PathBuf,
    /// Targets that were written and not yet closed, with the time of the last write.
    open: HashMap<PathBuf, Instant>,
}

impl Writers {
    /// How much longer, at most, `file` counts as being written.
    pub fn still_open(&self, file: &Path) -> Option<Duration> {
        let watched = self.0.lock();
        ABANDONED_AFTER.checked_sub(watched.open.get(watched.targets.get(file)?)?.elapsed())
    }

    /// Whether the event calls for a look at the files.
    fn note(&self, event: &Event) -> bool {
        let mut watched = self.0.lock();
        if event.need_rescan() {
            watched.open.clear();
            return true;
        }
        let mut matters = false;
        for path in &event.paths {
            if !watched.relevant.contains(path) && path.parent() != Some(&watched.listed) {
                continue;
            }
            matters = true;
            match event.kind {
                EventKind::Modify(ModifyKind::Data(_)) => watched.opened(path),
                // No close follows a new link.
                EventKind::Create(CreateKind::File)
                    if path
                        .symlink_metadata()
                        .is_ok_and(|new| new.is_file() && new.nlink() == 1) =>
                {
                    watched.opened(path)
                }
                EventKind::Modify(ModifyKind::Metadata(_)) => {}
                EventKind::Access(kind) if kind != AccessKind::Close(AccessMode::Write) => {}
                _ => drop(watched.open.remove(path)),
            }
        }
        matters
    }
}

impl Watched {
    fn opened(&mut self, path: &Path) {
        if self.relevant.contains(path) {
            self.open.insert(path.to_owned(), Instant::now());
        }
    }
}

pub(crate) struct Watcher {
    /// Nothing when the kernel has no inotify instance to spare.
    inotify: Option<RecommendedWatcher>,
    /// Each watched path, with the device and inode that it had then.
    watching: BTreeMap<PathBuf, (u64, u64)>,
    writers: Arc<Writers>,
    complete: bool,
}

impl Watcher {
    pub fn new(writers: Arc<Writers>, wake: Arc<Notify>) -> Self {
        let noted = writers.clone();
        let on_event = move |event: notify::Result<Event>| {
            if event.map_or(true, |event| noted.note(&event)) {
                wake.notify_one();
            }
        };
        let kinds = notify::Config::default()
            .with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE);
        let inotify = RecommendedWatcher::new(on_event, kinds).inspect_err(warn_of_polling).ok();
        Self { complete: inotify.is_some(), inotify, watching: BTreeMap::new(), writers }
    }

    /// Whether every change is reported. If not, the caller must poll.
    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// Watches `files`, wherever their symlinks lead, and the entries of `directory`.
    pub fn cover(&mut self, files: &[PathBuf], directory: &Path) {
        let (mut targets, mut relevant, mut wanted) =
            (HashMap::new(), HashSet::new(), BTreeMap::new());
        let mut want = |path: &Path| {
            path.metadata()
                .map(|found| wanted.insert(path.to_owned(), (found.dev(), found.ino())))
                .is_ok()
        };
        for file in files.iter().map(PathBuf::as_path).chain([directory]) {
            let trail = disk::trail(file);
            // A file that is a mount point tells its directory nothing, so it is watched too.
            want(&trail.target);
            for path in trail.links.iter().chain([&trail.target]) {
                for ancestor in path.ancestors() {
                    relevant.insert(ancestor.to_owned());
                    if ancestor != path && ancestor.is_dir() && want(ancestor) {
                        break;
                    }
                }
            }
            targets.insert(file.to_owned(), trail.target);
        }
        {
            let mut watched = self.writers.0.lock();
            watched.open.retain(|path, _| relevant.contains(path));
            watched.listed = targets.get(directory).cloned().unwrap_or_default();
            (watched.targets, watched.relevant) = (targets, relevant);
        }
        self.follow(wanted);
    }

    fn follow(&mut self, wanted: BTreeMap<PathBuf, (u64, u64)>) {
        let Some(inotify) = &mut self.inotify else { return };
        self.watching.retain(|path, identity| {
            let stands = wanted.get(path) == Some(identity);
            if !stands {
                let _ = inotify.unwatch(path);
            }
            stands
        });
        let was_complete = std::mem::replace(&mut self.complete, true);
        for (path, identity) in wanted {
            if self.watching.contains_key(&path) {
                continue;
            }
            match inotify.watch(&path, RecursiveMode::NonRecursive) {
                Ok(()) => drop(self.watching.insert(path, identity)),
                Err(error) => {
                    if was_complete && self.complete && path.exists() {
                        warn_of_polling(&error);
                    }
                    self.complete = false;
                }
            }
        }
    }
}

fn warn_of_polling(error: &notify::Error) {
    tracing::warn!("cannot watch the config files, so they are read every second instead: {error}");
}
