//! What other replicas are told after a change.

/// What a change did to a skill on this replica.
pub(super) enum Written {
    File(String),
    Trust,
    Deleted,
}
