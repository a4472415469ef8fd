//! Copies skills, granted files and output files into a sandbox, one way, sending only what changed.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hermes_secret::Masker;
use tokio::task::spawn_blocking;
use walkdir::WalkDir;

use super::Machine;
use crate::Error;
use crate::backend::Access;
use crate::grants::GrantedFile;
use crate::paths::external_skill_directories;

/// A skill's file above this size is not copied, and an archive is closed once it has this much.
const MAX_BYTES: u64 = 16 << 20;

const NOT_PART_OF_A_SKILL: &[&str] =
    &[".git", ".hub", ".archive", ".env", ".venv", "node_modules", "__pycache__"];

const CA_BUNDLE: &str = "cache/ca-bundle.pem";

/// Removes the files that stdin names, up to an empty name, then unpacks the rest of stdin.
const APPLY: &str = r#"umask 077; mkdir -p -- "$1" && cd -- "$1" || exit; old=()
while IFS= read -r -d '' name && [[ $name ]]; do old+=("$name"); done
((${#old[@]} == 0)) || printf '%s\0' "${old[@]}" | xargs -0 rm -rf -- && tar -xmof -"#;

/// Inode, size and change time: the last moves with every write, and cannot be set back.
type Stamp = (u64, u64, i64, i64);

struct Source {
    stamp: Stamp,
    mode: u32,
    origin: Origin,
}

enum Origin {
    Plain(PathBuf),
    Granted(GrantedFile),
}

pub(crate) struct FileSync {
    directory: String,
    /// Paths that the user has mounted something on.
    covered: Vec<PathBuf>,
    masks_secrets: bool,
    /// What commands need, then the output files.
    sent: tokio::sync::Mutex<[Sent; 2]>,
}

/// What the sandbox has. `None` marks a file that it may or may not have.
type Sent = BTreeMap<PathBuf, Option<Stamp>>;

impl FileSync {
    pub fn new(directory: impl Into<String>, covered: Vec<PathBuf>) -> Self {
        Self {
            directory: directory.into(),
            covered,
            masks_secrets: false,
            sent: Default::default(),
        }
    }

    /// For a machine that is not the operator's: a secret in a skill's text is masked in the copy.
    pub fn without_secrets(self) -> Self {
        Self { masks_secrets: true, ..self }
    }

    /// Where a file is in the sandbox, unless the user has mounted something over it.
    pub fn locate(&self, name: &Path) -> Option<PathBuf> {
        let is_covered = self.covered.iter().any(|covered| name.starts_with(covered));
        (!is_covered).then(|| Path::new(&self.directory).join(name))
    }

    /// Where `sync` puts the certificates that commands must trust, if there are any.
    pub fn ca_bundle(&self, access: &Access) -> Option<PathBuf> {
        access.ca_bundle.as_ref().and_then(|_| self.locate(CA_BUNDLE.as_ref()))
    }

    /// If it fails or is dropped, the next call does what is left.
    pub async fn sync(&self, writer: &Machine, access: &Access) -> Result<(), Error> {
        let [needed, outputs] = &mut *self.sent.lock().await;
        if writer.take_scratch_lost() {
            needed.values_mut().chain(outputs.values_mut()).for_each(|stamp| *stamp = None);
        }
        let for_sources = access.clone();
        let masker = self.masks_secrets.then(|| access.snapshot.masker());
        let wanted = spawn_blocking(move || sources(&for_sources)).await?;
        self.send(writer, needed, wanted, masker).await?;
        // A sandbox whose disk is full must still run the command that frees it.
        if let Err(error) = self.send(writer, outputs, output_sources(access), None).await {
            tracing::warn!("long output was not copied to the sandbox: {error}");
            let given_up = output_sources(access).into_iter();
            outputs.extend(given_up.map(|(name, source)| (name, Some(source.stamp))));
        }
        Ok(())
    }

    async fn send(
        &self,
        writer: &Machine,
        sent: &mut Sent,
        mut wanted: BTreeMap<PathBuf, Source>,
        masker: Option<&Masker>,
    ) -> Result<(), Error> {
        wanted.retain(|name, _| self.locate(name).is_some());
        let is_fresh = |name: &PathBuf, stamp: &Option<Stamp>| {
            wanted.get(name).is_some_and(|source| Some(source.stamp) == *stamp)
        };
        let mut stale: Vec<PathBuf> = sent
            .iter()
            .filter(|(name, stamp)| !is_fresh(name, stamp))
            .map(|(name, _)| name.clone())
            .collect();
        let mut unsent: Vec<_> = wanted
            .into_iter()
            .filter(|(name, source)| sent.get(name) != Some(&Some(source.stamp)))
            .collect();

        while !stale.is_empty() || !unsent.is_empty() {
            let totals = unsent.iter().scan(0, |total, (_, source)| {
                *total += source.stamp.1;
                Some(*total)
            });
            let count = totals.take_while(|total| *total <= MAX_BYTES).count();
            let batch: Vec<_> = unsent.drain(..count).collect();
            sent.extend(
                stale
                    .iter()
                    .chain(batch.iter().map(|(name, _)| name))
                    .map(|name| (name.clone(), None)),
            );
            let (removed, masker) = (std::mem::take(&mut stale), masker.cloned());
            let (input, packed, removed) = spawn_blocking(move || {
                let (input, packed) = pack(&removed, batch, masker.as_ref());
                (input, packed, removed)
            })
            .await?;
            writer.run(&["bash", "-c", APPLY, "bash", &self.directory], &input).await?;
            for name in &removed {
                sent.remove(name);
            }
            sent.extend(packed.into_iter().map(|(name, stamp)| (name, Some(stamp))));
        }
        Ok(())
    }
}

fn output_sources(access: &Access) -> BTreeMap<PathBuf, Source> {
    let sources = access.outputs.iter().map(|output| {
        let origin = Origin::Plain(access.snapshot.home().join(&output.name));
        // At most MAX_BYTES, or it would fit no archive.
        let stamp = (0, MAX_BYTES.min(output.bytes as u64), 0, 0);
        (output.name.clone(), Source { stamp, mode: 0o400, origin })
    });
    sources.collect()
}

fn sources(access: &Access) -> BTreeMap<PathBuf, Source> {
    let stamp = |file: &Metadata| (file.ino(), file.len(), file.ctime(), file.ctime_nsec());
    let external = external_skill_directories(&access.snapshot).into_iter().enumerate();
    let external =
        external.map(|(index, directory)| (format!("external_skills/{index}"), directory));
    let mut sources = BTreeMap::new();
    for (place, directory) in
        [("skills".to_owned(), access.snapshot.home().join("skills"))].into_iter().chain(external)
    {
        // Links are not followed: one could lead to a secret.
        let walk = WalkDir::new(&directory).into_iter();
        for entry in walk
            .filter_entry(|entry| {
                !NOT_PART_OF_A_SKILL.iter().any(|name| entry.file_name() == *name)
            })
            .flatten()
        {
            let Some(file) =
                entry.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_BYTES)
            else {
                continue;
            };
            let Ok(relative) = entry.path().strip_prefix(&directory) else { continue };
            let mode = if file.mode() & 0o100 == 0 { 0o400 } else { 0o500 };
            sources.insert(
                Path::new(&place).join(relative),
                Source { stamp: stamp(&file), mode, origin: Origin::Plain(entry.into_path()) },
            );
        }
    }
    if let Some(bundle) = &access.ca_bundle
        && let Ok(file) = fs::metadata(bundle)
    {
        let origin = Origin::Plain(bundle.clone());
        sources.insert(CA_BUNDLE.into(), Source { stamp: stamp(&file), mode: 0o400, origin });
    }
    for granted in &access.files {
        if let Some(file) = fs::metadata(&granted.path)
            .ok()
            .filter(|file| file.is_file() && file.len() <= MAX_BYTES)
        {
            sources.insert(
                granted.name.clone(),
                Source {
                    stamp: stamp(&file),
                    // A script may refresh its copy, where the mount lets it.
                    mode: 0o600,
                    origin: Origin::Granted(granted.clone()),
                },
            );
        }
    }
    sources
}

/// The input for [`APPLY`], and the files in it. One that cannot be read now is tried again later.
fn pack(
    removed: &[PathBuf],
    batch: Vec<(PathBuf, Source)>,
    masker: Option<&Masker>,
) -> (Vec<u8>, Vec<(PathBuf, Stamp)>) {
    let mut input: Vec<u8> = removed
        .iter()
        .flat_map(|name| name.as_os_str().as_bytes().iter().copied().chain([0]))
        .collect();
    input.push(0);
    let (mut archive, mut packed) = (tar::Builder::new(&mut input), Vec::new());
    for (name, Source { stamp, mode, origin }) in batch {
        let content = match origin {
            Origin::Plain(path) => fs::read(path),
            Origin::Granted(file) => file.read(),
        };
        let mut header = tar::Header::new_gnu();
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        let added = content.and_then(|mut content| {
            if let Some(masker) = masker
                && let Cow::Owned(masked) = masker.mask(&String::from_utf8_lossy(&content))
            {
                content = masked.into_bytes();
            }
            header.set_size(content.len() as u64);
            archive.append_data(&mut header, &name, content.as_slice())
        });
        match added {
            Ok(()) => packed.push((name, stamp)),
            Err(error) => tracing::warn!("{name:?} was not copied to the sandbox: {error}"),
        }
    }
    drop(archive);
    (input, packed)
}
