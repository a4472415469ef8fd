//! Starts one program, and stays until everything below it has ended.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::{Duration, Instant};

use nix::sys::prctl;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, chdir, dup2_stdin};

use super::drafts::Drafts;
use super::events::{Events, KILL_AGAIN};
use super::mounts;
use crate::wire::{self, Failure, Launch, Report, Stage, Step};
use crate::{sys, table};

/// From SIGTERM to SIGKILL.
const GRACE: Duration = Duration::from_millis(500);
/// How often the drafts of a program that is still running are saved.
const SAVE_EVERY: Duration = Duration::from_secs(1);

pub(super) fn keep(
    daemon: UnixStream,
    stdio: [OwnedFd; 3],
    confinement: &Confinement,
) -> io::Result<()> {
    // Lets go of the supervisor's socket, so that its death is noticed.
    dup2_stdin(File::open("/dev/null")?)?;
    let mut line = String::new();
    BufReader::new(&daemon).read_line(&mut line)?;
    let launch: Launch = serde_json::from_str(&line)?;
    let events = Events::new()?;
    let deadline = launch.deadline;
    match start(launch, stdio, confinement) {
        Ok((pid, drafts)) => {
            report(&daemon, &Report::Started { pid });
            watch(&daemon, &events, Pid::from_raw(pid.cast_signed()), drafts, deadline)
        }
        Err(failure) => {
            report(&daemon, &Report::Failed(failure));
            Ok(())
        }
    }
}

fn start(
    launch: Launch,
    [stdin, stdout, stderr]: [OwnedFd; 3],
    confinement: &Confinement,
) -> Result<(u32, Drafts), Failure> {
    prctl::set_child_subreaper(true).map_err(|error| Failure::new(Stage::Keeper, error))?;
    // Opened while they can still be seen and written.
    let cgroups = launch.cgroups.iter().map(|path| File::options().write(true).open(path));
    let cgroups = cgroups.collect::<Result<_, _>>().step("enter the session's cgroup")?;
    let terminal = launch.pty.then(|| nix::unistd::ttyname(&stdin).ok()).flatten();
    let drafts = match confinement {
        Confinement::Off => Drafts::default(),
        Confinement::Ready => mounts::apply(&launch.mounts, terminal.as_deref())?,
        Confinement::Refused(failure) => return Err(failure.clone()),
    };
    if let Some(directory) = &launch.cwd {
        chdir(directory).map_err(|error| Failure::new(Stage::Directory, error))?;
    }
    if launch.deadline.is_some_and(|deadline| deadline <= wire::clock()) {
        return Err(Failure::new(Stage::Keeper, nix::errno::Errno::ETIMEDOUT));
    }
    let mut command = Command::new(&launch.program);
    command.args(&launch.args).env_clear().envs(&launch.env);
    command.stdin(stdin).stdout(stdout).stderr(stderr);
    sys::start_in_new_session(&mut command, launch.pty, cgroups);
    let program = command.spawn().map_err(|error| Failure::new(Stage::Program, error))?;
    Ok((program.id(), drafts))
}

fn watch(
    daemon: &UnixStream,
    events: &Events,
    program: Pid,
    mut drafts: Drafts,
    mut deadline: Option<Duration>,
) -> io::Result<()> {
    let mut running = true;
    let mut ending: Option<Instant> = None;
    loop {
        let limit = match ending {
            // Whatever outlasts SIGKILL is tried ever more rarely.
            Some(since) => Some(KILL_AGAIN.max(since.elapsed() / 10)),
            None => {
                let left = deadline.map(|deadline| deadline.saturating_sub(wire::clock()));
                left.into_iter().chain((!drafts.is_empty()).then_some(SAVE_EVERY)).min()
            }
        };
        let is_over = match events.wait(ending.is_none().then(|| daemon.as_fd()), limit)? {
            true => {
                deadline = next_deadline(daemon);
                deadline.is_none()
            }
            false => ending.is_none() && deadline.is_some_and(|deadline| deadline <= wire::clock()),
        };
        if is_over {
            ending = Some(Instant::now());
            let tree = table::descendants(|_| true);
            table::signal_all(&tree, Signal::SIGTERM);
            table::signal_all(&tree, Signal::SIGCONT);
        } else if ending.is_some_and(|since| since.elapsed() >= GRACE) {
            if running {
                // One call for the whole group, which no fork can outrun.
                let _ = killpg(program, Signal::SIGKILL);
            }
            table::signal_all(&table::descendants(|_| true), Signal::SIGKILL);
        }
        let all_ended = loop {
            match sys::reap_any() {
                Ok(Some((pid, status))) if pid == program.as_raw() && !libc::WIFSTOPPED(status) => {
                    running = false;
                    drafts.save();
                    report(daemon, &Report::Exited { status, unsaved: drafts.unsaved() });
                }
                Ok(Some(_)) => {}
                Ok(None) => break false,
                Err(_) => break true,
            }
        };
        drafts.save();
        if all_ended {
            return Ok(());
        }
    }
}

/// After the launch the daemon sends only deadlines. `None` means that it has closed the socket.
fn next_deadline(mut daemon: &UnixStream) -> Option<Duration> {
    let mut micros = [0; 8];
    daemon.read_exact(&mut micros).ok().map(|()| Duration::from_micros(u64::from_be_bytes(micros)))
}

/// A daemon that is gone shows as a closed socket in [`watch`].
fn report(mut daemon: &UnixStream, report: &Report) {
    let _ = wire::line(report).and_then(|line| daemon.write_all(&line));
}

/// What a supervisor can do for the programs that it starts.
pub(super) enum Confinement {
    Off,
    Ready,
    Refused(Failure),
}
