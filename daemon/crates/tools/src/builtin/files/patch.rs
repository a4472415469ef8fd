//! `patch`: one replacement, or a patch of many files that applies wholly or not at all.

use std::collections::HashMap;

use async_trait::async_trait;
use hermes_core::TurnUpdate;
use hermes_model::ToolSpec;
use hermes_sandbox::files::Kind;
use hermes_secret::{MASK, Masker};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::draft::{ChangeSet, Draft, Next, Summary};
use super::encoding::PLAIN;
use super::endings::{self, plain};
use super::matching::{closest_line, replacements};
use super::patch_format::{self, Hunk, Operation};
use super::workspace::{MAX_FILE_BYTES, Workspace, clip, not_a_file};
use crate::tool::{Tool, ToolError, ToolOutput, parse_args};
use crate::{ToolContext, arguments};

const MAX_FILES: usize = 200;
const MAX_TOTAL_BYTES: usize = 4 * MAX_FILE_BYTES as usize;

pub(super) struct Patch(ToolSpec);

#[derive(Deserialize, JsonSchema)]
struct Args {
    mode: Option<Mode>,
    path: Option<String>,
    old_string: Option<String>,
    new_string: Option<String>,
    #[serde(default)]
    replace_all: bool,
    patch: Option<String>,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Replace,
    Patch,
}

#[derive(Serialize)]
struct Patched {
    success: bool,
    #[serde(flatten)]
    summary: Summary,
    #[serde(skip_serializing_if = "Option::is_none")]
    resolved_path: Option<String>,
}

enum Request {
    Replace { path: String, old: String, new: String, all: bool },
    Patch(String),
}

impl Patch {
    pub fn new() -> Self {
        Self(arguments::spec::<Args>(
            "patch",
            "Edit files; returns the diff. Mode replace: in path, old_string, which must occur once unless replace_all, becomes new_string. \
             Mode patch: many files, all or nothing:\n*** Begin Patch\n*** Update File: a.py\n@@ def f():\n context\n-old\n+new\n\
             *** Add File: b.py\n+line\n*** Delete File: c.py\n*** Move File: d.py -> e.py\n*** End Patch",
        ))
    }
}

#[async_trait]
impl Tool for Patch {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn toolset(&self) -> &str {
        "file"
    }

    fn preview(&self, args: &Value) -> String {
        let operations = args["patch"].as_str().and_then(|patch| patch_format::parse(patch).ok());
        match operations {
            Some(operations) => operations.iter().flat_map(paths).collect::<Vec<_>>().join(", "),
            None => args["path"].as_str().unwrap_or_default().to_owned(),
        }
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let request = Request::new(parse_args(args)?)?;
        let workspace = Workspace::new(cx).await?;
        let mut drafts = Drafts::open(&workspace, request.paths()?).await?;
        let masker = workspace.masker.clone();
        let prepared = tokio::task::spawn_blocking(move || {
            request
                .apply(&mut drafts, &masker)
                .map_err(|e| ToolError::new(format!("nothing was changed: {e}")))?;
            let only = drafts.all.first().filter(|_| drafts.all.len() == 1);
            let resolved = only.map(|draft| draft.entry.path.display().to_string());
            Ok::<_, ToolError>((ChangeSet::new(drafts.all, &masker, true)?, resolved))
        });
        let (ChangeSet { changes, summary }, resolved_path) = prepared.await??;
        workspace.files().commit(changes).await?;
        cx.host.update(TurnUpdate::Diff { patch: summary.diff.clone().unwrap_or_default() });
        ToolOutput::of(&Patched { success: true, summary, resolved_path })
    }
}

fn paths<'a>(operation: &Operation<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
    let (path, other) = match *operation {
        Operation::Add { path, .. } | Operation::Delete { path } => (path, None),
        Operation::Update { path, move_to, .. } => (path, move_to),
    };
    [path].into_iter().chain(other)
}

fn parse(patch: &str) -> Result<Vec<Operation<'_>>, ToolError> {
    patch_format::parse(patch)
        .map_err(|why| ToolError::new(format!("the patch is not valid: {why}")))
}

