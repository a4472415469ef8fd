//! `write_file`.

use async_trait::async_trait;
use hermes_core::TurnUpdate;
use hermes_model::ToolSpec;
use hermes_sandbox::files::Kind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::draft::{ChangeSet, Draft, Summary};
use super::encoding::PLAIN;
use super::endings;
use super::workspace::{Workspace, not_a_file};
use crate::tool::{Tool, ToolError, ToolOutput, parse_args};
use crate::{ToolContext, arguments};

pub(super) struct WriteFile(ToolSpec);

#[derive(Deserialize, JsonSchema)]
struct Args {
    path: String,
    content: String,
}

#[derive(Serialize)]
struct Written {
    bytes_written: usize,
    dirs_created: bool,
    resolved_path: String,
    #[serde(flatten)]
    summary: Summary,
    #[serde(skip_serializing_if = "Option::is_none")]
    directory_instructions: Option<String>,
}

impl WriteFile {
    pub fn new() -> Self {
        Self(arguments::spec::<Args>(
            "write_file",
            "Create a file, with its directories, or replace all of one. To change a part, use patch.",
        ))
    }
}

#[async_trait]
impl Tool for WriteFile {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn toolset(&self) -> &str {
        "file"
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
        // A diff shows what the file held, so it must be one that may be read.
        let with_diff = cx.host.wants_updates()
            && (entry.kind == Kind::Missing || workspace.check_read(&entry).is_ok());
        let (ChangeSet { changes, mut summary }, size, converted) = tokio::task::spawn_blocking(move || {
            let mut draft = Draft::new(entry);
            let (old, encoding) = draft.text().unwrap_or((String::new(), PLAIN));
            let text = endings::like(&old, &content);
            if encoding.damaged && text.contains(char::REPLACEMENT_CHARACTER) {
                return Err(ToolError::new(format!(
                    "nothing was changed: U+FFFD would be written over bytes of {path} that could \
                     not be read. Use patch on the text around them"
                )));
            }
            let body = text.strip_prefix('\u{FEFF}').filter(|_| encoding.stored.bom).unwrap_or(&text);
            let converted = draft.set_text(body, encoding).is_err();
            if converted {
                draft.set_text(&text, PLAIN)?;
            }
            let size = draft.bytes()?.len();
            Ok::<_, ToolError>((ChangeSet::new(vec![draft], &masker, with_diff)?, size, converted))
        })
        .await??;
        let dirs_created = workspace.files().commit(changes).await?;
        if let Some(patch) = summary.diff.take() {
            cx.host.update(TurnUpdate::Diff { patch });
        }
        let conversion = "the file is now UTF-8: its old encoding could not hold this text";
        let warning = summary.warning.or(converted.then(|| conversion.to_owned()));
        ToolOutput::of(&Written {
            bytes_written: size,
            dirs_created,
            resolved_path: resolved.clone(),
            summary: Summary {
                files_modified: vec![resolved],
                files_created: Vec::new(),
                warning,
                ..summary
            },
            // The file is written, so nothing after this may make the call look failed.
            directory_instructions: workspace.new_instructions(&nearby).await.ok().flatten(),
        })
    }
}
