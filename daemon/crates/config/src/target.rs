//! What a name on the command line stands for, and what each layer says about it.

use crate::keys::{self, Spec};
use crate::path::{self, Steps};
use crate::snapshot::{Candidate, Origin, is_exported};
use crate::{Snapshot, Source};

pub(crate) enum Target {
    Key(Steps),
    Variable(String),
}

impl Target {
    /// The row that it sets.
    pub fn spec(&self, snapshot: &Snapshot) -> Option<&'static Spec> {
        match self {
            Self::Key(steps) => {
                // Bare `model` is a setting only as a scalar.
                let name = path::display(steps);
                let is_section =
                    keys::shorthand(&name).is_some() && snapshot.tree[&name].is_object();
                keys::find(&name).filter(|_| !is_section)
            }
            Self::Variable(name) => keys::for_variable(name),
        }
    }

    /// Each layer's value, strongest first. Blank ones are left out.
    pub fn candidates(&self, snapshot: &Snapshot) -> Vec<Candidate> {
        if let Some(spec) = self.spec(snapshot) {
            return snapshot
                .candidates(spec)
                .into_iter()
                .filter(|found| !found.is_blank(spec))
                .collect();
        }
        let stack = |name: &str| snapshot.variables.stack(name).map(Candidate::from).collect();
        match self {
            Self::Variable(name) => stack(name),
            Self::Key(steps) => match steps.as_slice() {
                [name]
                    if is_exported(name) && crate::scalar::text(&snapshot.tree[name]).is_some() =>
                {
                    stack(name)
                }
                _ => snapshot.yaml_candidates(steps).collect(),
            },
        }
    }

    /// A line for each layer whose value loses to another.
    pub fn disagreements(&self, snapshot: &Snapshot) -> Vec<String> {
        let spec = self.spec(snapshot);
        let read = |found: &Candidate| {
            spec.map_or(Some(found.value.clone()), |spec| spec.accept(&found.value))
        };
        let mut usable =
            self.candidates(snapshot).into_iter().skip_while(|found| read(found).is_none());
        let Some(winner) = usable.next() else { return Vec::new() };
        // Maps from the two YAML files are merged, so neither loses.
        let merged =
            |loser: &Candidate| winner.origin == Origin::ManagedYaml && loser.value.is_object();
        let is_copy = |loser: &Candidate| loser.origin == Origin::Variable(Source::Mirror);
        usable
            .filter(|loser| read(loser) != read(&winner) && !merged(loser) && !is_copy(loser))
            .filter(|loser| loser.value != "")
            .map(|loser| format!("{}: {}", loser.label, snapshot.describe_loss(&loser, &winner)))
            .collect()
    }
}
