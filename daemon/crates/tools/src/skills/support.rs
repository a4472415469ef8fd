//! The files that come with a skill. Everything here blocks.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use super::scan::SUPPORT_DIRECTORIES;
use super::skill::{SKILL_FILE, decode, read_bytes};
use super::{Location, SkillError, at};

const MAX_LISTED: usize = 200;

/// The files in the four supporting directories, relative to the skill.
pub(super) fn list(location: &Location) -> Vec<String> {
    let directory = location.directory();
    let walks = SUPPORT_DIRECTORIES.iter().flat_map(|name| {
        let walk = walkdir::WalkDir::new(directory.join(name))
            .follow_root_links(false)
            .sort_by_file_name()
            .min_depth(1);
        walk.into_iter().filter_entry(|entry| {
            !matches!(
                entry.file_name().to_str(),
                Some("__pycache__" | "node_modules" | ".git" | ".venv")
            )
        })
    });
    let files = walks.flatten().filter(|entry| !entry.file_type().is_dir());
    let names = files
        .filter_map(|entry| Some(entry.path().strip_prefix(directory).ok()?.to_str()?.to_owned()));
    names.take(MAX_LISTED).collect()
}

/// A file of the skill as text, or `None` if it is binary.
pub(crate) fn read(location: &Location, relative: &str) -> Result<Option<String>, SkillError> {
    let path = inside(location, relative)?;
    read_bytes(&path)
        .map(|bytes| decode(&bytes))
        .map_err(|error| missing(location, relative, error))
}

pub(super) fn missing(location: &Location, relative: &str, error: io::Error) -> SkillError {
    match error.kind() {
        io::ErrorKind::NotFound => {
            SkillError::NoSuchFile { path: relative.to_owned(), available: list(location) }
        }
        _ => at(Path::new(relative))(error),
    }
}

/// Where `relative` really leads, if that is inside the skill's directory.
pub(super) fn inside(location: &Location, relative: &str) -> Result<PathBuf, SkillError> {
    let directory = resolve(location.directory());
    let path = resolve(&directory.join(relative));
    let descends = Path::new(relative)
        .components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    if !descends || !path.starts_with(&directory) || !location.file.ends_with(SKILL_FILE) {
        return Err(SkillError::Invalid(format!(
            "`{relative}` is outside the skill; give a path such as references/api.md"
        )));
    }
    // This is read by the daemon, outside any sandbox, so the file tools' rule applies here too.
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if name.starts_with(".env") && !name.ends_with(".example") {
        return Err(SkillError::Invalid(format!(
            "`{relative}` may hold secrets, so it is neither shown nor changed"
        )));
    }
    Ok(path)
}

/// `path` with links resolved in as much of it as exists.
pub(super) fn resolve(path: &Path) -> PathBuf {
    let resolved = path.ancestors().find_map(|ancestor| {
        let mut real = ancestor.canonicalize().ok()?;
        real.extend(path.strip_prefix(ancestor).ok()?);
        Some(real)
    });
    resolved.unwrap_or_else(|| path.to_owned())
}

/// Commands see skills read-only, so they could not make a script executable themselves.
pub(super) fn mode_for(content: &str) -> u32 {
    if content.starts_with("#!") { 0o755 } else { 0o644 }
}

/// Writes a whole file or nothing. An existing one keeps its mode; a new one gets `mode`.
pub(super) fn replace(path: &Path, bytes: &[u8], mode: u32) -> Result<(), SkillError> {
    let write = || {
        let directory = path.parent().unwrap_or(path);
        fs::create_dir_all(directory)?;
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        file.write_all(bytes)?;
        file.as_file().set_permissions(
            fs::metadata(path).map_or(Permissions::from_mode(mode), |old| old.permissions()),
        )?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        File::open(directory)?.sync_all()
    };
    write().map_err(at(path))
}
