//! The files that a request puts into the workspace.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use hermes_core::InputFile;
use hermes_sandbox::files::{Change, Kind};

use crate::path::InnerPath;
use crate::{Error, Result, Site};

const MOST_FILES: usize = 100;
const MOST_NAMESAKES: usize = 100;
const MAX_TOTAL_BYTES: usize = 32 << 20;
const MAX_PATH_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 255;

/// The error follows the field's name in a sentence.
pub fn check_files(files: &[InputFile]) -> Result<(), String> {
    if files.len() > MOST_FILES {
        return Err(format!("has more than {MOST_FILES} files; send an archive"));
    }
    if files.iter().map(|file| file.content.len()).sum::<usize>() > MAX_TOTAL_BYTES {
        return Err(format!("has more than {} MiB in all", MAX_TOTAL_BYTES >> 20));
    }
    let mut paths = BTreeSet::new();
    for InputFile { path: given, .. } in files {
        let problem = match InnerPath::new(given.as_bytes()) {
            _ if given.len() > MAX_PATH_BYTES => "is too long",
            _ if given.split('/').any(|name| name.len() > MAX_NAME_BYTES) => "has too long a name",
            _ if given.contains(char::is_control) => "holds a control character",
            _ if matches!(given.rsplit('/').next(), Some("" | ".")) => "does not name a file",
            Some(path) if given != "~" && !given.starts_with("~/") => match paths.insert(path) {
                true => continue,
                false => "is given twice",
            },
            _ => "must be relative to the workspace, and hold neither `..` nor `.git`",
        };
        let shown = &given[..given.floor_char_boundary(100)];
        return Err(format!("has the path {shown:?}, which {problem}"));
    }
    match paths.iter().flat_map(InnerPath::parents).find(|parent| paths.contains(parent)) {
        Some(path) => Err(format!("has {:?} both as a file and as a directory", path.to_string())),
        None => Ok(()),
    }
}

/// Files that may be written, and have not been yet.
#[derive(Default)]
pub struct Placement {
    new: Vec<Change>,
    replacing: Vec<Change>,
    /// Of all the files, as they were asked for.
    pub paths: Vec<String>,
}

impl Placement {
    /// Refuses all of them if one may not be written.
    pub async fn plan(site: &Site, directory: &str, files: Vec<InputFile>) -> Result<Self> {
        let (mut placement, rules) = (Self::default(), site.rules().await?);
        for file in files {
            let path = if file.never_replaces {
                free_path(site, directory, &file).await?
            } else {
                file.path
            };
            let content = file.content;
            let spelled: PathBuf = Path::new(directory).join(&path).components().collect();
            let whole = spelled.to_string_lossy().into_owned();
            let entry = site.files().open(&whole, content.len() as u64, &[]).await?;
            let inside = entry.path.strip_prefix(directory).ok();
            let inside = inside.and_then(|it| InnerPath::new(it.as_os_str().as_encoded_bytes()));
            let places = [&spelled, &entry.own_path, &entry.path];
            let reason =
                (places.into_iter().find_map(|it| rules.unwritable(it, entry.home.as_deref())))
                    .or(inside.is_none().then_some("a link leads out of the workspace"))
                    .or((!matches!(entry.kind, Kind::File | Kind::Missing))
                        .then_some("something other than a readable file is there"));
            if let Some(reason) = reason {
                return Err(Error::Refused { path, reason });
            }
            placement.paths.push(whole);
            let list = match entry.kind {
                Kind::Missing => &mut placement.new,
                _ if entry.whole && entry.bytes == content => continue,
                _ => &mut placement.replacing,
            };
            list.push(Change::Write { path: entry.path, bytes: content, mode: None });
        }
        Ok(placement)
    }

    pub fn replaces_files(&self) -> bool {
        !self.replacing.is_empty()
    }

    pub fn replaced(&self) -> Vec<PathBuf> {
        let path = |change: &Change| match change {
            Change::Write { path, .. } => Some(path.clone()),
            _ => None,
        };
        self.replacing.iter().filter_map(path).collect()
    }

    pub async fn write_new(&mut self, site: &Site) -> Result<()> {
        write(site, std::mem::take(&mut self.new)).await
    }

    pub async fn write_the_rest(&mut self, site: &Site) -> Result<()> {
        write(site, std::mem::take(&mut self.replacing)).await
    }
}

/// The file's path, or else `2-NAME`, `3-NAME` and so on: the first that is free or has its content.
async fn free_path(site: &Site, directory: &str, file: &InputFile) -> Result<String> {
    let (parent, name) = file.path.split_at(file.path.rfind('/').map_or(0, |slash| slash + 1));
    let numbered = (2..=MOST_NAMESAKES).map(|number| format!("{parent}{number}-{name}"));
    for path in std::iter::once(file.path.clone()).chain(numbered) {
        let whole = format!("{directory}/{path}");
        let entry = site.files().open(&whole, file.content.len() as u64, &[]).await?;
        if entry.kind == Kind::Missing || (entry.whole && entry.bytes == file.content) {
            return Ok(path);
        }
    }
    Err(Error::Refused { path: file.path.clone(), reason: "too many edited copies are there" })
}

async fn write(site: &Site, changes: Vec<Change>) -> Result<()> {
    if !changes.is_empty() {
        site.files().commit(changes).await?;
    }
    Ok(())
}
