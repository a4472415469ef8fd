//! All of the programs' unsafe code: system calls that have no safe wrapper.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, IoSliceMut};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use nix::errno::Errno;
use nix::sys::signal::{SigHandler, SigSet, Signal};
use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg};
use nix::unistd::{ForkResult, setsid};

/// For helpers only.
pub(crate) fn fork() -> nix::Result<ForkResult> {
    // SAFETY: a helper takes over before any thread starts and starts none, so no lock is held.
    unsafe { nix::unistd::fork() }
}

/// Closes whatever a parent leaked. Only for the start of a process, before it opens anything.
pub fn close_inherited_descriptors() {
    // SAFETY: nothing in a process that has just started owns a descriptor above stderr.
    unsafe { libc::syscall(libc::SYS_close_range, 3, libc::c_uint::MAX, 0) };
}

/// Ignored signals are inherited, and a program should not ignore what the daemon did.
pub(crate) fn reset_signal_handlers() {
    for signal in Signal::iterator() {
        // SAFETY: the default action runs none of our code. KILL and STOP refuse, harmlessly.
        let _ = unsafe { nix::sys::signal::signal(signal, SigHandler::SigDfl) };
    }
}

/// Gives the program a session of its own and, with `pty`, its stdin as controlling terminal.
/// It enters `cgroups` first.
pub(crate) fn start_in_new_session(command: &mut Command, pty: bool, cgroups: Vec<File>) {
    let prepare = move || {
        for cgroup in &cgroups {
            nix::unistd::write(cgroup, b"0")?;
        }
        setsid()?;
        if pty {
            // SAFETY: this request takes an integer and touches no memory of ours.
            Errno::result(unsafe { libc::ioctl(0, libc::TIOCSCTTY, 0) })?;
        }
        Ok(SigSet::empty().thread_set_mask()?)
    };
    // SAFETY: the closure makes only async-signal-safe calls and does not allocate.
    unsafe { command.pre_exec(prepare) };
}

/// The descriptors that came with the next byte; none at the end of the stream.
pub(crate) fn receive_descriptors(socket: RawFd) -> nix::Result<Option<Vec<OwnedFd>>> {
    let mut byte = [0];
    let mut data = [IoSliceMut::new(&mut byte)];
    let mut space = nix::cmsg_space!([RawFd; 4]);
    let message = recvmsg::<()>(socket, &mut data, Some(&mut space), MsgFlags::MSG_CMSG_CLOEXEC)?;
    let mut received = Vec::new();
    for control in message.cmsgs()? {
        if let ControlMessageOwned::ScmRights(raw) = control {
            // SAFETY: the kernel has just opened these for us, so nothing else owns them.
            received.extend(raw.into_iter().map(|fd| unsafe { OwnedFd::from_raw_fd(fd) }));
        }
    }
    Ok((message.bytes > 0).then_some(received))
}

/// Sets `MOUNT_ATTR_*` flags on a mount and, with `recursive`, on those below it.
pub(crate) fn restrict_mount(path: &Path, attributes: u64, recursive: bool) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let change =
        libc::mount_attr { attr_set: attributes, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let flags = if recursive { libc::AT_RECURSIVE } else { 0 };
    // SAFETY: both pointers outlive the call, and the size given is that of `change`.
    Errno::result(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            flags,
            &raw const change,
            size_of_val(&change),
        )
    })?;
    Ok(())
}

/// Mounts what `source` holds on what `target` holds, with these `MOUNT_ATTR_*` flags from the
/// first moment, and returns the new mount. No path is looked up, so none can be swapped meanwhile.
pub(crate) fn bind_handle(
    source: &File,
    target: &File,
    attributes: u64,
    recursive: bool,
) -> io::Result<File> {
    const CLONE: libc::c_int = 1;
    const BETWEEN_HANDLES: libc::c_uint = 0x04 | 0x40;
    let flags = libc::AT_EMPTY_PATH | if recursive { libc::AT_RECURSIVE } else { 0 };
    let (here, copy) = (c"".as_ptr(), flags | CLONE | libc::O_CLOEXEC);
    // SAFETY: the only pointer is to a static string.
    let mount = unsafe { libc::syscall(libc::SYS_open_tree, source.as_raw_fd(), here, copy) };
    // SAFETY: the kernel has just opened this for us, so nothing else owns it.
    let mount = unsafe { File::from_raw_fd(Errno::result(mount)? as RawFd) };
    let (from, to) = (mount.as_raw_fd(), target.as_raw_fd());
    if attributes != 0 {
        let change =
            libc::mount_attr { attr_set: attributes, attr_clr: 0, propagation: 0, userns_fd: 0 };
        let size = size_of_val(&change);
        // SAFETY: both pointers outlive the call, and the size given is that of `change`.
        Errno::result(unsafe {
            libc::syscall(libc::SYS_mount_setattr, from, here, flags, &raw const change, size)
        })?;
    }
    // SAFETY: the only pointers are to a static string.
    Errno::result(unsafe {
        libc::syscall(libc::SYS_move_mount, from, here, to, here, BETWEEN_HANDLES)
    })?;
    Ok(mount)
}

