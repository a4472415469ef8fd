//! The secrets that a snapshot holds.

use std::collections::HashSet;

use hermes_secret::{Masker, Weakness};

use crate::Place;

#[derive(Clone, Default)]
pub(super) struct Secrets {
    pub masker: Masker,
    pub weak: Vec<WeakSecret>,
    pub infrastructure_names: HashSet<String>,
    pub infrastructure_values: Masker,
}

/// A value with a secret's name that is ordinary text.
#[derive(Clone)]
pub(super) struct WeakSecret {
    /// A variable's name, or a setting's dotted path.
    pub name: String,
    pub place: Option<Place>,
    pub weakness: Weakness,
    pub is_granted: bool,
}
