//! `hermesctl exec`: one command, run as the agent's terminal would run it.

use std::path::PathBuf;

use anyhow::bail;
use hermes_proto::v1::run_event::Kind;
use hermes_proto::v1::run_submission::Work;
use hermes_proto::v1::{RunApprovals, RunCommand, RunOutcome, RunSubmission};

use crate::connect::Start;
use crate::context::Context;
use crate::exit::{self, Exit, Outcome};
use crate::output;
use crate::signals::Signals;
use crate::turn::{Attached, Finder, input};

#[derive(clap::Args)]
#[command(after_help = "\
One word is a shell script. Several words are a program and its arguments, passed as they are.
Standard input is empty, and the command's stderr is merged into stdout.

Examples:
  hermesctl exec -- 'echo $HERMES_HOME; id'
  hermesctl exec --timeout 600 -- cargo test

Exit codes: the command's own, or 124 timed out, 125 refused or not run, 130 stopped")]
pub struct Args {
    /// The directory to run in, instead of the current one
    #[arg(long = "in", value_name = "DIR")]
    directory: Option<PathBuf>,

    /// Replaces terminal.timeout for this command
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..))]
    timeout: Option<u64>,

    /// Run in a session, with its directory, variables and grants
    #[arg(short = 'r', long, visible_alias = "resume", value_name = "SESSION")]
    session: Option<String>,

    /// Run it even if it is flagged. What is never allowed, or in approvals.deny, stays refused
    #[arg(long)]
    yolo: bool,

    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<String>,
}

pub async fn run(args: Args, cx: &Context) -> Outcome {
    execute(args, cx).await.map_err(|error| match exit::code(&error) {
        Exit::USAGE => error,
        _ => Exit::NOT_RUN.because(exit::describe(&error)),
    })
}

async fn execute(args: Args, cx: &Context) -> Outcome {
    let mut signals = Signals::catch_to_exit()?;
    let Some(attached) = signals.unless_received(start(args, cx)).await else {
        return Ok(Exit::INTERRUPTED);
    };
    let mut attached = attached?;
    while let Some(kind) = signals.unless_received(attached.events.next()).await {
        match kind? {
            Kind::Output(piece) => output::bytes(output::data(&piece.text).as_bytes()),
            Kind::Notice(notice) => output::warning(notice.text),
            Kind::Finished(outcome) => return conclude(outcome),
            _ => {}
        }
    }
    attached.stop().await;
    Ok(Exit::INTERRUPTED)
}

async fn start(args: Args, cx: &Context) -> anyhow::Result<Attached> {
    let command = RunCommand { script: script(&args.command)?, timeout: args.timeout };
    let moves = args.directory.is_some() || args.session.is_none();
    let cwd = moves.then(|| input::directory(args.directory.as_deref())).transpose()?;
    let mut connection = cx.connect(Start::ForNewRun).await?;
    let mut finder = Finder::new(connection.channel.clone(), cx.profile(), None);
    let session_id = match &args.session {
        Some(name) => Some(finder.get(name).await?.id),
        None => None,
    };
    let submission = RunSubmission {
        work: Some(Work::Command(command)),
        approvals: if args.yolo { RunApprovals::Yolo } else { RunApprovals::SingleQuery }.into(),
        session_id,
        cwd,
        ..RunSubmission::default()
    };
    Attached::start(cx, &mut connection, submission, None).await
}

fn script(words: &[String]) -> anyhow::Result<String> {
    match words {
        [script] if script.trim().is_empty() => Err(Exit::USAGE.because("the command is empty")),
        [script] => Ok(script.clone()),
        _ => Ok(shlex::try_join(words.iter().map(String::as_str))?),
    }
}

fn conclude(outcome: RunOutcome) -> Outcome {
    if outcome.timed_out {
        output::error("the command timed out; raise terminal.timeout, or pass --timeout");
        return Ok(Exit::TIMED_OUT);
    }
    match (outcome.status.as_str(), outcome.exit_code) {
        ("cancelled" | "interrupted", _) => {
            output::error(outcome.error.as_deref().unwrap_or("the run was stopped"));
            Ok(Exit::INTERRUPTED)
        }
        (_, Some(code)) => Ok(u8::try_from(code).map_or(Exit::FAILURE, Exit)),
        (_, None) => bail!(outcome.error.unwrap_or_else(|| "the command did not run".to_owned())),
    }
}
