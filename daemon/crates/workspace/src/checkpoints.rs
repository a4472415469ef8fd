//! The checkpoint store: `checkpoints` in the Hermes home, with a copy of each directory that runs
//! record. A run needs it only while it works; what undoes a run is stored with the run.
//!
//! Each copy has `objects`, which are contents and listings named by their hashes; `head`, for the
//! latest scan; and in `runs` a pin for each run at work there. All of this blocks.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use hermes_core::{LeftOut, Principal, RunId};
use serde::{Deserialize, Serialize};

use crate::listing::{Listing, hash};
use crate::{Error, Result};

const MOST_COPIES: usize = 200;
/// Marks a copy that may have objects which nothing needs.
const UNTIDY: &str = "untidy";
/// Starts the name of a copy that is being deleted.
const TRASH: &str = "deleted-";

#[derive(Clone)]
pub(crate) struct Checkpoints(PathBuf);

/// The copy of one directory.
#[derive(Clone)]
pub(crate) struct Copy(PathBuf);

/// The latest scan. In its file, git's index follows it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Head {
    pub listing: String,
    pub bytes: u64,
    /// The first of what the listing leaves out.
    pub left_out: Vec<LeftOut>,
    /// The script's own note, which it gets back.
    pub stamp: String,
    /// The hash of a report that means "nothing has changed".
    pub quiet: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Pin {
    pub owner: Principal,
    /// Those that the run needs.
    pub listings: Vec<String>,
    /// Runs that were at work in the directory at the same time.
    pub overlaps: Vec<RunId>,
}

fn checked<T>(result: io::Result<T>) -> Result<T> {
    result.map_err(Error::Checkpoints)
}

fn children(directory: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten()
}

/// A large copy can take minutes, for which neither a run nor a shutdown should wait.
fn delete_later(trash: PathBuf) {
    let _ = std::thread::Builder::new().name("trash".into()).spawn(|| fs::remove_dir_all(trash));
}

impl Checkpoints {
    pub fn new(home: &Path) -> Self {
        // Python Hermes keeps its own beside this.
        Self(home.join("checkpoints/copies"))
    }

    /// Deletes what an earlier daemon began to.
    pub fn empty_trash(&self) {
        let beside = self.0.parent().into_iter().flat_map(children);
        let trash = beside.filter(|entry| entry.file_name().to_string_lossy().starts_with(TRASH));
        trash.for_each(|entry| delete_later(entry.path()));
    }

    pub fn copy_of(&self, file_system: &str, root: &str) -> Copy {
        Copy(self.0.join(&hash(format!("{file_system}\0{root}").as_bytes())[..32]))
    }

    /// Deletes the copies that no run needs and that are older than `lifetime`, then the least
    /// recently used until `most_bytes` are left.
    pub fn prune(
        &self,
        lifetime: Duration,
        most_bytes: u64,
        is_live: &impl Fn(&Pin, &RunId) -> bool,
    ) {
        let aged = |entry: fs::DirEntry| {
            let used = fs::metadata(entry.path().join("runs")).or_else(|_| entry.metadata());
            let age = used.and_then(|used| used.modified()).ok().and_then(|at| at.elapsed().ok());
            (age.unwrap_or_default(), Copy(entry.path()))
        };
        let mut copies: Vec<_> = children(&self.0).map(aged).collect();
        copies.sort_by_key(|(age, _)| *age);
        let mut bytes = 0;
        for (newer, (age, copy)) in copies.into_iter().enumerate() {
            bytes += copy.head().map_or(0, |(head, _)| head.bytes);
            if age > lifetime || bytes > most_bytes || newer >= MOST_COPIES {
                copy.remove_if_unused(is_live);
            }
        }
    }
}

