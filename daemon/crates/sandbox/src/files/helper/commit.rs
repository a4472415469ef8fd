//! Changing several files as one: everything is staged beside its target, then renamed into place.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown, symlink};
use std::path::{Path, PathBuf};

use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{AccessFlags, access};
use tempfile::{Builder, TempPath};

use super::fields::{at, bad_request, field, parse};

const TEMP_PREFIX: &str = ".hermesd-";

struct Step<'a> {
    path: &'a Path,
    /// `None` removes the file.
    new: Option<TempPath>,
    /// `None` where there was no file.
    backup: Option<TempPath>,
}

pub(super) fn commit(arguments: &[OsString], out: &mut impl Write) -> io::Result<()> {
    // A stop asks before it kills. Finishing takes moments, and leaves nothing half done.
    SigSet::from_iter([Signal::SIGTERM, Signal::SIGHUP, Signal::SIGINT]).thread_block()?;
    let mut made = Vec::new();
    let done = stage(arguments, &mut made).and_then(|steps| apply(&steps));
    if done.is_err() {
        made.iter().rev().for_each(|directory| drop(fs::remove_dir(directory)));
    }
    done.and_then(|()| field(out, made.len().to_string()))
}

fn stage<'a>(arguments: &'a [OsString], made: &mut Vec<PathBuf>) -> io::Result<Vec<Step<'a>>> {
    let (changes, []) = arguments.as_chunks::<3>() else { return Err(bad_request()) };
    let mut steps = Vec::new();
    for [path, size, mode] in changes {
        let path = Path::new(path);
        let needs_backup = changes.len() > 1 && path.symlink_metadata().is_ok();
        let backup = needs_backup.then(|| back_up(path)).transpose().map_err(at(path))?;
        let new = (size != "remove").then(|| receive(path, parse(size)?, mode, made));
        steps.push(Step { path, new: new.transpose().map_err(at(path))?, backup });
    }
    Ok(steps)
}

fn directory_of(path: &Path) -> io::Result<&Path> {
    path.parent().ok_or_else(bad_request)
}

fn back_up(path: &Path) -> io::Result<TempPath> {
    match fs::read_link(path) {
        Ok(target) => Builder::new()
            .prefix(TEMP_PREFIX)
            .make_in(directory_of(path)?, |temp| symlink(&target, temp))
            .map(|link| link.into_temp_path()),
        Err(_) => write_beside(path, &mut File::open(path)?, None).map(|(temp, _)| temp),
    }
}

fn receive(path: &Path, size: u64, mode: &OsStr, made: &mut Vec<PathBuf>) -> io::Result<TempPath> {
    if path.exists() && access(path, AccessFlags::W_OK).is_err() {
        return Err(io::Error::other("the file is read-only"));
    }
    let missing: Vec<_> = path.ancestors().skip(1).take_while(|dir| !dir.is_dir()).collect();
    for directory in missing.into_iter().rev() {
        fs::create_dir(directory).map_err(at(directory))?;
        made.push(directory.to_owned());
    }
    let mode = mode.to_str().and_then(|mode| u32::from_str_radix(mode, 8).ok());
    match write_beside(path, &mut io::stdin().lock().take(size), mode)? {
        (temp, written) if written == size => Ok(temp),
        _ => Err(io::Error::other("the content did not arrive whole")),
    }
}

/// Writes a temporary file with the owner of `path`, and its mode unless another is given.
fn write_beside(
    path: &Path,
    content: &mut impl Read,
    mode: Option<u32>,
) -> io::Result<(TempPath, u64)> {
    let old = fs::metadata(path).ok();
    let mode = mode.or(old.as_ref().map(|old| old.mode() & 0o7777));
    let (mut file, temp) = Builder::new()
        .prefix(TEMP_PREFIX)
        .permissions(Permissions::from_mode(if mode.is_some() { 0o600 } else { 0o666 }))
        .tempfile_in(directory_of(path)?)?
        .into_parts();
    let written = io::copy(content, &mut file)?;
    if let Some(old) = old {
        // Only root can give a file away; anyone else keeps at least the group, if it is theirs.
        let _ = fchown(&file, Some(old.uid()), Some(old.gid()))
            .or_else(|_| fchown(&file, None, Some(old.gid())));
    }
    if let Some(mode) = mode {
        file.set_permissions(Permissions::from_mode(mode))?;
    }
    file.sync_data()?;
    Ok((temp, written))
}

fn apply(steps: &[Step]) -> io::Result<()> {
    for (done, step) in steps.iter().enumerate() {
        if let Err(error) = place(step.new.as_deref(), step.path) {
            for earlier in steps[..done].iter().rev() {
                if let Err(error) = place(earlier.backup.as_deref(), earlier.path) {
                    let _ = writeln!(io::stderr(), "could not restore {error}");
                }
            }
            return Err(error);
        }
    }
    Ok(())
}

fn place(temp: Option<&Path>, path: &Path) -> io::Result<()> {
    let Some(temp) = temp else { return fs::remove_file(path).map_err(at(path)) };
    match fs::rename(temp, path) {
        // A file that is a mount point cannot be replaced, only rewritten.
        Err(error) if error.kind() == io::ErrorKind::ResourceBusy => File::open(temp)
            .and_then(|mut new| io::copy(&mut new, &mut File::create(path)?).map(drop)),
        renamed => renamed,
    }
    .map_err(at(path))
}
