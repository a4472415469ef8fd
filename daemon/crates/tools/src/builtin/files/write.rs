//! `write_file`.

use async_trait::async_trait;
use hermes_model::ToolSpec;
use hermes_sandbox::files::Kind;
use serde::Deserialize;
use serde_json::{Value, json};

use super::encoding::{Encoding, PLAIN};
use super::endings;
use super::plan::{Draft, Plan};
use super::workspace::{Workspace, not_a_file};
use crate::ToolContext;
use crate::tool::{Tool, ToolError, ToolOutput, parse_args};

pub(super) struct WriteFile(ToolSpec);

#[derive(Deserialize)]
struct Args {
    path: String,
    content: String,
}

impl WriteFile {
    pub fn new() -> Self {
        Self(ToolSpec::new(
            "write_file",
            "Create a file, with its directories, or replace all of one. To change a part, use patch.",
            json!({"type": "object", "required": ["path", "content"], "properties": {
                "path": {"type": "string"},
                "content": {"type": "string"},
            }}),
        ))
    }
}

#[async_trait]
impl Tool for WriteFile {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn toolset(&self) -> &str {
        super::TOOLSET
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let Args { path, content } = parse_args(args)?;
        let workspace = Workspace::new(cx).await?;
        let entry = workspace.open(&path).await?;
        workspace.check_write(&path, &entry)?;
        if !matches!(entry.kind, Kind::File | Kind::Missing) {
            return Err(not_a_file(&entry));
        }
        if path.ends_with('/') {
            return Err(ToolError::new(format!("{path} names a directory; add the file's name")));
        }
        let (resolved, nearby) = (entry.path.display().to_string(), entry.nearby.clone());
        let masker = workspace.masker.clone();
        let (plan, size, converted) = tokio::task::spawn_blocking(move || {
            let mut draft = Draft::new(entry);
            let (old, encoding) = draft.text().unwrap_or((String::new(), PLAIN));
            let text = endings::like(&old, &content);
            let unmarked = matches!(
                encoding,
                PLAIN | Encoding::Windows1252 | Encoding::Damaged { bom: false }
            );
            let body = text.strip_prefix('\u{FEFF}').filter(|_| !unmarked).unwrap_or(&text);
            let converted = draft.set_text(body, encoding).is_err();
            if converted {
                draft.set_text(&text, PLAIN)?;
            }
            let size = draft.bytes()?.len();
            Ok::<_, ToolError>((Plan::new(vec![draft], &masker, false)?, size, converted))
        })
        .await??;
        let dirs_created = workspace.files().commit(plan.changes).await?;
        let mut result = json!({
            "bytes_written": size, "dirs_created": dirs_created,
            "resolved_path": resolved, "files_modified": [resolved],
        });
        if converted {
            result["_warning"] =
                "the file is now UTF-8: its old encoding could not hold this text".into();
        }
        for key in ["lint", "_warning"] {
            if let Some(value) = plan.result.get(key) {
                result[key] = value.clone();
            }
        }
        // The file is written, so nothing after this may make the call look failed.
        if let Ok(Some(instructions)) = workspace.new_instructions(&nearby).await {
            result["directory_instructions"] = instructions.into();
        }
        Ok(ToolOutput::ok(result))
    }
}
