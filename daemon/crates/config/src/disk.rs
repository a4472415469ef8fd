//! Reading a file within the size limit, and replacing one whole.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Component, Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{FallocateFlags, OFlag, fallocate};
use nix::unistd::{AccessFlags, access};

use crate::text::MAX_BYTES;

const MAX_LINKS: usize = 40;

pub(crate) type Identity = (u64, u64);

/// A file's bytes, up to one past the limit. A missing file has none.
pub(crate) fn read(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a named pipe would otherwise wait for a writer.
    let file = match OpenOptions::new().read(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(path)
    {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(Vec::new());
        }
        opened => opened?,
    };
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Whether an error is about the machine's state, and may pass with no change to the file.
pub(crate) fn may_pass(error: &io::Error) -> bool {
    use Errno::{EIO, EMFILE, ENFILE, ENOMEM, ESTALE};
    matches!(
        error.raw_os_error().map(Errno::from_raw),
        Some(EMFILE | ENFILE | ENOMEM | EIO | ESTALE)
    )
}

/// The device and inode that `path` leads to.
pub(crate) fn identity(path: &Path) -> Option<Identity> {
    fs::metadata(path).ok().map(|found| (found.dev(), found.ino()))
}

/// Where a path leads.
pub(crate) struct Trail {
    /// Each symlink on the way.
    pub links: Vec<PathBuf>,
    /// The path with no symlink in it. It need not exist.
    pub target: PathBuf,
}

pub(crate) fn trail(path: &Path) -> Trail {
    let mut trail = Trail { links: Vec::new(), target: PathBuf::new() };
    trail.follow(path);
    trail
}

impl Trail {
    fn follow(&mut self, path: &Path) {
        for component in path.components().filter(|component| *component != Component::CurDir) {
            if component == Component::ParentDir {
                self.target.pop();
                continue;
            }
            self.target.push(component);
            if self.links.len() < MAX_LINKS
                && let Ok(next) = fs::read_link(&self.target)
            {
                self.links.push(self.target.clone());
                self.target.pop();
                self.follow(&next);
            }
        }
    }
}

/// New content that is on disk beside a file, ready to take its place.
pub(crate) struct Staged {
    target: PathBuf,
    /// Nothing when the file can only be written in place.
    copy: Option<PathBuf>,
    bytes: Vec<u8>,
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
        if let Some(directory) = self.target.parent().filter(|_| self.durable) {
            // Some file systems cannot sync a directory, and the rename stands either way.
            let _ = File::open(directory).and_then(|directory| directory.sync_all());
        }
        Ok(())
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

/// Gives what root has just made to the owner of its directory. For others it changes nothing.
pub(crate) fn adopt(path: &Path) {
    if let Some(directory) = path.parent().and_then(|directory| fs::metadata(directory).ok())
        && nix::unistd::geteuid().is_root()
    {
        let _ = std::os::unix::fs::lchown(path, Some(directory.uid()), Some(directory.gid()));
    }
}

/// Makes a private directory unless it exists. Its parent must exist.
pub(crate) fn make_directory(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::DirBuilderExt;
    match fs::DirBuilder::new().mode(0o700).create(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        made => made.map(|()| adopt(path)),
    }
}

/// A file's permission bits, if they let anyone but its owner in.
pub(crate) fn loose_mode(path: &Path) -> Option<u32> {
    fs::metadata(path).ok().map(|metadata| metadata.mode() & 0o777).filter(|mode| mode & 0o077 != 0)
}
