//! `config set`.

use serde_json::{Value, json};

use super::known::{self, Reader};
use super::{Draft, SetOptions, Statement, coerce, managed, route, tree};
use crate::keys::{self, Kind};
use crate::layers::File;
use crate::path::{self, Steps};
use crate::snapshot::is_exported;
use crate::target::Target;
use crate::{Error, Result, dotenv, mirror, scalar};

const LISTED_KEYS: usize = 8;

impl Draft {
    pub fn set(&mut self, key: &str, text: &str, options: SetOptions) -> Result<Target> {
        managed::require_readable(&self.before)?;
        let routed = route::variable(&self.before, key, Some(text));
        match routed.or_else(|| options.env.then(|| key.to_owned())) {
            Some(name) if options.append => Err(Error::Invalid(format!(
                "{name} is a variable, and only a list can be appended to."
            ))),
            Some(name) => self.set_variable(&name, text).map(|()| Target::Variable(name)),
            None => self.set_key(key, text, options).map(Target::Key),
        }
    }

    pub fn set_variable(&mut self, name: &str, value: &str) -> Result<()> {
        managed::require_readable(&self.before)?;
        if !dotenv::is_name(name) {
            let name = name.escape_debug();
            return Err(Error::Invalid(format!(
                "'{name}' is not a variable name: use letters, digits and underscores, and no leading digit."
            )));
        }
        self.outcome.file = self.layers().dotenv.path.clone();
        if dotenv::is_loader_name(name) {
            let file = self.outcome.file.display();
            return Err(Error::Refused(format!(
                "Cannot set {name}: it chooses what code programs load or run. If you mean it, edit {file} by hand."
            )));
        }
        managed::check_variable(&self.before, "set", name)?;
        if let Some(key) = self.twin_in_yaml(name) {
            return Err(Error::Refused(format!(
                "Cannot set {name}: it mirrors {key}, which is set in config.yaml and wins. Use `hermesctl config set {key} VALUE`."
            )));
        }
        if let Some(spec) = keys::for_variable(name).filter(|_| !value.is_empty()) {
            coerce::check(spec, name, &value.into())?;
        }
        self.set_line(name, value)?;
        self.mirrored.release(name);
        self.rotate(name, Some(value))?;
        if let Some(difference) = dotenv::write::python_difference(name, value) {
            self.outcome
                .warnings
                .push(format!("Python Hermes would read {name} differently: {difference}"));
        }
        Ok(())
    }

    /// The key in config.yaml that the `TERMINAL_*` variable `name` stands for, if it is set.
    fn twin_in_yaml(&self, name: &str) -> Option<String> {
        let declared = keys::for_variable(name).filter(|spec| spec.has_twin());
        let mirrored = mirror::twins().filter(|twin| twin.variable == name).map(|twin| twin.key());
        declared.into_iter().flat_map(keys::Spec::spellings).chain(mirrored).find(|key| {
            path::get(&self.tree, &path::declared(key)).is_some_and(|value| !value.is_null())
        })
    }

    /// Updates or removes the copies of a variable that config.yaml holds.
    pub(super) fn rotate(&mut self, name: &str, new: Option<&str>) -> Result<()> {
        if self.require_sound(File::Yaml).is_err() {
            return Ok(());
        }
        let file = self.layers().yaml.path.display().to_string();
        if self.tree.get(name).and_then(scalar::text).is_some() && is_exported(name) {
            tree::take(&mut self.tree, &[name.to_owned()]);
            self.outcome.notes.push(format!("Removed {name} from {file}"));
        }
        let old = self.layers().dotenv.content.last(name).map(dotenv::Entry::template);
        let Some(old) = old.filter(|old| {
            !old.is_empty() && Some(old.as_str()) != new && hermes_secret::is_secret_name(name)
        }) else {
            return Ok(());
        };
        for steps in key_fields(&self.tree) {
            if path::get(&self.tree, &steps).is_some_and(|held| *held == old) {
                match new {
                    Some(new) => tree::put(&mut self.tree, &steps, new.into())?,
                    None => drop(tree::take(&mut self.tree, &steps)),
                }
                let (verb, key) =
                    (if new.is_some() { "Updated" } else { "Removed" }, path::display(&steps));
                self.outcome
                    .notes
                    .push(format!("{verb} {key} in {file}, which held the old value"));
            }
        }
        Ok(())
    }

    fn set_key(&mut self, key: &str, text: &str, options: SetOptions) -> Result<Steps> {
        self.require_sound(File::Yaml)?;
        self.outcome.file = self.layers().yaml.path.clone();
        let mut steps = path::resolve(&self.tree, &path::parse(key)?);
        if steps == ["api_base"] || steps == ["model", "api_base"] {
            self.outcome.notes.push(format!("{key} is stored as model.base_url"));
            steps = path::declared("model.base_url");
        }
        let value = match options.append {
            true => self.appended(&steps, text)?,
            false => coerce::coerce(&steps, text, &mut self.outcome.warnings),
        };
        let name = path::display(&steps);
        if let Some(key) = keys::shorthand(&name).filter(|_| !value.is_object() && !options.force)
            && let Some(section) = self.tree[&name].as_object()
        {
            let redirected = Statement::Redirected { siblings: section.len() };
            self.outcome.statements.extend((name == "model").then_some(redirected));
            steps.push(key.to_owned());
        }
        managed::check_key(&self.before, "set", &steps)?;
        self.guard_section(&steps, &value, options.force)?;
        self.guard_way(&steps, key)?;
        tree::put(&mut self.tree, &steps, value)?;
        coerce::validate(&self.tree, &steps)?;
        coerce::check_fields(&self.tree, &steps)?;
        self.touched = steps.clone();
        Ok(steps)
    }

