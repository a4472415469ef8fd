//! The error for a file wall that cannot be raised.

use crate::{Error, Wall};

pub(super) fn refused(reason: String) -> Error {
    Error::WallRefused { wall: Wall::Files, reason }
}
