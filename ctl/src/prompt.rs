//! Questions for the person at the terminal. They go to stderr, so stdout stays data.

use std::io::{self, IsTerminal};

use anyhow::{Context as _, bail};
use tokio::task::spawn_blocking;

use crate::output;

/// Whether somebody is there to answer.
pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Reads a value without echo. An empty answer is an empty string.
pub async fn hidden(label: &str) -> anyhow::Result<String> {
    let label = output::safe(label).into_owned();
    let answer = spawn_blocking(move || rpassword::prompt_password(label)).await?;
    Ok(answer.context("cannot read from the terminal")?.trim().to_owned())
}

/// Reads one line, trimmed.
pub async fn line(label: &str) -> anyhow::Result<String> {
    output::stderr(&output::safe(label));
    let mut answer = String::new();
    let (count, answer) =
        spawn_blocking(move || (io::stdin().read_line(&mut answer), answer)).await?;
    if count.context("cannot read from the terminal")? == 0 {
        output::stderr("\n");
        bail!("the input ended before the question was answered");
    }
    Ok(answer.trim().to_owned())
}

/// Asks until the answer is yes, no, or empty for `default`.
pub async fn confirm(question: &str, default: bool) -> anyhow::Result<bool> {
    let label = format!("{question} {} ", if default { "[Y/n]" } else { "[y/N]" });
    loop {
        match line(&label).await?.to_lowercase().as_str() {
            "" => return Ok(default),
            "y" | "yes" => return Ok(true),
            "n" | "no" => return Ok(false),
            _ => {}
        }
    }
}
