//! `hermesctl runs`: start, inspect and control runs, whichever door they came through.

mod render;
mod start;

use std::convert::Infallible;
use std::time::Duration;

use futures_util::future::join_all;
use hermes_proto::v1::run_event::Kind;
use hermes_proto::v1::runs_client::RunsClient;
use hermes_proto::v1::{
    Run, RunApproveRequest, RunListRequest, RunOutcome, RunReference, RunSteerRequest,
};
use serde_json::json;
use tonic::transport::Channel;

pub use self::render::table;
use crate::context::Context;
use crate::exit::{self, Exit, Outcome};
use crate::output;
use crate::turn::{self, Events, View, parse_seconds};

#[derive(clap::Args)]
#[command(after_help = "\
RUN is a run's id or a unique prefix of it, with or without run_.

Examples:
  run=$(hermesctl runs start 'Update the changelog' --in .)
  hermesctl runs watch \"$run\"
  hermesctl runs steer \"$run\" 'Leave out the internal changes'
  hermesctl runs wait \"$run\" && echo done
  hermesctl runs stop --all

Exit codes of wait and watch: 0 completed, 1 failed, 130 stopped or interrupted, 124 --timeout
passed; for a command, its own")]
pub struct Args {
    #[command(subcommand)]
    command: Command,

    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Start a run that outlives this command, and print its id
    Start(Box<start::Args>),
    /// List runs, newest first
    #[command(visible_alias = "ls")]
    List {
        /// Only runs that have not ended
        #[arg(long)]
        live: bool,
        /// Only the runs of this session
        #[arg(long, value_name = "SESSION")]
        session: Option<String>,
        /// The most to list
        #[arg(short = 'n', long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=1000))]
        limit: u32,
    },
    /// Show a run and its answer
    Show { run: String },
    /// Show a run from its start, and follow it. Leaving does not stop it
    Watch { run: String },
    /// Wait for a run to end, print its answer, and exit by its outcome
    Wait {
        run: String,
        /// Give up after this long; the run goes on
        #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
        timeout: Option<f64>,
    },
    /// Give a working agent more guidance
    Steer {
        run: String,
        #[arg(required = true)]
        message: Vec<String>,
    },
    /// Stop runs, and wait until their processes are gone
    Stop {
        #[arg(value_name = "RUN", required_unless_present = "all")]
        runs: Vec<String>,
        /// Every live run of the profile
        #[arg(long, conflicts_with = "runs")]
        all: bool,
    },
    /// Allow the command that a run is waiting on
    Approve {
        run: String,
        /// Also allow its kind for the rest of the session
        #[arg(long, conflicts_with = "always")]
        session: bool,
        /// Also add its kind to command_allowlist
        #[arg(long)]
        always: bool,
    },
    /// Refuse the command that a run is waiting on; the run goes on
    Deny { run: String },
}

struct Runs {
    client: RunsClient<Channel>,
    profile: String,
    json: bool,
}

pub async fn run(args: Args, cx: &Context) -> Outcome {
    let connect = async || {
        let client = turn::client(cx.channel().await?);
        anyhow::Ok(Runs { client, profile: cx.profile(), json: args.json })
    };
    match args.command {
        Command::Start(start) => start::run(*start, args.json, cx).await,
        Command::List { live, session, limit } => connect().await?.list(live, session, limit).await,
        Command::Show { run } => connect().await?.show(run).await,
        Command::Watch { run } => connect().await?.watch(run).await,
        Command::Wait { run, timeout } => connect().await?.wait(run, timeout).await,
        Command::Steer { run, message } => connect().await?.steer(run, message.join(" ")).await,
        Command::Stop { runs, all } => connect().await?.stop(runs, all).await,
        Command::Approve { run, session: true, .. } => {
            connect().await?.answer(run, "session").await
        }
        Command::Approve { run, always: true, .. } => connect().await?.answer(run, "always").await,
        Command::Approve { run, .. } => connect().await?.answer(run, "once").await,
        Command::Deny { run } => connect().await?.answer(run, "deny").await,
    }
}

impl Runs {
    fn reference(&self, id: String) -> RunReference {
        RunReference { profile: self.profile.clone(), id }
    }

    /// Prints `data` under `--json`, and otherwise calls `for_people`.
    fn print(&self, data: &impl serde::Serialize, for_people: impl FnOnce()) -> Outcome {
        output::json_or(self.json, data, for_people)
    }

    async fn list(mut self, live: bool, session_id: Option<String>, limit: u32) -> Outcome {
        let request = RunListRequest { profile: self.profile.clone(), limit, live, session_id };
        let runs = self.client.list(request).await?.into_inner().runs;
        self.print(&runs, || match runs.as_slice() {
            [] if live => outln!("No run is live."),
            [] => outln!(
                "There are no runs yet. Start one with `hermesctl chat` or `hermesctl runs start`."
            ),
            runs => table(runs).print(),
        })
    }

    async fn show(mut self, id: String) -> Outcome {
        let run = self.client.get(self.reference(id)).await?.into_inner();
        self.print(&run, || render::details(&run))
    }

