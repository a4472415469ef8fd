//! The zip archive that holds a Word or Excel file.

use std::io::{self, Cursor, Read};

use zip::ZipArchive;

use super::error::{DocumentError, MAX_UNPACKED_BYTES, Result, damaged};

pub(super) const SIGNATURE: &[u8] = b"PK\x03\x04";
/// Office's older container, in which it also wraps a file that has a password.
const COMPOUND_FILE: &[u8] = b"\xD0\xCF\x11\xE0";

pub(super) type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

/// Unpacks the XML once to measure it, since the sizes that an archive states may be false.
pub(super) fn open(bytes: &[u8]) -> Result<Archive<'_>> {
    if bytes.starts_with(COMPOUND_FILE) {
        return Err(DocumentError::NotZipped);
    }
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    let mut room = MAX_UNPACKED_BYTES as u64;
    for name in names(&archive).iter().filter(|name| !name.contains("/media/")) {
        let part = archive.by_name(name).map_err(damaged)?;
        let size = io::copy(&mut part.take(room + 1), &mut io::sink()).map_err(damaged)?;
        room = room.checked_sub(size).ok_or(DocumentError::UnpacksTooLarge)?;
    }
    Ok(archive)
}

/// Sorted.
pub(super) fn names(archive: &Archive<'_>) -> Vec<String> {
    let mut names: Vec<_> = archive.file_names().flatten().map(String::from).collect();
    names.sort_unstable();
    names
}
