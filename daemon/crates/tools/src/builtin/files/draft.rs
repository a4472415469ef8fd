//! Changes to files, worked out in memory and checked before any of them is made.

use std::path::Path;
use std::time::Duration;

use hermes_sandbox::files::{Change, Entry, Kind};
use hermes_secret::{MASK, Masker};
use hermes_text::Charset;
use serde::Serialize;
use serde::de::IgnoredAny;

use super::document;
use super::encoding::{Encoding, decode_as};
use super::endings::plain;
use super::workspace::{MAX_FILE_BYTES, not_a_file};
use crate::text::head_and_tail;
use crate::tool::ToolError;

const MAX_DIFF_BYTES: usize = 20_000;
/// After this the diff is still right, but may not be the shortest.
const DIFF_EFFORT: Duration = Duration::from_millis(500);

/// One file as it is, and as it will be.
pub(super) struct Draft {
    pub entry: Entry,
    pub next: Next,
    /// That of the new content, so that it is not guessed again.
    charset: Option<&'static Charset>,
}

pub(super) enum Next {
    Unchanged,
    Content { bytes: Vec<u8>, mode: Option<u32> },
    Removed,
}

impl Draft {
    pub fn new(entry: Entry) -> Self {
        Self { entry, next: Next::Unchanged, charset: None }
    }

    pub fn exists(&self) -> bool {
        match self.next {
            Next::Unchanged => self.entry.kind != Kind::Missing,
            Next::Content { .. } => true,
            Next::Removed => false,
        }
    }

    /// The content so far.
    pub fn bytes(&self) -> Result<&[u8], ToolError> {
        let path = self.entry.path.display();
        match &self.next {
            Next::Content { bytes, .. } => Ok(bytes),
            Next::Removed => Err(ToolError::new(format!("{path} is removed earlier in the patch"))),
            Next::Unchanged if self.entry.kind != Kind::File => Err(not_a_file(&self.entry)),
            Next::Unchanged if self.entry.whole => Ok(&self.entry.bytes),
            Next::Unchanged => Err(ToolError::new(format!(
                "{path} is over {} MiB; change it with a command",
                MAX_FILE_BYTES >> 20
            ))),
        }
    }

    pub fn text(&self) -> Result<(String, Encoding), ToolError> {
        decode_as(self.bytes()?, self.charset).ok_or_else(|| {
            ToolError::new(format!("{} is not a text file", self.entry.path.display()))
        })
    }

    /// The text, if writing it back gives the same bytes, so that an edit changes nothing else.
    pub fn editable_text(&self) -> Result<(String, Encoding), ToolError> {
        let (text, encoding) = self.text()?;
        if encoding.encode(&text).as_deref() != Ok(self.bytes()?) {
            return Err(ToolError::new(format!(
                "{} reads as {}, but some of its bytes would not be written back as they are; \
                 use a command such as sed, or convert the file with iconv first",
                self.entry.path.display(),
                encoding.stored.charset.name()
            )));
        }
        Ok((text, encoding))
    }

    /// The mode that the file has been given, if it is not its own.
    pub fn new_mode(&self) -> Option<u32> {
        if let Next::Content { mode, .. } = self.next { mode } else { None }
    }

    pub fn set_text(&mut self, text: &str, encoding: Encoding) -> Result<(), ToolError> {
        let bytes = encoding.encode(text).map_err(|c| {
            ToolError::new(format!(
                "{} is not UTF-8, and its encoding has no {c:?}; avoid that character, or convert the file with iconv first",
                self.entry.path.display()
            ))
        })?;
        self.next = Next::Content { bytes, mode: self.new_mode() };
        self.charset = Some(encoding.stored.charset);
        Ok(())
    }

    fn before(&self) -> String {
        shown(&self.entry.bytes, None)
    }

    fn after(&self) -> String {
        match &self.next {
            Next::Unchanged => self.before(),
            Next::Content { bytes, .. } => shown(bytes, self.charset),
            Next::Removed => String::new(),
        }
    }
}

fn shown(bytes: &[u8], charset: Option<&'static Charset>) -> String {
    decode_as(bytes, charset)
        .map(|(text, encoding)| plain(&encoding.shown(&text)))
        .unwrap_or_default()
}

