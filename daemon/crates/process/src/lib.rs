//! The supervisor and confinement: the one place that starts a child.
//!
//! ```text
//! daemon ── supervisor ── keeper ── the program and all that it starts
//!                     └── keeper ── ...
//! ```
//!
//! A supervisor is this executable, started again. It forks one keeper for each program. The
//! keeper is that program's subreaper, and ends the whole tree when its socket to the daemon
//! closes. A confined supervisor is also PID 1 of a namespace that its programs share.

mod capture;
mod cgroup;
mod child;
mod error;
mod helper;
mod isolated;
mod limits;
mod mounts;
mod network;
mod orphans;
mod root;
mod spare;
mod spawn;
mod supervisor;
#[allow(unsafe_code)]
mod sys;
mod table;
mod wire;

pub use capture::{Captured, capture, capture_with_input};
pub use cgroup::use_delegated_cgroup;
pub use child::Child;
pub use error::Error;
pub use helper::run_if_helper;
pub use isolated::Isolated;
pub use limits::{Cgroup, Resource};
pub use mounts::{Draft, Mounts, Opening};
pub use network::NetworkNamespace;
pub use orphans::{adopt_orphans, is_agent_command};
pub use root::{Content, Part, Root};
pub use spare::Spares;
pub use spawn::{ChildInput, ChildOutput, Deadline, Spawn, Stdio};
pub use supervisor::{Supervisor, confinement_refusal, network_refusal, spawn};
pub use sys::{can_scope_abstract_sockets, close_inherited_descriptors, release_freed_memory};

/// Lets a test binary serve as the supervisor. Put it once at the top of each test binary that
/// starts a child: the test harness owns `main`, so this runs before it. Any functions
/// given are other helpers' entry points, and run next.
#[macro_export]
macro_rules! helper_in_tests {
    ($($other:path),*) => {
        #[used]
        #[allow(unsafe_code)]
        #[unsafe(link_section = ".init_array")]
        static HERMES_PROCESS_HELPER: extern "C" fn() = {
            extern "C" fn run() {
                $crate::run_if_helper();
                $($other();)*
            }
            run
        };
    };
}

/// The name of [`Mounts`] in 0.1.0.
#[doc(hidden)]
pub type Walls = Mounts;
