//! The config crate against real files.

#![expect(clippy::unwrap_used, reason = "a helper fails its test by panicking")]

mod doctor;
mod dotenv;
mod history;
mod home;
mod layers;
mod managed;
mod masking;
mod mirror;
mod pricing;
mod profiles;
mod properties;
mod reading;
mod reference;
mod routing;
mod sources;
mod watching;
mod writing;

hermes_process::helper_in_tests!();
