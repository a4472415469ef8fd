//! Whether mounting a directory would hand a container hermesd's own files.

use std::path::{Path, PathBuf};

use hermes_config::Snapshot;

use super::engine::NAME;
use crate::remote::unavailable;
use crate::{Error, paths};

/// It blocks. Symlinks are followed, as the engine will follow them.
pub(super) fn check(snapshot: &Snapshot, directory: &Path) -> Result<(), Error> {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let (mounted, home) = (real(directory), real(snapshot.home()));
    let homes = [real(snapshot.root()), home.clone()];
    let files = |home: &PathBuf| [".env", "config.yaml"].map(|name| real(&home.join(name)));
    let mut private = homes.iter().cloned().chain(homes.iter().flat_map(files));
    let is_inside = homes.iter().any(|home| mounted.starts_with(home))
        && !mounted.starts_with(home.join(paths::WORKSPACE));
    if is_inside || private.any(|path| path.starts_with(&mounted)) {
        let reason = format!(
            "terminal.docker_mount_cwd_to_workspace would mount {}, which holds the Hermes home \
             or part of it; start the run in a project directory",
            directory.display()
        );
        return Err(unavailable(NAME, reason));
    }
    Ok(())
}