/// Whether the kernel has Landlock's scope for abstract sockets, which came with Linux 6.12.
pub fn can_scope_abstract_sockets() -> bool {
    const ASK_VERSION: libc::c_uint = 1;
    let nothing = std::ptr::null::<u8>();
    // SAFETY: with this flag the call reads no memory.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, nothing, 0_usize, ASK_VERSION) >= 6 }
}

/// From now on, this process and those it starts reach only each other's abstract sockets.
pub(crate) fn scope_abstract_sockets() -> nix::Result<()> {
    // The rights over files and over the network that are handled, and then the scopes.
    let rules: [u64; 3] = [0, 0, 1];
    // SAFETY: `rules` has the layout of a `landlock_ruleset_attr`, and outlives the call.
    let ruleset = Errno::result(unsafe {
        libc::syscall(libc::SYS_landlock_create_ruleset, &raw const rules, size_of_val(&rules), 0)
    })?;
    // SAFETY: the kernel has just opened this for us, so nothing else owns it.
    let ruleset = unsafe { OwnedFd::from_raw_fd(ruleset as RawFd) };
    // SAFETY: this call takes integers only.
    Errno::result(unsafe {
        libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0)
    })
    .map(drop)
}

/// Keeps these capabilities from every program started later. The caller keeps its own.
pub(crate) fn withhold_capabilities(capabilities: &[libc::c_ulong]) -> nix::Result<()> {
    for &capability in capabilities {
        // SAFETY: this request takes integers only.
        Errno::result(unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability, 0, 0, 0) })?;
    }
    // Inheritable capabilities pass through exec in spite of the bounding set.
    const VERSION_3: u32 = 0x2008_0522;
    let mut header = [VERSION_3, 0];
    let mut sets = [[0_u32; 3]; 2];
    // SAFETY: version 3 takes a (version, pid) header and two (effective, permitted,
    // inheritable) triples, which is the layout of these arrays.
    Errno::result(unsafe { libc::syscall(libc::SYS_capget, &raw mut header, &raw mut sets) })?;
    if sets.iter().any(|[_, _, inheritable]| *inheritable != 0) {
        let sets = sets.map(|[effective, permitted, _]| [effective, permitted, 0]);
        // SAFETY: as above.
        Errno::result(unsafe {
            libc::syscall(libc::SYS_capset, &raw mut header, &raw const sets)
        })?;
    }
    Ok(())
}

/// Reaps one child that has ended, giving its id and raw wait status; or reports one that has
/// stopped. nix's wrapper loses a child that a real-time signal ended.
pub(crate) fn reap_any() -> nix::Result<Option<(i32, i32)>> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    let pid = unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG | libc::WUNTRACED) };
    Ok((Errno::result(pid)? != 0).then_some((pid, status)))
}

pub(crate) fn set_terminal_size(terminal: &OwnedFd, size: &libc::winsize) -> nix::Result<()> {
    // SAFETY: this request reads one `winsize`, which outlives the call.
    Errno::result(unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCSWINSZ, size) }).map(drop)
}

/// In the network namespace of `socket`.
pub(crate) fn bring_up_loopback(socket: &OwnedFd) -> nix::Result<()> {
    let mut ifr_name = [0; libc::IFNAMSIZ];
    ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    let ifr_ifru = libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as libc::c_short };
    let request = libc::ifreq { ifr_name, ifr_ifru };
    // SAFETY: this request reads one `ifreq`, which outlives the call.
    Errno::result(unsafe {
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS, &raw const request)
    })
    .map(drop)
}

/// Returns free pages to the kernel. By itself glibc keeps all but those at the end of a heap.
pub fn release_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes the allocator's own locks, and touches no memory that is in use.
    unsafe {
        libc::malloc_trim(0);
    }
}
