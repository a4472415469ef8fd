//! What `chat`, `exec` and `runs` share: describing a run, following it, and showing it.

mod asking;
mod attached;
mod automated;
mod details;
pub mod diff;
pub mod input;
mod markdown;
mod options;
pub mod receipt;
mod screen;
mod session;
pub mod tool;
mod unattended;
mod view;
mod wrap;

pub use attached::{Attached, Events, client, start};
pub use automated::{LengthFlags, ModelFlags};
pub use details::details;
pub use markdown::Markdown;
pub use options::{AgentFlags, LimitFlags, parse_seconds};
pub use screen::Screen;
pub use session::Finder;
pub use unattended::UnattendedFlags;
pub use view::View;
