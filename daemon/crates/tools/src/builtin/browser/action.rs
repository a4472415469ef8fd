//! What the model can ask of a browser, and the shape of each answer.

use hermes_config::Snapshot;
use hermes_egress::parse_url;
use serde_json::{Value, json};

use super::args::{self, Action, Direction};
use super::page::Page;
use super::snapshot::Refs;
use super::{input, keyboard, restriction, screenshot};
use crate::text::{head_and_tail, one_line, window};
use crate::tool::{ToolError, ToolOutput};

const MAX_TEXT: usize = 15_000;

impl Action {
    pub async fn perform(
        self,
        page: &Page,
        refs: &mut Refs,
        settings: &Snapshot,
    ) -> Result<ToolOutput, ToolError> {
        let accept = matches!(self, Self::Click(args::Click { accept_dialog: true, .. }));
        page.state.send_modify(|state| state.accept_dialogs = accept);
        let mut images = Vec::new();
        let result = self.run(page, refs, settings, &mut images).await;
        let mut dialogs = Vec::new();
        page.state.send_modify(|state| {
            state.accept_dialogs = false;
            dialogs = state.dialogs.take();
        });
        let mut value = result?;
        value["success"] = true.into();
        if !dialogs.is_empty() {
            value["dialogs"] = dialogs.into();
        }
        Ok(ToolOutput { value, is_error: false, images })
    }

    async fn run(
        self,
        page: &Page,
        refs: &mut Refs,
        settings: &Snapshot,
        images: &mut Vec<String>,
    ) -> Result<Value, ToolError> {
        let mut value = match self {
            Self::Navigate(args::Navigate { url }) => {
                page.navigate(&parse_url(&url)?).await?;
                outline(page, refs, settings, false, 0).await?
            }
            Self::Snapshot(args::Outline { full, offset }) => {
                outline(page, refs, settings, full, offset).await?
            }
            Self::Click(args::Click { r#ref, .. }) => {
                input::click(page, refs.get(page, &r#ref)?).await?;
                json!({"clicked": r#ref})
            }
            Self::Type(args::Type { r#ref, text }) => {
                input::fill(page, refs.get(page, &r#ref)?, &text).await?;
                json!({"typed": text, "element": r#ref})
            }
            Self::Press(args::Press { key }) => {
                page.interact(keyboard::events(&key)?).await?;
                json!({"pressed": key})
            }
            Self::Scroll(args::Scroll { direction }) => {
                let down = direction == Direction::Down;
                input::scroll(page, down).await?;
                json!({"scrolled": if down { "down" } else { "up" }})
            }
            Self::Back => {
                page.back().await?;
                json!({})
            }
            Self::Console(args::Console { clear, expression }) => {
                let value = if expression.trim().is_empty() {
                    console(page)
                } else {
                    restriction::check(&expression, settings)?;
                    evaluate(page, &expression, settings).await?
                };
                if clear {
                    page.state
                        .send_modify(|state| drop((state.messages.take(), state.errors.take())));
                }
                return Ok(value);
            }
            Self::Vision(args::Vision { annotate, .. }) => {
                let (image, path) = screenshot::take(page, refs, annotate, settings).await?;
                images.push(image);
                json!({"analysis": "See the attached screenshot.", "screenshot_path": path.to_string_lossy()})
            }
        };
        let (url, title) = page.location().await?;
        value["url"] = head_and_tail(&settings.masker().mask(&url), 2000).into();
        value["title"] = one_line(&settings.masker().mask(&title), 300).into();
        Ok(value)
    }
}

async fn outline(
    page: &Page,
    refs: &mut Refs,
    settings: &Snapshot,
    full: bool,
    offset: usize,
) -> Result<Value, ToolError> {
    let text = refs.snapshot(page, full).await?;
    let text = settings.masker().mask(&text);
    let (shown, next) = window(&text, offset, MAX_TEXT);
    let mut value = json!({"snapshot": shown, "element_count": refs.all().count()});
    if let Some(next) = next {
        value["next_offset"] = next.into();
    }
    Ok(value)
}

fn console(page: &Page) -> Value {
    let state = page.state.borrow();
    json!({
        "console_messages": state.messages.newest,
        "js_errors": state.errors.newest,
        "total_messages": state.messages.total,
        "total_errors": state.errors.total,
    })
}

async fn evaluate(page: &Page, expression: &str, settings: &Snapshot) -> Result<Value, ToolError> {
    let mut result = page.evaluate(expression).await?;
    let mut value = result["value"].take();
    if value.is_null() {
        value = result["unserializableValue"].take();
    }
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    if text.len() > MAX_TEXT {
        value = head_and_tail(&settings.masker().mask(&text), MAX_TEXT).into();
    }
    Ok(json!({"result": value, "result_type": result["type"]}))
}
