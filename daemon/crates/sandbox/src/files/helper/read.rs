//! Finding and reading one file.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use super::fields::{at, field};
use crate::files::Kind;
use crate::files::wire::{MAX_NAMES, NEARBY_LEVELS, SAMPLE_BYTES, kind_name};

/// The kernel's own limit.
const MAX_LINKS: u32 = 40;

/// An absolute path without links or `..`, whether or not it exists.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    fn follow(real: &mut PathBuf, path: &Path, links: &mut u32) -> io::Result<()> {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(real.pop()),
                name => real.push(name),
            }
            if let Ok(target) = fs::read_link(&real) {
                *links = links.checked_sub(1).ok_or(nix::errno::Errno::ELOOP)?;
                real.pop();
                follow(real, &target, links)?;
            }
        }
        Ok(())
    }
    let mut real = if path.is_absolute() { PathBuf::new() } else { std::env::current_dir()? };
    follow(&mut real, path, &mut { MAX_LINKS }).map_err(at(path))?;
    Ok(real)
}

/// Writes the header up to the nearby files, and returns the kind, size and real path.
pub(super) fn describe(given: &Path, out: &mut impl Write) -> io::Result<(Kind, u64, PathBuf)> {
    let home = std::env::var_os("HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
    let given = match given.strip_prefix("~") {
        Ok(rest) => home.as_deref().unwrap_or(Path::new("/")).join(rest),
        Err(_) => given.to_owned(),
    };
    let path = resolve(&given)?;
    let own_path = match (given.parent(), given.file_name()) {
        (Some(parent), Some(name)) if given.is_symlink() => resolve(parent)?.join(name),
        _ => path.clone(),
    };
    let (kind, size, mode) = match fs::metadata(&path) {
        Err(error) if error.kind() != io::ErrorKind::PermissionDenied => (Kind::Missing, 0, 0),
        Err(_) => (Kind::Unreadable, 0, 0),
        Ok(_) if access(&path, AccessFlags::R_OK).is_err() => (Kind::Unreadable, 0, 0),
        Ok(meta) if meta.is_dir() => (Kind::Directory, 0, 0),
        Ok(meta) if meta.is_file() => (Kind::File, meta.len(), meta.mode() & 0o7777),
        Ok(_) => (Kind::Special, 0, 0),
    };
    write!(out, "{}\0{size}\0{mode:o}\0", kind_name(kind))?;
    field(out, &path)?;
    field(out, own_path)?;
    field(out, home.and_then(|home| resolve(&home).ok()).unwrap_or_default())?;
    Ok((kind, size, path))
}

pub(super) fn open(
    given: &Path,
    max: u64,
    nearby: &[OsString],
    out: &mut impl Write,
) -> io::Result<()> {
    let (kind, size, path) = describe(given, out)?;
    for directory in path.ancestors().skip(1).take(NEARBY_LEVELS) {
        if let Some(found) = nearby.iter().map(|name| directory.join(name)).find(|p| p.is_file()) {
            field(out, found)?;
        }
    }
    field(out, "")?;
    let directory = match kind {
        Kind::File => {
            // Files under /proc report no size, so one byte more shows whether there is more.
            let length = if size > max { SAMPLE_BYTES } else { max + 1 };
            let mut content = File::open(&path).map_err(at(&path))?.take(length);
            return io::copy(&mut content, out).map(drop).map_err(at(&path));
        }
        Kind::Directory => &path,
        Kind::Missing => path.parent().unwrap_or(&path),
        Kind::Special | Kind::Unreadable => return Ok(()),
    };
    let mut names = fs::read_dir(directory).into_iter().flatten().flatten().take(MAX_NAMES);
    names.try_for_each(|entry| field(out, entry.file_name()))
}

pub(super) fn lines(
    path: &Path,
    first: u64,
    count: u64,
    clip: u64,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut file = BufReader::with_capacity(64 * 1024, File::open(path).map_err(at(path))?);
    let (mut total, mut position, mut start) = (0, 0, None);
    while let length @ 1.. = file.skip_until(b'\n').map_err(at(path))? {
        total += 1;
        if total == first {
            start = Some(position);
        }
        position += length as u64;
    }
    field(out, total.to_string())?;
    let Some(start) = start else { return Ok(()) };
    file.seek(io::SeekFrom::Start(start))?;
    for _ in 0..count.min(total + 1 - first) {
        let mut line = Vec::new();
        file.by_ref().take(clip).read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") {
            file.skip_until(b'\n')?;
            line.push(b'\n');
        }
        out.write_all(&line)?;
    }
    Ok(())
}
