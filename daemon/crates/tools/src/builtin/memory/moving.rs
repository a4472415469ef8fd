//! Memory's way between a home's files and a shared store, for a copy of the store.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use hermes_core::Principal;
use hermes_store::Replicas;

use super::notes::{self, DIRECTORY, Notes};

/// Puts the memory files of `home` into the store, in the place of what it has under their names.
pub async fn share(home: &Path, store: &dyn Replicas) -> io::Result<()> {
    let home = home.to_owned();
    let read = move || {
        let walk = walkdir::WalkDir::new(home.join(DIRECTORY)).max_depth(3).into_iter().flatten();
        let files = walk.map(|entry| entry.into_path());
        let files = files.filter(|path| path.ends_with("MEMORY.md") || path.ends_with("USER.md"));
        let read = |path: PathBuf| {
            let name = path.strip_prefix(&home).unwrap_or(&path).to_string_lossy().into_owned();
            let entries = Notes::at(&home, name.clone(), 0).read();
            entries.map(|entries| (name, notes::join(&entries)))
        };
        files.map(read).collect::<io::Result<Vec<_>>>()
    };
    for (name, text) in tokio::task::spawn_blocking(read).await?? {
        let stored = store.document(Principal::OWNER, &name).await.map_err(io::Error::other)?;
        let replaces = stored.map(|it| it.revision);
        store
            .save_document(Principal::OWNER, &name, &text, replaces)
            .await
            .map_err(io::Error::other)?;
    }
    Ok(())
}

/// Writes the store's memory to the files of `home`. A file that differs is kept, as `NAME.old`.
pub async fn unshare(store: &dyn Replicas, home: &Path) -> io::Result<()> {
    let listed = store.documents(Principal::OWNER, &format!("{DIRECTORY}/")).await;
    for (name, _) in listed.map_err(io::Error::other)? {
        if !Path::new(&name).components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(io::Error::other(format!("the stored path {name:?} leads outside")));
        }
        let stored = store.document(Principal::OWNER, &name).await.map_err(io::Error::other)?;
        let entries = notes::split(&stored.map(|it| it.text).unwrap_or_default());
        let notes = Notes::at(home, name, 0);
        let write = move || {
            let _lock = notes.lock()?;
            if notes.path.exists() && notes.read().ok().as_ref() != Some(&entries) {
                fs::copy(&notes.path, notes.path.with_added_extension("old"))?;
            }
            notes.write(&entries)
        };
        tokio::task::spawn_blocking(write).await??;
    }
    Ok(())
}
