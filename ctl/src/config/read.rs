//! The `config` commands that only ask.

use hermes_proto::v1::{
    ConfigExplanation, ConfigGetRequest, ConfigOverview, ConfigPaths, ConfigSchemaRequest,
    ConfigShowRequest,
};
use serde_json::{Value, json};

use super::client::Client;
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::{self, Table, Tone, paint, safe};

pub async fn get(key: String, reveal: bool, json: bool, cx: &Context) -> Outcome {
    let mut client = Client::connect(cx).await?;
    let request = ConfigGetRequest {
        scope: Some(client.scope()),
        key,
        reveal: reveal || !output::is_terminal(),
    };
    let value = client.rpc.get(request).await?.into_inner();
    outln!("{}", output::data(if json { &value.json } else { &value.text }));
    value.warnings.iter().for_each(output::warning);
    if value.masked && (reveal || output::is_terminal()) {
        errln!(
            "{}",
            output::paint_stderr(
                Tone::Dim,
                "Secrets are masked. To see one, ask for it by name with --reveal."
            )
        );
    }
    Ok(Exit::SUCCESS)
}

pub async fn show(all: bool, json: bool, cx: &Context) -> Outcome {
    let mut client = Client::connect(cx).await?;
    let overview = client
        .rpc
        .show(ConfigShowRequest { scope: Some(client.scope()), defaults: all })
        .await?
        .into_inner();
    let document = json!({
        "paths": overview.paths,
        "settings": serde_json::from_str::<Value>(&overview.json)?,
        "variables": overview.variables,
        "managed_keys": overview.managed_keys,
        "managed_variables": overview.managed_variables,
    });
    let outcome = output::json_or(json, &document, || print_overview(&overview));
    overview.warnings.iter().for_each(output::warning);
    outcome
}

fn print_overview(overview: &ConfigOverview) {
    let paths = overview.paths.clone().unwrap_or_default();
    let managed = [("config", &overview.managed_keys), ("env", &overview.managed_variables)];
    if managed.iter().any(|(_, names)| !names.is_empty()) {
        outln!("⚷ Your administrator sets some values, in {}", safe(&paths.managed_directory));
        for (kind, names) in managed.into_iter().filter(|(_, names)| !names.is_empty()) {
            outln!("  Managed {kind} keys: {}", safe(&names.join(", ")));
        }
        outln!();
    }
    let about = [
        ("Profile: ", &paths.profile),
        ("Config:  ", &paths.config_file),
        ("Secrets: ", &paths.env_file),
    ];
    block("Paths", about.iter().map(|(label, value)| format!("{label}{value}")), "");
    outln!();
    block(
        "Settings",
        overview.yaml.lines().filter(|line| *line != "{}").map(str::to_owned),
        "All at their defaults; `hermesctl config show --all` lists them.",
    );
    outln!();
    block(
        "Variables",
        overview
            .variables
            .iter()
            .map(|variable| format!("{}={}", variable.name, output::one_line(&variable.value))),
        "None.",
    );
}

fn block(title: &str, lines: impl Iterator<Item = String>, if_empty: &str) {
    outln!("{}", paint(Tone::Accent, format!("◆ {title}")));
    let mut lines = lines.peekable();
    if lines.peek().is_none() {
        outln!("  {}", paint(Tone::Dim, if_empty));
    }
    lines.for_each(|line| outln!("  {}", safe(&line)));
}

pub async fn explain(key: String, json: bool, cx: &Context) -> Outcome {
    let mut client = Client::connect(cx).await?;
    let explanation = client
        .rpc
        .explain(ConfigGetRequest { scope: Some(client.scope()), key, reveal: false })
        .await?
        .into_inner();
    output::json_or(json, &explanation, || print_explanation(&explanation))
}

fn print_explanation(explanation: &ConfigExplanation) {
    let value =
        explanation.value.as_ref().map_or(" is not set".to_owned(), |value| format!(" = {value}"));
    outln!("{}", paint(Tone::Bold, format!("{}{value}", explanation.key)));
    if !explanation.help.is_empty() {
        outln!("{}", paint(Tone::Dim, &explanation.help));
    }
    if !explanation.layers.is_empty() {
        let mut table = Table::new(["RESULT", "LAYER", "NAME", "VALUE", "WHERE"]);
        for layer in &explanation.layers {
            let tone = match layer.verdict.as_str() {
                "wins" => Tone::Good,
                "invalid" => Tone::Bad,
                _ => Tone::Dim,
            };
            let place = super::doctor::place(layer.file.as_deref(), layer.line);
            let cells =
                [&layer.layer, &layer.name, &layer.value, &place].map(|cell| (Tone::Plain, cell));
            table.toned_row([(tone, &layer.verdict)].into_iter().chain(cells));
        }
        outln!();
        table.print();
    }
    outln!("\n{}", safe(&explanation.reason));
    explanation.command.iter().for_each(|command| outln!("{}", safe(command)));
    explanation.warnings.iter().for_each(output::warning);
}

pub async fn path(pick: fn(ConfigPaths) -> String, json: bool, cx: &Context) -> Outcome {
    let mut client = Client::connect(cx).await?;
    let path = pick(client.rpc.paths(client.scope()).await?.into_inner());
    output::json_or(json, &path, || outln!("{}", output::data(&path)))
}

pub async fn schema(cx: &Context) -> Outcome {
    let schema = Client::connect(cx).await?.rpc.schema(ConfigSchemaRequest {}).await?;
    outln!("{}", output::data(&schema.get_ref().json));
    Ok(Exit::SUCCESS)
}
