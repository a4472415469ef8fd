//! Tells when the files may have changed, and which of them a program still has open for writing.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use notify::event::{AccessKind, AccessMode, CreateKind, ModifyKind};
use notify::{
    ErrorKind, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _,
};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::disk::{self, Identity};

/// A file that is written to but never closed is applied after this much quiet.
const ABANDONED_AFTER: Duration = Duration::from_secs(30);
const LET_EVENTS_MERGE: Duration = Duration::from_millis(1);
/// How often the files are read when events cannot tell of a change.
pub(crate) const POLL: Duration = Duration::from_secs(1);

/// What the watcher and the readers of the files tell each other.
#[derive(Default)]
pub(crate) struct Activity {
    watched: Mutex<Watched>,
    wake: Notify,
    read_failed: AtomicBool,
}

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

impl Activity {
    /// Asks for another look soon, since no event will tell when a failure to read has passed.
    pub fn retry_after(&self, error: &io::Error) {
        if disk::may_pass(error) {
            self.read_failed.store(true, Ordering::Relaxed);
            self.wake.notify_one();
        }
    }

    /// Waits until the files call for a look, or for `at_most`.
    pub async fn due(&self, at_most: Option<Duration>) {
        match at_most {
            Some(wait) => drop(tokio::time::timeout(wait, self.wake.notified()).await),
            None => self.wake.notified().await,
        }
        if self.read_failed.swap(false, Ordering::Relaxed) {
            tokio::time::sleep(POLL).await;
        }
    }

    /// How much longer, at most, `file` counts as being written.
    pub fn still_open(&self, file: &Path) -> Option<Duration> {
        let watched = self.watched.lock();
        ABANDONED_AFTER.checked_sub(watched.open.get(watched.targets.get(file)?)?.elapsed())
    }

    /// Whether the event calls for a look at the files.
    fn note(&self, event: &Event) -> bool {
        let mut watched = self.watched.lock();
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
    /// Each watched path, with the identity that it had then.
    watching: BTreeMap<PathBuf, Identity>,
    activity: Arc<Activity>,
    gap: Option<String>,
}

impl Watcher {
    pub fn new(activity: Arc<Activity>) -> Self {
        Self { inotify: None, watching: BTreeMap::new(), activity, gap: None }
    }

    /// Why some changes are not reported, so that the caller must poll.
    pub fn gap(&self) -> Option<String> {
        self.gap.clone()
    }

    /// Watches `files`, wherever their symlinks lead, and the entries of `directory`.
    pub fn cover(&mut self, files: &[PathBuf], directory: &Path) {
        let (mut targets, mut relevant, mut wanted) =
            (HashMap::new(), HashSet::new(), BTreeMap::new());
        let mut want = |path: &Path| {
            disk::identity(path).map(|found| wanted.insert(path.to_owned(), found)).is_some()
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
            let mut watched = self.activity.watched.lock();
            watched.open.retain(|path, _| relevant.contains(path));
            watched.listed = targets.get(directory).cloned().unwrap_or_default();
            (watched.targets, watched.relevant) = (targets, relevant);
        }
        let gap = self.follow(wanted).err().map(|error| describe(&error));
        if let Some(gap) = gap.as_ref().filter(|_| self.gap.is_none()) {
            tracing::warn!("{gap}");
        }
        self.gap = gap;
    }

    fn follow(&mut self, wanted: BTreeMap<PathBuf, Identity>) -> notify::Result<()> {
        let inotify = match &mut self.inotify {
            Some(inotify) => inotify,
            none => none.insert(start(self.activity.clone())?),
        };
        self.watching.retain(|path, identity| {
            let stands = wanted.get(path) == Some(identity);
            if !stands {
                let _ = inotify.unwatch(path);
            }
            stands
        });
        let mut result = Ok(());
        for (path, identity) in wanted {
            if self.watching.contains_key(&path) {
                continue;
            }
            match inotify.watch(&path, RecursiveMode::NonRecursive) {
                Ok(()) => drop(self.watching.insert(path, identity)),
                // It went meanwhile, so there is something else to watch.
                Err(error) if matches!(error.kind, ErrorKind::PathNotFound) => {
                    self.activity.wake.notify_one()
                }
                Err(error) => result = result.and(Err(error)),
            }
        }
        result
    }
}

fn start(activity: Arc<Activity>) -> notify::Result<RecommendedWatcher> {
    let mut previous = None;
    let on_event = move |event: notify::Result<Event>| {
        if event.as_ref().map_or(true, |event| activity.note(event)) {
            previous = None;
            return activity.wake.notify_one();
        }
        // The database beside the files would wake this thread for each page that it writes. The
        // kernel merges equal events that wait, so a repeat also shows that none were waiting.
        let event = event.ok().map(|event| (event.kind, event.paths));
        if std::mem::replace(&mut previous, event) == previous {
            std::thread::sleep(LET_EVENTS_MERGE);
        }
    };
    let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
    RecommendedWatcher::new(on_event, notify::Config::default().with_event_kinds(kinds))
}

fn describe(error: &notify::Error) -> String {
    let cause = match &error.kind {
        ErrorKind::MaxFilesWatch => "no inotify watch is left; raise fs.inotify.max_user_watches",
        ErrorKind::Io(cause) if cause.raw_os_error() == Some(Errno::EMFILE as i32) => {
            "no inotify instance is left; raise fs.inotify.max_user_instances"
        }
        _ => &error.to_string(),
    };
    format!("the config files are read every second, as they cannot be watched: {cause}")
}
