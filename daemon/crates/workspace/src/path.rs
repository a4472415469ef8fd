//! A path that cannot spell its way out of a workspace.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const MAX_BYTES: usize = 4095;
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

/// Names between slashes, none of them `.`, `..` or `.git`. They need not be UTF-8. A directory
/// sorts before what it holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct InnerPath(Vec<u8>);

impl InnerPath {
    /// Drops the `.` and empty names in `bytes`.
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let names: Vec<&[u8]> =
            bytes.split(|byte| *byte == b'/').filter(|name| !matches!(*name, b"" | b".")).collect();
        let is_bad = |name: &&[u8]| *name == b".." || name.eq_ignore_ascii_case(b".git");
        let is_good = !names.is_empty()
            && !names.iter().any(is_bad)
            && !bytes.starts_with(b"/")
            && !bytes.contains(&0)
            && bytes.len() <= MAX_BYTES;
        is_good.then(|| Self(names.join(&b'/')))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }

    /// The directories that hold it, nearest first.
    pub fn parents(&self) -> impl Iterator<Item = Self> {
        (0..self.0.len()).rev().filter(|at| self.0[*at] == b'/').map(|at| Self(self.0[..at].into()))
    }
}

/// Bytes that are not UTF-8 are shown as `\xNN`.
impl fmt::Display for InnerPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .utf8_chunks()
            .try_for_each(|chunk| write!(f, "{}{}", chunk.valid(), chunk.invalid().escape_ascii()))
    }
}

impl Serialize for InnerPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&percent_encode(&self.0, ESCAPED))
    }
}

impl<'de> Deserialize<'de> for InnerPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes: Vec<u8> = percent_decode_str(&String::deserialize(deserializer)?).collect();
        Self::new(&bytes).ok_or_else(|| D::Error::custom("a path leaves its workspace"))
    }
}
