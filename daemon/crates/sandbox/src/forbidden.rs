//! Keeps missing the files that git would obey, for as long as a command's processes run.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::Error;
use crate::backend::Tree;
use crate::local::set_aside;

const LOOK_EVERY: Duration = Duration::from_millis(250);
const MOST_NOTES: usize = 10;

pub(crate) fn watched(tree: Arc<dyn Tree>, forbidden: Vec<PathBuf>) -> Arc<dyn Tree> {
    match forbidden.is_empty() {
        true => tree,
        false => Arc::new(Watched { tree, forbidden: forbidden.into(), notes: Arc::default() }),
    }
}

struct Watched {
    tree: Arc<dyn Tree>,
    forbidden: Arc<[PathBuf]>,
    notes: Arc<Mutex<Vec<String>>>,
}

impl Watched {
    async fn look(&self) {
        let (forbidden, notes) = (self.forbidden.clone(), self.notes.clone());
        let look = move || {
            // Held throughout, so that `wait` cannot return between a rename and its note.
            let mut notes = notes.lock();
            for path in forbidden.iter().filter(|path| set_aside(path)) {
                let path = path.display();
                tracing::warn!("{path} appeared while a command ran, and was renamed");
                notes.push(format!("{path} was renamed: git's hooks and settings are read-only"));
            }
            notes.dedup();
            notes.truncate(MOST_NOTES);
        };
        let _ = tokio::task::spawn_blocking(look).await;
    }
}

#[async_trait]
impl Tree for Watched {
    async fn wait(&self) -> Result<i32, Error> {
        let code = self.tree.wait().await;
        self.look().await;
        code
    }

    async fn emptied(&self) {
        while tokio::time::timeout(LOOK_EVERY, self.tree.emptied()).await.is_err() {
            self.look().await;
        }
        self.look().await;
    }

    fn sees_leftovers(&self) -> bool {
        self.tree.sees_leftovers()
    }

    async fn kill(&self) {
        self.tree.kill().await;
        self.look().await;
    }

    fn notes(&self) -> Vec<String> {
        [self.tree.notes(), self.notes.lock().clone()].concat()
    }
}
