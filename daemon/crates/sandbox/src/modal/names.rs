//! The backend's name and its directory.

pub(super) const NAME: &str = "modal";

/// Below the profile's home.
pub(super) const DIRECTORY: &str = "sandboxes/modal";
