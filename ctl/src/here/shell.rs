//! One shell that the daemon has asked for.

use std::ffi::OsStr;
use std::io::Cursor;
use std::os::unix::ffi::OsStrExt;
use std::process::Stdio;
use std::sync::Arc;

use hermes_proto::pipes::Pipes;
use hermes_proto::v1::HereFrame;
use tokio::process::Command;

use super::environment::Environment;

/// The daemon's first shell watches its input, and ends all the others' processes when that closes.
/// So nothing outlives us, even if we are killed.
pub fn open(
    pipes: &Arc<Pipes>,
    HereFrame { pipe, data, .. }: HereFrame,
    environment: &Environment,
) {
    let (stdout, stderr) = (pipe.wrapping_add(1), pipe.wrapping_add(2));
    // In a session of its own, it has no terminal, and no signal for our group reaches it.
    let mut command = Command::new("setsid");
    command.args(["bash", "-c"]).arg(OsStr::from_bytes(&data)).env_clear().envs(environment.iter());
    let spawned =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    match spawned {
        Ok(mut child) => {
            child.stdin.take().map(|it| tokio::spawn(pipes.read_into(pipe, it)));
            child.stdout.take().map(|it| tokio::spawn(pipes.write_from(stdout, it)));
            child.stderr.take().map(|it| tokio::spawn(pipes.write_from(stderr, it)));
            tokio::spawn(async move { child.wait().await });
        }
        Err(error) => {
            let complaint = format!("hermesctl cannot start setsid, from util-linux: {error}");
            tokio::spawn(pipes.read_into(pipe, tokio::io::sink()));
            tokio::spawn(pipes.write_from(stdout, tokio::io::empty()));
            tokio::spawn(pipes.write_from(stderr, Cursor::new(complaint)));
        }
    }
}