impl Request {
    fn new(args: Args) -> Result<Self, ToolError> {
        // Models fill unused parameters with empty strings, and often leave the mode out.
        let given = |text: Option<String>| text.filter(|text| !text.is_empty());
        match (given(args.patch), given(args.path), given(args.old_string), args.new_string) {
            (Some(patch), _, old, _) if old.is_none() || args.mode == Some(Mode::Patch) => {
                Ok(Self::Patch(patch))
            }
            _ if args.mode == Some(Mode::Patch) => Err(ToolError::new("mode patch needs `patch`")),
            (_, Some(path), Some(old), Some(new)) => Ok(Self::Replace {
                path,
                old: plain(&old),
                new: plain(&new),
                all: args.replace_all,
            }),
            _ => Err(ToolError::new(
                "mode replace needs path, a non-empty old_string, and new_string; write_file creates a file",
            )),
        }
    }

    fn paths(&self) -> Result<Vec<String>, ToolError> {
        match self {
            Self::Replace { path, .. } => Ok(vec![path.clone()]),
            Self::Patch(patch) => {
                Ok(parse(patch)?.iter().flat_map(paths).map(str::to_owned).collect())
            }
        }
    }

    fn apply(&self, drafts: &mut Drafts, masker: &Masker) -> Result<(), ToolError> {
        match self {
            Self::Replace { path, old, new, all } => {
                replace(drafts.get(path), (old, new), *all, masker)
            }
            Self::Patch(patch) => {
                parse(patch)?.iter().try_for_each(|operation| drafts.apply(operation, masker))
            }
        }
    }
}

/// The files that a request names. Two spellings of one file share a draft.
struct Drafts {
    all: Vec<Draft>,
    by_name: HashMap<String, usize>,
}

impl Drafts {
    async fn open(workspace: &Workspace<'_>, paths: Vec<String>) -> Result<Self, ToolError> {
        let too_much = || {
            let mib = MAX_TOTAL_BYTES >> 20;
            ToolError::new(format!(
                "a patch covers at most {MAX_FILES} files and {mib} MiB; split it"
            ))
        };
        if paths.len() > MAX_FILES {
            return Err(too_much());
        }
        let (mut all, mut by_name) = (Vec::<Draft>::new(), HashMap::new());
        let several = paths.len() > 1;
        for path in paths {
            let entry = workspace.open(&path).await?;
            workspace.check_write(&path, &entry)?;
            if entry.kind != Kind::Missing {
                workspace.check_read(&entry)?;
            } else if several && workspace.policy.may_be_discarded(&entry.path) {
                // That shows only after the commit, when the other files could not be put back.
                return Err(ToolError::new(format!(
                    "{path} is in the Hermes home; create it with write_file"
                )));
            }
            let known = all.iter().position(|draft| draft.entry.path == entry.path);
            if known.is_some_and(|at| all[at].entry.own_path != entry.own_path) {
                return Err(ToolError::new(format!(
                    "{path} and another path in the patch are one file, through a link; name it one way"
                )));
            }
            by_name.insert(path, known.unwrap_or(all.len()));
            all.extend(known.is_none().then(|| Draft::new(entry)));
            if all.iter().map(|draft| draft.entry.bytes.len()).sum::<usize>() > MAX_TOTAL_BYTES {
                return Err(too_much());
            }
        }
        Ok(Self { all, by_name })
    }

    fn get(&mut self, path: &str) -> &mut Draft {
        &mut self.all[self.by_name[path]]
    }

    fn create(&mut self, path: &str) -> Result<&mut Draft, ToolError> {
        let draft = self.get(path);
        if draft.exists() {
            return Err(ToolError::new(format!(
                "{path} already exists; update it, or delete it first"
            )));
        }
        Ok(draft)
    }

