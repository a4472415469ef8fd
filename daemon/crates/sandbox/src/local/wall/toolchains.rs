//! What the programs on the `PATH` need in order to run.
//!
//! A directory on the `PATH` may be a project's `bin` or `~/.cargo/bin`, so its parent is shown
//! whole only where that is known to hold nothing but programs.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

use super::homes::Homes;
use crate::backend::Programs;
use crate::local::resolve::resolve;

/// The package manager's, whose links do not leave the system.
const SYSTEM: [&str; 4] = ["/usr/bin", "/usr/sbin", "/bin", "/sbin"];
/// Version managers and tool installers.
pub(super) const MANAGERS: &str = ".asdf .elan .fnm .ghcup .goenv .jenv .juliaup .linuxbrew .nodenv .nvm \
    .opam .pyenv .rbenv .rustup .rvm .sdkman .volta share/fnm share/mise share/pnpm pipx/venvs \
    uv/python uv/tools .bun/install/global";
/// One of these marks a directory as an installation: of Python, conda, Go or Java.
const MARKS: [&str; 4] = ["pyvenv.cfg", "conda-meta", "pkg/tool", "lib/modules"];
const BESIDE_PROGRAMS: [&str; 5] = ["lib", "lib64", "libexec", "include", "share"];
/// Where the operator makes links to programs, in the home and outside it. Any other directory may
/// be some session's workspace.
const LINKS_IN_HOME: &str = "bin .local .local/bin .local/state/nix/profiles";
const LINKS_IN_SYSTEM: &str = "/opt /usr /usr/local /usr/local/bin /usr/local/sbin";
const LINKS_BELOW: &str = "/etc /nix /run /snap /usr/lib";
const MOST_DIRECTORIES: usize = 200;

/// The last answer, which stands until a directory on the `PATH` changes.
#[derive(Default)]
pub(crate) struct Toolchains(Mutex<Option<(Key, Arc<BTreeSet<PathBuf>>)>>);

type Key = (Programs, Vec<Option<SystemTime>>);

impl Toolchains {
    /// Places to show read-only. They may be missing, and their paths may have symlinks.
    pub(super) fn find(&self, programs: &Programs, homes: &Homes) -> Arc<BTreeSet<PathBuf>> {
        let directories = programs.path.split(':').map(Path::new);
        let directories: Vec<_> = directories
            .filter(|it| it.is_absolute() && !SYSTEM.iter().any(|system| it == system))
            .collect();
        let changed = directories.iter().map(|it| it.metadata().and_then(|it| it.modified()).ok());
        let key = (programs.clone(), changed.collect());
        if let Some((_, found)) = self.0.lock().as_ref().filter(|(known, _)| *known == key) {
            return found.clone();
        }
        let mut search = Search { programs, homes, found: BTreeSet::new(), seen: BTreeSet::new() };
        directories.iter().for_each(|directory| search.directory(directory));
        let found = Arc::new(search.found);
        *self.0.lock() = Some((key, found.clone()));
        found
    }
}

struct Search<'a> {
    programs: &'a Programs,
    homes: &'a Homes,
    found: BTreeSet<PathBuf>,
    seen: BTreeSet<PathBuf>,
}

impl Search<'_> {
    fn directory(&mut self, directory: &Path) {
        let Some(way) = resolve(directory).filter(|way| way.missing.is_none()) else { return };
        let real = way.real;
        if !way.links.iter().all(|(link, _)| self.may_follow(link))
            || self.homes.lie_in(&real)
            || SYSTEM.iter().any(|system| *real == **system)
        {
            return;
        }
        self.found.insert(directory.into());
        if self.seen.len() == MOST_DIRECTORIES || !self.seen.insert(real.clone()) {
            return;
        }
        self.installation(&real);
        for entry in fs::read_dir(&real).into_iter().flatten().flatten() {
            if entry.file_name() == "rustup" {
                let beside_cargo = real.ancestors().nth(2).map(|home| home.join(".rustup"));
                let usual = [self.homes.own.join(".rustup")].into_iter().chain(beside_cargo);
                match &self.programs.rustup_home {
                    Some(named) => self.add(named.into()),
                    None => usual.for_each(|path| self.add(path)),
                }
            }
            if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                self.link(&entry.path());
            }
        }
    }

    /// True if no command made it, or if it stays in the tree where one could have.
    fn may_follow(&self, link: &Path) -> bool {
        let directory = link.parent().unwrap_or(link);
        let tree = directory.parent().filter(|_| directory.ends_with("bin")).unwrap_or(directory);
        link.canonicalize().is_ok_and(|target| target.starts_with(tree) && !self.homes.lie_in(tree))
            || self.homes.own.starts_with(directory)
            || LINKS_IN_HOME.split(' ').any(|name| directory == self.homes.own.join(name))
            || LINKS_IN_SYSTEM.split(' ').any(|name| directory == Path::new(name))
            || LINKS_BELOW.split(' ').any(|name| directory.starts_with(name))
            || manager_of(directory).is_some()
    }

    /// One that a command may have made, as in a project's virtualenv, opens only a manager.
    fn link(&mut self, link: &Path) {
        let Ok(program) = link.canonicalize() else { return };
        let is_program =
            |file: fs::Metadata| file.is_file() && file.permissions().mode() & 0o100 != 0;
        let Some(parent) = program.parent().filter(|_| program.metadata().is_ok_and(is_program))
        else {
            return;
        };
        if self.seen.contains(parent) || SYSTEM.iter().any(|system| parent == *system) {
            return;
        }
        if !self.may_follow(link) {
            self.manager(parent);
            return;
        }
        if parent.ends_with("bin") {
            self.directory(parent);
        } else {
            self.manager(parent);
        }
        self.found.insert(link.into());
    }

    fn installation(&mut self, programs: &Path) {
        if self.manager(programs) || !(programs.ends_with("bin") || programs.ends_with("sbin")) {
            return;
        }
        let Some(prefix) = programs.parent().filter(|prefix| !self.homes.lie_in(prefix)) else {
            return;
        };
        if MARKS.iter().any(|mark| prefix.join(mark).exists()) && !prefix.join(".git").exists() {
            return self.add(prefix.into());
        }
        for name in BESIDE_PROGRAMS {
            // There, `share` holds keyrings and every program's data.
            if name != "share" || !prefix.ends_with(".local") {
                self.add(prefix.join(name));
            }
        }
    }

    fn manager(&mut self, directory: &Path) -> bool {
        manager_of(directory).map(|manager| self.add(manager.into())).is_some()
    }

    /// The place itself must be no link, which could lead anywhere.
    fn add(&mut self, path: PathBuf) {
        if path.is_absolute() && path.is_dir() && !path.is_symlink() && !self.homes.lie_in(&path) {
            self.found.insert(path);
        }
    }
}

fn manager_of(directory: &Path) -> Option<&Path> {
    directory.ancestors().find(|path| MANAGERS.split(' ').any(|name| path.ends_with(name)))
}
