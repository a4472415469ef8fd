//! The helper's arguments, and the fields and errors of its reply.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::str::FromStr;

pub(super) fn bad_request() -> io::Error {
    io::Error::other("this option is for hermesd's own use")
}

pub(super) fn parse<T: FromStr>(argument: &OsStr) -> io::Result<T> {
    argument.to_str().and_then(|text| text.parse().ok()).ok_or_else(bad_request)
}

pub(super) fn field(out: &mut impl Write, value: impl AsRef<OsStr>) -> io::Result<()> {
    out.write_all(value.as_ref().as_bytes())?;
    out.write_all(&[0])
}

/// Names the path in an error.
pub(super) fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
