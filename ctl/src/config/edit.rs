//! `config edit`: the editor gets a private copy, and the daemon takes it only if it is sound.

use std::path::Path;
use std::{env, fs};

use anyhow::{Context as _, anyhow, ensure};
use hermes_proto::v1::{ConfigChange, ConfigText, ConfigWriteTextRequest};
use tokio::process::Command;
use tonic::Code;

use super::change;
use super::client::Client;
use crate::context::Context;
use crate::exit::{self, Exit, Outcome};
use crate::{output, prompt};

const FALLBACK_EDITORS: [&str; 4] = ["editor", "nano", "vim", "vi"];

pub async fn run(json: bool, cx: &Context) -> Outcome {
    let mut client = Client::connect(cx).await?;
    let original = client.rpc.read_text(client.scope()).await?.into_inner();
    // An on-demand daemon need not wait for the editor.
    drop(client);
    let editor = editor()?;
    let copy = tempfile::Builder::new()
        .prefix("hermes-config-")
        .suffix(".yaml")
        .tempfile()
        .context("cannot make a copy to edit")?
        .into_temp_path();
    fs::write(&copy, &original.text).context("cannot make a copy to edit")?;
    errln!("Opening {} in {}...", output::safe(&original.file), output::safe(&editor));
    match edit(&editor, &copy, &original, cx).await {
        Ok(Some(change)) => change::print(&change, false, json),
        Ok(None) => {
            errln!("Nothing was changed.");
            Ok(Exit::SUCCESS)
        }
        Err(error) if fs::read(&copy).is_ok_and(|edited| edited != original.text.as_bytes()) => {
            Err(anyhow!(
                "{}\nNothing was applied. Your version is kept in {}",
                exit::describe(&error),
                copy.keep()?.display()
            ))
        }
        Err(error) => Err(error),
    }
}

async fn edit(
    editor: &str,
    copy: &Path,
    original: &ConfigText,
    cx: &Context,
) -> anyhow::Result<Option<ConfigChange>> {
    loop {
        // As in git, the variable may hold options too.
        let ended = Command::new("/bin/sh")
            .args(["-c", &format!("{editor} \"$1\""), "sh"])
            .arg(copy)
            .status()
            .await?;
        ensure!(ended.success(), "the editor ended with {ended}");
        let text = fs::read_to_string(copy).context("cannot read the edited copy as UTF-8")?;
        let text = text.trim_start_matches('\u{feff}').to_owned();
        if text == original.text {
            return Ok(None);
        }
        let mut client = Client::connect(cx).await?;
        let request = ConfigWriteTextRequest {
            scope: Some(client.scope()),
            text,
            revision: original.revision.clone(),
        };
        match client.rpc.write_text(request).await {
            Err(status) if status.code() == Code::InvalidArgument && prompt::is_interactive() => {
                output::error(status.message());
                ensure!(
                    prompt::confirm("Edit it again?", true).await?,
                    "the file still has errors"
                );
            }
            written => return Ok(Some(written?.into_inner())),
        }
    }
}

fn editor() -> anyhow::Result<String> {
    let named = ["EDITOR", "VISUAL"]
        .into_iter()
        .filter_map(|name| env::var(name).ok())
        .find(|editor| !editor.trim().is_empty());
    let path = env::var_os("PATH").unwrap_or_default();
    let is_installed =
        |name: &&str| env::split_paths(&path).any(|directory| directory.join(name).is_file());
    match named {
        Some(editor) if Path::new(&editor).is_file() => Ok(shlex::try_quote(&editor)?.into_owned()),
        Some(editor) => Ok(editor),
        None => FALLBACK_EDITORS
            .into_iter()
            .find(is_installed)
            .map(str::to_owned)
            .context("no editor was found; set EDITOR"),
    }
}