    async fn watch(mut self, id: String) -> Outcome {
        let mut events = Events(self.client.watch(self.reference(id.clone())).await?.into_inner());
        if !self.json {
            return conclude(&View::new().follow(&mut events, &id).await?);
        }
        loop {
            let event = events.next_event().await?;
            let Some(kind) = event.kind else { continue };
            let mut line = serde_json::to_value(&kind)?;
            line["seq"] = json!(event.seq);
            line["timestamp"] = json!(event.timestamp);
            output::bytes(output::json_line(&line).as_bytes());
            if let Kind::Finished(outcome) = kind {
                return conclude(&outcome);
            }
        }
    }

    async fn wait(mut self, id: String, timeout: Option<f64>) -> Outcome {
        let limit = timeout.map_or(Duration::MAX, Duration::from_secs_f64);
        let request = self.reference(id.clone());
        let approvals = point_out_approvals(self.client.clone(), request.clone());
        let ended = async {
            tokio::select! {
                reply = self.client.wait(request) => reply,
                never = approvals => match never {},
            }
        };
        let Ok(reply) = tokio::time::timeout(limit, ended).await else {
            return Err(Exit::TIMED_OUT.because(format!("{id} has not ended yet, and goes on")));
        };
        let run = reply?.into_inner();
        let outcome = run.outcome.clone().unwrap_or_default();
        self.print(&run, || render::answer(&outcome.text))?;
        conclude(&outcome)
    }

    async fn steer(mut self, id: String, text: String) -> Outcome {
        let request = RunSteerRequest { run: Some(self.reference(id)), text };
        let run = self.client.steer(request).await?.into_inner();
        self.print(&run, || {
            output::success(format_args!("{} will see it at its next step", run.id))
        })
    }

    async fn stop(mut self, mut ids: Vec<String>, all: bool) -> Outcome {
        if all {
            let request =
                RunListRequest { profile: self.profile.clone(), live: true, ..Default::default() };
            ids = self
                .client
                .list(request)
                .await?
                .into_inner()
                .runs
                .into_iter()
                .map(|run| run.id)
                .collect();
        }
        let stops =
            ids.into_iter().map(async |id| self.client.clone().stop(self.reference(id)).await);
        let mut exit = Exit::SUCCESS;
        let mut stopped: Vec<Run> = Vec::new();
        for reply in join_all(stops).await {
            match reply {
                Ok(run) => stopped.push(run.into_inner()),
                Err(status) => exit = exit::report(&status.into()),
            }
        }
        self.print(&stopped, || {
            for run in &stopped {
                match run.status.as_str() {
                    "cancelled" => output::success(format_args!("Stopped {}", run.id)),
                    status => outln!("{} had already ended: {status}", run.id),
                }
            }
            if all && stopped.is_empty() && exit == Exit::SUCCESS {
                outln!("No run is live.");
            }
        })?;
        Ok(exit)
    }

    async fn answer(mut self, id: String, choice: &str) -> Outcome {
        // Naming the request makes the answer, and our report, be about one and the same command.
        let waiting = self.client.get(self.reference(id)).await?.into_inner();
        let Some(approval) = waiting.approval else {
            anyhow::bail!("{} is not waiting for approval; it is {}", waiting.id, waiting.status);
        };
        let request = RunApproveRequest {
            run: Some(self.reference(waiting.id)),
            choice: choice.to_owned(),
            request_id: Some(approval.request_id),
        };
        let run = self.client.approve(request).await?.into_inner();
        let verb = if choice == "deny" { "Denied" } else { "Allowed" };
        self.print(&run, || output::success(format_args!("{verb}: {}", approval.command)))
    }
}

/// Without this, a run that waits for an answer would look like one that is working.
async fn point_out_approvals(mut client: RunsClient<Channel>, run: RunReference) -> Infallible {
    let mut named = String::new();
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let approval = client.get(run.clone()).await.ok().and_then(|it| it.into_inner().approval);
        if let Some(approval) = approval.filter(|approval| approval.request_id != named) {
            output::warning(format_args!(
                "the run is waiting for approval; `hermesctl runs show {}` says of what",
                run.id
            ));
            named = approval.request_id;
        }
    }
}

/// Says why a run did not complete, and gives the exit code for how it ended.
fn conclude(outcome: &RunOutcome) -> Outcome {
    let because =
        |exit: Exit, default| Err(exit.because(outcome.error.as_deref().unwrap_or(default)));
    match (outcome.status.as_str(), outcome.exit_code) {
        ("cancelled" | "interrupted", _) => because(Exit::INTERRUPTED, "the run was stopped"),
        _ if outcome.timed_out => because(Exit::TIMED_OUT, "the command timed out"),
        (_, Some(code)) => Ok(u8::try_from(code).map_or(Exit::FAILURE, Exit)),
        ("completed", None) => Ok(Exit::SUCCESS),
        (_, None) => because(Exit::FAILURE, "the run failed"),
    }
}
