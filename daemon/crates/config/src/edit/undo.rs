//! `config undo`.

use super::{Draft, Statement, managed, tree};
use crate::changes::Change;
use crate::history::{self, History};
use crate::{Error, Result, path};

impl Draft {
    /// Takes back the entry `id`, or else the newest that still stands.
    pub fn undo(&mut self, history: &History, id: Option<u64>) -> Result<()> {
        managed::require_readable(&self.before)?;
        let entry = match id {
            Some(id) => history.entries.iter().find(|entry| entry.id == id),
            None => history.undoable(),
        };
        let entry = entry.ok_or_else(|| {
            Error::Refused(
                "There is no such change to undo; `hermesctl config history` lists them."
                    .to_owned(),
            )
        })?;
        let now = history::view(&self.before);
        self.outcome.statements.push(Statement::Undid { id: entry.id });
        for (change, shown) in entry.changes.iter().zip(entry.revision().changes) {
            let refuse = |why| {
                Error::Refused(format!(
                    "Cannot undo change {}: {} {why}. Set it with `hermesctl config set`, or name another change from `hermesctl config history`.",
                    entry.id, shown.key
                ))
            };
            if !history::same(path::get(&now, &change.at), change.after.first()) {
                return Err(refuse("has changed since"));
            } else if change.before.iter().any(history::is_hidden) {
                return Err(refuse(
                    "held a secret or a very long list, and the history keeps neither",
                ));
            } else if change.in_dotenv()
                && shown.before.as_ref().is_some_and(|text| text.contains("${"))
            {
                return Err(refuse("held a reference to another variable"));
            }
            self.revert(change)?;
            let (key, value, file) = (shown.key, shown.before, shown.file);
            self.outcome.statements.push(Statement::Restored { key, value, file });
        }
        self.undoes = Some(entry.id);
        Ok(())
    }

    fn revert(&mut self, change: &Change) -> Result<()> {
        let (steps, old) = (change.steps(), change.before.first());
        if let [name] = steps
            && change.in_dotenv()
        {
            managed::check_variable(&self.before, "set", name)?;
            return match old.and_then(|old| old.as_str()) {
                Some(old) => self.set_line(name, old),
                None => self.remove_lines(|entry| entry.name == *name).map(drop),
            };
        }
        managed::check_key(&self.before, "set", steps)?;
        match old {
            Some(old) => tree::put(&mut self.tree, steps, old.clone())?,
            None => drop(tree::take(&mut self.tree, steps)),
        }
        Ok(())
    }
}
