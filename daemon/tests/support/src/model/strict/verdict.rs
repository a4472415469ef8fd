//! Whether a request is accepted.

/// The message of a 400.
pub(super) type Verdict = Result<(), String>;

pub(super) fn refuse_if(condition: bool, message: impl Into<String>) -> Verdict {
    if condition { Err(message.into()) } else { Ok(()) }
}
