//! What the login shell sees when it is read for sessions behind the file wall.
//!
//! Its files may run something from a workspace, which a command could have changed. So it gets
//! those files and the usual installers, and no workspace.

use std::path::{Path, PathBuf};

use hermes_config::Snapshot;

use super::toolchains::MANAGERS;
use crate::local::login::listed_files;

const FILES: &str = ".bash_profile .bash_login .profile .bashrc .bash_aliases .bashrc.d";
/// Besides [`MANAGERS`].
const INSTALLED: &str = "bin .local/bin .local/share/fnm .local/share/mise .cargo/env .cargo/bin \
    .deno/env .deno/bin .bun/bin go/bin miniconda3 anaconda3 miniforge3 /home/linuxbrew/.linuxbrew";

/// They may be missing. `home` is the user's.
pub(super) fn files(snapshot: &Snapshot, home: &Path) -> Vec<PathBuf> {
    FILES.split(' ').map(|name| home.join(name)).chain(listed_files(snapshot)).collect()
}

pub(super) fn installers(home: &Path) -> impl Iterator<Item = PathBuf> {
    MANAGERS.split(' ').chain(INSTALLED.split(' ')).map(move |name| home.join(name))
}
