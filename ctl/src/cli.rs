//! The command line, and which module serves each command.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use crate::context::Context;
use crate::exit::Outcome;
use crate::manual;

const AFTER_HELP: &str = "\
Examples:
  hermesctl setup                          Choose a provider and a model
  hermesctl chat                           Talk to the agent
  hermesctl chat -Q -q 'What is in here?'  Ask once, and print only the answer
  hermesctl config set terminal.timeout 60
  hermesctl runs stop --all

Exit codes:
  0 success   1 failure   2 bad usage   3 hermesd cannot be reached
  130 interrupted   141 the reader closed the pipe";

/// Operate hermesd, the Hermes agent service
#[derive(Parser)]
#[command(name = "hermesctl", version, after_help = AFTER_HELP, max_term_width = 100)]
pub struct Cli {
    /// The profile to use instead of the active one
    #[arg(short, long, global = true, value_name = "NAME", help_heading = "Global options")]
    profile: Option<String>,

    /// The control socket to use instead of the home's [env: HERMESD_SOCKET]
    #[arg(long, global = true, value_name = "PATH", help_heading = "Global options")]
    socket: Option<PathBuf>,

    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Print a completion script for a shell
    Completions(manual::CompletionsArgs),
    /// Write the manual pages into a directory
    #[command(hide = true)]
    Man(manual::ManArgs),
}

impl Cli {
    pub async fn run(self) -> Outcome {
        let _cx = Context::new(self.profile, self.socket);
        match self.command {
            Command::Completions(args) => manual::completions(args, command()),
            Command::Man(args) => manual::man(args, command()),
        }
    }
}

fn command() -> clap::Command {
    <Cli as clap::CommandFactory>::command()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_definition_is_consistent() {
        super::command().debug_assert();
    }
}
