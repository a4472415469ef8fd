//! Tool names that every provider accepts.

use sha2::{Digest, Sha256};

const MAX_LENGTH: usize = 64;
const HASH_BYTES: usize = 4;

/// `mcp__SERVER__TOOL`, with anything but ASCII letters, digits and `_` turned into `_`.
pub(super) fn plain(server: &str, tool: &str) -> String {
    format!("mcp__{server}__{tool}").replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

/// The plain name, or, where that is too long or `shared` with another tool, one that ends in a
/// hash of the real names.
pub(super) fn unique(server: &str, tool: &str, shared: bool) -> String {
    let mut name = plain(server, tool);
    if shared || name.len() > MAX_LENGTH {
        let digest = Sha256::digest(format!("{server}\0{tool}"));
        name.truncate(MAX_LENGTH - 1 - 2 * HASH_BYTES);
        name = format!("{name}_{}", hex::encode(&digest[..HASH_BYTES]));
    }
    name
}
