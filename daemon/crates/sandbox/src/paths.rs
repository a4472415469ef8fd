//! Places on the daemon's machine that settings name.

use std::path::{Path, PathBuf};

use hermes_config::Snapshot;
use hermes_config::keys::skills;
use hermes_config::keys::terminal::{self, HomeMode};
use nix::unistd::{User, geteuid};

/// The one directory of the Hermes home that confined commands may write in.
pub const WORKSPACE: &str = "workspace";

/// In [`WORKSPACE`].
pub const WORKTREES: &str = ".worktrees";

pub(crate) fn account() -> Option<&'static User> {
    static ACCOUNT: std::sync::OnceLock<Option<User>> = std::sync::OnceLock::new();
    ACCOUNT.get_or_init(|| User::from_uid(geteuid()).ok().flatten()).as_ref()
}

pub(crate) fn user_home(snapshot: &Snapshot) -> PathBuf {
    let set = snapshot.var("HOME").filter(|home| home.starts_with('/')).map(PathBuf::from);
    set.or_else(|| Some(account()?.dir.clone())).unwrap_or_else(|| "/".into())
}

/// The `HOME` of local commands, where `terminal.home_mode` gives them their own.
pub(crate) fn profile_home(snapshot: &Snapshot) -> Option<PathBuf> {
    (snapshot.get(&terminal::HOME_MODE) == HomeMode::Profile).then(|| snapshot.home().join("home"))
}

/// Where a command finds its private home. Toolchains expect it at the path of the user's.
pub(crate) fn home_behind_wall(snapshot: &Snapshot) -> PathBuf {
    let home = user_home(snapshot);
    let is_taken = home.starts_with(snapshot.root()) || home.parent().is_none();
    if is_taken { "/home/sandbox".into() } else { home }
}

/// Expands a leading `~`, and starts a relative path from `base`.
pub(crate) fn resolve(snapshot: &Snapshot, base: &Path, path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    let whole = match path.strip_prefix("~") {
        Ok(rest) => user_home(snapshot).join(rest),
        Err(_) => base.join(path),
    };
    whole.components().collect()
}

/// `terminal.cwd`, unless it has one of the spellings of "not set".
pub(crate) fn configured_directory(snapshot: &Snapshot) -> Option<String> {
    if let Some(caller) = snapshot.caller_machine() {
        return Some(caller.directory.clone());
    }
    Some(snapshot.get(&terminal::CWD)).filter(|cwd| !["", ".", "auto", "cwd"].contains(&&**cwd))
}

/// Where a local session starts.
pub(crate) fn start_directory(snapshot: &Snapshot) -> PathBuf {
    let home = user_home(snapshot);
    match configured_directory(snapshot) {
        Some(directory) => resolve(snapshot, &home, directory),
        None if home.starts_with(snapshot.root()) => snapshot.home().join(WORKSPACE),
        None => home,
    }
}

/// `skills.external_dirs` in order, as absolute paths. They may not exist.
pub fn external_skill_directories(snapshot: &Snapshot) -> Vec<PathBuf> {
    let expand = |entry: &str| match entry.strip_prefix('$') {
        Some(rest) => {
            let (name, tail) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            snapshot.var(name).map_or(entry.to_owned(), |value| format!("{value}{tail}"))
        }
        None => entry.to_owned(),
    };
    let entries = snapshot.get(&skills::EXTERNAL_DIRS);
    let entries = entries.iter().map(|entry| entry.trim()).filter(|entry| !entry.is_empty());
    entries.map(|entry| resolve(snapshot, snapshot.home(), expand(entry))).collect()
}
