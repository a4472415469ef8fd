//! New content beside a file, and the ways in which it can take the file's place.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, FallocateFlags, RenameFlags, fallocate, renameat2};
use nix::unistd::{AccessFlags, access};

use crate::disk::{adopt, trail};

/// New content that is on disk beside a file, ready to take its place.
pub(crate) struct Staged {
    pub(super) target: PathBuf,
    /// Nothing when the file can only be written in place.
    pub(super) copy: Option<PathBuf>,
    pub(super) bytes: Vec<u8>,
    durable: bool,
}

impl Staged {
    /// A symlink is followed, and the mode and owner are kept. A new file is private.
    pub fn new(path: &Path, bytes: Vec<u8>, durable: bool) -> io::Result<Self> {
        let target = trail(path).target;
        let existing = fs::metadata(&target).ok();
        if let Some(existing) = &existing {
            if !existing.is_file() || existing.permissions().readonly() {
                return Err(io::Error::new(ErrorKind::PermissionDenied, "the file is read-only"));
            }
            access(&target, AccessFlags::W_OK)?;
        }
        // The name is fixed, so that a crash leaves at most one copy behind.
        let name = target.file_name().unwrap_or_default().to_string_lossy();
        let copy = target.with_file_name(format!(".{}.hermesd-new", name.trim_start_matches('.')));
        let mut staged = Self { target, copy: Some(copy.clone()), bytes, durable };
        match staged.write_copy(&copy, existing.as_ref()) {
            Err(error)
                if existing.is_some()
                    && matches!(
                        error.kind(),
                        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem
                    ) =>
            {
                staged.discard_copy()
            }
            written => written?,
        }
        Ok(staged)
    }

    fn write_copy(&self, copy: &Path, existing: Option<&fs::Metadata>) -> io::Result<()> {
        let _ = fs::remove_file(copy);
        let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(copy)?;
        match existing {
            Some(existing) => {
                let own = file.metadata()?;
                if (own.uid(), own.gid()) != (existing.uid(), existing.gid()) {
                    fchown(&file, Some(existing.uid()), Some(existing.gid()))?;
                }
                file.set_permissions(Permissions::from_mode(existing.mode() & 0o777))?;
            }
            None => adopt(copy),
        }
        file.write_all(&self.bytes)?;
        if self.durable { file.sync_all() } else { Ok(()) }
    }

    pub fn commit(mut self) -> io::Result<()> {
        let Some(copy) = &self.copy else { return self.write_in_place() };
        match fs::rename(copy, &self.target) {
            // The file is a mount point.
            Err(error)
                if matches!(
                    error.raw_os_error().map(Errno::from_raw),
                    Some(Errno::EBUSY | Errno::EXDEV)
                ) =>
            {
                return self.write_in_place();
            }
            renamed => renamed?,
        }
        self.copy = None;
        self.sync_directory();
        Ok(())
    }

    /// Adds to the new content, and says whether that worked.
    pub(super) fn append(&mut self, bytes: &[u8]) -> bool {
        self.bytes.extend(bytes);
        let append = |copy| OpenOptions::new().append(true).open(copy)?.write_all(bytes);
        self.copy.as_deref().is_none_or(|copy| append(copy).is_ok())
    }

    /// Swaps the copy and the file. A missing file, a mount point and some file systems refuse.
    pub(super) fn exchange(&self) -> bool {
        self.rename(RenameFlags::RENAME_EXCHANGE)
    }

    /// Moves the copy into place unless the file exists.
    pub(super) fn create(&self) -> bool {
        self.rename(RenameFlags::RENAME_NOREPLACE)
    }

    fn rename(&self, flags: RenameFlags) -> bool {
        let rename = |copy| renameat2(AT_FDCWD, copy, AT_FDCWD, &self.target, flags).is_ok();
        self.copy.as_deref().is_some_and(rename)
    }

    pub(super) fn sync_directory(&self) {
        if let Some(directory) = self.target.parent().filter(|_| self.durable) {
            // Some file systems cannot sync a directory, and the rename stands either way.
            let _ = File::open(directory).and_then(|directory| directory.sync_all());
        }
    }

    fn write_in_place(&self) -> io::Result<()> {
        let mut file = OpenOptions::new().write(true).open(&self.target)?;
        // A full disk must fail before the first byte changes. Not every file system can reserve.
        let length = self.bytes.len().try_into().map_err(io::Error::other)?;
        let reserved = fallocate(&file, FallocateFlags::FALLOC_FL_KEEP_SIZE, 0, length);
        if let Err(full @ (Errno::ENOSPC | Errno::EDQUOT)) = reserved {
            return Err(full.into());
        }
        file.write_all(&self.bytes)?;
        file.set_len(self.bytes.len() as u64)?;
        file.sync_all()
    }

    fn discard_copy(&mut self) {
        if let Some(copy) = self.copy.take() {
            let _ = fs::remove_file(copy);
        }
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        self.discard_copy();
    }
}
