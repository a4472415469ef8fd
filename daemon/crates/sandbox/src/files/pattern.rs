//! The regular expression of a search.

use grep_regex::{RegexMatcher, RegexMatcherBuilder};

use super::FileError;

pub(super) fn matcher(pattern: &str) -> Result<RegexMatcher, FileError> {
    RegexMatcherBuilder::new()
        .multi_line(true)
        .crlf(true)
        .line_terminator(Some(b'\n'))
        .build(pattern)
        .map_err(|error| FileError::Pattern(error.to_string()))
}
