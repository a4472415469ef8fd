//! Grants, and the backends that run commands.
//!
//! A [`Session`] decides what each command gets, carries its shell state, and caps and masks its
//! output. A backend only starts processes and ends them.

mod backend;
mod backends;
mod caller;
mod capabilities;
mod check;
mod docker;
mod error;
pub mod files;
mod forbidden;
mod grants;
mod kind;
mod kubernetes;
mod local;
mod modal;
mod output;
mod paths;
mod remote;
mod sandboxes;
mod session;
mod shell;
mod ssh;
mod wall;
mod walls;

pub use backend::{Health, Input, Isolation, Output};
pub use caller::{Loan, Shells, split_runtime_refusal};
pub use capabilities::{Capabilities, backend_name, command_variable, confines_alike, keeps_files};
pub use check::{Check, CheckedGrant, Outcome, Seen, WallCheck};
pub use error::Error;
pub use grants::{Declared, Verdict, Withheld, judge_file, judge_variable};
pub use local::withheld_variables;
pub use output::{Capture, Captured, Lingering, Sanitizer, SavedOutput, Text};
pub use paths::{WORKSPACE, WORKTREES, external_skill_directories};
pub use remote::home_id;
pub use sandboxes::Sandboxes;
pub use session::{
    BackgroundJob, Command, Context, Directories, Exit, Finished, Job, JobLog, Process, Program,
    Session, SessionSpec,
};
pub use wall::Wall;
pub use walls::{FileWall, Limits, Walls};
