//! A picture of the screen, for the model and on disk.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hermes_config::Snapshot;
use serde_json::{Value, json};

use super::events::text;
use super::input::run_on;
use super::page::Page;
use super::snapshot::Refs;
use crate::tool::ToolError;

const MAX_KEPT: usize = 50;
const MAX_LABEL_ATTEMPTS: usize = 1000;
const PREFIX: &str = "hermesd-";

const ADD_LABEL: &str = r#"function (name) {
    const box = this.getBoundingClientRect();
    if (!box.width || box.bottom < 0 || box.top > innerHeight) return false;
    const label = document.createElement("hermesd-label");
    label.textContent = name;
    label.style.cssText = `position: fixed; z-index: 2147483647; left: ${box.x}px; top: ${box.y}px;
        font: bold 11px sans-serif; color: #fff; background: #c00; pointer-events: none`;
    document.documentElement.append(label);
    return true;
}"#;
const REMOVE_LABELS: &str =
    r#"function () { document.querySelectorAll("hermesd-label").forEach(l => l.remove()); }"#;

/// The image as a `data:` URL, and where it is saved.
pub(super) async fn take(
    page: &Page,
    refs: &mut Refs,
    annotate: bool,
    settings: &Snapshot,
) -> Result<(String, PathBuf), ToolError> {
    let mut labelled = Vec::new();
    if annotate {
        refs.snapshot(page, false).await?;
        for (number, element) in refs.all().take(MAX_LABEL_ATTEMPTS) {
            let added = run_on(page, element, ADD_LABEL, format!("e{number}").into()).await;
            labelled.extend(added.is_ok_and(|added| added == true).then_some(element));
        }
    }
    let shot = page.call("Page.captureScreenshot", json!({"format": "jpeg", "quality": 75})).await;
    for element in labelled {
        let _ = run_on(page, element, REMOVE_LABELS, Value::Null).await;
    }
    let shot = shot?;
    let bytes = STANDARD.decode(text(&shot["data"]))?;
    let directory = settings.home().join("cache/screenshots");
    let path = tokio::task::spawn_blocking(move || save(&directory, &bytes)).await??;
    Ok((format!("data:image/jpeg;base64,{}", text(&shot["data"])), path))
}

fn save(directory: &Path, image: &[u8]) -> io::Result<PathBuf> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    let files = fs::read_dir(directory)?.flatten();
    let ours = files.filter(|file| file.file_name().to_string_lossy().starts_with(PREFIX));
    let mut earlier: Vec<_> = ours.map(|file| file.path()).collect();
    earlier.sort();
    for old in earlier.iter().rev().skip(MAX_KEPT - 1) {
        let _ = fs::remove_file(old);
    }
    let prefix = format!("{PREFIX}{}-", jiff::Timestamp::now().as_millisecond());
    let mut file =
        tempfile::Builder::new().prefix(&prefix).suffix(".jpg").tempfile_in(directory)?;
    file.write_all(image)?;
    Ok(file.keep()?.1)
}
