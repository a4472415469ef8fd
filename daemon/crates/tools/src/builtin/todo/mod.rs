//! `todo`: the session's task list.

use std::sync::Arc;

use async_trait::async_trait;
use hermes_model::ToolSpec;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::tool::{Tool, ToolError, ToolOutput, parse_args};
use crate::{ToolContext, arguments};

const STATE_KEY: &str = "todo";
const MAX_ITEMS: usize = 256;
const MAX_ITEM_CHARS: usize = 4000;

pub(crate) fn tools() -> Vec<Arc<dyn Tool>> {
    vec![Arc::new(Todo(arguments::spec::<Args>(
        "todo",
        "Your task list, for work of several steps; keep it current. todos replaces the list, or with merge updates it by id. Without todos, reads it.",
    )))]
}

/// The unfinished tasks, for the summary that replaces a session's older messages.
pub async fn unfinished(cx: &ToolContext) -> Option<String> {
    let items: Vec<Item> = cx.state(STATE_KEY).await.ok()?;
    let open =
        items.iter().filter(|item| matches!(item.status, Status::Pending | Status::InProgress));
    let open: Vec<_> = open.collect();
    (!open.is_empty()).then(|| format!("Unfinished in the todo list: {}", json!(open)))
}

struct Todo(ToolSpec);

#[derive(Serialize, Deserialize)]
struct Item {
    id: String,
    content: String,
    status: Status,
}

#[derive(Serialize, Deserialize, JsonSchema, Clone, Copy, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Status {
    Pending,
    InProgress,
    Completed,
    Cancelled,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    todos: Option<Vec<Update>>,
    #[serde(default)]
    merge: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Update {
    // Models send numbers too.
    #[schemars(with = "String")]
    id: Value,
    content: Option<String>,
    status: Option<Status>,
}

#[derive(Serialize)]
struct List {
    todos: Vec<Item>,
    summary: Counts,
}

#[derive(Serialize)]
struct Counts {
    total: usize,
    pending: usize,
    in_progress: usize,
    completed: usize,
    cancelled: usize,
}

#[async_trait]
impl Tool for Todo {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn toolset(&self) -> &str {
        "todo"
    }

    fn read_only(&self, args: &Value) -> bool {
        args["todos"].is_null()
    }

    fn preview(&self, args: &Value) -> String {
        args["todos"]
            .as_array()
            .map_or_else(|| "read".into(), |todos| format!("{} tasks", todos.len()))
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let args: Args = parse_args(args)?;
        let mut items: Vec<Item> = cx.state(STATE_KEY).await?;
        if let Some(updates) = args.todos {
            if !args.merge {
                items.clear();
            }
            let snapshot = cx.snapshot();
            for mut update in updates {
                update.content =
                    update.content.map(|text| snapshot.masker().mask(text.trim()).into());
                merge(&mut items, update)?;
            }
            cx.set_state(STATE_KEY, &items).await?;
        }
        let count = |status| items.iter().filter(|item| item.status == status).count();
        let summary = Counts {
            total: items.len(),
            pending: count(Status::Pending),
            in_progress: count(Status::InProgress),
            completed: count(Status::Completed),
            cancelled: count(Status::Cancelled),
        };
        ToolOutput::of(&List { todos: items, summary })
    }
}

fn merge(items: &mut Vec<Item>, update: Update) -> Result<(), ToolError> {
    let id = update.id.as_str().map_or_else(|| update.id.to_string(), str::to_owned);
    let content = update.content.filter(|text| !text.is_empty());
    if content.iter().chain([&id]).any(|text| text.chars().count() > MAX_ITEM_CHARS) {
        return Err(ToolError::new(format!("a task has at most {MAX_ITEM_CHARS} characters")));
    }
    if let Some(item) = items.iter_mut().find(|item| item.id == id) {
        item.status = update.status.unwrap_or(item.status);
        if let Some(content) = content {
            item.content = content;
        }
    } else if items.len() == MAX_ITEMS {
        return Err(ToolError::new(format!("the list holds at most {MAX_ITEMS} tasks")));
    } else {
        let content = content.ok_or_else(|| {
            ToolError::new(format!("task {id} needs content; to change only a status, set merge"))
        })?;
        items.push(Item { id, content, status: update.status.unwrap_or(Status::Pending) });
    }
    Ok(())
}
