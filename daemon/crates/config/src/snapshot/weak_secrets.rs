//! What `doctor` says about secrets that are not masked, or whose masking hides ordinary text.

use hermes_secret::{MIN_MASKED_CHARS, is_secret_name};

use super::Snapshot;
use super::found_secrets::WeakSecret;
use crate::Finding;

impl Snapshot {
    /// Granted secrets that a command could print for the model to read.
    pub(crate) fn short_secrets(&self) -> impl Iterator<Item = Finding> {
        let is_short = |value: &str| (1..MIN_MASKED_CHARS).contains(&value.len());
        let short = self.vars().filter(move |it| is_secret_name(&it.name) && is_short(&it.value));
        short.filter(|it| self.is_granted(&it.name)).map(|it| {
            let message = format!(
                "{} is granted, and too short to be masked; give it {MIN_MASKED_CHARS} characters \
                 or more",
                it.name
            );
            Finding::note(message).at(it.place.clone())
        })
    }

    pub(crate) fn weak_secrets(&self) -> impl Iterator<Item = Finding> {
        self.secrets().weak.iter().map(|WeakSecret { name, place, weakness, is_granted }| {
            let effect = if *is_granted {
                "and it is granted, so that text is masked wherever it appears; give it a random \
                 value, or take it out of terminal.env_passthrough"
            } else {
                "so it is not masked; if it is a real secret, give it a random value"
            };
            Finding::note(format!("{name} {weakness}, {effect}")).at(place.clone())
        })
    }
}
