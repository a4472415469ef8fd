//! A Jupyter notebook as text: each cell's source and output.

use std::collections::BTreeMap;

use regex::Regex;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use super::error::{Result, damaged};

#[derive(Deserialize)]
struct Notebook<C> {
    cells: Vec<C>,
}

#[derive(Deserialize)]
struct Cell {
    cell_type: String,
    #[serde(default)]
    source: Value,
    #[serde(default)]
    outputs: Vec<Output>,
}

/// The fields of a stream, a result and an error.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Output {
    text: Value,
    /// By media type.
    data: BTreeMap<String, Value>,
    ename: Option<String>,
    evalue: String,
    traceback: Vec<String>,
}

fn parse<C: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<Notebook<C>> {
    serde_json::from_str(&hermes_text::decode(bytes, None).text)
}

pub(super) fn validate(bytes: &[u8]) -> serde_json::Result<()> {
    parse::<IgnoredAny>(bytes).map(drop)
}

pub(super) fn text(bytes: &[u8]) -> Result<String> {
    let mut text = String::new();
    let mut add = |part: &str| {
        text += part;
        if !text.ends_with('\n') {
            text.push('\n');
        }
    };
    let colours = Regex::new("\x1b\\[[0-9;]*[A-Za-z]").map_err(damaged)?;
    for (cell, number) in parse::<Cell>(bytes).map_err(damaged)?.cells.iter().zip(1..) {
        add(&format!("--- Cell {number} ({}) ---", cell.cell_type));
        add(&joined(&cell.source));
        if !cell.outputs.is_empty() {
            add("--- Output ---");
        }
        cell.outputs.iter().for_each(|output| add(&colours.replace_all(&output.shown(), "")));
    }
    Ok(text)
}

impl Output {
    fn shown(&self) -> String {
        match &self.ename {
            Some(name) if self.traceback.is_empty() => return format!("{name}: {}", self.evalue),
            Some(_) => return self.traceback.join("\n"),
            None if self.data.is_empty() => return joined(&self.text),
            None => {}
        }
        let text = ["text/markdown", "text/plain"].iter().find_map(|kind| self.data.get(*kind));
        let unshown = self.data.keys().filter(|kind| text.is_none() || kind.starts_with("image/"));
        let notes = unshown.map(|kind| format!("[{kind} not shown]"));
        text.map(joined).into_iter().chain(notes).collect::<Vec<_>>().join("\n")
    }
}

/// A notebook stores text as one string or as a list of lines.
fn joined(text: &Value) -> String {
    let lines = text.as_array().map_or(std::slice::from_ref(text), Vec::as_slice);
    lines.iter().filter_map(Value::as_str).collect()
}
