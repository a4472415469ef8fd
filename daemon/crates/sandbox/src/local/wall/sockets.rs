//! The unix sockets that programs on this machine have given a path.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

/// The real paths of those that `wanted` accepts.
pub(crate) fn bound(wanted: impl Fn(&Path) -> bool) -> BTreeSet<PathBuf> {
    let table = std::fs::read("/proc/net/unix").unwrap_or_default();
    let paths = table.split(|&byte| byte == b'\n').filter_map(|line| {
        // The fields before the path are numbers, and an abstract name starts with `@`.
        let start = line.iter().position(|byte| b"/@".contains(byte))?;
        Some(Path::new(OsStr::from_bytes(&line[start..]))).filter(|path| path.is_absolute())
    });
    let paths: BTreeSet<_> = paths.collect();
    let real = paths.into_iter().filter_map(|path| path.canonicalize().ok());
    real.filter(|path| wanted(path) && path.metadata().is_ok_and(|it| it.file_type().is_socket()))
        .collect()
}
