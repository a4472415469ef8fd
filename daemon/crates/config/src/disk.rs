//! Reading a file within the size limit, and following its links.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Component, Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::OFlag;

use crate::text::MAX_BYTES;

const MAX_LINKS: usize = 40;

pub(crate) type Identity = (u64, u64);

pub(crate) fn open(path: &Path) -> io::Result<File> {
    // Opening a named pipe would otherwise wait for a writer.
    OpenOptions::new().read(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(path)
}

/// A file's bytes, up to one past the limit. A missing file has none.
pub(crate) fn read(path: &Path) -> io::Result<Vec<u8>> {
    let file = match open(path) {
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

/// The Kubernetes ConfigMap or Secret volume that a file is in. Each of their files is a link
/// through `..data`.
pub(crate) fn kubernetes_volume(path: &Path) -> Option<PathBuf> {
    let link = trail(path).links.into_iter().find(|link| link.ends_with("..data"))?;
    link.parent().map(Path::to_owned)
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
