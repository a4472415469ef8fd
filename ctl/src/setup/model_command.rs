//! `hermesctl model`: the part of `setup` that chooses the model.

use hermes_proto::v1::models_client::ModelsClient;
use hermes_proto::v1::{ModelChoice, ModelRequest};
use serde_json::json;

use super::args::not_blank;
use super::{Settings, model};
use crate::connect::Start;
use crate::context::Context;
use crate::exit::Outcome;
use crate::output::{self, safe};
use crate::prompt;

#[derive(clap::Args)]
#[command(after_help = "\
With no MODEL, it lets you pick one at a terminal, and otherwise prints the present one.
Nothing is saved until a test call has worked.

Examples:
  hermesctl model
  hermesctl model --list
  hermesctl model --provider anthropic MODEL")]
pub struct Args {
    /// The model to use from now on, as its provider names it
    #[arg(value_parser = not_blank)]
    model: Option<String>,

    /// Such as openrouter or anthropic [default: the configured one]
    #[arg(long, value_parser = not_blank)]
    provider: Option<String>,

    /// List the provider's models, and change nothing
    #[arg(long, conflicts_with = "model")]
    list: bool,

    /// Save without making a test call
    #[arg(long)]
    no_test: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, cx: &Context) -> Outcome {
    let Args { model, provider, list, no_test, json } = args;
    let connection = cx.connect(Start::OnDemand).await?;
    let mut client = ModelsClient::new(connection.channel.clone());
    let choice = Some(ModelChoice { provider: provider.clone(), ..ModelChoice::default() });
    let request = ModelRequest { profile: cx.profile(), choice, caller: connection.caller() };
    if list {
        let models = client.list(request).await?.into_inner().models;
        return output::json_or(json, &models, || {
            models.iter().for_each(|it| outln!("{}", safe(it)))
        });
    }
    let asks = model.is_none() && !json && prompt::is_interactive() && output::is_terminal();
    if model.is_none() && provider.is_none() && !asks {
        let now = client.resolve(request).await?.into_inner();
        return output::json_or(json, &now, || {
            outln!("{} ({})", safe(&now.model), safe(&now.provider))
        });
    }
    let mut settings = Settings::new(connection.channel.clone(), cx.profile());
    let args = super::Args { model, provider, no_test, ..super::Args::default() };
    let chosen = model::choose(&args, asks, &connection, &mut settings, cx).await?;
    chosen.save(&mut settings).await?;
    let (provider, model) = (&chosen.provider.id, &chosen.model);
    output::json_or(json, &json!({"provider": provider, "model": model}), || {
        output::success(format_args!("The model is {model} ({provider})"));
    })
}
