//! The turn loop, compaction and MCP, through the real binaries.

mod compaction;
mod mcp;
mod mcp_http;
mod mcp_loud;
mod mcp_official;
mod mcp_settings;
mod turns;

use hermes_test_support::{Home, Ran, ScriptedModel};

const MODES: [&str; 3] = ["chat_completions", "anthropic_messages", "codex_responses"];

fn home_with(model: &ScriptedModel, settings: &str) -> Home {
    let home = Home::new();
    home.use_model(model);
    home.append("config.yaml", settings);
    home
}

fn ask(home: &Home, prompt: &str) -> Ran {
    home.ctl(["chat", "-Q", "-q", prompt])
}

/// Another turn in the latest session.
fn ask_again(home: &Home, prompt: &str) -> Ran {
    home.ctl(["chat", "-Q", "--continue", "-q", prompt])
}
