//! Checks the directory that a caller asks a run to start in.

use std::path::{Path, PathBuf};

use hermes_config::Snapshot;
use hermes_sandbox::Capabilities;
use nix::unistd::{AccessFlags, access};

use crate::TurnError;

/// `directory` with `~` expanded. Where commands run on this machine, the daemon must be able to enter it.
pub(crate) async fn usable(directory: &Path, snapshot: &Snapshot) -> Result<PathBuf, TurnError> {
    let directory = match (directory.strip_prefix("~"), snapshot.var("HOME")) {
        (Ok(rest), Some(home)) => Path::new(home).join(rest),
        _ => directory.to_owned(),
    };
    if !Capabilities::of(snapshot).runs_on_host {
        return Ok(directory);
    }
    // The dot makes a plain file fail too.
    let inside = directory.join(".");
    match tokio::task::spawn_blocking(move || access(&inside, AccessFlags::X_OK)).await {
        Ok(Err(errno)) => Err(TurnError::Setup(format!(
            "hermesd cannot enter {} ({}). Choose another directory, or open this one to the daemon's user. \
             For the system service, `systemctl edit hermesd` and add ProtectHome=tmpfs and BindPaths={0} under [Service]",
            directory.display(),
            errno.desc(),
        ))),
        _ => Ok(directory),
    }
}
