//! Whether the daemon is a service.

/// How the daemon was started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Service,
    /// By hermesctl, for as long as it is needed. No job fires by itself.
    OnDemand,
}