    fn appended(&mut self, steps: &[String], text: &str) -> Result<Value> {
        let key = path::display(steps);
        let spec = keys::find(&key);
        let held = path::get(&self.tree, steps).filter(|held| !held.is_null());
        // A list that only its variable sets would otherwise be lost under the new key.
        let held = held.or_else(|| spec.and_then(|spec| self.before.setting(spec)));
        let mut items = match held
            .map(|held| spec.and_then(|spec| spec.accept(held)).unwrap_or_else(|| held.clone()))
        {
            None => Vec::new(),
            Some(Value::Array(items)) => items,
            Some(_) => {
                return Err(Error::Invalid(format!("Cannot append to '{key}': it is not a list.")));
            }
        };
        let item =
            coerce::coerce(&[steps, &["0".to_owned()]].concat(), text, &mut self.outcome.warnings);
        if !items.contains(&item) {
            items.push(item);
        }
        Ok(items.into())
    }

    fn guard_section(&mut self, steps: &[String], value: &Value, force: bool) -> Result<()> {
        let key = path::display(steps);
        let held = path::get(&self.tree, steps)
            .and_then(Value::as_object)
            .into_iter()
            .flat_map(|entries| entries.keys());
        let held: Vec<_> = held.map(String::as_str).collect();
        if value.is_object() || held.is_empty() && (!keys::is_section(&key) || value.is_null()) {
            return Ok(());
        }
        if !force {
            let more = if held.len() > LISTED_KEYS { ", ..." } else { "" };
            let holds = if held.is_empty() {
                String::new()
            } else {
                format!(" that holds {}{more}", held[..held.len().min(LISTED_KEYS)].join(", "))
            };
            return Err(Error::Refused(format!(
                "Cannot set '{key}' to a scalar: it is a section{holds}. Set one of its keys ({key}.NAME), or pass --force to replace it."
            )));
        }
        if !held.is_empty() {
            let dropped = format!("Replaced the section '{key}', dropping {} key(s)", held.len());
            self.outcome.warnings.push(dropped);
        }
        Ok(())
    }

    /// Looks at the place where `steps` leaves what the file holds.
    fn guard_way(&mut self, steps: &[String], typed: &str) -> Result<()> {
        let exists = |&depth: &usize| path::get(&self.tree, &steps[..depth]).is_some();
        let depth = (0..=steps.len()).take_while(exists).last().unwrap_or(0);
        let (Some(node), Some(step)) = (path::get(&self.tree, &steps[..depth]), steps.get(depth))
        else {
            return Ok(());
        };
        let parent = path::display(&steps[..depth]);
        let stem = format!("{step}.{}", steps.get(depth + 1).map_or("", String::as_str));
        let mut siblings = node.as_object().into_iter().flat_map(|entries| entries.keys());
        if let Some(dotted) = siblings.find(|name| {
            depth + 1 < steps.len() && name.split_once('.').is_some_and(|(head, _)| head == step)
        }) {
            let escaped = stem.replace('.', "\\.");
            return Err(Error::Invalid(format!(
                "Cannot set '{typed}': it would make a section '{step}' beside the key '{dotted}'. Write a dot that is part of a name as in '{escaped}'."
            )));
        }
        for at in depth..steps.len() {
            let list = path::display(&steps[..at]);
            let declared =
                keys::find(&list).map(|spec| spec.kind).or_else(|| keys::python::kind(&list));
            let is_list = matches!(declared, Some(Kind::List | Kind::TextList))
                || typed.contains(&format!("[{}]", steps[at]));
            let is_index = is_list
                || at > 0
                    && steps[at].len() <= 2
                    && steps[at].parse::<i8>().is_ok()
                    && !(at == depth && node.is_object());
            if is_index && !(at == depth && node.is_array()) {
                return Err(Error::Invalid(format!(
                    "Cannot set '{typed}': config.yaml has no list at '{list}'. Set the whole list, or use `config set --append {list} VALUE`. If the number is part of a name, write its dot as '\\.'."
                )));
            }
        }
        if scalar::text(node).is_some_and(|text| !text.is_empty()) {
            if let Some(key) = keys::shorthand(&parent) {
                self.tree[&parent] = json!({ key: node });
            } else {
                self.outcome
                    .warnings
                    .push(format!("'{parent}' held a single value, which this replaces"));
            }
        }
        Ok(())
    }
}

/// Where config.yaml may hold a provider's key.
fn key_fields(tree: &Value) -> Vec<Steps> {
    let mut holders = vec![vec!["model".to_owned()]];
    for section in ["auxiliary", "providers", "custom_providers"] {
        let names: Vec<String> = match &tree[section] {
            Value::Object(entries) => entries.keys().cloned().collect(),
            Value::Array(items) => (0..items.len()).map(|index| index.to_string()).collect(),
            _ => Vec::new(),
        };
        holders.extend(names.into_iter().map(|name| vec![section.to_owned(), name]));
    }
    holders
        .iter()
        .flat_map(|holder| {
            ["api_key", "api"].map(|field| [holder.as_slice(), &[field.to_owned()]].concat())
        })
        .collect()
}

/// The notice about a key that hermesd does not read.
pub(super) fn notice(steps: &[String]) -> Option<Statement> {
    let key = path::display(steps);
    match known::reader(steps) {
        Reader::Hermesd => None,
        Reader::PythonOnly => Some(Statement::PythonOnlyKey { key }),
        Reader::Nobody => Some(Statement::UnknownKey { key, suggestion: known::suggestion(steps) }),
    }
}
