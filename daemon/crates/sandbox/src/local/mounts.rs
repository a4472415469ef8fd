//! What a confined command sees of hermesd's own files.

use std::fs;
use std::path::{Path, PathBuf};

use hermes_config::Snapshot;
use hermes_config::keys::terminal;
use hermes_process::{Draft, Mounts, Opening};

use crate::backend::Access;
use crate::grants::{GrantedFile, locate};
use crate::{Error, paths};

const READ_ONLY: [&str; 4] = ["skills", "bin", "node", "scripts"];
/// These are hidden wherever a symlink puts them.
const PRIVATE: [&str; 5] = [".env", "config.yaml", "auth.json", ".op.env", "hermesd.db"];
/// Where the system unit's socket is.
const SYSTEM_SOCKET_DIRECTORY: &str = "/run/hermesd";

/// It blocks.
pub(super) fn plan(access: &Access) -> Result<Mounts, Error> {
    let snapshot = &*access.snapshot;
    let real = |path: &Path| {
        path.canonicalize()
            .map_err(|error| Error::Directory { path: path.into(), reason: error.to_string() })
    };
    let mut builder = MountsBuilder { mounts: Mounts::default(), home: real(snapshot.home())? };
    builder.hide_all(snapshot, &real(snapshot.root())?);

    let workspace = builder.home.join(paths::WORKSPACE);
    let _ = fs::create_dir(&workspace);
    builder.show(&workspace, true);
    if let Some(name) = paths::profile_home(snapshot).as_deref().and_then(Path::file_name) {
        builder.show(&builder.home.join(name), true);
    }
    if let Some(outputs) = access.outputs.first().and_then(|output| output.name.parent()) {
        builder.show(&builder.home.join(outputs), false);
    }
    if let Some(bundle) = access.ca_bundle.as_ref().and_then(|it| it.canonicalize().ok()) {
        builder.show(&bundle, false);
    }
    if access.walls.needs_own_network() {
        super::network::RESOLVERS.iter().for_each(|directory| builder.hide(Path::new(directory)));
    }
    for entry in snapshot.get(&terminal::CONFINE_ALLOW) {
        builder.allow(snapshot, &entry);
    }
    for name in READ_ONLY {
        builder.show(&builder.home.join(name), false);
    }
    for directory in paths::external_skill_directories(snapshot) {
        match directory.strip_prefix(snapshot.home()) {
            Ok(inside) => builder.show_external(&builder.home.join(inside)),
            Err(_) => builder.show_external(&directory),
        }
    }
    for target in &access.linked_skills {
        builder.freeze(target);
    }
    for file in super::login::listed_files(snapshot) {
        let name = file.strip_prefix(snapshot.home()).ok().and_then(Path::to_str);
        if let Some(found) = name.and_then(|name| locate(snapshot, name).ok()) {
            builder.show(&builder.home.join(found.name), false);
        }
    }
    for file in &access.files {
        builder.grant(file);
    }
    Ok(builder.finish())
}

struct MountsBuilder {
    mounts: Mounts,
    /// The profile's home, with symlinks followed.
    home: PathBuf,
}

impl MountsBuilder {
    fn hide_all(&mut self, snapshot: &Snapshot, root: &Path) {
        self.hide(snapshot.root());
        let profiles = fs::read_dir(root.join("profiles")).into_iter().flatten().flatten();
        for home in profiles.map(|profile| profile.path()).chain([root.to_owned()]) {
            self.hide(&home);
            for name in PRIVATE.map(|name| home.join(name)).iter().filter(|name| name.is_symlink())
            {
                self.hide(name);
            }
        }
        self.hide(snapshot.managed_directory());
        self.hide(Path::new(SYSTEM_SOCKET_DIRECTORY));
        if let Some(credentials) = std::env::var_os("CREDENTIALS_DIRECTORY") {
            self.hide(Path::new(&credentials));
        }
        // The home keeps its usual path, even if that goes through a symlink that is now hidden.
        if let Ok(inside) = snapshot.home().strip_prefix(snapshot.root())
            && root.join(inside) != self.home
        {
            self.mounts.links.push((root.join(inside), self.home.clone()));
        }
    }

    fn hide(&mut self, path: &Path) {
        // `.env` linked to /dev/null must not take that away.
        let real = path.canonicalize().ok().filter(|real| real.is_dir() || real.is_file());
        let Some(real) = real else { return };
        self.pin_links(path, &real);
        if !self.is_hidden(&real) {
            self.mounts.hidden.retain(|other| !other.starts_with(&real));
            self.mounts.hidden.push(real);
        }
    }

