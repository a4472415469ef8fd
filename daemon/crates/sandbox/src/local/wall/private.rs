//! A session's own directories: its home, its `/tmp`, and its workspace.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use hermes_config::Snapshot;

use super::git_config;
use super::homes::Homes;
use super::refusal::refused;
use crate::backend::Access;
use crate::output::session_directory;
use crate::{Error, FileWall, paths};

/// In the Hermes home's `workspace`.
const PRIVATE_WORKSPACES: &str = "sessions";
/// A private home that no command has had for this long is removed.
const KEPT_FOR: Duration = Duration::from_secs(30 * 86_400);

/// A session's id may hold any character.
fn name_of(session_id: &str) -> PathBuf {
    session_directory(session_id).file_name().unwrap_or_default().into()
}

fn private_workspaces(snapshot: &Snapshot) -> PathBuf {
    snapshot.home().join(paths::WORKSPACE).join(PRIVATE_WORKSPACES)
}

/// For a session that was given no directory.
pub(crate) fn private_workspace(snapshot: &Snapshot, session_id: &str) -> PathBuf {
    private_workspaces(snapshot).join(name_of(session_id))
}

/// The real path of a directory that may be a session's workspace. hermesd's own are made.
pub(crate) fn workspace(snapshot: &Snapshot, path: &Path, tenant: bool) -> Result<PathBuf, Error> {
    checked(snapshot, &Homes::of(snapshot), path, tenant)
}

pub(super) fn checked(
    snapshot: &Snapshot,
    homes: &Homes,
    path: &Path,
    tenant: bool,
) -> Result<PathBuf, Error> {
    let is_private = || {
        let parent = private_workspaces(snapshot);
        path.parent().is_some_and(|it| it == parent || parent.canonicalize().is_ok_and(|p| p == it))
    };
    if !path.exists() && (tenant || is_private()) {
        make(path).map_err(unusable(path))?;
    }
    // A session that has all of `workspace` could have planted it.
    if path.ancestors().take(2).any(Path::is_symlink) && is_private() {
        return Err(refused(format!("{} is a link; remove that", path.display())));
    }
    // The dot makes a plain file fail too.
    let real = path.join(".").canonicalize().map_err(unusable(path))?;
    match homes.objection(&real).filter(|_| !tenant) {
        Some(objection) => Err(refused(format!(
            "{} {objection}; start the session in a project's directory",
            path.display()
        ))),
        None => Ok(real),
    }
}

fn make(directory: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)
}

fn unusable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::Directory { path: path.into(), reason: error.to_string() }
}

/// They are in the Hermes home, where no other session's commands see them.
#[derive(Clone)]
pub(crate) struct PrivateDirectories(PathBuf);

impl PrivateDirectories {
    pub fn of(snapshot: &Snapshot, session_id: &str) -> Self {
        Self(snapshot.home().join("sandboxes/local").join(name_of(session_id)))
    }

    /// The real paths of the home and of `/tmp`. hermesd's own git and the login shell get others,
    /// since they must not read what a command has left.
    pub(super) fn make(&self, access: &Access, files: &FileWall) -> Result<[PathBuf; 2], Error> {
        let directory = match files.root {
            None => self.0.join("login"),
            Some(_) if files.manages_worktrees => self.0.join("git"),
            Some(_) => self.0.clone(),
        };
        let make_both = || {
            make(&directory.join("tmp"))?;
            let real = directory.canonicalize()?;
            let [home, tmp] = ["home", "tmp"].map(|name| real.join(name));
            match DirBuilder::new().mode(0o700).create(&home) {
                Ok(()) if !access.walls.tenant => copy_git_settings(&access.snapshot, &home)?,
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
            fs::File::open(&self.0)?.set_modified(SystemTime::now())?;
            Ok([home, tmp])
        };
        make_both().map_err(unusable(&directory))
    }

    /// The home goes too if no command has left a file in it, as most do not.
    pub fn remove_temporary(&self) {
        const MOST_LOOKED_AT: usize = 1000;
        let entries = walkdir::WalkDir::new(self.0.join("home")).into_iter();
        let is_used = entries.enumerate().any(|(count, entry)| {
            let Ok(found) = entry.and_then(|entry| entry.metadata()) else { return true };
            let is_ours = found.is_dir() || found.modified().is_ok_and(|at| at == UNIX_EPOCH);
            count == MOST_LOOKED_AT || !is_ours
        });
        match is_used {
            true => ["tmp", "git", "login"].iter().for_each(|name| remove(&self.0.join(name))),
            false => remove(&self.0),
        }
    }

    /// Other sessions' too, since a session can expire without being deleted.
    pub fn remove_abandoned(&self) {
        for entry in self.0.parent().into_iter().flat_map(fs::read_dir).flatten().flatten() {
            let used = entry.metadata().and_then(|found| found.modified());
            if used.is_ok_and(|used| used.elapsed().is_ok_and(|idle| idle > KEPT_FOR)) {
                remove(&entry.path());
            }
        }
    }

    /// A private workspace that holds anything is the user's to remove.
    pub fn remove_all(&self, private_workspace: &Path) {
        remove(&self.0);
        let _ = fs::remove_dir(private_workspace);
    }
}

/// Those without which git does not commit. The rest of the user's may hold tokens.
fn copy_git_settings(snapshot: &Snapshot, home: &Path) -> io::Result<()> {
    let settings = git_config::read_global(&paths::user_home(snapshot));
    let mut text = String::new();
    for (section, key) in [("user", "name"), ("user", "email"), ("safe", "directory")] {
        for value in settings.all(&format!("{section}.{key}")) {
            let value = value.replace('\\', "\\\\").replace('"', "\\\"");
            text += &format!("[{section}]\n\t{key} = \"{value}\"\n");
        }
    }
    if text.is_empty() {
        return Ok(());
    }
    let mut file = fs::File::create_new(home.join(".gitconfig"))?;
    file.write_all(text.as_bytes())?;
    // That tells it from a command's file.
    file.set_modified(UNIX_EPOCH)
}

fn remove(directory: &Path) {
    let mut removed = fs::remove_dir_all(directory);
    // Go, for one, leaves directories that cannot be written.
    if removed.as_ref().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
        let mut left = vec![directory.to_owned()];
        while let Some(next) = left.pop() {
            let _ = fs::set_permissions(&next, Permissions::from_mode(0o700));
            let entries = fs::read_dir(next).into_iter().flatten().flatten();
            let below = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            left.extend(below.map(|entry| entry.path()));
        }
        removed = fs::remove_dir_all(directory);
    }
    if let Some(error) = removed.err().filter(|error| error.kind() != ErrorKind::NotFound) {
        tracing::warn!("cannot remove {}: {error}", directory.display());
    }
}