    fn apply(&mut self, operation: &Operation, masker: &Masker) -> Result<(), ToolError> {
        match operation {
            Operation::Add { path, content } => self.create(path)?.set_text(content, PLAIN),
            Operation::Delete { path } => {
                let draft = self.get(path);
                if matches!(draft.next, Next::Unchanged) && draft.entry.kind != Kind::File {
                    return Err(not_a_file(&draft.entry));
                }
                draft.next = Next::Removed;
                Ok(())
            }
            Operation::Update { path, move_to, hunks } => {
                if !hunks.is_empty() {
                    update(self.get(path), hunks, masker)?;
                }
                match move_to {
                    Some(to) if self.by_name[*to] != self.by_name[*path] => self.rename(path, to),
                    _ => Ok(()),
                }
            }
        }
    }

    fn rename(&mut self, from: &str, to: &str) -> Result<(), ToolError> {
        let source = self.get(from);
        if source.entry.path != source.entry.own_path {
            return Err(ToolError::new(format!("{from} is a link; move it with mv")));
        }
        let mode =
            source.new_mode().or((source.entry.kind == Kind::File).then_some(source.entry.mode));
        let bytes = source.bytes()?.to_vec();
        source.next = Next::Removed;
        self.create(to)?.next = Next::Content { bytes, mode };
        Ok(())
    }
}

fn replace(
    draft: &mut Draft,
    (old, new): (&str, &str),
    all: bool,
    masker: &Masker,
) -> Result<(), ToolError> {
    if old == new {
        return Err(ToolError::new("old_string and new_string are the same"));
    }
    let (raw, encoding) = draft.editable_text()?;
    let text = plain(&raw);
    let most = if all { 2 * MAX_FILE_BYTES as usize / new.len().max(64) } else { 8 }.max(2);
    let edits = replacements(&text, old, new, most);
    if edits.is_empty() {
        let advice = advice(&encoding.shown(&text), old, masker);
        return Err(ToolError::new(format!("old_string is not in the file. {advice}")));
    }
    if edits.len() > 1 && !all {
        let line = |at: usize| (text[..at].matches('\n').count() + 1).to_string();
        let lines: Vec<_> = edits.iter().map(|edit| line(edit.range.start)).collect();
        return Err(ToolError::new(format!(
            "old_string occurs more than once (lines {}); add the text around it, or set replace_all",
            lines.join(", ")
        )));
    }
    if edits.len() == most {
        return Err(ToolError::new("there are too many replacements; use a command such as sed"));
    }
    draft.set_text(&endings::apply(&raw, &edits), encoding)
}

fn update(draft: &mut Draft, hunks: &[Hunk], masker: &Masker) -> Result<(), ToolError> {
    let (mut raw, encoding) = draft.editable_text()?;
    // Hunks deal in whole lines, so a last line without an ending borrows one.
    let unended = !raw.is_empty() && !raw.ends_with('\n');
    if unended {
        raw += &endings::like(&raw, "\n");
    }
    let text = plain(&raw);
    let edits = patch_format::edits(&text, hunks).map_err(|misfit| {
        let advice = advice(&encoding.shown(&text), &misfit.wanted, masker);
        ToolError::new(format!("in {}, {}. {advice}", draft.entry.path.display(), misfit.reason))
    })?;
    let patched = endings::apply(&raw, &edits);
    let ending = if raw.ends_with("\r\n") && patched.ends_with("\r\n") { "\r\n" } else { "\n" };
    draft.set_text(patched.strip_suffix(ending).filter(|_| unended).unwrap_or(&patched), encoding)
}

/// What to try after `wanted` was not found in `text`.
fn advice(text: &str, wanted: &str, masker: &Masker) -> String {
    if wanted.contains(MASK) {
        return format!(
            "{MASK} stands for a secret and is not in the file; match only the text around it."
        );
    }
    let masked = masker.mask_lines(text);
    let Some(at) = closest_line(&masked, wanted) else { return "Read the file again.".into() };
    let lines = masked.lines().zip(1..).skip(at).take((wanted.lines().count() + 1).min(12));
    let lines: Vec<_> =
        lines.map(|(line, number)| format!("{number}|{}", clip(line, 200))).collect();
    format!("The nearest text is:\n{}", lines.join("\n"))
}
