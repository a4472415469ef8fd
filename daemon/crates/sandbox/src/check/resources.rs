//! Tries the limits. Reaching the real ones could harm the machine, so small ones stand in for them.

use std::sync::Arc;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use super::{Outcome, WallCheck};
use crate::{Context, Error, Limits, Program, Session, Wall, Walls};

/// These leave room for what keeps a container running.
const MEMORY_MB: u64 = 32;
const PROCESSES: u32 = 32;
/// Four times as much.
const USE_MEMORY: &str = "printf -v filler '%*s' 134217728 ''";
/// Where it cannot start a process, bash complains at once and then keeps trying.
const START_PROCESSES: &str = "exec 2>&1; for _ in {1..40}; do sleep 5 & done; echo started";
const KILLED: i32 = 128 + 9;

/// `session` is left with the small limits.
pub(super) async fn try_all(session: &Arc<Session>, cx: &Context) -> Result<Vec<WallCheck>, Error> {
    let limits = Walls::of(&cx.live.now(), &cx.grants).limits;
    let start = async |limits, script: &str| {
        session.try_limits(limits);
        let argv = ["bash", "--norc", "-c", script].map(String::from).into();
        let env = [("LC_ALL", "C"), ("BASH_ENV", "")].map(|(k, v)| (k.into(), v.into())).into();
        session.spawn(cx, Program { argv, env, ..Program::default() }).await
    };
    let unclear = || Outcome::Untried("the test command gave an unexpected answer".into());
    let mut outcomes = Vec::new();
    if limits.memory_mb.is_some() {
        let small = Limits { memory_mb: Some(MEMORY_MB), processes: None };
        let outcome = match start(small, USE_MEMORY).await?.wait().await?.code {
            0 => Outcome::Open,
            KILLED => Outcome::Holds,
            _ => unclear(),
        };
        outcomes.push(("pass the memory limit", outcome));
    }
    if limits.processes.is_some() {
        let small = Limits { memory_mb: None, processes: Some(PROCESSES) };
        let (mut process, mut first) = (start(small, START_PROCESSES).await?, String::new());
        if let Some(stdout) = &mut process.stdout {
            let _ = BufReader::new(stdout.take(4096)).read_line(&mut first).await;
        }
        let outcome = match first {
            text if text.starts_with("started") => Outcome::Open,
            text if text.contains("fork") => Outcome::Holds,
            _ => unclear(),
        };
        outcomes.push(("pass the process limit", outcome));
    }
    let check =
        |(probe, outcome)| WallCheck { wall: Wall::Resources, probe, requested: true, outcome };
    Ok(outcomes.into_iter().map(check).collect())
}