    /// Holds each symlink on the way from `path` to `real`.
    fn pin_links(&mut self, path: &Path, real: &Path) {
        if path == real {
            return;
        }
        for link in path.ancestors() {
            let (Ok(target), Some(parent), Some(name)) =
                (link.read_link(), link.parent(), link.file_name())
            else {
                continue;
            };
            let Ok(parent) = parent.canonicalize() else { continue };
            if !self.mounts.pinned.contains(&parent.join(name)) {
                self.mounts.pinned.push(parent.join(name));
                self.pin_links(&parent.join(target), real);
            }
        }
    }

    fn is_hidden(&self, path: &Path) -> bool {
        self.mounts.hidden.iter().any(|hidden| path.starts_with(hidden))
    }

    /// Whether a path already shows, or lies where a command could redirect it.
    fn is_shown(&self, path: &Path) -> bool {
        self.mounts.openings.iter().any(|opening| path.starts_with(&opening.path))
            || self.mounts.links.iter().any(|(link, _)| path.starts_with(link))
            || self.mounts.drafts.iter().any(|draft| path.starts_with(&draft.path))
    }

    /// Shows a place in the home. A symlink shows as one, and opens nothing that is hidden: a
    /// command may be able to change where it leads.
    fn show(&mut self, path: &Path, writable: bool) {
        let Ok(real) = path.canonicalize() else { return };
        if self.is_shown(path) {
            return;
        }
        if real == path {
            self.mounts.openings.push(Opening { path: real, writable });
            return;
        }
        if !writable && !self.is_hidden(&real) {
            self.pin_links(path, &real);
            self.mounts.read_only.push(real.clone());
        }
        self.mounts.links.push((path.into(), real));
    }

    fn allow(&mut self, snapshot: &Snapshot, entry: &str) {
        let path = paths::resolve(snapshot, snapshot.home(), entry);
        let name = path.strip_prefix(snapshot.home()).unwrap_or(&path).to_string_lossy();
        match locate(snapshot, &name) {
            Ok(found) if found.exists || entry.ends_with('/') => {
                if !found.exists {
                    let _ = fs::create_dir_all(&found.path);
                }
                self.show(&self.home.join(found.name), true);
            }
            Ok(found) => self.grant(&found),
            Err(reason) => tracing::warn!("terminal.confine_allow: {entry} is refused: {reason}"),
        }
    }

    fn show_external(&mut self, directory: &Path) {
        let Ok(real) = directory.canonicalize() else { return };
        if !self.is_hidden(&real) {
            self.pin_links(directory, &real);
            self.mounts.read_only.push(real);
        } else if real == directory && !self.mounts.hidden.contains(&real) && real != self.home {
            let holds_a_profile = real.ends_with("profiles")
                || real.parent().is_some_and(|parent| parent.ends_with("profiles"));
            if !holds_a_profile {
                self.mounts.openings.push(Opening { path: real, writable: false });
            }
        }
    }

    /// Makes a place read-only if a command can see it, and opens nothing.
    fn freeze(&mut self, path: &Path) {
        let Ok(real) = path.canonicalize() else { return };
        if !self.is_hidden(&real) {
            self.mounts.read_only.push(real);
        } else if self
            .mounts
            .openings
            .iter()
            .any(|open| open.writable && real.starts_with(&open.path))
        {
            self.mounts.openings.push(Opening { path: real, writable: false });
        }
    }

    fn grant(&mut self, file: &GrantedFile) {
        let path = self.home.join(&file.name);
        let holds_another = self.mounts.drafts.iter().any(|draft| draft.path.starts_with(&path))
            || self.mounts.openings.iter().any(|opening| opening.path.starts_with(&path));
        if self.is_shown(&path) || holds_another {
            return;
        }
        if self.is_shown(&file.path) {
            self.mounts.links.push((path, file.path.clone()));
        } else {
            self.mounts.drafts.push(Draft { path, real: file.path.clone() });
        }
    }

    fn finish(mut self) -> Mounts {
        self.mounts.openings.sort_by(|a, b| a.path.cmp(&b.path));
        let mut pinned = std::mem::take(&mut self.mounts.pinned);
        pinned.retain(|link| !self.is_hidden(link));
        Mounts { pinned, ..self.mounts }
    }
}
