//! `hermesctl runs`: start, inspect and control runs, whichever door they came through.

mod files;
mod follow;
mod render;
mod start;
mod stop;
mod tree;

use std::path::PathBuf;

use hermes_proto::v1::runs_client::RunsClient;
use hermes_proto::v1::{
    RunAnswerRequest, RunApproveRequest, RunListRequest, RunReference, RunSteerRequest,
};

pub use self::render::{elsewhere, table};
use crate::connect::Channel;
use crate::context::Context;
use crate::exit::Outcome;
use crate::output;
use crate::turn::{self, parse_seconds};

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

#[derive(clap::Args)]
struct ArtifactArgs {
    run: String,
    /// Print this artifact, or with --output save only it
    path: Option<String>,
    /// Save the artifacts below this directory
    #[arg(short, long, value_name = "DIRECTORY")]
    output: Option<PathBuf>,
    /// Replace files that exist there
    #[arg(long, requires = "output")]
    force: bool,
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
        /// Only runs with this status, such as queued or waiting_for_approval
        #[arg(long)]
        status: Option<String>,
        /// Only the children of this run
        #[arg(long, value_name = "RUN")]
        parent: Option<String>,
        /// Only this user's runs
        #[arg(long)]
        user: Option<String>,
        /// Only runs that are older than this one, to read the next page
        #[arg(long, value_name = "RUN")]
        after: Option<String>,
        /// The most to list
        #[arg(short = 'n', long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=1000))]
        limit: u32,
    },
    /// Show a run, the tree of its children, and its answer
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
    /// Stop runs and their background jobs, and wait until their processes are gone
    Stop {
        #[arg(value_name = "RUN", required_unless_present = "all")]
        runs: Vec<String>,
        /// Every live run and background job of the profile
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
    /// Answer the question that a run is waiting on
    Answer {
        run: String,
        /// Any text, or the number of a choice
        #[arg(required = true, allow_negative_numbers = true)]
        answer: Vec<String>,
    },
    /// Print a patch of what a run with a checkpoint or a worktree changed, for `git apply`
    Diff { run: String },
    /// Put back the files that such a run changed
    Undo {
        run: String,
        /// Also those that were edited since the run
        #[arg(long)]
        force: bool,
    },
    /// List, print or save a run's artifacts
    Artifacts(ArtifactArgs),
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
        Command::List { live, session, status, parent, user, after, limit } => {
            let (profile, session_id) = (cx.profile(), session);
            let request =
                RunListRequest { profile, limit, live, session_id, status, after, user, parent };
            connect().await?.list(request).await
        }
        Command::Show { run } => connect().await?.show(run).await,
        Command::Watch { run } => connect().await?.watch(run, cx).await,
        Command::Wait { run, timeout } => connect().await?.wait(run, timeout, cx).await,
        Command::Steer { run, message } => connect().await?.steer(run, message.join(" ")).await,
        Command::Stop { all: true, .. } => connect().await?.stop_all().await,
        Command::Stop { runs, .. } => connect().await?.stop(runs).await,
        Command::Approve { run, session: true, .. } => {
            connect().await?.approve(run, "session").await
        }
        Command::Approve { run, always: true, .. } => connect().await?.approve(run, "always").await,
        Command::Approve { run, .. } => connect().await?.approve(run, "once").await,
        Command::Deny { run } => connect().await?.approve(run, "deny").await,
        Command::Answer { run, answer } => connect().await?.answer(run, answer.join(" ")).await,
        Command::Diff { run } => connect().await?.diff(run).await,
        Command::Undo { run, force } => connect().await?.undo(run, force).await,
        Command::Artifacts(wanted) => connect().await?.artifacts(wanted).await,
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

    async fn list(mut self, request: RunListRequest) -> Outcome {
        let (live, is_filtered) = (
            request.live,
            request.status.is_some() || request.after.is_some() || request.parent.is_some(),
        );
        let runs = self.client.list(request).await?.into_inner().runs;
        self.print(&runs, || match runs.as_slice() {
            [] if is_filtered => outln!("There is no such run."),
            [] if live => outln!("No run is live."),
            [] => outln!(
                "There are no runs yet. Start one with `hermesctl chat` or `hermesctl runs start`."
            ),
            runs => table(runs).print(),
        })
    }

    async fn show(mut self, id: String) -> Outcome {
        let run = self.client.get(self.reference(id)).await?.into_inner();
        let tree = match self.json || run.kind == "command" {
            true => Vec::new(),
            false => self.tree(&run.id).await.unwrap_or_else(|error| {
                output::warning(format_args!("the run's children cannot be listed: {error}"));
                Vec::new()
            }),
        };
        self.print(&run, || render::details(&run, &tree))
    }

    async fn steer(mut self, id: String, text: String) -> Outcome {
        let request = RunSteerRequest { run: Some(self.reference(id)), text };
        let run = self.client.steer(request).await?.into_inner();
        self.print(&run, || {
            output::success(format_args!("{} will see it at its next step", run.id))
        })
    }

    async fn answer(mut self, id: String, text: String) -> Outcome {
        let waiting = self.client.get(self.reference(id)).await?.into_inner();
        let Some(question) = waiting.question else {
            anyhow::bail!("{} is not waiting for an answer; it is {}", waiting.id, waiting.status);
        };
        let (run, request_id) = (Some(self.reference(waiting.id)), Some(question.request_id));
        let run =
            self.client.answer(RunAnswerRequest { run, request_id, text }).await?.into_inner();
        self.print(&run, || output::success(format_args!("Answered: {}", question.question)))
    }

    async fn approve(mut self, id: String, choice: &str) -> Outcome {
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
