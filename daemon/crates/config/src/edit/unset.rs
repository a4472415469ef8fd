//! `config unset`.

use super::{Draft, managed, route, tree};
use crate::layers::File;
use crate::target::Target;
use crate::{Error, Result, keys, mirror, path};

impl Draft {
    pub fn unset(&mut self, key: &str) -> Result<Target> {
        managed::require_readable(&self.before)?;
        match route::variable(&self.before, key, None) {
            Some(name) => self.unset_variable(key, &name).map(|()| Target::Variable(name)),
            None => self.unset_key(key),
        }
    }

    fn unset_variable(&mut self, key: &str, name: &str) -> Result<()> {
        managed::check_variable(&self.before, "remove", name)?;
        if let Some(twin) =
            mirror::twins().find(|twin| twin.variable == name && twin.value(&self.tree).is_some())
        {
            let key = twin.key();
            return Err(Error::Refused(format!(
                "Cannot remove {name}: it mirrors {key}, which is set in config.yaml. Use `hermesctl config unset {key}`, or `hermesctl doctor --fix` if the two disagree."
            )));
        }
        let had_line = self.remove_lines(|entry| entry.name == name)?;
        self.rotate(name, None)?;
        // Python Hermes may have put it in config.yaml, in the case that was typed.
        tree::take(&mut self.tree, &[key.to_owned()]);
        if !had_line && self.tree == *self.layers().yaml.content.tree {
            return Err(Error::NotSet(key.to_owned()));
        }
        self.outcome.file =
            self.layers().path(if had_line { File::DotEnv } else { File::Yaml }).to_owned();
        Ok(())
    }

    fn unset_key(&mut self, key: &str) -> Result<Target> {
        self.require_sound(File::Yaml)?;
        let steps = path::resolve(&self.tree, &path::parse(key)?);
        managed::check_key(&self.before, "unset", &steps)?;
        let mut removed = tree::take(&mut self.tree, &steps).is_some();
        // Another spelling of the key would take its place.
        let shown = path::display(&steps);
        for spelling in keys::find(&shown)
            .filter(|_| keys::shorthand(&shown).is_none())
            .into_iter()
            .flat_map(keys::Spec::spellings)
        {
            let other = path::declared(&spelling);
            if path::get(&self.tree, &other)
                .is_some_and(|held| !(held.is_object() && keys::shorthand(&spelling).is_some()))
            {
                removed |= tree::take(&mut self.tree, &other).is_some();
                self.outcome.notes.push(format!("Removed its other spelling, {spelling}"));
            }
        }
        self.outcome.file = self.layers().yaml.path.clone();
        self.touched = steps.clone();
        let lines = self.texts.dotenv.clone();
        for twin in mirror::twins().filter(|twin| path::is_within(&twin.key(), &shown)) {
            self.follow(&twin, None)?;
        }
        if !removed && lines == self.texts.dotenv {
            return Err(Error::NotSet(key.to_owned()));
        }
        Ok(Target::Key(steps))
    }
}
