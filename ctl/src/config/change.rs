//! `config set` and `config unset`.

use std::io::{self, IsTerminal, Read};

use anyhow::Context as _;
use hermes_proto::v1::{ConfigChange, ConfigSetRequest, ConfigUnsetRequest};

use super::client::Client;
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::{self, Tone};
use crate::prompt;

const MAX_VALUE_BYTES: usize = 1 << 20;

#[derive(clap::Args)]
pub struct SetArgs {
    key: Option<String>,
    #[arg(allow_hyphen_values = true)]
    value: Option<String>,
    /// Read the value from standard input, or from a hidden prompt
    #[arg(long, conflicts_with = "value")]
    stdin: bool,
    /// Write to .env, whatever the name
    #[arg(long)]
    env: bool,
    /// Add the value to the list at KEY
    #[arg(long, conflicts_with = "env")]
    append: bool,
    /// Let a single value replace a section, and skip the notice about an unknown key
    #[arg(long)]
    force: bool,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn set(args: SetArgs, json: bool, cx: &Context) -> Outcome {
    let SetArgs { key, value, stdin, env, append, force, dry_run } = args;
    let (key, value) = match (key, value) {
        (Some(key), Some(value)) => (key, refuse_stray_flag(value)?),
        (Some(key), None) if stdin => (key.clone(), read_value(&key).await?),
        _ => return usage("set [--force] [--env] [--append] [--dry-run] KEY VALUE|--stdin"),
    };
    let mut client = Client::connect(cx).await?;
    let request =
        ConfigSetRequest { scope: Some(client.scope()), key, value, force, env, append, dry_run };
    print(client.rpc.set(request).await?.get_ref(), dry_run, json)
}

pub async fn unset(key: String, dry_run: bool, json: bool, cx: &Context) -> Outcome {
    let mut client = Client::connect(cx).await?;
    let request = ConfigUnsetRequest { scope: Some(client.scope()), key, dry_run };
    print(client.rpc.unset(request).await?.get_ref(), dry_run, json)
}

/// Negative numbers and YAML lists start with a hyphen, but a mistyped option must not be saved.
fn refuse_stray_flag(value: String) -> anyhow::Result<String> {
    let name = value.strip_prefix("--").or(value.strip_prefix('-')).unwrap_or_default();
    let is_flag = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && !name.contains(char::is_whitespace);
    if is_flag && !std::env::args_os().any(|argument| argument == "--") {
        return Err(Exit::USAGE.because(
            "the value looks like an option; if it is the value, write `config set -- KEY VALUE`",
        ));
    }
    Ok(value)
}

pub async fn read_value(key: &str) -> anyhow::Result<String> {
    let mut value = String::new();
    if io::stdin().is_terminal() {
        value = prompt::hidden(&format!("{}: ", output::safe(key))).await?;
    } else {
        io::stdin()
            .take(MAX_VALUE_BYTES as u64 + 1)
            .read_to_string(&mut value)
            .context("cannot read the value from standard input")?;
    }
    anyhow::ensure!(value.len() <= MAX_VALUE_BYTES, "the value is larger than the limit of 1 MiB");
    let line = value.strip_suffix("\r\n").or(value.strip_suffix('\n')).unwrap_or(&value);
    // An empty pipe usually means that the program before it failed.
    anyhow::ensure!(!line.is_empty(), "no value was given, so nothing was changed");
    Ok(line.trim_start_matches('\u{feff}').to_owned())
}

pub fn print(change: &ConfigChange, dry_run: bool, json: bool) -> Outcome {
    output::json_or(json, change, || {
        for line in change.diff.lines() {
            outln!(
                "{}",
                output::paint(if line.starts_with('+') { Tone::Good } else { Tone::Bad }, line)
            );
        }
        for line in &change.lines {
            match line.strip_prefix("✓ ") {
                Some(done) => output::success(done),
                None if line.starts_with('⚠') => outln!("{}", output::paint(Tone::Warning, line)),
                None => outln!("{}", output::safe(line)),
            }
        }
        for note in &change.notes {
            errln!("  {}", output::paint_stderr(Tone::Dim, note));
        }
        change.warnings.iter().for_each(output::warning);
        if dry_run {
            errln!(
                "{}",
                if change.diff.is_empty() {
                    "Nothing would change."
                } else {
                    "This was a dry run; nothing was written."
                }
            );
        }
    })
}

/// Scripts written for `hermes config` expect this on stdout, with exit code 1.
pub(super) fn usage(form: &str) -> Outcome {
    outln!("Usage: hermesctl config {form}");
    Ok(Exit::FAILURE)
}
