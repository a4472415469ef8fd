//! Keeps commands from changing what git runs, since you run git outside the wall.

use std::collections::{BTreeSet, VecDeque};
use std::fs::{self, File, Permissions};
use std::io::ErrorKind;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat2};
use parking_lot::Mutex;

use super::git_config::{self, read_text};
use crate::local::resolve::{Resolved, resolve};

/// The search for repositories below a writable directory.
const SEARCH_DEPTH: usize = 3;
const MOST_SEARCHED: usize = 1000;
const NOT_SEARCHED: [&str; 3] = [".git", "node_modules", "target"];
/// Of submodules' names, which may have slashes, and of submodules within submodules.
const MODULE_DEPTH: usize = 8;
const HOOKS_PATH: &str = "core.hookspath";

/// Paths are free of symlinks, except at their end in `pinned`.
#[derive(Default)]
pub(crate) struct Protection {
    pub read_only: BTreeSet<PathBuf>,
    pub pinned: BTreeSet<PathBuf>,
    pub forbidden: BTreeSet<PathBuf>,
}

/// The checkouts that were below the writable directories when the sandbox first had those. One
/// that a command makes there is its own, and it can delete that again.
#[derive(Default)]
pub(super) struct Repositories(Mutex<(Vec<PathBuf>, Vec<PathBuf>)>);

impl Repositories {
    /// `home` is the user's. `also` are further files to keep as they are.
    pub fn protect(&self, writable: &[PathBuf], home: &Path, also: &[PathBuf]) -> Protection {
        let (searched, checkouts) = &mut *self.0.lock();
        if searched != writable {
            *checkouts = writable.iter().flat_map(|place| checkouts_below(place)).collect();
            *searched = writable.to_vec();
        }
        let global = git_config::read_global(home);
        let mut guard = Guard {
            writable,
            home,
            global_hooks: global.possible(HOOKS_PATH),
            seen: BTreeSet::new(),
            protection: Protection::default(),
        };
        // The user's own settings may be a link into a repository of dotfiles.
        global.files.iter().chain(also).for_each(|file| guard.keep(file));
        for checkout in writable.iter().chain(checkouts.iter()) {
            guard.checkout(checkout);
        }
        for place in writable.iter().filter(|place| is_repository(place)) {
            guard.repository(place, 0);
            guard.named_hooks(place, place, place);
        }
        guard.protection
    }
}

fn subdirectories(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path())
}

fn checkouts_below(place: &Path) -> Vec<PathBuf> {
    let (mut found, mut searched) = (Vec::new(), 0);
    let mut left = VecDeque::from([(place.to_owned(), 1)]);
    while let Some((directory, depth)) = left.pop_front() {
        let below = subdirectories(&directory);
        let below = below.filter(|path| !NOT_SEARCHED.iter().any(|name| path.ends_with(name)));
        for path in below.take(MOST_SEARCHED - searched) {
            searched += 1;
            found.extend(path.join(".git").symlink_metadata().map(|_| path.clone()));
            left.extend((depth < SEARCH_DEPTH).then_some((path, depth + 1)));
        }
        if searched == MOST_SEARCHED {
            break;
        }
    }
    found
}

fn is_repository(directory: &Path) -> bool {
    directory.join("objects").is_dir() && directory.join("HEAD").is_file()
}

/// The path in a file of one line, which starts with `label`.
fn named_in(file: &Path, label: &str) -> Option<PathBuf> {
    let text = read_text(file)?;
    Some(file.parent()?.join(text.strip_prefix(label)?.trim()))
}

/// The repository that a linked worktree's own directory lies in.
fn repository_of(own: &Path) -> Option<&Path> {
    own.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()
}

/// A checkout's `.git`, if that is a directory.
pub(super) fn own_directory(checkout: &Path) -> Option<PathBuf> {
    Some(checkout.join(".git")).filter(|path| path.is_dir() && !path.is_symlink())
}

/// The repository outside a worktree or a submodule that it belongs to. A command may have written
/// the pointer, so the repository must point back.
pub(super) fn directory_elsewhere(checkout: &Path) -> Option<PathBuf> {
    let pointer = checkout.join(".git");
    let own = named_in(&pointer, "gitdir:")?.canonicalize().ok()?;
    let (repository, points_to) = match repository_of(&own) {
        Some(repository) => (repository, named_in(&own.join("gitdir"), "")?.parent()?.to_owned()),
        None => {
            let settings = git_config::read(&own.join("config"), &own);
            (own.as_path(), own.join(settings.get("core.worktree")?))
        }
    };
    let is_mutual = points_to.canonicalize().ok()? == checkout && !own.starts_with(checkout);
    (is_mutual && is_repository(repository)).then(|| repository.into())
}

struct Guard<'a> {
    writable: &'a [PathBuf],
    home: &'a Path,
    global_hooks: Vec<&'a str>,
    seen: BTreeSet<PathBuf>,
    protection: Protection,
}

