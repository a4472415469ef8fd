//! Waiting on conditions.

use std::time::{Duration, Instant};

/// Generous, because tests share the machine with builds.
const PATIENCE: Duration = Duration::from_secs(90);

/// Polls until `check` gives a value. Running out of patience fails the test.
#[track_caller]
pub fn wait_for<T>(what: &str, check: impl FnMut() -> Option<T>) -> T {
    let Some(value) = poll(check) else { panic!("timed out waiting for {what}") };
    value
}

#[track_caller]
pub fn wait_until(what: &str, mut check: impl FnMut() -> bool) {
    wait_for(what, || check().then_some(()));
}

pub(crate) fn poll<T>(mut check: impl FnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    loop {
        let value = check();
        if value.is_some() || started.elapsed() > PATIENCE {
            return value;
        }
        std::thread::sleep(
            (started.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(100)),
        );
    }
}
