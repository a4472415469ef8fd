//! SIGINT, SIGTERM and SIGHUP, for commands that have a run to stop first.

use std::time::Duration;
use std::{fs, io, thread};

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::exit::Exit;

/// How long a stalled reader of stdout can keep an interrupted hermesctl alive.
const LAST_RESORT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Received {
    Interrupt,
    Termination,
}

pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
    hang_up: Option<Signal>,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hang_up: (!under_nohup()).then(|| signal(SignalKind::hangup())).transpose()?,
        })
    }

    /// For a command that ends on any signal. It does so even if it is stuck writing to a full pipe.
    pub fn catch_to_exit() -> io::Result<Self> {
        let signals = Self::catch()?;
        thread::Builder::new().spawn(|| -> io::Result<()> {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
            runtime.block_on(async { Ok::<_, io::Error>(Self::catch()?.next().await) })?;
            thread::sleep(LAST_RESORT);
            std::process::exit(Exit::INTERRUPTED.0.into())
        })?;
        Ok(signals)
    }

    pub async fn next(&mut self) -> Received {
        tokio::select! {
            _ = self.interrupt.recv() => Received::Interrupt,
            _ = self.terminate.recv() => Received::Termination,
            Some(()) = async { self.hang_up.as_mut()?.recv().await } => Received::Termination,
        }
    }

    /// The result of `work`, or `None` if a signal came first.
    pub async fn unless_received<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            _ = self.next() => None,
            result = work => Some(result),
        }
    }
}

/// Whether our parent asked that SIGHUP, the first bit of the mask, be ignored.
fn under_nohup() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).is_some_and(|m| m & 1 == 1)
}
