//! Grants, and the backends that run commands.
