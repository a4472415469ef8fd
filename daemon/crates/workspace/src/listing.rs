//! What a directory held at one moment.

use std::collections::BTreeMap;

use hermes_core::Omission;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::path::InnerPath;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub nodes: BTreeMap<InnerPath, Node>,
    /// A directory here stands for all below it that `nodes` lacks.
    pub left_out: BTreeMap<InnerPath, Omission>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Node {
    pub kind: Kind,
    /// The permission bits.
    pub mode: u32,
    pub size: u64,
    /// Of a file's content or a link's target. A directory's is empty.
    pub hash: String,
    /// The user and the group.
    pub owner: (u64, u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    File,
    Link,
    Directory,
}

pub(crate) fn hash(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl Node {
    pub fn directory(mode: u32) -> Self {
        Self { kind: Kind::Directory, mode, size: 0, hash: String::new(), owner: (0, 0) }
    }

    pub fn has_content(&self) -> bool {
        self.kind != Kind::Directory
    }

    /// Owners and the modes of directories are restored with their files, but are no change alone.
    pub fn is_same(one: Option<&Self>, other: Option<&Self>) -> bool {
        match (one, other) {
            (Some(one), Some(other)) => {
                (one.kind, &one.hash) == (other.kind, &other.hash)
                    && (one.kind != Kind::File || one.mode == other.mode)
            }
            (one, other) => one.is_none() && other.is_none(),
        }
    }
}

impl Listing {
    /// Whether something may have been at `path` that the listing does not have.
    pub fn omits(&self, path: &InnerPath) -> bool {
        !self.nodes.contains_key(path)
            && (self.left_out.contains_key(path)
                || path.parents().any(|parent| self.left_out.contains_key(&parent)))
    }

    pub fn bytes(&self) -> u64 {
        self.nodes.values().map(|node| node.size).sum()
    }
}
