//! Reads a shell command, without running it, and says which risks it carries.

mod risk;
mod rules;
mod shell;
mod verdict;
mod wildcard;

pub use risk::{Level, Risk};
pub use rules::own_code_looks_harmless;
pub use shell::Place;
pub use verdict::{Forbidden, Lists};