impl Copy {
    /// Held for all but reading the objects of a pinned listing.
    pub fn lock(&self) -> Result<File> {
        checked((|| loop {
            let mut builder = DirBuilder::new();
            builder.recursive(true).mode(0o700).create(&self.0)?;
            let lock = match File::open(&self.0) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                opened => opened?,
            };
            lock.lock()?;
            // The holder before us may have deleted it.
            let held = lock.metadata()?.ino();
            if fs::metadata(&self.0).is_ok_and(|now| now.ino() == held) {
                ["objects", "runs"]
                    .iter()
                    .try_for_each(|name| builder.create(self.0.join(name)))?;
                return Ok(lock);
            }
        })())
    }

    pub fn remove_if_unused(&self, is_live: &impl Fn(&Pin, &RunId) -> bool) {
        let Some(_lock) = File::open(&self.0).ok().filter(|it| it.try_lock().is_ok()) else {
            return;
        };
        if !self.pins().iter().any(|(run, pin)| is_live(pin, run)) {
            let Some(store) = self.0.ancestors().nth(2) else { return };
            let trash = store.join(format!("{TRASH}{}", hermes_core::Time::now().micros()));
            match fs::rename(&self.0, &trash) {
                Ok(()) => delete_later(trash),
                Err(error) => tracing::warn!("{} cannot be deleted: {error}", self.0.display()),
            }
        }
    }

    fn head(&self) -> Option<(Head, impl Read)> {
        let (mut file, mut line) =
            (BufReader::new(File::open(self.0.join("head")).ok()?), Vec::new());
        file.read_until(b'\n', &mut line).ok()?;
        Some((serde_json::from_slice(&line).ok()?, file))
    }

    pub fn head_and_index(&self) -> Option<(Head, Vec<u8>)> {
        let ((head, mut rest), mut index) = (self.head()?, Vec::new());
        rest.read_to_end(&mut index).ok()?;
        self.object(&head.listing).exists().then_some((head, index))
    }

    pub fn set_head(&self, head: &Head, index: &[u8]) -> Result<()> {
        let line = checked(serde_json::to_vec(head).map_err(io::Error::from))?;
        self.write(&self.0.join("head"), &[&line, b"\n", index])
    }

    /// Makes the next scan copy everything again.
    pub fn forget_head(&self) {
        let _ = fs::remove_file(self.0.join("head"));
    }

    fn object(&self, hash: &str) -> PathBuf {
        self.0.join("objects").join(hash)
    }

    fn write(&self, path: &Path, parts: &[&[u8]]) -> Result<()> {
        let draft = self.0.join("draft");
        let mut file = checked(File::create(&draft))?;
        checked(parts.iter().try_for_each(|part| file.write_all(part)))?;
        checked(fs::rename(draft, path))
    }

    pub fn mark_untidy(&self) -> Result<()> {
        checked(fs::write(self.0.join(UNTIDY), ""))
    }

    pub fn put(&self, hash: &str, content: &[u8]) -> Result<()> {
        let path = self.object(hash);
        if fs::metadata(&path).is_ok_and(|known| known.len() == content.len() as u64) {
            return Ok(());
        }
        self.write(&path, &[content])
    }

    /// Nothing is synced, so after a power cut an object may not be what its name says.
    pub fn get(&self, name: &str) -> Result<Vec<u8>> {
        let content =
            fs::read(self.object(name)).and_then(|content| match hash(&content) == name {
                true => Ok(content),
                false => Err(io::Error::other("a file in it is damaged")),
            });
        checked(content.inspect_err(|_| {
            self.forget_head();
            let _ = fs::remove_file(self.object(name));
        }))
    }

    pub fn put_listing(&self, listing: &Listing) -> Result<String> {
        let content = checked(serde_json::to_vec(listing).map_err(io::Error::from))?;
        let name = hash(&content);
        self.put(&name, &content).map(|()| name)
    }

    pub fn listing(&self, name: &str) -> Result<Listing> {
        checked(serde_json::from_slice(&self.get(name)?).map_err(io::Error::from))
    }

    pub fn pins(&self) -> Vec<(RunId, Pin)> {
        let read = |entry: fs::DirEntry| {
            let pin = serde_json::from_slice(&fs::read(entry.path()).ok()?).ok()?;
            Some((entry.file_name().to_str()?.into(), pin))
        };
        children(&self.0.join("runs")).filter_map(read).collect()
    }

    pub fn set_pin(&self, run: &RunId, pin: &Pin) -> Result<()> {
        let content = checked(serde_json::to_vec(pin).map_err(io::Error::from))?;
        self.write(&self.0.join("runs").join(run.as_str()), &[&content])
    }

    pub fn unpin(&self, run: &RunId) {
        let runs = self.0.join("runs");
        let _ = fs::remove_file(runs.join(run.as_str()));
        let _ = File::open(runs).and_then(|runs| runs.set_modified(SystemTime::now()));
    }

    /// Deletes the objects that nothing needs. Returns whether any may have been added.
    pub fn tidy(&self) -> Result<bool> {
        if !self.0.join(UNTIDY).exists() {
            return Ok(false);
        }
        let (pins, mut needed) = (self.pins(), HashSet::new());
        let pinned = pins.iter().flat_map(|(_, pin)| pin.listings.clone());
        for name in pinned.chain(self.head().map(|(head, _)| head.listing)) {
            if needed.insert(name.clone()) {
                needed.extend(self.listing(&name)?.nodes.into_values().map(|node| node.hash));
            }
        }
        for object in children(&self.0.join("objects")) {
            if !needed.contains(&*object.file_name().to_string_lossy()) {
                checked(fs::remove_file(object.path()))?;
            }
        }
        if pins.is_empty() {
            checked(fs::remove_file(self.0.join(UNTIDY)))?;
        }
        Ok(true)
    }
}
