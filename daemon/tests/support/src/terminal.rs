//! hermesctl on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::Arc;
use std::thread;

use nix::fcntl::OFlag;
use nix::pty::{PtyMaster, grantpt, posix_openpt, ptsname_r, unlockpt};
use nix::sys::signal::{Signal, kill};
use nix::sys::termios::{LocalFlags, tcgetattr};
use nix::unistd::Pid;
use parking_lot::Mutex;

use crate::{Home, wait_for};

/// The line editor asks for bracketed paste each time it starts to read.
const EDITOR_READY: &str = "\x1b[?2004h";

pub struct Terminal {
    child: Child,
    master: Arc<PtyMaster>,
    output: Arc<Mutex<Vec<u8>>>,
    /// How much of the output earlier expectations have used.
    seen: usize,
}

impl Terminal {
    pub fn start(home: &Home, arguments: &[&str]) -> Self {
        let master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let slave =
            File::options().read(true).write(true).open(ptsname_r(&master).unwrap()).unwrap();

        let hermesctl = home.command("hermesctl");
        let child = Command::new("setsid")
            .arg("--ctty")
            .arg(hermesctl.get_program())
            .args(arguments)
            .env_clear()
            .env("TERM", "xterm")
            .envs(hermesctl.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .current_dir(home.project())
            .stdin(slave.try_clone().unwrap())
            .stdout(slave.try_clone().unwrap())
            .stderr(slave)
            .spawn()
            .unwrap();

        let (master, output) = (Arc::new(master), Arc::new(Mutex::new(Vec::new())));
        let (reader, sink) = (master.clone(), output.clone());
        thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = (&*reader).read(&mut bytes) {
                sink.lock().extend(&bytes[..count]);
            }
        });
        Self { child, master, output, seen: 0 }
    }

    /// Everything that was written to the terminal, escape sequences included.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&self.output.lock()).into_owned()
    }

    /// Waits for `text` to appear after what was last expected.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> &mut Self {
        self.seen += wait_for(text, || self.output().get(self.seen..)?.find(text)) + text.len();
        self
    }

    pub fn send(&mut self, keys: &str) -> &mut Self {
        (&*self.master).write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits for the conversation's prompt, and enters a line.
    #[track_caller]
    pub fn say(&mut self, line: &str) -> &mut Self {
        self.expect(EDITOR_READY).send(line).send("\r")
    }

    pub fn wait_for_prompt(&mut self) -> &mut Self {
        self.expect(EDITOR_READY)
    }

    pub fn echoes(&self) -> bool {
        tcgetattr(&*self.master).unwrap().local_flags.contains(LocalFlags::ECHO)
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id().cast_signed()), signal).unwrap();
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        wait_for("hermesctl to exit", || self.child.try_wait().unwrap()).code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            eprintln!(
                "--- the terminal ---\n{}",
                self.output().replace('\x1b', "␛").replace('\r', "␍")
            );
        }
    }
}
