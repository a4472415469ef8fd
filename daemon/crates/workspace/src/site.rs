//! Where a run works.

use std::sync::Arc;

use hermes_config::Snapshot;
use hermes_sandbox::files::Files;
use hermes_sandbox::{Context, Session};
use hermes_secret::Masker;
use hermes_tools::PathRules;
use hermes_tools::skills::Skills;

use crate::{Error, Result};

pub struct Site {
    pub sandbox: Arc<Session>,
    pub context: Context,
    pub skills: Skills,
}

impl Site {
    /// The session's directory, with every link followed.
    pub async fn directory(&self) -> Result<String> {
        let path = self.files().open(".", 0, &[]).await?.path;
        utf8(path.as_os_str().as_encoded_bytes())
    }

    pub fn file_system(&self) -> String {
        self.sandbox.file_system(&self.settings())
    }

    pub(crate) fn require(&self, file_system: &str) -> Result<()> {
        match self.file_system() == file_system {
            true => Ok(()),
            false => Err(Error::Elsewhere(file_system.to_owned())),
        }
    }

    pub(crate) fn settings(&self) -> Arc<Snapshot> {
        self.context.live.now()
    }

    pub(crate) fn files(&self) -> Files<'_> {
        Files::new(&self.sandbox, &self.context)
    }

    pub(crate) async fn rules(&self) -> Result<PathRules> {
        Ok(PathRules::load(self.settings(), &self.skills).await?)
    }

    pub(crate) async fn masker(&self) -> Masker {
        self.sandbox.current_masker(&self.context).await
    }
}

/// For the path of a workspace, which is stored as text.
pub(crate) fn utf8(path: &[u8]) -> Result<String> {
    String::from_utf8(path.to_vec()).map_err(|_| {
        Error::Failed(format!("the name of {} is not UTF-8; rename it", path.escape_ascii()))
    })
}
