//! The supervisor and confinement: the one place that starts a child.
