//! `hermesctl restore`: puts a backup into the home. It works on the files, with no daemon.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use hermes_proto::home::Home;
use nix::unistd::{Gid, Uid, setgid, setgroups, setuid};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::{self, count, safe};
use crate::{archive, prompt};

/// A backup has at least one of these.
const SIGNS_OF_HOME: [&str; 4] = ["config.yaml", ".env", "hermesd.db", "state.db"];
/// They belong to the programs that run on a machine, or hold earlier backups.
const NOT_RESTORED: [&str; 8] = [
    "backups",
    "cron.pid",
    "gateway.lock",
    "gateway.pid",
    "gateway_state.json",
    "hermesd.lock",
    "hermesd.sock",
    "processes.json",
];
/// In Python's archives: a memory provider's files from elsewhere in the user's directory.
const EXTERNAL: &str = "_external";
/// A daemon that was started on demand leaves sooner than this.
const LOCK_PATIENCE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
#[command(after_help = "\
It takes an archive of `hermesctl backup`, or a zip file of Python Hermes. Stop hermesd first.
What it replaces is moved to backups/before-restore-DATE-TIME in the home; other files stay.

Examples:
  hermesctl restore hermes-backup-20310407-091502.tar.gz
  sudo HERMES_HOME=/var/lib/hermes/.hermes hermesctl restore --force ARCHIVE")]
pub struct Args {
    archive: PathBuf,

    /// Replace what the home has, without asking
    #[arg(short, long)]
    force: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, cx: &Context) -> Outcome {
    if !cx.profile().is_empty() {
        return Err(Exit::USAGE.because("a backup holds the whole home, so name no profile"));
    }
    let (root, shown) = (Home::from_environment()?.root, args.archive.display());
    let file = File::open(&args.archive).with_context(|| format!("cannot read {shown}"))?;
    let cannot_write = || format!("cannot write in {}", root.display());
    private_directory(&root).and_then(|()| become_owner(&root)).with_context(cannot_write)?;
    let _lock = lock(&root).await?;
    let draft = tempfile::Builder::new()
        .prefix(".hermesctl-draft-")
        .permissions(fs::Permissions::from_mode(0o700))
        .tempdir_in(&root)
        .with_context(cannot_write)?;
    let unchanged = || format!("cannot unpack {shown}, so nothing was changed");
    archive::unpack(file, draft.path()).with_context(unchanged)?;
    let is_home = |path: &PathBuf| {
        is_directory(path) && SIGNS_OF_HOME.iter().any(|name| path.join(name).exists())
    };
    let unpacked =
        [draft.path().to_owned(), draft.path().join(".hermes")].into_iter().find(is_home);
    let unpacked = unpacked.context("it is no backup of a Hermes home").with_context(unchanged)?;

    let names = entries(&unpacked, &root, Path::new(""))?;
    let replaced: Vec<_> = names.iter().flat_map(|name| with_journals(name)).collect();
    let replaced: Vec<_> =
        replaced.into_iter().filter(|name| root.join(name).symlink_metadata().is_ok()).collect();
    if !replaced.is_empty() && !args.force {
        confirm(&root, &replaced).await?;
    }
    let now = jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S%.3f");
    let aside = root.join(format!("backups/before-restore-{now}"));
    let halfway =
        || format!("the restore stopped halfway; what it replaced is in {}", aside.display());
    move_all(&replaced, &root, &aside).with_context(halfway)?;
    move_all(&names, &unpacked, &root).with_context(halfway)?;

    if names.iter().any(|name| name == Path::new(EXTERNAL)) {
        output::warning(format_args!(
            "{} has a memory provider's files from outside the home; move them into ~ to use them",
            root.join(EXTERNAL).display()
        ));
    }

    if names.iter().any(|name| name.ends_with("hermesd.db") || name.starts_with("profiles")) {
        output::warning(
            "API keys, spending and the audit trail are as they were at the backup, so a key that \
             was revoked or rotated since then works again; check `hermesctl keys list`",
        );
    }

    let aside = Some(aside.to_string_lossy()).filter(|_| !replaced.is_empty());
    output::json_or(args.json, &json!({"home": root.to_string_lossy(), "replaced": aside}), || {
        output::success(format_args!("Restored {shown} into {}", root.display()));
        aside.iter().for_each(|path| outln!("What it replaced is in {}", safe(path)));
        if names.iter().any(|name| name.ends_with("state.db")) {
            outln!("It has sessions of Python Hermes. Next: hermesctl import");
        }
    })
}

