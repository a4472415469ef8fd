//! hermesd: start-up, and the doors into the agent.

mod console;
mod control;
mod http;
mod lock;
mod logging;
mod memory;
mod scripted_model;
mod service;
mod sockets;
mod state;
mod systemd;

use std::process::ExitCode;

use clap::Parser;

pub use state::Daemon;

/// The exit code for what a restart cannot mend; the units do not restart on it.
const EXIT_UNUSABLE: u8 = 78;

/// Runs an LLM agent with sandboxed tools, and serves it to hermesctl and over HTTP.
///
/// The home is $HERMES_HOME, else ~/.hermes; it is created if it is missing. SIGHUP reloads the
/// settings. SIGTERM lets runs finish for agent.restart_drain_timeout seconds, then exits.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// Open no TCP port, log to logs/hermesd.log and exit when idle, as when hermesctl starts it
    #[arg(long)]
    on_demand: bool,

    /// error, warn, info, debug or trace
    #[arg(long, env = "HERMESD_LOG_LEVEL", default_value = "info", value_name = "LEVEL")]
    log_level: tracing::Level,

    /// Be the model of the quickstart's tour instead of a daemon
    #[arg(long, hide = true)]
    scripted_model: bool,
}

fn main() -> ExitCode {
    hermes_process::run_if_helper();
    hermes_sandbox::files::run_if_helper();
    hermes_agent::read_html_if_helper();
    hermes_agent::read_document_if_helper();
    hermes_agent::check_schema_if_helper();
    let arguments = Arguments::parse();
    if arguments.scripted_model {
        let served = scripted_model::serve().inspect_err(|error| eprintln!("hermesd: {error:#}"));
        return served.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    if arguments.on_demand {
        // It outlives its caller, and must not go on holding that script's locks and pipes.
        hermes_process::close_inherited_descriptors();
    } else if systemd::is_listening() {
        hermes_process::use_delegated_cgroup();
    }
    let _flush = logging::FlushOnDrop;
    let mode = if arguments.on_demand { lock::Mode::OnDemand } else { lock::Mode::Service };
    match service::run(mode, arguments.log_level) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            if tracing::dispatcher::has_been_set() {
                tracing::error!("{error}");
            } else {
                eprintln!("hermesd: {error}");
            }
            let unusable = matches!(error, service::Error::Unusable(_));
            if unusable { ExitCode::from(EXIT_UNUSABLE) } else { ExitCode::FAILURE }
        }
    }
}
