//! `memory`: short notes that every later session of the same scope starts with.

pub(crate) mod moving;
mod notes;

use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use hermes_config::{Snapshot, keys};
use hermes_core::Principal;
use hermes_model::ToolSpec;
use hermes_secret::{Masker, contains_mask};
use hermes_store::{Document, Documents, Refusal, Store, StoreError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::instructions::{screen, unless_unusable};
use crate::tool::{Tool, ToolError, ToolOutput, parse_args};
use crate::{Proposal, ToolContext, arguments};
use notes::{Notes, Target};

pub(crate) fn tools(store: Arc<dyn Store>) -> Vec<Arc<dyn Tool>> {
    let spec = arguments::spec::<Args>(
        "memory",
        "Save a lasting fact for later sessions: about the user (target user), or the environment and lessons learned (target memory). \
         Space is small: be brief, and keep no secrets or task progress. old_text is a unique part of the entry to replace or remove. \
         operations makes several changes at once.",
    );
    vec![Arc::new(Memory { spec, store })]
}

/// The notes of one scope, each with its title and with what a shared store has of it.
pub struct Memories(Vec<(&'static str, Notes, Option<Document>)>);

impl Memories {
    pub async fn fetch(
        store: &dyn Store,
        owner: &Principal,
        snapshot: &Snapshot,
        session_key: Option<&str>,
    ) -> Result<Self, StoreError> {
        let titles = [
            (Target::Memory, "Your notes from earlier sessions"),
            (Target::User, "What you know of the user"),
        ];
        let mut all = Vec::new();
        for (target, title) in titles {
            let Some(notes) = Notes::find(snapshot, session_key, target) else { continue };
            let shared = match Documents::of(store, owner) {
                Some(documents) => documents.get(&notes.name).await?,
                None => None,
            };
            all.push((title, notes, shared));
        }
        Ok(Self(all))
    }

    /// Their text for the prompt. Blocks on the file system.
    pub fn prompt(&self, snapshot: &Snapshot) -> io::Result<Option<String>> {
        let mut sections = Vec::new();
        for (title, notes, shared) in &self.0 {
            let entries = unless_unusable(&notes.path, notes.read_unless(shared.as_ref()))?;
            let entries = entries.unwrap_or_default();
            if !entries.is_empty() {
                let (usage, text) = (notes.usage(&entries), notes::join(&entries));
                sections.push(format!("# {title} ({usage})\n{}", snapshot.masker().mask(&text)));
            }
        }
        Ok((!sections.is_empty()).then(|| sections.join("\n\n")))
    }
}

struct Memory {
    spec: ToolSpec,
    store: Arc<dyn Store>,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    target: Target,
    action: Option<Action>,
    content: Option<String>,
    old_text: Option<String>,
    #[serde(default)]
    operations: Vec<Operation>,
}

#[derive(Deserialize, JsonSchema)]
struct Operation {
    #[schemars(required)]
    action: Option<Action>,
    content: Option<String>,
    old_text: Option<String>,
}

#[derive(Deserialize, JsonSchema, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Action {
    Add,
    Replace,
    Remove,
}

#[derive(Serialize)]
struct Saved {
    success: bool,
    done: bool,
    target: Target,
    usage: String,
    entry_count: usize,
    note: &'static str,
}

#[derive(Serialize)]
struct Refused {
    success: bool,
    error: String,
    current_entries: Vec<String>,
    usage: String,
}

#[async_trait]
impl Tool for Memory {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn toolset(&self) -> &str {
        "memory"
    }

    fn available(&self, snapshot: &Snapshot) -> bool {
        [Target::Memory, Target::User]
            .into_iter()
            .any(|target| Notes::find(snapshot, None, target).is_some())
    }

    fn preview(&self, args: &Value) -> String {
        let parts =
            ["action", "target", "content"].into_iter().filter_map(|name| args[name].as_str());
        parts.collect::<Vec<_>>().join(" ")
    }

    fn propose(&self, args: &Value, cx: &ToolContext) -> Result<Option<Proposal>, ToolOutput> {
        if !cx.snapshot().get(&keys::tools::MEMORY_WRITE_APPROVAL) {
            return Ok(None);
        }
        let (_, _, operations) = requested(args.clone(), cx)?;
        let diff: String = operations.iter().map(Operation::diff).collect();
        Ok(Some(Proposal::MemoryChange { diff: diff.trim_end().to_owned() }))
    }

    fn refused(&self, _reason: String) -> ToolOutput {
        ToolError::new("BLOCKED: memory.write_approval is on, and this change was not approved")
            .into()
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let (notes, target, operations) = requested(args, cx)?;
        let masker = cx.sandbox.current_masker(&cx.sandbox_context().await?).await;
        let path = notes.path.clone();
        let failed =
            |error: io::Error| ToolError::new(format!("cannot update {}: {error}", path.display()));
        let Some(documents) = Documents::of(&*self.store, &cx.scope.owner) else {
            let edit_file = move || {
                let _lock = notes.lock()?;
                let (output, changed) = edit(&notes, notes.read()?, target, &operations, &masker)?;
                changed.map_or(Ok(()), |entries| notes.write(&entries)).map(|()| output)
            };
            return tokio::task::spawn_blocking(edit_file).await?.map_err(failed);
        };
        loop {
            let file = notes.clone();
            let shared = documents.get(&notes.name).await?;
            let revision = shared.as_ref().map(|shared| shared.revision);
            let before = tokio::task::spawn_blocking(move || file.read_unless(shared.as_ref()));
            let edited =
                before.await?.and_then(|it| edit(&notes, it, target, &operations, &masker));
            let (output, changed) = edited.map_err(failed)?;
            let Some(entries) = changed else { return Ok(output) };
            match documents.save(&notes.name, &notes::join(&entries), revision).await {
                Err(StoreError::Refused(Refusal::Stale)) => {}
                saved => return Ok(saved.map(|()| output)?),
            }
        }
    }
}

fn requested(args: Value, cx: &ToolContext) -> Result<(Notes, Target, Vec<Operation>), ToolError> {
    let Args { target, action, content, old_text, mut operations } = parse_args(args)?;
    if operations.is_empty() {
        operations.push(Operation { action, content, old_text });
    }
    let notes = Notes::find(&cx.snapshot(), cx.scope.session_key.as_deref(), target)
        .ok_or_else(|| ToolError::new("that target is turned off in the settings"))?;
    Ok((notes, target, operations))
}

/// Makes all of `operations` or none. Only the outcome has to fit the limit. Returns the entries if
/// they have changed.
fn edit(
    notes: &Notes,
    before: Vec<String>,
    target: Target,
    operations: &[Operation],
    masker: &Masker,
) -> io::Result<(ToolOutput, Option<Vec<String>>)> {
    let mut entries = before.clone();
    let applied = operations.iter().try_for_each(|operation| operation.apply(&mut entries, masker));
    // A file that is already over the limit may still shrink.
    let excess = notes::size(&entries).saturating_sub(notes.max_chars.max(notes::size(&before)));
    let refusal = applied.err().or((excess > 0).then(|| {
        format!(
            "that is {excess} characters over the limit; shorten or remove entries in the same call"
        )
    }));
    if let Some(error) = refusal {
        let current_entries = before.iter().map(|entry| masker.mask(entry).into()).collect();
        let refused =
            Refused { success: false, error, current_entries, usage: notes.usage(&before) };
        return Ok((ToolOutput::failed(serde_json::to_value(refused)?), None));
    }
    let saved = ToolOutput::ok(serde_json::to_value(Saved {
        success: true,
        done: true,
        target,
        usage: notes.usage(&entries),
        entry_count: entries.len(),
        note: "Saved; it is in the prompt from the next session.",
    })?);
    Ok((saved, Some(entries).filter(|entries| *entries != before)))
}

impl Operation {
    fn diff(&self) -> String {
        let old = self.old_text.as_ref().map(|old| format!("- {old}\n"));
        let new = self.content.as_ref().map(|new| format!("+ {new}\n"));
        old.unwrap_or_default() + &new.unwrap_or_default()
    }

    fn apply(&self, entries: &mut Vec<String>, masker: &Masker) -> Result<(), String> {
        let action = self.action.ok_or("give an action, or operations")?;
        let content = (action != Action::Remove).then(|| self.content(masker)).transpose()?;
        let mut at = entries.len();
        if action != Action::Add {
            at = self.chosen(entries)?;
            let old = entries.remove(at);
            entries.retain(|entry| *entry != old);
        }
        if let Some(content) = content.filter(|content| !entries.contains(content)) {
            entries.insert(at, content);
        }
        Ok(())
    }

    fn content(&self, masker: &Masker) -> Result<String, String> {
        let mut entries = notes::split(self.content.as_deref().unwrap_or_default());
        let content = entries.pop().ok_or("content is missing or empty")?;
        if !entries.is_empty() {
            return Err("a line that holds only § separates entries; add each by itself".into());
        }
        if contains_mask(&masker.mask(&content)) {
            return Err("memory does not hold secrets; note the variable's name instead".into());
        }
        screen::objection(&content)
            .map_or(Ok(content), |why| Err(format!("not saved, because it {why}")))
    }

    /// The index of the one entry that `old_text` picks out.
    fn chosen(&self, entries: &[String]) -> Result<usize, String> {
        let old = self.old_text.as_deref().map(str::trim).filter(|old| !old.is_empty());
        let old = old.ok_or("old_text is missing or empty")?;
        if let Some(whole) = entries.iter().position(|entry| entry == old) {
            return Ok(whole);
        }
        let at = entries
            .iter()
            .position(|entry| entry.contains(old))
            .ok_or("no entry contains old_text")?;
        if entries.iter().any(|other| other.contains(old) && *other != entries[at]) {
            return Err("old_text is in more than one entry; give more of it".into());
        }
        Ok(at)
    }
}
