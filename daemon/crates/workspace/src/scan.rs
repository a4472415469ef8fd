//! Brings the copy of a directory up to date.
//!
//! The daemon keeps a git index of the directory and lends it to the script, so that git finds the
//! changes as quickly as `git status` would. Only what has changed is read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use hermes_config::Snapshot;
use hermes_config::keys::workspace;
use hermes_core::Omission;
use hermes_tools::PathRules;
use sha2::{Digest, Sha256};

use crate::checkpoints::{Copy, Head};
use crate::listing::{Kind, Listing, Node};
use crate::path::InnerPath;
use crate::script::{Channel, Found};
use crate::site::utf8;
use crate::{Error, Result, report};

pub(crate) const MOST_FILES: usize = 200_000;
const MAX_INDEX_BYTES: usize = 128 << 20;
/// git compares whole seconds, so it could miss another change to a file that changed in the second
/// in which the scan began. The clock that stamps files may lag by this much.
const CLOCK_LAG: f64 = 1.0;
const EMPTY_BLOB: &str = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391";

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub file: u64,
    pub total: u64,
    /// The sandbox's `HOME` may be recorded.
    takes_home: bool,
}

impl Limits {
    pub fn of(settings: &Snapshot) -> Self {
        let bytes = |key| settings.get::<u64>(key).saturating_mul(1 << 20);
        let takes_home = hermes_sandbox::Capabilities::of(settings).home_is_workspace;
        Self {
            file: bytes(&workspace::MAX_FILE_MB),
            total: bytes(&workspace::MAX_TOTAL_MB),
            takes_home,
        }
    }
}

pub(crate) struct Scan {
    pub root: String,
    pub prefix: String,
    /// On the sandbox's clock.
    began: f64,
    rules: PathRules,
    limits: Limits,
}

/// How the directory differs from the index.
#[derive(Default)]
struct Report {
    stale: Vec<InnerPath>,
    ignored: Vec<InnerPath>,
    found: BTreeMap<InnerPath, Found>,
    stamp: String,
    hash: String,
}

impl Scan {
    /// Reads where the script is, and refuses a home.
    pub fn begin(channel: &mut Channel, rules: PathRules, limits: Limits) -> Result<Self> {
        let (root, home, prefix) = (utf8(&channel.field()?)?, channel.field()?, channel.field()?);
        let path = Path::new(&root);
        if (!limits.takes_home && Path::new(&*String::from_utf8_lossy(&home)).starts_with(path))
            || path.parent().is_none_or(|parent| parent == "/home")
            || path == "/home"
            || rules.holds_a_home(path)
        {
            return Err(Error::Home(root));
        }
        Ok(Self { root, prefix: utf8(&prefix)?, began: channel.parsed()?, rules, limits })
    }

    /// Returns the new head. What the listing `since` left out is not read now either, as there is
    /// nothing to compare it with. The caller holds the copy's lock.
    pub fn run(&self, channel: &mut Channel, copy: &Copy, since: Option<&str>) -> Result<Head> {
        let (old, index) = copy.head_and_index().unwrap_or_default();
        channel.send_line(&old.stamp)?;
        channel.send_block(|block| Ok(block.write_all(&index)?))?;
        let report = self.read_report(channel).inspect_err(|error| {
            // git may have failed on the index.
            if matches!(error, Error::Garbled) {
                copy.forget_head();
            }
        })?;
        if old.quiet.as_ref() == Some(&report.hash) {
            channel.send_line("done")?;
            return Ok(old);
        }

        let mut listing = match old.listing.as_str() {
            "" => Listing::default(),
            name => Listing { left_out: BTreeMap::new(), ..copy.listing(name)? },
        };
        let since = since.map(|name| copy.listing(name)).transpose()?.unwrap_or_default();
        let dropped = outdated(&listing, &report);
        dropped.iter().for_each(|path| drop(listing.nodes.remove(path)));
        let (wanted, is_whole) = self.choose(&report, &since, &mut listing);
        if listing.nodes.len() + wanted.len() > MOST_FILES {
            return Err(Error::TooManyFiles(MOST_FILES));
        }

        self.ask(channel, &dropped, &wanted)?;
        let index = channel.sized(MAX_INDEX_BYTES)?;
        copy.mark_untidy()?;
        let mut awaited: BTreeSet<_> = wanted.iter().map(|found| found.path.clone()).collect();
        let room = self.limits.total.saturating_sub(listing.bytes());
        channel.receive_files((self.limits.file, room), |path, node, content| {
            if awaited.remove(&path) {
                copy.put(&node.hash, &content)?;
                listing.nodes.insert(path, node);
            }
            Ok(())
        })?;
        let index_is_true = awaited.is_empty();
        listing.left_out.extend(awaited.into_iter().map(|path| (path, Omission::Unreadable)));
        drop_gone_directories(&mut listing, &report);

        let head = Head {
            listing: copy.put_listing(&listing)?,
            bytes: listing.bytes(),
            left_out: report::first_left_out(&listing.left_out),
            stamp: report.stamp.clone(),
            quiet: (is_whole && wanted.is_empty() && dropped.is_empty())
                .then(|| report.hash.clone()),
        };
        if index_is_true {
            copy.set_head(&head, &index)?;
        }
        Ok(head)
    }

