//! The lines that confirm a change, written once the new snapshot is known.

use super::{Outcome, Statement, set};
use crate::target::Target;
use crate::{Snapshot, disk, dotenv, keys, path, scalar};

impl Target {
    pub fn confirm_set(&self, key: &str, force: bool, after: &Snapshot, outcome: &mut Outcome) {
        let file = outcome.file.display();
        let is_secret = match self {
            Self::Variable(name) => {
                outcome.statements.push(Statement::Set { key: key.to_owned(), value: None });
                after.var(name).is_some_and(|value| {
                    after.masked(std::slice::from_ref(name), &value.into()) != value
                })
            }
            Self::Key(steps) => {
                let value =
                    path::get(&after.layers.yaml.content.tree, steps).cloned().unwrap_or_default();
                let masked = after.masked(steps, &value);
                let key =
                    if keys::find(key).is_some() { path::display(steps) } else { key.to_owned() };
                let shown = Some(scalar::python_text(&masked));
                outcome.statements.push(Statement::Set { key: key.clone(), value: shown });
                outcome.statements.extend(set::notice(steps).filter(|_| !force));
                let unenforced = after.unenforced().into_iter();
                let here =
                    unenforced.filter(|(at, _)| at.starts_with(steps) || steps.starts_with(at));
                outcome.warnings.extend(here.map(|(_, finding)| finding.message));
                if dotenv::is_loader_name(&key) {
                    outcome.warnings.push(format!("{key} does not reach commands from config.yaml; only a hand edit of .env sets it"));
                } else if steps.len() == 1
                    && after
                        .variables
                        .stack(&key)
                        .any(|variable| variable.source == crate::Source::ConfigScalar)
                {
                    outcome.notes.push(format!("It is also the variable {key}"));
                }
                masked != value
            }
        };
        if let Some(mode) = disk::loose_mode(&outcome.file).filter(|_| is_secret) {
            outcome.warnings.push(format!("{file} holds a secret and has mode {mode:o}; `hermesctl doctor --fix` makes it private"));
        }
        let is_row = |row: &keys::Spec| self.spec(after).is_some_and(|spec| spec.path == row.path);
        if is_row(&keys::api::KEY.spec)
            && let Err(flaw) = after.api_key()
        {
            outcome.warnings.push(format!("{flaw}, so the API server will not start"));
        }
        if keys::terminal::GRANT_LISTS.iter().any(|list| is_row(&list.spec)) {
            outcome.warnings.extend(after.refused_grants().iter().map(ToString::to_string));
        }
        outcome.warnings.extend(self.disagreements(after));
    }

    pub fn confirm_unset(&self, key: &str, after: &Snapshot, outcome: &mut Outcome) {
        outcome.statements.push(Statement::Unset { key: key.to_owned() });
        if let Some(left) = self.candidates(after).first().filter(|_| !self.is_list_item()) {
            outcome.warnings.push(format!(
                "{} = {} still applies, from {}",
                left.name,
                after.shown(&left.name, &left.value),
                left.label
            ));
        }
    }

    fn is_list_item(&self) -> bool {
        matches!(self, Self::Key(steps) if steps.last().is_some_and(|step| step.parse::<usize>().is_ok()))
    }
}
