//! The directory that the file wall leaves to a session on this machine.

use std::path::PathBuf;
use std::sync::Arc;

use hermes_config::Snapshot;
use tokio::task::spawn_blocking;

use super::Session;
use super::state::{Directories, Kept};
use crate::{Capabilities, Declared, Error, Limits, Wall, Walls, local, paths};

impl Session {
    /// Where the file wall confines the session to, or will at its first command. None without that
    /// wall, and on a backend that has a workspace of its own.
    pub fn workspace(&self, snapshot: &Snapshot) -> Option<PathBuf> {
        let files = Walls::of(snapshot, &Declared::default()).files;
        let files = files.filter(|_| Capabilities::of(snapshot).runs_on_host)?;
        let state = self.state.lock();
        let fixed = state.shell.directories.kept(Kept::Workspace).map(PathBuf::from);
        let configured = paths::configured_directory(snapshot);
        (files.root.or(fixed).or_else(|| state.given_directory.clone()))
            .or_else(|| configured.map(|_| paths::start_directory(snapshot)))
            .or_else(|| Some(local::private_workspace(snapshot, &self.id)))
    }

    /// [`Self::directories`], less the workspace of a file wall that has been turned off since.
    pub fn directories_in_force(&self, snapshot: &Snapshot) -> Directories {
        let mut directories = self.directories();
        if self.workspace(snapshot).is_none() {
            directories.keep(Kept::Workspace, None);
        }
        directories
    }

    /// Moves the session to a directory that its caller names. Behind the file wall, the first is
    /// its workspace, and later ones must lie in that.
    pub async fn send_to(&self, snapshot: &Arc<Snapshot>, directory: PathBuf) -> Result<(), Error> {
        if self.workspace(snapshot).is_none() {
            self.set_cwd(directory);
            return Ok(());
        }
        let is_fixed = self.state.lock().shell.directories.kept(Kept::Workspace).is_some();
        if !is_fixed {
            self.set_given_directory(directory.clone());
        }
        let files = self.walls(snapshot, &Declared::default()).await;
        let files = files.inspect_err(|_| self.state.lock().given_directory = None)?.files;
        let files = files.unwrap_or_default();
        let real = tokio::fs::canonicalize(&directory).await.unwrap_or(directory);
        if !files.root.iter().chain(&files.worktree).any(|own| real.starts_with(own)) {
            let reason = format!(
                "{} is outside the session's workspace, {}; start a new session to work there",
                real.display(),
                files.root.unwrap_or_default().display()
            );
            return Err(Error::WallRefused { wall: Wall::Files, reason });
        }
        self.state.lock().shell.directories.set(&local::KIND, Some(real));
        Ok(())
    }

    /// Where a caller last sent the session, which is its workspace should the file wall go up.
    pub fn set_given_directory(&self, directory: PathBuf) {
        self.state.lock().given_directory = Some(directory);
    }

    /// Behind the file wall, the session then writes this worktree instead of its workspace.
    pub fn set_worktree(&self, snapshot: &Snapshot, worktree: Option<PathBuf>) {
        let worktree = worktree.filter(|_| Capabilities::of(snapshot).runs_on_host);
        self.state.lock().shell.directories.keep(Kept::Worktree, worktree);
    }

    pub(crate) fn try_limits(&self, limits: Limits) {
        self.state.lock().trial_limits = Some(limits);
    }

    /// The walls of the next command. The first call behind the file wall fixes the workspace.
    pub async fn walls(&self, snapshot: &Arc<Snapshot>, grants: &Declared) -> Result<Walls, Error> {
        let mut walls = Walls::of(snapshot, grants);
        walls.limits = self.state.lock().trial_limits.unwrap_or(walls.limits);
        let (Some(files), Some(mut root)) = (&mut walls.files, self.workspace(snapshot)) else {
            return Ok(walls);
        };
        if self.state.lock().shell.directories.kept(Kept::Workspace) != Some(&root) {
            let (settings, tenant) = (snapshot.clone(), walls.tenant);
            root = spawn_blocking(move || local::workspace(&settings, &root, tenant)).await??;
            self.state.lock().shell.fix_workspace(&root);
        }
        files.root = Some(root);
        files.worktree = self.state.lock().shell.directories.kept(Kept::Worktree).map(Into::into);
        Ok(walls)
    }
}
