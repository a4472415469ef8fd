//! The file wall: what a command sees with `terminal.filesystem: workspace`.
//!
//! All of it blocks.

#[cfg(test)]
mod fuzz;
mod git;
mod git_config;
mod homes;
mod private;
mod refusal;
mod sockets;
mod startup;
mod toolchains;
mod view;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hermes_config::Snapshot;
use hermes_process::{Content, Mounts};
use parking_lot::Mutex;

use self::git::Repositories;
pub(crate) use self::git::{Protection, set_aside};
use self::homes::Homes;
pub(super) use self::homes::Places;
pub(crate) use self::private::{PrivateDirectories, private_workspace, workspace};
use self::refusal::refused;
pub(crate) use self::sockets::bound as host_sockets;
pub(super) use self::toolchains::Toolchains;
use self::view::View;
use crate::backend::{Access, Environment, Programs};
use crate::{Error, FileWall, paths};

/// Of `/var` and `/run` only a little, since they hold services' data and sockets.
const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /snap /gnu/store \
    /nix/store /run/current-system /etc/resolv.conf /var/lib/dpkg /var/lib/rpm /var/lib/pacman \
    /var/lib/alternatives /var/lib/ca-certificates /var/lib/texmf /var/cache/fontconfig";
/// What only root could read.
const SYSTEM_SECRETS: &str = "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/credstore \
    /etc/ssl/private /etc/ssh/ssh_host_rsa_key /etc/ssh/ssh_host_ecdsa_key \
    /etc/ssh/ssh_host_ed25519_key";
const CERTIFICATE_VARIABLES: &str = "SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE \
    NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO PIP_CERT CARGO_HTTP_CAINFO";

/// Fails if a listed path would undo the wall.
pub(super) fn check_lists(places: Places, files: &FileWall) -> Result<(), String> {
    let homes = Homes::around(places);
    for (key, paths) in [("readable_paths", &files.readable), ("writable_paths", &files.writable)] {
        for (path, real) in paths.iter().filter_map(|it| Some((it, it.canonicalize().ok()?))) {
            if let Some(objection) = homes.objection(&real) {
                return Err(format!(
                    "terminal.{key} has {}, which {objection}; list only what commands need",
                    path.display()
                ));
            }
        }
    }
    Ok(())
}

/// For a backend that mounts `shown` itself: what it must keep from changing in those that are
/// `writable`. It fails if one would undo the wall.
pub(crate) fn protect_shared(
    snapshot: &Snapshot,
    shown: &[PathBuf],
    writable: &[PathBuf],
) -> Result<Protection, String> {
    let homes = Homes::of(snapshot);
    match shown.iter().find_map(|path| Some((path.display(), homes.objection(path)?))) {
        Some((path, objection)) => {
            Err(format!("{path} {objection}; share only what commands need"))
        }
        None => {
            let kept: Vec<_> = shown.iter().filter(|it| !writable.contains(it)).cloned().collect();
            Ok(Repositories::default().protect(writable, &homes.own, &kept))
        }
    }
}

/// Takes from a command's environment where its programs are, and what names a place that the
/// wall hides.
pub(crate) fn fit_to_file_wall(access: &mut Access, environment: &mut Environment) {
    access.programs = Programs {
        path: environment.get("PATH").cloned().unwrap_or_default(),
        rustup_home: environment.get("RUSTUP_HOME").cloned(),
    };
    environment.retain(|name, _| !["TMPDIR", "XDG_RUNTIME_DIR"].contains(&name.as_str()));
    if access.walls.tenant || paths::profile_home(&access.snapshot).is_none() {
        let home = paths::home_behind_wall(&access.snapshot);
        environment.insert("HOME".into(), home.display().to_string());
    }
}

/// What one sandbox remembers from one command to the next.
pub(super) struct Planner {
    pub private: PrivateDirectories,
    toolchains: Arc<Toolchains>,
    repositories: Repositories,
    /// The sockets in the workspace that are known not to be the session's.
    host_sockets: Mutex<BTreeSet<PathBuf>>,
}

pub(super) struct Plan {
    pub mounts: Mounts,
    /// Missing files that git would obey, and that [`set_aside`] must keep missing.
    pub forbidden: Vec<PathBuf>,
}

impl Plan {
    pub fn without_wall(mounts: Mounts) -> Self {
        Self { mounts, forbidden: Vec::new() }
    }
}

impl Planner {
    pub fn new(private: PrivateDirectories, toolchains: Arc<Toolchains>) -> Self {
        Self {
            private,
            toolchains,
            repositories: Repositories::default(),
            host_sockets: Mutex::default(),
        }
    }

