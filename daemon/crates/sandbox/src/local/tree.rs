//! A local command's processes, and what the walls have to tell about them.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hermes_process::Child;
use parking_lot::Mutex;

use super::limits::Limited;
use super::wall;
use crate::Error;
use crate::backend::Tree;

/// How often forbidden files are looked for while a command runs.
const LOOK_EVERY: Duration = Duration::from_millis(250);
const MOST_NOTES: usize = 10;

pub(super) struct LocalTree {
    child: Child,
    forbidden: Arc<[PathBuf]>,
    limited: Option<Arc<Limited>>,
    notes: Arc<Mutex<Vec<String>>>,
}

impl LocalTree {
    pub fn new(child: Child, forbidden: Vec<PathBuf>, limited: Option<Limited>) -> Self {
        let (forbidden, limited) = (forbidden.into(), limited.map(Arc::new));
        Self { child, forbidden, limited, notes: Arc::default() }
    }

    async fn set_aside_forbidden(&self) {
        if self.forbidden.is_empty() {
            return;
        }
        let (forbidden, notes) = (self.forbidden.clone(), self.notes.clone());
        let look = move || {
            // Held throughout, so that `wait` cannot return between a rename and its note.
            let mut notes = notes.lock();
            for path in forbidden.iter().filter(|path| wall::set_aside(path)) {
                let path = path.display();
                tracing::warn!("{path} appeared while a command ran, and was renamed");
                notes.push(format!("{path} was renamed: git's hooks and settings are read-only"));
            }
            notes.truncate(MOST_NOTES);
        };
        let _ = tokio::task::spawn_blocking(look).await;
    }
}

#[async_trait]
impl Tree for LocalTree {
    async fn wait(&self) -> Result<i32, Error> {
        let status = self.child.wait().await;
        self.set_aside_forbidden().await;
        if let Some(limited) = self.limited.clone().filter(|_| !status.success()) {
            let notes = self.notes.clone();
            tokio::task::spawn_blocking(move || notes.lock().extend(limited.notes())).await?;
        }
        Ok(status.code().unwrap_or(128 + status.signal().unwrap_or_default()))
    }

    async fn emptied(&self) {
        while !self.forbidden.is_empty()
            && tokio::time::timeout(LOOK_EVERY, self.child.wait_for_all()).await.is_err()
        {
            self.set_aside_forbidden().await;
        }
        self.child.wait_for_all().await;
        self.set_aside_forbidden().await;
    }

    async fn kill(&self) {
        self.child.kill().await;
        self.set_aside_forbidden().await;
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
