//! The shipped units and the package, under real systemd.

mod network;
mod package;
mod system_unit;
mod user_unit;