    /// `is_alone` says that the session has no other process. With no root, it is for the login shell.
    pub fn plan(&self, access: &Access, files: &FileWall, is_alone: bool) -> Result<Plan, Error> {
        let (snapshot, tenant) = (&*access.snapshot, access.walls.tenant);
        let homes = Homes::of(snapshot);
        let own = match files.root.as_deref() {
            Some(root) if private::checked(snapshot, &homes, root, tenant)? != root => {
                let root = root.display();
                return Err(refused(format!("{root} has become a link; start a new session")));
            }
            Some(root) => own_places(snapshot, &homes, root, files, tenant),
            None => Vec::new(),
        };
        let startup = startup::files(snapshot, &homes.own);

        let listed = files.writable.iter().filter_map(|path| path.canonicalize().ok());
        let mut view = View::new(own.iter().map(|(path, _)| path.clone()).chain(listed).collect());
        self.add_system(&mut view, access, files, &homes)?;
        for path in self.toolchains.find(&access.programs, &homes).iter() {
            view.share_unless_writable(path);
        }
        if files.root.is_none() {
            for path in startup.iter().cloned().chain(startup::installers(&homes.own)) {
                view.share_unless_writable(&path);
            }
        }
        let mut named = Vec::new();
        for (paths, content) in
            [(&files.readable, Content::ReadOnly), (&files.writable, Content::Writable)]
        {
            for path in paths {
                named.extend(view.share(path, content.clone()).map(|it| (it, content.clone())));
            }
        }
        for (path, content) in &own {
            view.put(path, content.clone());
        }
        let mut mounts = super::mounts::plan(access, Some(&[&named[..], &own[..]].concat()))?;
        add_hermes_home(&mut view, access, &mounts);

        let mut protection = Protection::default();
        if !files.manages_worktrees {
            let writable = named.iter().chain(&own).filter(|(_, it)| *it == Content::Writable);
            let writable: Vec<_> = writable.map(|(path, _)| path.clone()).collect();
            // With its parent renamed, a read-only place would be writable for the next command.
            let kept = named.iter().chain(&own).filter(|(_, it)| *it == Content::ReadOnly);
            let kept: Vec<_> = kept.map(|(path, _)| path).chain(&startup).cloned().collect();
            protection = self.repositories.protect(&writable, &homes.own, &kept);
        }
        for path in &protection.read_only {
            view.put(path, Content::ReadOnly);
        }
        self.block_sockets(&mut view, &own, &named, is_alone || access.walls.needs_own_network());
        mounts.root = Some(view.finish(protection.pinned));
        Ok(Plan { mounts, forbidden: protection.forbidden.into_iter().collect() })
    }

    fn add_system(
        &self,
        view: &mut View,
        access: &Access,
        files: &FileWall,
        homes: &Homes,
    ) -> Result<(), Error> {
        let snapshot = &*access.snapshot;
        let certificates = CERTIFICATE_VARIABLES.split(' ').filter_map(|name| snapshot.var(name));
        let certificates =
            certificates.map(Path::new).filter(|path| path.is_absolute() && !homes.lie_in(path));
        for path in SYSTEM.split(' ').map(Path::new).chain(certificates) {
            view.share_unless_writable(path);
        }
        if nix::unistd::geteuid().is_root() {
            SYSTEM_SECRETS.split(' ').for_each(|path| view.hide(path.as_ref()));
        }
        homes.all.iter().for_each(|home| view.hide(home));

        let [home, tmp] = self.private.make(access, files)?;
        view.put("/tmp".as_ref(), Content::Private(tmp));
        view.link("/var/tmp", "/tmp");
        view.mount_at(&paths::home_behind_wall(snapshot), Content::Private(home));
        Ok(())
    }

    /// A read-only mount does not keep a command from connecting to a socket in it.
    fn block_sockets(
        &self,
        view: &mut View,
        own: &[(PathBuf, Content)],
        named: &[(PathBuf, Content)],
        all_are_the_hosts: bool,
    ) {
        let mut known = self.host_sockets.lock();
        let mut bound = sockets::bound(|path| view.shows(path));
        if all_are_the_hosts {
            known.clone_from(&bound);
        }
        bound.retain(|socket| {
            let is_wanted = |(path, content): &(PathBuf, Content)| {
                socket == path || *content == Content::Writable && socket.starts_with(path)
            };
            match own.iter().any(|(path, _)| socket.starts_with(path)) {
                _ if named.iter().any(is_wanted) => false,
                true => known.contains(socket),
                false => true,
            }
        });
        bound.iter().for_each(|socket| view.put(socket, Content::Blocked));
    }
}

/// The workspace, and what git needs beside it. Later entries win.
fn own_places(
    snapshot: &Snapshot,
    homes: &Homes,
    root: &Path,
    files: &FileWall,
    tenant: bool,
) -> Vec<(PathBuf, Content)> {
    let mut places = vec![(root.to_owned(), Content::Writable)];
    if tenant {
        return places;
    }
    let checkout = if files.manages_worktrees {
        let worktrees = snapshot.home().join(paths::WORKSPACE).join(paths::WORKTREES);
        let _ = std::fs::create_dir_all(&worktrees);
        // A session that has all of `workspace` could have made it a link.
        let real = worktrees.canonicalize().ok().filter(|_| !worktrees.is_symlink());
        places.extend(real.map(|real| (real, Content::Writable)));
        let mut above = root.ancestors().take_while(|it| homes.objection(it).is_none());
        let top = above.find(|directory| directory.join(".git").exists()).unwrap_or(root);
        if top != root {
            places.push((top.into(), Content::ReadOnly));
            places.extend(git::own_directory(top).map(|it| (it, Content::Writable)));
        }
        top
    } else if let Some(worktree) = &files.worktree {
        places = vec![(root.into(), Content::ReadOnly), (worktree.clone(), Content::Writable)];
        worktree
    } else {
        root
    };
    let repository = git::directory_elsewhere(checkout).filter(|it| homes.objection(it).is_none());
    places.extend(repository.map(|it| (it, Content::Writable)));
    places
}

/// What `mounts` leave to see of the Hermes home, and the skills that are kept outside it.
fn add_hermes_home(view: &mut View, access: &Access, mounts: &Mounts) {
    let snapshot = &*access.snapshot;
    if let Some(home) = view.keep_links(snapshot.home())
        && let Some(cover) = mounts.hidden.iter().find(|hidden| home.starts_with(hidden))
    {
        view.put(cover, Content::Writable);
    }
    if let Some(home) = paths::profile_home(snapshot).filter(|_| !access.walls.tenant) {
        view.share(&home, Content::Writable);
    }
    for directory in paths::external_skill_directories(snapshot) {
        view.keep_links(&directory);
    }
    for path in &mounts.read_only {
        view.share_unless_writable(path);
    }
}