fn private_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Not a link to one.
fn is_directory(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|it| it.is_dir())
}

/// A daemon holds this lock on its home, and none starts while we do.
async fn lock(root: &Path) -> anyhow::Result<File> {
    let is_held = |file: &File| matches!(file.try_lock(), Err(TryLockError::WouldBlock));
    let lock_file_is_held = |name| File::open(root.join(name)).is_ok_and(|file| is_held(&file));
    ensure!(
        !lock_file_is_held("gateway.lock"),
        "Python Hermes's gateway is running; stop it first"
    );
    let (directory, deadline) = (File::open(root)?, Instant::now() + LOCK_PATIENCE);
    while is_held(&directory) || lock_file_is_held("hermesd.lock") {
        if Instant::now() > deadline {
            bail!(
                "hermesd is running for {}; stop it first: `hermesctl gateway stop`",
                root.display()
            );
        }
        sleep(Duration::from_millis(50)).await;
    }
    Ok(directory)
}

/// What is moved in whole: each entry at the top of a profile, or a profile that the home lacks.
fn entries(unpacked: &Path, root: &Path, parent: &Path) -> io::Result<Vec<PathBuf>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(unpacked.join(parent))? {
        let name = parent.join(entry?.file_name());
        let holds_profile = name.starts_with("profiles") && name.components().count() <= 2;
        if holds_profile && is_directory(&unpacked.join(&name)) && root.join(&name).is_dir() {
            names.extend(entries(unpacked, root, &name)?);
        } else if holds_profile || !NOT_RESTORED.iter().any(|it| name.ends_with(it)) {
            names.push(name);
        }
    }
    names.sort();
    Ok(names)
}

/// An old database's journal would damage the restored one.
fn with_journals(name: &Path) -> Vec<PathBuf> {
    let is_database = name.extension().is_some_and(|it| it == "db");
    let endings = ["db-wal", "db-shm", "db-journal"].into_iter().filter(|_| is_database);
    endings.map(|ending| name.with_extension(ending)).chain([name.to_owned()]).collect()
}

async fn confirm(root: &Path, replaced: &[PathBuf]) -> anyhow::Result<()> {
    let (number, first) = (count(replaced.len(), "item"), replaced[0].display());
    let conflict =
        format!("{} has {number} that the backup replaces, such as {first}", root.display());
    ensure!(prompt::is_interactive(), "{conflict}; pass --force to move them aside");
    let question = format!("{conflict}. Move them aside?");
    ensure!(prompt::confirm(&question, false).await?, "nothing was changed");
    Ok(())
}

fn move_all(names: &[PathBuf], from: &Path, to: &Path) -> io::Result<()> {
    for name in names.iter().collect::<std::collections::BTreeSet<_>>() {
        let destination = to.join(name);
        private_directory(destination.parent().unwrap_or(to))?;
        fs::rename(from.join(name), destination)?;
    }
    Ok(())
}

/// Root goes on as the home's owner. The files must be theirs, and a link in their home must not lead
/// root's rights elsewhere.
fn become_owner(root: &Path) -> io::Result<()> {
    let home = root.metadata()?;
    let (user, group) = (Uid::from_raw(home.uid()), Gid::from_raw(home.gid()));
    if Uid::effective().is_root() && !user.is_root() {
        setgroups(&[group])?;
        setgid(group)?;
        setuid(user)?;
    }
    Ok(())
}