    fn read_report(&self, channel: &mut Channel) -> Result<Report> {
        let mut report = Report::default();
        let (mut digest, mut count) = (Sha256::new_with_prefix(format!("{:?}", self.limits)), 0);
        while let Some(field) = channel.item()? {
            // A file that has changed is both stale and found.
            count += 1;
            if count > 2 * MOST_FILES {
                return Err(Error::TooManyFiles(MOST_FILES));
            }
            // The script's own directory, which has a new name each time, may be in the workspace.
            if field.rsplit(|byte| *byte == b'/').any(|name| name.starts_with(b"hermesd-scratch."))
            {
                continue;
            }
            digest.update(&field);
            match field.split_at_checked(2) {
                Some((b"x ", path)) => report.stale.extend(InnerPath::new(path)),
                Some((b"i ", path)) => report.ignored.extend(InnerPath::new(path)),
                _ => report.found.extend(Found::parse(&field).map(|it| (it.path.clone(), it))),
            }
        }
        report.stamp = channel.parsed::<String>()?.replace('\n', " ");
        report.hash = hex::encode(digest.chain_update(&report.stamp).finalize());
        Ok(report)
    }

    /// The files to read, in order, and whether `since` kept none out. The rest goes into `listing`.
    fn choose<'a>(
        &self,
        report: &'a Report,
        since: &Listing,
        listing: &mut Listing,
    ) -> (Vec<&'a Found>, bool) {
        let ignored = report.ignored.iter().filter(|path| !report.found.contains_key(*path));
        listing.left_out.extend(ignored.map(|path| (path.clone(), Omission::Ignored)));
        let (mut wanted, mut is_whole) = (Vec::new(), true);
        for (path, found) in &report.found {
            let omission = match found.kind {
                _ if !self.rules.may_read(&Path::new(&self.root).join(path.as_path())) => {
                    Omission::Refused
                }
                None => Omission::Unreadable,
                Some(Kind::File) if found.size > self.limits.file => Omission::Size,
                Some(_) if since.omits(path) => {
                    is_whole = false;
                    if path.parents().any(|parent| listing.left_out.contains_key(&parent)) {
                        continue;
                    }
                    since.left_out.get(path).copied().unwrap_or(Omission::Ignored)
                }
                Some(Kind::Directory) => {
                    listing.nodes.insert(path.clone(), Node::directory(found.mode));
                    continue;
                }
                Some(_) => {
                    wanted.push(found);
                    continue;
                }
            };
            listing.nodes.remove(path);
            listing.left_out.insert(path.clone(), omission);
        }
        // Of more than fits, the largest go, and those that the run began with go last.
        wanted.sort_by_key(|found| (!since.nodes.contains_key(&found.path), found.size));
        let mut room = self.limits.total.saturating_sub(listing.bytes());
        wanted.retain(|found| match room.checked_sub(found.size) {
            Some(left) => {
                room = left;
                true
            }
            None => {
                listing.left_out.insert(found.path.clone(), Omission::Size);
                false
            }
        });
        wanted.sort_by_key(|found| &found.path);
        (wanted, is_whole)
    }

    /// Has the index changed to match, and asks for the files.
    fn ask(
        &self,
        channel: &mut Channel,
        dropped: &BTreeSet<InnerPath>,
        wanted: &[&Found],
    ) -> Result<()> {
        channel.send_line("update")?;
        channel.send_block(|block| {
            // From the back, so that git need not move the entries behind each.
            let dropped = dropped.iter().rev().map(|path| ("0", path));
            for (mode, path) in dropped.chain(wanted.iter().map(|found| ("100644", &found.path))) {
                write!(block, "{mode} {EMPTY_BLOB}\t")?;
                block.write_all(&[path.bytes(), b"\0"].concat())?;
            }
            Ok(())
        })?;
        let settled = wanted.iter().filter(|found| found.changed < self.began - CLOCK_LAG);
        channel.send_paths(settled.map(|found| &found.path))?;
        channel.send_paths(wanted.iter().map(|found| &found.path))
    }
}

/// The files of `listing` that the report no longer vouches for.
fn outdated(listing: &Listing, report: &Report) -> BTreeSet<InnerPath> {
    let mut outdated: BTreeSet<_> = report.stale.iter().cloned().collect();
    for (path, found) in &report.found {
        match listing.nodes.get(path).map(Node::has_content) {
            Some(true) => drop(outdated.insert(path.clone())),
            // git says nothing of the files of a directory that has become a loop of links.
            Some(false) if found.kind == Some(Kind::Link) => {
                let after = listing.nodes.range(path..).map(|(it, _)| it);
                let near = after.take_while(|it| it.bytes().starts_with(path.bytes()));
                outdated
                    .extend(near.filter(|it| it.as_path().starts_with(path.as_path())).cloned());
            }
            _ => {}
        }
    }
    outdated
}

/// A directory that holds no file of the index is in every report for as long as it exists.
fn drop_gone_directories(listing: &mut Listing, report: &Report) {
    let files = listing.nodes.iter().filter(|(_, node)| node.has_content());
    let mut existing = BTreeSet::new();
    for (path, _) in files {
        for parent in path.parents() {
            if !existing.insert(parent) {
                break;
            }
        }
    }
    listing.nodes.retain(|path, node| {
        let is_found = report.found.get(path).is_some_and(|it| it.kind == Some(Kind::Directory));
        node.has_content() || is_found || existing.contains(path)
    });
    for path in existing {
        // Its mode is unknown if it is ignored, and only a tracked file in it was looked at.
        listing.nodes.entry(path).or_insert_with(|| Node::directory(0o755));
    }
}
