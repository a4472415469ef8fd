//! The two files as they are about to be.

use std::sync::Arc;

use serde_json::Value;

use super::Outcome;
use crate::dotenv::{self, DotEnv};
use crate::layers::{File, Layers};
use crate::mirror::{self, Twin};
use crate::path::Steps;
use crate::{Error, Finding, FindingKind, Result, Snapshot, scalar, text, yaml};

/// The text of both files.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Texts {
    pub yaml: String,
    pub dotenv: String,
}

pub(crate) struct Draft {
    pub before: Arc<Snapshot>,
    pub texts: Texts,
    /// What config.yaml is to hold, with references as written.
    pub tree: Value,
    pub mirrored: mirror::Record,
    /// The key that was named. Its stale copies go, and its mirror follows, even if it is unchanged.
    pub touched: Steps,
    pub outcome: Outcome,
    /// The entry of the history that this takes back.
    pub undoes: Option<u64>,
    /// Whether `texts.yaml` was given whole.
    replaced: bool,
}

impl Draft {
    pub fn new(before: Arc<Snapshot>, texts: Texts) -> Self {
        Self {
            tree: Value::clone(&before.layers.yaml.content.tree),
            mirrored: (*before.layers.mirrored).clone(),
            before,
            texts,
            touched: Vec::new(),
            outcome: Outcome::default(),
            undoes: None,
            replaced: false,
        }
    }

    pub fn layers(&self) -> &Layers {
        &self.before.layers
    }

    /// A broken file is never written over.
    pub fn require_sound(&self, file: File) -> Result<()> {
        let error = if file == File::Yaml {
            &self.layers().yaml.error
        } else {
            &self.layers().dotenv.error
        };
        error.clone().map_or(Ok(()), |error| Err(Error::Broken(error)))
    }

    pub fn set_line(&mut self, name: &str, value: &str) -> Result<()> {
        self.require_sound(File::DotEnv)?;
        if value.contains(['\r', '\0']) {
            return Err(Error::Invalid(format!(
                "Cannot set {name}: .env cannot hold a carriage return or a NUL byte."
            )));
        }
        self.texts.dotenv = dotenv::write::set(&self.texts.dotenv, name, value).ok_or_else(|| {
            let file = self.layers().dotenv.path.display();
            Error::Refused(format!("Cannot set {name} without changing another line of {file}. Close the quote that `hermesctl config check` points to."))
        })?;
        Ok(())
    }

    /// Whether any line went.
    pub fn remove_lines(&mut self, unwanted: impl Fn(&dotenv::Entry) -> bool) -> Result<bool> {
        self.require_sound(File::DotEnv)?;
        let kept = dotenv::write::remove(&self.texts.dotenv, unwanted).ok_or_else(|| {
            let file = self.layers().dotenv.path.display();
            Error::Refused(format!("Cannot remove a line of {file} without changing another. Close the quote that `hermesctl config check` points to."))
        })?;
        Ok(std::mem::replace(&mut self.texts.dotenv, kept) != self.texts.dotenv)
    }

    /// Takes a whole new config.yaml, which may bring no new error.
    pub fn replace_yaml(&mut self, text: &str) -> Result<()> {
        let mut layers = self.layers().clone();
        layers.update(File::Yaml, Ok(text));
        let after = Snapshot::new(0, layers);
        let errors: Vec<_> = after
            .layers
            .yaml
            .error
            .as_ref()
            .map_or_else(|| after.findings_since(&self.before), |error| vec![error])
            .into_iter()
            .filter(|finding| finding.severity == crate::Severity::Error)
            .map(|finding| match &finding.kind {
                FindingKind::UnusableValue { cause } => {
                    Finding::error(cause).at(finding.place.clone()).to_string()
                }
                _ => finding.to_string(),
            })
            .collect();
        if !errors.is_empty() {
            return Err(Error::Invalid(errors.join("\n")));
        }
        self.tree = Value::clone(&after.layers.yaml.content.tree);
        (self.texts.yaml, self.replaced) = (text.to_owned(), true);
        Ok(())
    }

    /// Makes the `TERMINAL_*` lines follow each key that differs from `old` or was named.
    pub fn follow_mirror(&mut self, old: &Value) -> Result<()> {
        for twin in mirror::twins() {
            let named = match self.touched.as_slice() {
                [section, leaf, ..] => section == "terminal" && leaf == twin.leaf,
                _ => false,
            };
            if named || twin.value(old) != twin.value(&self.tree) {
                self.follow(&twin, twin.value(old))?;
            }
        }
        Ok(())
    }

    pub fn follow(&mut self, twin: &Twin, old: Option<&Value>) -> Result<()> {
        let (name, file) = (&twin.variable, self.layers().dotenv.path.display().to_string());
        if let Some(value) = twin.value(&self.tree).map(scalar::variable_text) {
            self.mirrored.claim(name, &value, DotEnv::parse(&self.texts.dotenv).last(name));
            self.set_line(name, &value)?;
            self.outcome.notes.push(format!("Mirrored to {name} in {file}"));
            return Ok(());
        }
        // Someone who deletes the key by hand may be moving it to `.env`, so a line of theirs stays.
        let (by_command, old, mirrored) =
            (!self.touched.is_empty(), old.map(scalar::variable_text), self.mirrored.clone());
        let is_copy = |entry: &dotenv::Entry| {
            by_command || mirrored.owns(entry) || Some(entry.template()) == old
        };
        if self.remove_lines(|entry| entry.name == *name && is_copy(entry))? {
            self.outcome.notes.push(format!("Removed {name} from {file}"));
        }
        Ok(())
    }

    /// Brings the texts in line with the tree, and returns the layers that they make.
    pub fn finish(&mut self) -> Result<Layers> {
        let before = self.before.clone();
        let old = &*before.layers.yaml.content.tree;
        let mut layers = before.layers.clone();
        if !self.replaced && (self.tree != *old || !self.touched.is_empty()) {
            self.require_sound(File::Yaml)?;
            let rewritten = yaml::rewrite(&self.texts.yaml, &self.tree, &self.touched).ok_or_else(|| {
                let file = layers.yaml.path.display();
                Error::Refused(format!("Cannot make this change without disturbing something else in {file}, so nothing was written. Use `hermesctl config edit`."))
            })?;
            if rewritten.split_aliases {
                self.outcome.notes.push(
                    "Keys that shared this value through an anchor now have their own copies"
                        .to_owned(),
                );
            }
            (self.texts.yaml, self.replaced) = (rewritten.text, true);
        }
        self.follow_mirror(old)?;
        if self.texts.yaml.len().max(self.texts.dotenv.len()) > text::MAX_BYTES {
            return Err(Error::Invalid("The file would pass the limit of 4 MiB.".to_owned()));
        }
        if self.replaced {
            layers.update(File::Yaml, Ok(&self.texts.yaml));
        }
        if layers.dotenv.error.is_none() {
            layers.update(File::DotEnv, Ok(&self.texts.dotenv));
        }
        layers.mirrored = Arc::new(self.mirrored.clone());
        Ok(layers)
    }
}
