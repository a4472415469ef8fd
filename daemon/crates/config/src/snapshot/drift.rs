//! Where the user's two files disagree.

use super::{Candidate, Origin, Snapshot, Source};
use crate::keys::{self, Spec};
use crate::{Finding, mirror, scalar};

fn find(snapshot: &Snapshot) -> Vec<Finding> {
    let declared = keys::all().filter(|spec| spec.variable.is_some()).filter_map(|spec| {
        let candidates =
            snapshot.candidates(spec).into_iter().filter(|found| !found.is_blank(spec));
        conflict(snapshot, candidates.collect(), Some(spec))
    });
    let scalars =
        snapshot.variables.all().filter(|variable| variable.source == Source::ConfigScalar);
    let scalars = scalars.filter_map(|variable| {
        conflict(
            snapshot,
            snapshot.variables.stack(&variable.name).map(Candidate::from).collect(),
            None,
        )
    });
    declared
        .chain(scalars)
        .chain(mirror::twins().filter_map(|twin| stale_copy(snapshot, &twin)))
        .collect()
}

/// `candidates` are strongest first.
fn conflict(
    snapshot: &Snapshot,
    mut candidates: Vec<Candidate>,
    spec: Option<&Spec>,
) -> Option<Finding> {
    candidates.retain(|found| !snapshot.is_managed(found));
    let in_yaml =
        if spec.is_some() { Origin::Yaml } else { Origin::Variable(Source::ConfigScalar) };
    let yaml = candidates.iter().position(|found| found.origin == in_yaml)?;
    let dotenv =
        candidates.iter().position(|found| found.origin == Origin::Variable(Source::DotEnv))?;
    let (winner, loser) = (&candidates[yaml.min(dotenv)], &candidates[yaml.max(dotenv)]);
    let read = |found: &Candidate| {
        spec.and_then(|spec| spec.accept(&found.value)).unwrap_or(found.value.clone())
    };
    (read(winner) != read(loser))
        .then(|| Finding::warning(snapshot.describe_loss(loser, winner)).at(loser.place.clone()))
}

/// A line for Python Hermes that no longer says what its key does.
fn stale_copy(snapshot: &Snapshot, twin: &mirror::Twin) -> Option<Finding> {
    let layers = &snapshot.layers;
    let entry = layers.dotenv.content.last(&twin.variable)?;
    let value = twin.value(&layers.yaml.content.tree).map(scalar::variable_text);
    let unread = value.is_some() && keys::for_variable(&twin.variable).is_none();
    if !(layers.mirrored.owns(entry) || unread) || value == Some(entry.template()) {
        return None;
    }
    let change = if value.is_some() { "has another value in" } else { "is gone from" };
    let message =
        format!("{} is out of date and ignored: {} {change} config.yaml", entry.name, twin.key());
    Some(Finding::warning(message).at(layers.dotenv.place(entry.line)))
}

impl Snapshot {
    /// `A = 1 loses to a.b = 2 in FILE:LINE`.
    pub(crate) fn describe_loss(&self, loser: &Candidate, winner: &Candidate) -> String {
        let show = |found: &Candidate| {
            format!("{} = {}", found.name, self.shown(&found.name, &found.value))
        };
        format!("{} loses to {} in {}", show(loser), show(winner), winner.label)
    }
}

impl Snapshot {
    /// Each place where config.yaml and `.env` disagree.
    pub fn drift(&self) -> &[Finding] {
        self.drift.get_or_init(|| find(self))
    }
}
