//! The shipped units and the package, under real systemd.

#![expect(clippy::unwrap_used, reason = "test helpers fail their test by panicking")]

mod package;
mod system_unit;
mod user_unit;
