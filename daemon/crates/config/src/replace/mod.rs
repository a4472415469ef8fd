//! Replacing a file whole, without losing what another program writes to it meanwhile.
//!
//! Editors and shells take no lock. So the new file and the old are exchanged in one step, and the
//! old one is then checked: if it has changed, they are exchanged back. A program that already has
//! the outgoing file open can still write to it, which [`Displaced`] looks after.

mod displaced;
mod staged;

use std::path::Path;

pub(crate) use displaced::Displaced;
pub(crate) use staged::Staged;

use crate::{Error, Result, disk};

pub(crate) struct Replacement {
    pub new: Staged,
    /// What the file held when the new content was worked out.
    pub old: Vec<u8>,
    /// Whether a line means the same at the end of either content, as in `.env`.
    pub independent_lines: bool,
}

/// Replaces the files if each still holds its old content, and says whether it did.
pub(crate) fn replace_unchanged(
    mut files: Vec<Replacement>,
    displaced: &mut Displaced,
) -> Result<bool> {
    let is_old =
        |path: &Path, file: &Replacement| disk::read(path).is_ok_and(|now| now == file.old);
    if !files.iter_mut().all(Replacement::catch_up) {
        return Ok(false);
    }
    let (exchanged, others): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|file| file.new.exchange());
    let unchanged =
        exchanged.iter().all(|file| file.new.copy.iter().all(|copy| is_old(copy, file)))
            && others.iter().all(|file| is_old(&file.new.target, file));
    for Replacement { new, old, .. } in &exchanged {
        let outgoing = if !unchanged && new.exchange() { &new.bytes } else { old };
        if let Some(Ok(file)) = new.copy.as_deref().map(disk::open) {
            displaced.keep(file, &new.target, outgoing);
        }
    }
    exchanged.iter().for_each(|file| file.new.sync_directory());
    if !unchanged {
        return Ok(false);
    }
    others.into_iter().try_fold(true, |done, file| Ok(done && file.without_exchange(displaced)?))
}

impl Replacement {
    /// Whether the file is unchanged. Lines appended to it are taken along where they can be, so
    /// that a steady writer does not hold a change up for ever.
    fn catch_up(&mut self) -> bool {
        let Ok(now) = disk::read(&self.new.target) else { return false };
        let Some(added) = now.strip_prefix(&self.old[..]) else { return false };
        let is_whole = |text: &[u8]| text.last().is_none_or(|&last| last == b'\n');
        let can_add =
            self.independent_lines && [added, &self.old, &self.new.bytes].into_iter().all(is_whole);
        let caught_up = added.is_empty() || can_add && self.new.append(added);
        self.old = now;
        caught_up
    }

    fn without_exchange(self, displaced: &mut Displaced) -> Result<bool> {
        let target = self.new.target.clone();
        let (before, outgoing) = (disk::identity(&target), disk::open(&target));
        if before.is_none() && self.new.create() {
            self.new.sync_directory();
            return Ok(true);
        } else if before.is_none() && target.exists() {
            return Ok(false);
        }
        self.new.commit().map_err(Error::io("write", &target))?;
        if let Ok(file) = outgoing
            && before != disk::identity(&target)
        {
            displaced.keep(file, &target, &self.old);
        }
        Ok(true)
    }
}
