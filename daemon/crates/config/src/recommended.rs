//! Settings that are off only because a release never changes a default.

use crate::Snapshot;
use crate::keys::{api, storage, workspace};

pub struct Recommendation {
    pub key: &'static str,
    /// As `config set` takes it.
    pub value: &'static str,
    /// What it gives, as a clause after "so".
    pub benefit: &'static str,
    is_on: fn(&Snapshot) -> bool,
}

static ALL: [Recommendation; 3] = [
    Recommendation {
        key: storage::ON_RESTART.path(),
        value: "resume",
        benefit: "runs go on after a restart",
        is_on: |snapshot| snapshot.get(&storage::ON_RESTART) == storage::OnRestart::Resume,
    },
    Recommendation {
        key: api::OPENAI_FIELDS.path(),
        value: "true",
        benefit: "OpenAI clients can bring their own tools, and run a response in the background",
        is_on: |snapshot| snapshot.get(&api::OPENAI_FIELDS),
    },
    Recommendation {
        key: workspace::CHECKPOINTS.path(),
        value: "true",
        benefit: "what a run did to files can be undone",
        is_on: |snapshot| snapshot.get(&workspace::CHECKPOINTS),
    },
];

/// Those that the profile does not have.
pub fn recommendations(snapshot: &Snapshot) -> impl Iterator<Item = &'static Recommendation> {
    ALL.iter().filter(|it| !(it.is_on)(snapshot))
}
