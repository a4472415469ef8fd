//! `config get`.

use std::collections::HashSet;

use serde_json::{Map, Value};

use crate::edit::{self, route};
use crate::snapshot::references;
use crate::target::Target;
use crate::{Error, FindingKind, Result, Severity, Snapshot, keys, path, scalar, yaml};

/// A value as it is in force.
pub struct Reading {
    /// Text as it is, and YAML for anything else.
    pub text: String,
    pub json: String,
    /// Whether a secret was hidden.
    pub masked: bool,
    pub warnings: Vec<String>,
}

impl Snapshot {
    /// The value of a key or variable. With `reveal`, one secret that is asked for by name is
    /// given whole; those inside a section never are.
    pub fn read(&self, key: &str, reveal: bool) -> Result<Reading> {
        let target = self.target(key)?;
        let (at, value) = self.in_force(&target).ok_or_else(|| Error::NotSet(key.to_owned()))?;
        let whole = reveal && scalar::text(&value).is_some();
        let shown = if whole { value.clone() } else { self.masked(&at, &value) };
        let text = scalar::text(&shown)
            .unwrap_or_else(|| yaml::block(&shown).trim_end_matches('\n').to_owned());
        Ok(Reading {
            text,
            json: scalar::spaced_json(&shown),
            masked: shown != value,
            warnings: self.warnings(&target, &value),
        })
    }

    /// A file that was never good gives no answer at all: defaults would be a lie.
    pub(super) fn require_content(&self) -> Result<()> {
        let layers = &self.layers;
        let unread = [&layers.managed_yaml, &layers.yaml].map(|file| file.never_good());
        let unread = unread
            .into_iter()
            .chain([&layers.managed_dotenv, &layers.dotenv].map(|file| file.never_good()));
        unread.flatten().next().map_or(Ok(()), |error| Err(Error::Refused(error.to_string())))
    }

    /// What `key` stands for.
    pub(super) fn target(&self, key: &str) -> Result<Target> {
        self.require_content()?;
        let variable = route::variable(self, key, None)
            .filter(|name| self.var(name).is_some() || self.tree.get(key).is_none());
        Ok(match variable {
            Some(name) => Target::Variable(name),
            None => Target::Key(path::resolve(&self.tree, &path::parse(key)?)),
        })
    }

    /// The value, and the path by which it is masked.
    pub(super) fn in_force(&self, target: &Target) -> Option<(path::Steps, Value)> {
        let steps = match target {
            Target::Variable(name) => return Some((vec![name.clone()], self.var(name)?.into())),
            Target::Key(steps) => steps,
        };
        let written = path::get(&self.tree, steps);
        let value = match target.spec(self) {
            Some(spec) => {
                let default = Some(spec.default_value()).filter(|default| !default.is_null());
                let blank = written.filter(|written| written.is_null() || *written == "").cloned();
                self.setting(spec)
                    .cloned()
                    .or(default)
                    .or(blank)
                    .or_else(|| (steps == &["model"]).then(|| "".into()))?
            }
            None => path::get(&self.tree_in_force(true), steps)?.clone(),
        };
        Some((steps.clone(), value))
    }

    /// The tree with each declared key as its reader gets it.
    pub(super) fn tree_in_force(&self, with_defaults: bool) -> Value {
        let mut tree = Value::clone(&self.tree);
        for spec in keys::all() {
            let steps = path::declared(spec.path);
            let written = path::get(&tree, &steps).is_some();
            let default = || {
                Some(spec.default_value())
                    .filter(|default| written || with_defaults && !default.is_null())
            };
            if let Some(value) = self.setting(spec).cloned().or_else(default) {
                if tree[&steps[0]].is_array() && steps.len() > 1 {
                    tree[&steps[0]] = Map::new().into();
                }
                let _ = edit::put(&mut tree, &steps, value);
            }
        }
        tree
    }

    fn warnings(&self, target: &Target, value: &Value) -> Vec<String> {
        let layers = &self.layers;
        let stale = [
            &layers.yaml.error,
            &layers.dotenv.error,
            &layers.managed_yaml.error,
            &layers.managed_dotenv.error,
        ];
        let mut warnings: Vec<_> = stale
            .into_iter()
            .flatten()
            .map(|error| format!("{error}; the last good version is in force"))
            .collect();
        let places: Vec<_> = target
            .candidates(self)
            .into_iter()
            .map(|found| found.place)
            .filter(Option::is_some)
            .collect();
        let json = value.to_string();
        let left_in: HashSet<_> = references(&json).map(|found| found.written).collect();
        let about_it = self.findings.iter().filter(|finding| match &finding.kind {
            FindingKind::UnfilledReference { written } => left_in.contains(written.as_str()),
            _ => finding.severity > Severity::Note && places.contains(&finding.place),
        });
        warnings.extend(about_it.map(ToString::to_string));
        warnings.extend(target.disagreements(self));
        if let Target::Key(steps) = target
            && target.spec(self).is_none()
        {
            let section = path::display(steps);
            let inside = keys::all().filter(|spec| {
                path::is_within(spec.path, &section) && self.setting(spec).is_some()
            });
            warnings.extend(
                inside.flat_map(|spec| Target::Key(path::declared(spec.path)).disagreements(self)),
            );
        }
        warnings
    }

    /// A warning if `self`, the service's own view, gives `key` another value than a caller sees.
    pub fn differs_from(&self, caller: &Snapshot, key: &str) -> Option<String> {
        self.layers.service.as_ref()?;
        let target = self.target(key).ok()?;
        let own = self.in_force(&target).map(|(_, value)| value);
        (own != caller.in_force(&target).map(|(_, value)| value)).then(|| {
            let own = own.map_or("no value".to_owned(), |value| self.shown(key, &value));
            format!("This comes from your shell's environment, so it holds for `chat` and `exec`. The service's own runs get {own}")
        })
    }
}
