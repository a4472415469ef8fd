//! The built-in tools.

mod browser;
mod clarify;
mod code;
mod delegate;
pub(crate) mod files;
pub(crate) mod honcho;
pub(crate) mod memory;
mod session_search;
mod skills;
mod terminal;
pub(crate) mod todo;
pub(crate) mod vision;
pub(crate) mod web;

use std::sync::Arc;

use hermes_store::Store;

use crate::tool::Tool;

/// It is offered only where it is named: no default and no group has it.
pub const CRONJOB: &str = "cronjob";

type Tools = Vec<Arc<dyn Tool>>;

pub(crate) struct Row {
    pub name: &'static str,
    pub label: &'static str,
    pub description: &'static str,
    tools: fn(Arc<dyn Store>) -> Tools,
}

/// In the order that the model sees them.
pub(crate) const TOOLSETS: &[Row] = &[
    Row {
        name: "terminal",
        label: "Terminal",
        description: "Shell commands and background jobs",
        tools: |_| terminal::tools(),
    },
    Row {
        name: "file",
        label: "Files",
        description: "Read, write, patch and search files",
        tools: |_| files::tools(),
    },
    Row {
        name: "code_execution",
        label: "Code execution",
        description: "Python scripts that can call the other tools",
        tools: |_| code::tools(),
    },
    Row {
        name: "skills",
        label: "Skills",
        description: "List, load and edit skills",
        tools: |_| skills::tools(),
    },
    Row {
        name: "memory",
        label: "Memory",
        description: "Notes that last from one session to the next",
        tools: memory::tools,
    },
    Row {
        name: "session_search",
        label: "Session search",
        description: "Full-text search of earlier sessions",
        tools: session_search::tools,
    },
    Row {
        name: "todo",
        label: "Task list",
        description: "A plan for work of several steps",
        tools: |_| todo::tools(),
    },
    Row {
        name: "delegation",
        label: "Delegation",
        description: "Hand tasks to child runs that work in parallel",
        tools: |_| delegate::tools(),
    },
    Row {
        name: "clarify",
        label: "Questions",
        description: "Ask the user, where the caller has said that someone answers",
        tools: |_| clarify::tools(),
    },
    Row {
        name: "web",
        label: "Web",
        description: "Search the web and read pages",
        tools: |_| web::tools(),
    },
    Row {
        name: "browser",
        label: "Browser",
        description: "Operate a headless Chromium",
        tools: |_| browser::tools(),
    },
    Row {
        name: "vision",
        label: "Vision",
        description: "Look at images, with a vision model if one is set",
        tools: |_| vision::tools(),
    },
    Row {
        name: CRONJOB,
        label: "Scheduled jobs",
        description: "Create and manage scheduled jobs",
        // The automation crate adds its tool.
        tools: |_| Vec::new(),
    },
];

pub fn built_in(store: Arc<dyn Store>) -> Vec<Arc<dyn Tool>> {
    TOOLSETS.iter().flat_map(|set| (set.tools)(store.clone())).collect()
}
