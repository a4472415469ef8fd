//! One home's files, and the snapshots that come from them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::watch;

use crate::dotenv::DotEnv;
use crate::finding::Flaw;
use crate::layers::Layers;
use crate::yaml::Document;
use crate::{Environment, Live, Snapshot, text};

pub struct Profile {
    name: String,
    home: PathBuf,
    snapshots: watch::Sender<Arc<Snapshot>>,
}

impl Profile {
    pub(crate) fn load(layers: Layers) -> Self {
        let (name, home) = (layers.profile.clone(), layers.home.clone());
        Self { name, home, snapshots: watch::channel(Arc::new(Snapshot::new(1, read(layers)))).0 }
    }

    pub(crate) fn reload(&self) {
        let old = self.snapshot();
        self.snapshots
            .send_replace(Arc::new(Snapshot::new(old.version() + 1, read(old.layers.clone()))));
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshots.borrow().clone()
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Snapshot>> {
        self.snapshots.subscribe()
    }

    /// Follows the snapshots. A caller's environment takes the place of the inherited one.
    pub fn live(&self, caller_environment: Option<Environment>) -> Live {
        Live::new(self.subscribe(), caller_environment)
    }
}

fn read(mut layers: Layers) -> Layers {
    let text = |path: &Path| match std::fs::read(path) {
        Ok(bytes) => text::decode(&bytes).map(|(text, _)| text),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(String::new()),
        Err(error) => Err(Flaw::new(None, error.to_string())),
    };
    for file in [&mut layers.yaml, &mut layers.managed_yaml] {
        file.update(text(&file.path).and_then(|text| Document::parse(&text)));
    }
    for file in [&mut layers.dotenv, &mut layers.op_dotenv, &mut layers.managed_dotenv] {
        file.update(text(&file.path).map(|text| DotEnv::parse(&text)));
    }
    layers
}
