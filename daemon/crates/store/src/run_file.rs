//! What a run leaves of its workspace. A file is stored in pieces, so that none is held whole.

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RunFile {
    /// By its path in the workspace.
    Artifact(String),
    Diff,
    /// The list of what the run changed.
    Changes,
    /// What a changed file held before, by its hash.
    Content(String),
}

impl RunFile {
    /// Unique within a run.
    pub fn key(&self) -> String {
        match self {
            Self::Artifact(path) => format!("artifact/{path}"),
            Self::Diff => "diff".to_owned(),
            Self::Changes => "changes".to_owned(),
            Self::Content(hash) => format!("content/{hash}"),
        }
    }
}

#[derive(Debug, Clone)]
pub struct FilePiece {
    pub file: RunFile,
    /// From 0.
    pub number: u32,
    pub bytes: Vec<u8>,
}

impl FilePiece {
    /// The size of every piece but a file's last, which is smaller and may be empty.
    pub const BYTES: usize = 1 << 20;
}
