//! Keeps one small input for each place that panics, so that a run goes on past its first finding.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::{fs, panic};

/// How many shorter inputs are tried for one finding.
const MAX_ATTEMPTS: usize = 2000;

#[derive(Clone)]
struct Failure {
    place: String,
    message: String,
}

thread_local! {
    static LAST: RefCell<Option<Failure>> = const { RefCell::new(None) };
}

pub(super) struct Findings {
    pub directory: PathBuf,
    check: fn(&[u8]),
}

impl Findings {
    pub fn new(directory: PathBuf, check: fn(&[u8])) -> Self {
        panic::set_hook(Box::new(|panic| {
            let place = panic.location().map(ToString::to_string).unwrap_or_default();
            LAST.set(Some(Failure { place, message: panic.to_string() }));
        }));
        Self { directory, check }
    }

    /// Whether the invariants hold for `input`.
    pub fn check(&self, input: &[u8]) -> bool {
        let Some(failure) = self.failure(input) else { return true };
        let file = self.directory.join(failure.place.replace('/', "-"));
        if !file.exists() {
            let (input, Failure { message, .. }) = self.shrink(input.to_vec(), failure);
            write(&file, format!("b\"{}\"\n{message}\n", input.escape_ascii()));
        }
        false
    }

    fn failure(&self, input: &[u8]) -> Option<Failure> {
        panic::catch_unwind(|| (self.check)(input)).err().and_then(|_| LAST.take())
    }

    fn shrink(&self, mut input: Vec<u8>, mut failure: Failure) -> (Vec<u8>, Failure) {
        let (mut at, mut length) = (0, input.len() / 2);
        for _ in 0..MAX_ATTEMPTS {
            if length == 0 {
                break;
            } else if at + length > input.len() {
                (at, length) = (0, length / 2);
                continue;
            }
            let shorter = [&input[..at], &input[at + length..]].concat();
            match self.failure(&shorter).filter(|again| again.place == failure.place) {
                Some(again) => (input, failure) = (shorter, again),
                None => at += length,
            }
        }
        (input, failure)
    }
}

pub(super) fn write(path: &Path, content: impl AsRef<[u8]>) {
    fs::write(path, content).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
}
