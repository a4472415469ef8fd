//! The flags of `hermesctl chat`.

use super::python_flags;
use crate::turn::input::QueryFlags;
use crate::turn::{AgentFlags, LimitFlags};

#[derive(clap::Args)]
#[command(after_help = "\
At a terminal a prompt opens a conversation, unless --oneshot, -Q or stream-json is given.
A one-shot run never asks for approval, and ends with hermesctl, as does all that it started.

Examples:
  hermesctl chat
  hermesctl chat -Q -q 'Summarise README.md'
  hermesctl chat --continue -Q -q 'Shorter, please'
  printf '%s' \"$message\" | hermesctl chat --query-file - --format stream-json
  hermesctl --server https://hermes.example.com:8642 chat --here

Exit codes: 0 answered, 1 failed, 2 bad usage, 130 interrupted")]
pub struct Args {
    #[command(flatten)]
    pub(super) query: QueryFlags,

    /// stream-json prints one event per line, and implies -Q
    #[arg(long, value_enum, default_value = "text")]
    pub(super) format: Format,

    /// Print only the answer on stdout
    #[arg(short = 'Q', long)]
    pub(super) quiet: bool,

    /// Answer and exit, even at a terminal
    #[arg(long)]
    pub(super) oneshot: bool,

    #[command(flatten)]
    pub(super) agent: AgentFlags,

    /// Run commands and file tools on this machine, whatever the daemon's backend is
    #[arg(long)]
    pub(super) here: bool,

    /// With --here: give commands this variable too; may be repeated
    #[arg(long, value_name = "NAME", requires = "here")]
    pub(super) pass_env: Vec<String>,

    /// With --continue SESSION: create a session of that title if there is none
    #[arg(long)]
    pub(super) create_if_missing: bool,

    /// Move a resumed session to the current directory
    #[arg(long)]
    pub(super) no_restore_cwd: bool,

    #[command(flatten)]
    pub(super) python: python_flags::PythonFlags,

    #[command(flatten)]
    pub(super) limits: LimitFlags,

    /// Taken only to say where a prompt goes.
    #[arg(hide = true)]
    pub(super) stray: Vec<std::ffi::OsString>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Format {
    Text,
    StreamJson,
}
