//! The daemon from another machine: TLS, logins, `hermesctl --server` and the split runtime.

mod commands;
mod here;
mod keys;
mod logins;
mod tls;

use hermes_test_support::{API_KEY, Home, Ran};

use crate::http::server::Server;

/// A user with no daemon, whose hermesctl is pointed at `url`.
fn laptop_at(url: &str, key: &str) -> Home {
    Home::new().env("HERMESD_SERVER", url).env("HERMESD_API_KEY", key)
}

fn laptop(server: &Server) -> Home {
    laptop_at(&server.api.url(), API_KEY)
}

fn ask(laptop: &Home, flags: &[&str], prompt: &str) -> Ran {
    laptop.ctl(["chat", "-Q", "-q", prompt].iter().chain(flags))
}

#[track_caller]
fn assert_says(ran: Ran, code: i32, text: &str) {
    let ran = ran.exits(code);
    assert!(ran.stderr.contains(text), "expected {text:?} in {ran:#?}");
}

/// A prompt for a command that is flagged, and harmless if it runs: it makes an empty file.
const FLAGGED: &str = "$ dd if=/dev/null of=marker";