impl Guard<'_> {
    fn checkout(&mut self, checkout: &Path) {
        let dot_git = checkout.join(".git");
        if !dot_git.exists() || !self.seen.insert(checkout.into()) {
            return;
        }
        let own = match dot_git.is_dir() {
            true => self.hold(&dot_git),
            false => {
                self.keep(&dot_git);
                named_in(&dot_git, "gitdir:").and_then(|own| self.hold(&own))
            }
        };
        let Some(own) = own else { return };
        let repository = repository_of(&own).filter(|_| !dot_git.is_dir()).unwrap_or(&own);
        if repository != own {
            for name in ["commondir", "gitdir"] {
                self.keep(&own.join(name));
            }
        }
        self.repository(repository, 0);
        self.named_hooks(repository, &own, checkout);
    }

    /// Keeps every directory that `core.hooksPath` may name for hooks that run in `base`. `own` has
    /// the settings of that worktree alone.
    fn named_hooks(&mut self, repository: &Path, own: &Path, base: &Path) {
        let settings = git_config::read(&repository.join("config"), self.home);
        let of_worktree = git_config::read(&own.join("config.worktree"), self.home);
        of_worktree.files.iter().for_each(|file| self.keep(file));
        let mut named = [settings.possible(HOOKS_PATH), of_worktree.possible(HOOKS_PATH)].concat();
        if settings.get(HOOKS_PATH).is_none() {
            named.extend(self.global_hooks.iter().copied());
        }
        for hooks in named {
            self.hooks(&git_config::path_of(hooks, base, self.home));
        }
    }

    fn repository(&mut self, repository: &Path, depth: usize) {
        if !self.is_writable(repository) || !self.seen.insert(repository.join("config")) {
            return;
        }
        self.pin(repository);
        let settings = git_config::read(&repository.join("config"), self.home);
        let of_worktree = git_config::read(&repository.join("config.worktree"), self.home);
        settings.files.iter().chain(&of_worktree.files).for_each(|file| self.keep(file));
        // With this file, git takes its settings and hooks from the directory that it names.
        self.protection.forbidden.insert(repository.join("commondir"));
        let _ = fs::create_dir(repository.join("hooks"));
        self.hooks(&repository.join("hooks"));

        // To a command the user's other worktrees look deleted, and git would prune them.
        for own in subdirectories(&repository.join("worktrees")) {
            let pointer = named_in(&own.join("gitdir"), "").and_then(|it| it.canonicalize().ok());
            let Some(pointer) = pointer else { continue };
            if !self.is_writable(&pointer) {
                self.keep(&own);
            } else if let Some(checkout) = pointer.parent().filter(|it| it.starts_with(repository))
            {
                // hermesd may keep worktrees here, where no search goes.
                self.checkout(checkout);
            }
        }
        self.modules(&repository.join("modules"), depth);
        if let Some(submodule) = settings.get("core.worktree")
            && let Ok(submodule) = repository.join(submodule).canonicalize()
            && depth > 0
        {
            self.checkout(&submodule);
        }
    }

    fn modules(&mut self, directory: &Path, depth: usize) {
        for below in subdirectories(directory).filter(|_| depth < MODULE_DEPTH) {
            match below.join("config").is_file() {
                true => self.repository(&below, depth + 1),
                false => self.modules(&below, depth + 1),
            }
        }
    }

    /// A hook may be a link to a script in the checkout.
    fn hooks(&mut self, directory: &Path) {
        self.keep(directory);
        for hook in fs::read_dir(directory).into_iter().flatten().flatten() {
            if hook.file_type().is_ok_and(|kind| kind.is_symlink()) {
                self.keep(&hook.path());
            }
        }
    }

    /// Keeps what is at `path` as it is, or keeps it missing.
    fn keep(&mut self, path: &Path) {
        let Some(found) = resolve(path) else { return };
        self.pin_the_way(&found);
        if self.is_writable(&found.real) && !self.writable.contains(&found.real) {
            match found.missing {
                Some(_) => self.protection.forbidden.insert(found.real),
                None => self.protection.read_only.insert(found.real),
            };
        }
    }

    /// Keeps `path` leading to the same directory, which is returned.
    fn hold(&mut self, path: &Path) -> Option<PathBuf> {
        let found = resolve(path).filter(|found| found.missing.is_none())?;
        self.pin_the_way(&found);
        self.pin(&found.real);
        Some(found.real)
    }

    fn pin_the_way(&mut self, found: &Resolved) {
        let links = found.links.iter().map(|(link, _)| link.as_path());
        links.chain(found.real.parent()).for_each(|path| self.pin(path));
    }

    /// A writable directory itself is a mount point already.
    fn pin(&mut self, path: &Path) {
        let is_inside = |path: &&Path| path.parent().is_some_and(|it| self.is_writable(it));
        let inside: Vec<_> = path.ancestors().take_while(is_inside).map(PathBuf::from).collect();
        self.protection.pinned.extend(inside);
    }

    fn is_writable(&self, path: &Path) -> bool {
        self.writable.iter().any(|place| path.starts_with(place))
    }
}

/// Renames a forbidden file that has appeared, and says whether one had. No mount can keep a file
/// from being made in a directory that git must write.
pub(crate) fn set_aside(path: &Path) -> bool {
    let is_missing = path.symlink_metadata().is_err_and(|it| it.kind() == ErrorKind::NotFound);
    let (false, Some(parent), Some(name)) = (is_missing, path.parent(), path.file_name()) else {
        return false;
    };
    let how = OpenHow::new().flags(OFlag::O_PATH | OFlag::O_CLOEXEC);
    let Ok(parent) = openat2(AT_FDCWD, parent, how.resolve(ResolveFlag::RESOLVE_NO_SYMLINKS))
    else {
        return false;
    };
    let parent = File::from(parent);
    let directory = PathBuf::from(format!("/proc/self/fd/{}", parent.as_raw_fd()));
    // A command may have closed the directory.
    if let Ok(mode) = parent.metadata().map(|it| it.permissions().mode())
        && mode & 0o300 != 0o300
    {
        let _ = fs::set_permissions(&directory, Permissions::from_mode(mode | 0o300));
    }
    let aside = format!("{}.refused-{:08x}", name.display(), fastrand::u32(..));
    fs::rename(directory.join(name), directory.join(aside)).is_ok()
}
