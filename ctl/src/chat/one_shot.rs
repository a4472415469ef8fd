//! One prompt, one answer, one exit code.

use hermes_proto::v1::RunOutcome;
use hermes_proto::v1::run_event::Kind;

use super::stream_json::StreamJson;
use super::{Args, Format, Plan};
use crate::connect::Start;
use crate::context::Context;
use crate::exit::{self, Exit, Outcome};
use crate::output;
use crate::signals::Signals;
use crate::turn::{Attached, View, details, receipt};

enum Printer {
    /// Text and tool lines as they come.
    Live(Box<View>),
    /// The answer, at the end.
    Quiet,
    Json(StreamJson),
}

pub async fn run(mut plan: Plan, args: &Args, cx: &Context) -> Outcome {
    let mut signals = Signals::catch_to_exit()?;
    let mut printer = match args.format {
        Format::StreamJson => Printer::Json(StreamJson::new()),
        Format::Text if args.quiet => Printer::Quiet,
        Format::Text => Printer::Live(Box::new(View::new())),
    };

    let mut attached = None;
    let turn = async {
        let text = args.query.read().await?;
        let mut connection = cx.connect(Start::ForNewRun).await?;
        plan.resume(cx, &connection).await?;
        let run = attached.insert(plan.submit(text, cx, &mut connection).await?);
        printer.follow(run, plan.verbose).await
    };
    let (exit, outcome) = match signals.unless_received(turn).await {
        Some(Ok(outcome)) => (exit_code(&outcome), outcome),
        Some(Err(error)) if exit::code(&error) == Exit::USAGE => return Err(error),
        Some(Err(error)) => {
            let turn_exit_reason = exit_reason(&error);
            (Exit::FAILURE, RunOutcome { turn_exit_reason, ..failure(exit::describe(&error)) })
        }
        None => {
            if let Some(attached) = attached {
                attached.stop().await;
            }
            (Exit::INTERRUPTED, failure("Interrupted".to_owned()))
        }
    };

    let error = (exit != Exit::SUCCESS).then(|| outcome.error.as_deref().unwrap_or("Interrupted"));
    match printer {
        Printer::Live(mut view) => view.pause_text(),
        Printer::Quiet if error.is_some() && outcome.text.is_empty() => {}
        Printer::Quiet => outln!("{}", output::data(&outcome.text)),
        Printer::Json(stream) => stream.result(plan.session_id.as_deref(), exit, &outcome, error),
    }
    if let Some(error) = error {
        output::error(error);
    }
    outcome.receipt.iter().for_each(receipt::summarise);
    if let Some(id) = plan.session_id.filter(|_| args.python.bare_query.is_none()) {
        errln!("\nsession_id: {}", output::safe(&id));
    }
    Ok(exit)
}

impl Printer {
    async fn follow(&mut self, run: &mut Attached, verbose: bool) -> anyhow::Result<RunOutcome> {
        match self {
            Self::Live(view) => {
                view.verbose = verbose;
                return view.follow(&mut run.events, &run.accepted.run_id).await;
            }
            Self::Json(stream) => stream.begin(&run.accepted.model, &run.accepted.session_id),
            Self::Quiet => {}
        }
        loop {
            let kind = run.events.next().await?;
            if verbose && let Some(text) = details(&kind) {
                errln!("{}", output::safe(&text));
            }
            match (kind, &mut *self) {
                (Kind::Finished(outcome), _) => return Ok(outcome),
                (Kind::Notice(notice), _) => output::warning(notice.text),
                (kind, Self::Json(stream)) => stream.event(kind),
                _ => {}
            }
        }
    }
}

fn exit_code(outcome: &RunOutcome) -> Exit {
    match outcome.status.as_str() {
        "completed" => Exit::SUCCESS,
        "cancelled" => Exit::INTERRUPTED,
        _ => Exit::FAILURE,
    }
}

fn failure(error: String) -> RunOutcome {
    RunOutcome { error: Some(error), ..RunOutcome::default() }
}

/// Of a run that was refused before it began.
fn exit_reason(error: &anyhow::Error) -> Option<String> {
    let status = error.downcast_ref::<tonic::Status>()?;
    let reason = status.metadata().get(hermes_proto::EXIT_REASON_METADATA)?;
    reason.to_str().ok().map(str::to_owned)
}
