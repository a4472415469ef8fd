//! What the Docker, SSH, Modal and Kubernetes backends and the split runtime share.
//!
//! A backend only has to start [`BOOTSTRAP`] somewhere and give its streams. Variables, exit codes,
//! terminals, ending process trees and copying files are done over those streams, and need only
//! bash 4, coreutils and tar on the other side.

mod files;
mod frames;
mod keeper;
mod login;
mod machine;

use async_trait::async_trait;
use hermes_config::Snapshot;
use hermes_config::keys::terminal;
use sha2::{Digest, Sha256};
use tokio::io::AsyncWriteExt;

pub(crate) use self::files::FileSync;
pub(crate) use self::keeper::complaint;
pub(crate) use self::login::{PathFrom, login_variables};
pub(crate) use self::machine::{Machine, Setup};
use crate::Error;
use crate::backend::{Input, Output};
use crate::shell::quote;

/// Reads a script up to a NUL and runs it. It has no single quote, so any shell can pass it on.
pub(crate) const BOOTSTRAP: &str = r#"IFS= read -r -d "" script && eval "$script""#;

/// Where skills and granted files are in a container.
pub(crate) const CONTAINER_HOME: &str = "/root/.hermes";

#[async_trait]
pub(crate) trait Transport: Send + Sync {
    /// Starts `bash -c BOOTSTRAP` in the sandbox.
    async fn open(&self) -> Result<Channel, Error>;

    /// Whether a channel's shell can run another script, and is wanted back for that.
    fn reuses_channels(&self) -> bool {
        false
    }

    /// Gets a channel whose program had no stdin and left nothing running.
    fn take_back(&self, _channel: Channel) {}

    /// What has happened to the sandbox, if that can be found out after a connection was lost.
    async fn cause_of_loss(&self) -> Option<String> {
        None
    }
}

/// Dropping `stdin` closes it.
pub(crate) struct Channel {
    pub stdin: Input,
    pub stdout: Output,
    pub stderr: Output,
    /// Whatever must live as long as the channel is read.
    pub guard: Box<dyn Send + Sync>,
}

impl Channel {
    /// A failed write means that the other side is gone; its streams say why.
    async fn run(&mut self, script: &str, arguments: &[&str]) -> Result<(), Error> {
        let arguments =
            arguments.iter().map(|argument| quote(argument)).collect::<Result<Vec<_>, _>>()?;
        let text =
            format!("set -- {}\n{}{script}\0", arguments.join(" "), include_str!("tagged.sh"));
        let _ = send(&mut self.stdin, text.as_bytes()).await;
        Ok(())
    }
}

pub(crate) async fn send(input: &mut Input, bytes: &[u8]) -> std::io::Result<()> {
    input.write_all(bytes).await?;
    input.flush().await
}

pub(crate) fn unavailable(backend: &'static str, reason: impl std::fmt::Display) -> Error {
    Error::Unavailable { backend, reason: reason.to_string() }
}

pub(crate) fn short_hash(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..8])
}

/// The same for every daemon that serves this home on this machine.
pub fn home_id(snapshot: &Snapshot) -> String {
    let machine = nix::unistd::gethostname().unwrap_or_default();
    short_hash(&format!("{}:{}", machine.display(), snapshot.home().display()))
}

/// Python Hermes writes its default into config.yaml, and that is nobody's wish.
pub(crate) fn asks_for_disk_limit(snapshot: &Snapshot) -> bool {
    ![0, 51_200].contains(&snapshot.get(&terminal::CONTAINER_DISK))
}