/// What to commit, and the result to give once that is done.
pub(super) struct ChangeSet {
    pub changes: Vec<Change>,
    pub summary: Summary,
}

#[derive(Default, Serialize)]
pub(super) struct Summary {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files_modified: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files_created: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files_deleted: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lint: Option<Lint>,
    #[serde(rename = "_warning", skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

#[derive(Serialize)]
#[serde(tag = "status", rename_all = "lowercase")]
pub(super) enum Lint {
    Ok,
    Error { message: String },
}

impl ChangeSet {
    pub fn new(drafts: Vec<Draft>, masker: &Masker, with_diff: bool) -> Result<Self, ToolError> {
        let (mut changes, mut summary, mut diff) = (Vec::new(), Summary::default(), String::new());
        let texts: Vec<_> = drafts.iter().map(|draft| (draft.before(), draft.after())).collect();
        summary.warning = check_masks(&drafts, &texts, masker)?;
        for (Draft { entry, next, .. }, (before, after)) in drafts.into_iter().zip(texts) {
            let existed = entry.kind != Kind::Missing;
            match next {
                Next::Content { bytes, mode } => {
                    document::check_replacement(&entry, &bytes)?;
                    let path = entry.path;
                    if !matches!(summary.lint, Some(Lint::Error { .. })) {
                        summary.lint = lint(&path, &before, &after).or(summary.lint);
                    }
                    if with_diff && diff.len() < 10 * MAX_DIFF_BYTES {
                        diff += &unified(
                            &path,
                            &masker.mask_lines(&before),
                            &masker.mask_lines(&after),
                        );
                    }
                    let list = if existed {
                        &mut summary.files_modified
                    } else {
                        &mut summary.files_created
                    };
                    list.push(path.display().to_string());
                    changes.push(Change::Write { path, bytes, mode });
                }
                Next::Removed if existed => {
                    summary.files_deleted.push(entry.own_path.display().to_string());
                    changes.push(Change::Remove { path: entry.own_path });
                }
                Next::Removed | Next::Unchanged => {}
            }
        }
        summary.diff = with_diff.then(|| head_and_tail(&diff, MAX_DIFF_BYTES).into());
        Ok(Self { changes, summary })
    }
}

/// Refuses to put a mask where a secret was. Where there was none, the mask is only text.
///
/// A move carries a secret from one file to another, so the files are judged together.
fn check_masks(
    drafts: &[Draft],
    texts: &[(String, String)],
    masker: &Masker,
) -> Result<Option<String>, ToolError> {
    let masks = |text: &str| text.matches(MASK).count();
    let secrets = |text: &str| masks(&masker.mask(text)).saturating_sub(masks(text));
    let sum = |count: &dyn Fn(&str) -> usize| {
        texts
            .iter()
            .fold((0, 0), |sum, (before, after)| (sum.0 + count(before), sum.1 + count(after)))
    };
    let (masks_before, masks_after) = sum(&masks);
    if masks_after == 0 {
        return Ok(None);
    }
    let (secrets_before, secrets_after) = sum(&secrets);
    let unread = drafts.iter().any(|draft| draft.entry.kind == Kind::File && !draft.entry.whole);
    let gained = masks_after > masks_before;
    if unread || secrets_after < secrets_before || (gained && secrets_before > 0) {
        return Err(ToolError::new(format!(
            "nothing was changed: {MASK} would be written over a real secret. \
             Use patch on the other lines, and leave the masked text alone"
        )));
    }
    Ok(gained.then(|| format!("{MASK} was written as it stands; it is not the secret's value")))
}

fn unified(path: &Path, before: &str, after: &str) -> String {
    let diff = similar::TextDiff::configure().timeout(DIFF_EFFORT).diff_lines(before, after);
    let path = path.display();
    diff.unified_diff().header(&format!("a{path}"), &format!("b{path}")).to_string()
}

/// Whether a JSON file still parses. One that did not before may be a template, or have comments.
fn lint(path: &Path, before: &str, after: &str) -> Option<Lint> {
    let problem = |text: &str| serde_json::from_str::<IgnoredAny>(text).err();
    if path.extension()? != "json" || (!before.is_empty() && problem(before).is_some()) {
        return None;
    }
    Some(
        problem(after).map_or(Lint::Ok, |error| Lint::Error {
            message: format!("{}: {error}", path.display()),
        }),
    )
}
