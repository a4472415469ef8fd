//! `hermesctl config`, `env`, `profile` and `doctor`, against the real daemon.

mod commands;
mod doctor;
mod durability;
mod editor;
mod live;
mod machine;
mod other_writers;
mod profiles;
mod python_homes;
mod size;
mod transcripts;

use hermes_test_support::{Home, Ran};

const YAML: &str = "config.yaml";
const ENV: &str = ".env";

/// Doctor fails a home that has no model. Nothing calls this one.
const MODEL: &str = "model: {provider: custom, default: m, base_url: 'http://127.0.0.1:1/v1'}\n";

/// Runs `hermesctl config` with the words of `line`.
fn config(home: &Home, line: &str) -> Ran {
    home.ctl(["config"].into_iter().chain(line.split_whitespace()))
}

fn path(home: &Home, file: &str) -> String {
    home.path().join(file).display().to_string()
}

#[track_caller]
fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "{part:?} is not in:\n{}", text.as_ref());
}
