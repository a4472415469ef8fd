//! `hermesctl chat`: one prompt for a script, or a conversation for a person.

mod args;
mod conversation;
mod editor;
mod keyboard;
mod live_turn;
mod mention;
mod one_shot;
mod paste;
mod picker;
mod plan;
mod python_flags;
mod question;
mod slash;
mod status;
mod stream_json;

pub use self::args::Args;
use self::args::Format;
use self::plan::Plan;
use crate::context::Context;
use crate::exit::{self, Exit, Outcome};
use crate::turn::AgentFlags;
use crate::{hooks, output, prompt};

/// `earlier` holds the flags that came before `chat`.
pub async fn run(mut args: Args, earlier: AgentFlags, cx: &Context) -> Outcome {
    args.agent = args.agent.or(earlier);
    if args.python.bare_query.is_some() {
        (args.query.query, args.quiet) = (args.python.bare_query.clone(), true);
    }
    if args.python.for_run().ignore_rules {
        args.agent.skills.clear();
    }
    chat(args, cx).await.map_err(|error| match exit::code(&error) {
        // Scripts written for `hermes chat` know one code for every failure.
        Exit::UNREACHABLE => Exit::FAILURE.because(exit::describe(&error)),
        _ => error,
    })
}

async fn chat(args: Args, cx: &Context) -> Outcome {
    if let Some(word) = args.stray.first() {
        let message = format!("unexpected argument {word:?}; a prompt goes in quotes after -q");
        return Err(Exit::USAGE.because(message));
    }
    let at_terminal = prompt::is_interactive() && output::is_terminal();
    let one_shot_because = match args.format {
        Format::StreamJson => Some("--format stream-json"),
        Format::Text if args.quiet => Some("--quiet"),
        Format::Text if args.oneshot => Some("--oneshot"),
        Format::Text if args.query.uses_stdin() || !at_terminal => Some("chat without a terminal"),
        Format::Text => None,
    };
    let plan = Plan::new(&args, cx)?;
    if args.python.accept_hooks {
        hooks::accept_all(cx).await?;
    } else if one_shot_because.is_none() {
        hooks::ask_for_new(cx).await?;
    }
    match one_shot_because {
        None => conversation::run(plan, &args.query, cx).await,
        Some(_) if args.query.is_given() => one_shot::run(plan, &args, cx).await,
        Some(cause) => {
            Err(Exit::USAGE.because(format!("{cause} needs a prompt: use -q or --query-file")))
        }
    }
}
