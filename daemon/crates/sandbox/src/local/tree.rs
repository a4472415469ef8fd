//! A local command's processes, and what the walls have to tell about them.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use hermes_process::Child;
use parking_lot::Mutex;

use super::limits::Limited;
use crate::Error;
use crate::backend::Tree;

pub(super) struct LocalTree {
    child: Child,
    limited: Option<Arc<Limited>>,
    notes: Arc<Mutex<Vec<String>>>,
}

impl LocalTree {
    pub fn new(child: Child, limited: Option<Limited>) -> Self {
        Self { child, limited: limited.map(Arc::new), notes: Arc::default() }
    }
}

#[async_trait]
impl Tree for LocalTree {
    async fn wait(&self) -> Result<i32, Error> {
        let status = self.child.wait().await;
        if let Some(limited) = self.limited.clone().filter(|_| !status.success()) {
            let notes = self.notes.clone();
            tokio::task::spawn_blocking(move || notes.lock().extend(limited.notes())).await?;
        }
        Ok(status.code().unwrap_or(128 + status.signal().unwrap_or_default()))
    }

    async fn emptied(&self) {
        self.child.wait_for_all().await;
    }

    async fn kill(&self) {
        self.child.kill().await;
    }

    fn notes(&self) -> Vec<String> {
        let note = |path: PathBuf| {
            format!(
                "{} was not saved: in the Hermes home a command can keep only granted files, \
                 `workspace`, and what terminal.confine_allow lists",
                path.display()
            )
        };
        let mut notes: Vec<_> = self.child.unsaved().into_iter().map(note).collect();
        notes.extend(self.notes.lock().iter().cloned());
        notes.dedup();
        notes
    }
}
