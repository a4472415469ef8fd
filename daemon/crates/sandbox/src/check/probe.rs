//! Runs the test commands of a check.

use std::sync::Arc;

use tokio::io::AsyncReadExt;

use crate::{Context, Error, Program, Session, backends};

/// The standard output of a program that is run to its end.
pub(super) async fn output_of(
    session: &Arc<Session>,
    cx: &Context,
    argv: Vec<String>,
) -> Result<String, Error> {
    let mut process = session.spawn(cx, Program { argv, ..Program::default() }).await?;
    let mut output = Vec::new();
    if let Some(stdout) = process.stdout.take() {
        let _ = stdout.take(1 << 20).read_to_end(&mut output).await;
    }
    process.wait().await?;
    Ok(String::from_utf8_lossy(&output).into_owned())
}

pub(super) fn unexpected(cx: &Context, output: &str) -> Error {
    Error::Unavailable {
        backend: backends::configured(&cx.live.now()).map_or("", |kind| kind.name),
        reason: format!("a test command gave an unexpected answer: {}", output.trim()),
    }
}
