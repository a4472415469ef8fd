//! `hermesctl setup`: a provider, its key, a model, and optionally the HTTP API.

mod api;
mod args;
mod menu;
mod model;
pub mod model_command;
mod recommended;
mod settings;

use serde_json::json;

pub use self::args::Args;
use self::settings::Settings;
use crate::connect::Start;
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::{self, field, safe};
use crate::prompt;

pub async fn run(args: Args, cx: &Context) -> Outcome {
    let names_provider = args.provider.is_some() || args.base_url.is_some() || args.api_key_stdin;
    let keeps_model =
        (args.api_server || args.recommended) && args.model.is_none() && !names_provider;
    let asks =
        prompt::is_interactive() && args.model.is_none() && !keeps_model && !args.api_key_stdin;
    if !(asks || keeps_model || names_provider || args.model.is_some()) {
        return Err(Exit::USAGE.because(
            "there is no terminal to ask on; pass --provider and --model (see `hermesctl setup --help`)",
        ));
    }

    let connection = cx.connect(Start::OnDemand).await?;
    let mut settings = Settings::new(connection.channel.clone(), cx.profile());
    let mut report = json!({});
    if !keeps_model {
        let chosen = model::choose(&args, asks, &connection, &mut settings, cx).await?;
        chosen.save(&mut settings).await?;
        if let Some(name) = &chosen.provider.key_variable
            && connection.daemon.on_demand
            && settings.is_inherited(name).await?
        {
            output::warning(format_args!(
                "{name} is only in this shell's environment, so a service will lack it; \
                 `hermesctl config set {name} --stdin` saves it"
            ));
        }
        let (provider, model) = (&chosen.provider.id, &chosen.model);
        report = json!({"provider": provider, "model": model});
        if !args.json {
            output::success(format_args!("The model is {model} ({provider})"));
        }
    }

    let question = "\nTurn on the HTTP API, for OpenAI-compatible clients on this machine?";
    if args.api_server
        || (asks && !api::is_on(&mut settings).await? && prompt::confirm(question, false).await?)
    {
        let server = api::turn_on(&mut settings, args.port, &connection, cx).await?;
        report["api_server"] = serde_json::to_value(&server)?;
        if !args.json {
            let no_url = match connection.daemon.on_demand {
                true => "none until hermesd runs as a service: `hermesctl service install`",
                false => "none yet",
            };
            output::success("The HTTP API is set up");
            field("  URL", safe(server.url.as_deref().unwrap_or(no_url)));
            field(
                "  Key",
                server.key.as_deref().unwrap_or("unchanged; it is API_SERVER_KEY in .env"),
            );
        }
    }
    if args.recommended || asks {
        let missing = recommended::missing(connection.channel.clone(), cx.profile()).await?;
        if args.recommended {
            recommended::turn_on(&missing, &mut settings, args.json).await?;
            report["recommended"] = serde_json::to_value(missing)?;
        } else if !args.json {
            recommended::offer(&missing);
        }
    }
    if !args.json {
        // What is damaged there has been named, and is no failure of the setup.
        crate::import::offer(connection.channel.clone(), asks).await?;
    }
    output::json_or(args.json, &report, || {
        if !keeps_model {
            outln!("\nNext: hermesctl chat");
        }
    })
}
