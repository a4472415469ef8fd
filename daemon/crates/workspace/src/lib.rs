//! A run's worktree, checkpoint, input files and artifacts.
//!
//! All that touches a workspace runs in the session's sandbox, which is trusted with nothing: what
//! it sends is bounded and checked, and only the daemon reads and writes the checkpoint store.

mod artifacts;
mod changes;
mod checkpoints;
mod error;
mod inputs;
mod listing;
mod patch;
mod path;
mod replicas;
mod report;
mod scan;
mod script;
mod secrets;
mod site;
mod stored;
mod undo;
mod workspaces;
mod worktree;

pub use artifacts::check_globs;
pub use error::Error;
pub(crate) use error::Result;
pub use inputs::{Placement, check_files};
pub use report::first_of;
pub use site::Site;
pub use stored::read_file;
pub use undo::{Undo, Undone};
pub use workspaces::Workspaces;
pub use worktree::Place;
