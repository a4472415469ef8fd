//! The directories of this machine that a container has behind the file wall.
//!
//! All of it blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hermes_config::Snapshot;
use serde_json::Value;

use super::spec::{WORKSPACE, bind};
use crate::local::{Protection, Resolved, host_sockets, protect_shared, resolve};
use crate::{Error, FileWall, Wall};

#[derive(Default)]
pub(super) struct Shares {
    /// By their place in the container.
    pub mounts: BTreeMap<PathBuf, Value>,
    /// Missing files that git would obey.
    pub forbidden: Vec<PathBuf>,
    shown: Vec<PathBuf>,
    sockets: BTreeSet<PathBuf>,
    /// What each guarding mount was made on. A mount goes when its file is replaced from outside.
    guarded: Vec<(PathBuf, Option<(u64, u64)>)>,
}

struct Share {
    source: PathBuf,
    target: PathBuf,
    is_writable: bool,
}

impl Shares {
    /// `run_directory` is mounted at the workspace already.
    pub fn plan(
        snapshot: &Snapshot,
        files: &FileWall,
        run_directory: Option<&Path>,
    ) -> Result<Self, Error> {
        let refused = |reason| Error::WallRefused { wall: Wall::Files, reason };
        let open = files.writable.iter().map(PathBuf::as_path).chain(run_directory);
        let open: Vec<_> = open.filter_map(|path| path.canonicalize().ok()).collect();
        let is_open = |path: &Path| open.iter().any(|place| path.starts_with(place));
        let share = |source: &Path, target: &Path, is_writable| {
            let Resolved { real, missing, links } = resolve(source)?;
            // A command may have made such a link.
            let is_sound = missing.is_none() && !links.iter().any(|(link, _)| is_open(link));
            is_sound.then(|| Share { source: real, target: target.into(), is_writable })
        };
        let readable = files.readable.iter().map(|path| share(path, path, false));
        let writable = files.writable.iter().map(|path| share(path, path, true));
        let mut shares: Vec<_> = readable.chain(writable).flatten().collect();
        let mut mounts: BTreeMap<_, _> = (shares.iter())
            .map(|it| (it.target.clone(), bind(&it.source, &it.target, !it.is_writable)))
            .collect();
        let source = run_directory.and_then(|path| path.canonicalize().ok());
        shares.extend(source.map(|source| Share {
            source,
            target: WORKSPACE.into(),
            is_writable: true,
        }));

        let shown: Vec<_> = shares.iter().map(|it| it.source.clone()).collect();
        let writable = shares.iter().filter(|it| it.is_writable).map(|it| it.source.clone());
        let Protection { read_only, pinned, forbidden } =
            protect_shared(snapshot, &shown, &writable.collect::<Vec<_>>()).map_err(refused)?;
        if let Some(link) = pinned.iter().find(|path| path.is_symlink()) {
            return Err(refused(format!(
                "git follows the link {}, which Docker cannot keep a command from changing; \
                 replace it with what it leads to, or use the local backend",
                link.display()
            )));
        }
        let sockets = sockets_in(&shown);
        let pins =
            pinned.iter().map(|path| (path, read_only.iter().any(|it| path.starts_with(it))));
        let guards = pins.chain(read_only.iter().chain(&sockets).map(|path| (path, true)));
        let mut guarded = Vec::new();
        for (path, is_read_only) in guards {
            let source = if sockets.contains(path) { Path::new("/dev/null") } else { path };
            for share in &shares {
                let Ok(below) = path.strip_prefix(&share.source) else { continue };
                let target: PathBuf = share.target.join(below).components().collect();
                let mount = bind(source, &target, is_read_only || !share.is_writable);
                mounts.insert(target, mount);
            }
            guarded.push((path.clone(), identity(path)));
        }
        Ok(Self { mounts, forbidden: forbidden.into_iter().collect(), shown, sockets, guarded })
    }

    pub fn is_empty(&self) -> bool {
        self.shown.is_empty()
    }

    /// Whether the mounts still guard all that they must.
    pub fn hold(&self) -> bool {
        self.guarded.iter().all(|(path, known)| identity(path) == *known)
            && sockets_in(&self.shown).is_subset(&self.sockets)
    }
}

/// One that the operator has listed by its own path is wanted.
fn sockets_in(shown: &[PathBuf]) -> BTreeSet<PathBuf> {
    host_sockets(|path| {
        shown.iter().any(|it| path.starts_with(it)) && !shown.contains(&path.into())
    })
}

/// With the time of birth, as a new file may get an old one's number.
fn identity(path: &Path) -> Option<(u64, u64)> {
    let found = path.symlink_metadata().ok()?;
    let born =
        found.created().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    Some((found.ino(), born.map_or(0, |since| since.as_nanos() as u64)))
}
