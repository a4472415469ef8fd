//! A running hermesd.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::process::{Child, Command, ExitStatus, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::wait_for;

/// Killed when dropped. Its log is printed if the test fails.
pub struct Daemon {
    child: Child,
    log: File,
}

impl Daemon {
    /// Starts `command` and waits for its ready line.
    pub fn start(command: Command) -> Self {
        let mut daemon = Self::spawn(command);
        wait_for("hermesd to be ready", || {
            assert_eq!(daemon.child.try_wait().unwrap(), None, "hermesd exited");
            daemon.log().contains("hermesd is ready").then_some(())
        });
        daemon
    }

    /// Starts `command` without waiting.
    pub fn spawn(mut command: Command) -> Self {
        let log = tempfile::tempfile().unwrap();
        command
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log.try_clone().unwrap());
        Self { child: command.spawn().unwrap(), log }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().try_into().unwrap())
    }

    /// Everything it has printed.
    pub fn log(&self) -> String {
        let mut bytes = vec![0; self.log.metadata().unwrap().len().try_into().unwrap()];
        self.log.read_exact_at(&mut bytes, 0).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    pub fn wait_for_log(&self, text: &str) {
        wait_for(&format!("{text:?} in the log"), || self.log().contains(text).then_some(()));
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    pub fn wait(&mut self) -> ExitStatus {
        wait_for("hermesd to exit", || self.child.try_wait().unwrap())
    }

    /// SIGTERM, and waits.
    pub fn stop(&mut self) -> ExitStatus {
        self.signal(Signal::SIGTERM);
        self.wait()
    }

    /// SIGKILL, and waits.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("--- hermesd's log ---\n{}", self.log());
        }
    }
}
