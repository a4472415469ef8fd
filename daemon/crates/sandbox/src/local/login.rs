//! The login shell's environment. A profile can take 100 ms and more, so it is read once.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use hermes_config::keys::terminal;
use hermes_config::{SYSTEM_PATH, Snapshot};
use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::sync::OnceCell;

use crate::backend::{Access, Environment, Launch, Sandbox};
use crate::{Error, FileWall, Limits, paths, shell};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_BYTES: u64 = 1 << 20;
const MOST_CACHED: usize = 8;

/// The user's home, the files read after the profile, and behind the file wall its readable paths.
type Key = (PathBuf, Vec<PathBuf>, Option<Vec<PathBuf>>);
type Cached = Arc<OnceCell<Arc<Environment>>>;

#[derive(Default)]
pub(super) struct Logins(Mutex<Vec<(Key, Cached)>>);

/// `terminal.shell_init_files`, as absolute paths.
pub(super) fn listed_files(snapshot: &Snapshot) -> Vec<PathBuf> {
    let files = snapshot.get(&terminal::SHELL_INIT_FILES).into_iter();
    files.map(|file| paths::resolve(snapshot, &paths::user_home(snapshot), file)).collect()
}

impl Logins {
    pub async fn get(
        &self,
        sandbox: &dyn Sandbox,
        access: &Access,
    ) -> Result<Arc<Environment>, Error> {
        let snapshot = &access.snapshot;
        let (home, mut files) = (paths::user_home(snapshot), listed_files(snapshot));
        if files.is_empty() && snapshot.get(&terminal::AUTO_SOURCE_BASHRC) {
            files.push(home.join(".bashrc"));
        }
        let key = (home, files, access.walls.files.as_ref().map(|wall| wall.readable.clone()));
        let cached = self.entry(&key);
        cached.get_or_try_init(|| capture(sandbox, access, &key)).await.cloned()
    }

    fn entry(&self, key: &Key) -> Cached {
        let mut entries = self.0.lock();
        if let Some((_, cached)) = entries.iter().find(|(known, _)| known == key) {
            return cached.clone();
        }
        entries.truncate(MOST_CACHED - 1);
        let cached = Cached::default();
        entries.insert(0, (key.clone(), cached.clone()));
        cached
    }
}

/// Runs confined, with no grants: a command may have written these files.
async fn capture(
    sandbox: &dyn Sandbox,
    access: &Access,
    (home, files, _): &Key,
) -> Result<Arc<Environment>, Error> {
    let mut env = Environment::from([
        ("HOME".into(), home.display().to_string()),
        ("PATH".into(), access.snapshot.with_home_programs(SYSTEM_PATH)),
    ]);
    if let Some(account) = paths::account() {
        env.extend(["USER", "LOGNAME"].map(|name| (name.into(), account.name.clone())));
    }
    let mut argv = Vec::from(["bash", "-lc"].map(String::from));
    argv.push(
        r#"for file; do [[ -r $file ]] && . "$file"; done >/dev/null; unset file
        builtin printf '\0'; builtin declare -px; builtin printf '\0'"#
            .into(),
    );
    argv.push("bash".into());
    argv.extend(files.iter().map(|file| file.display().to_string()));
    let launch = Launch { argv, env, cwd: Some("/".into()), stdin: false, pty: false };
    let mut access = Access { files: Vec::new(), ..access.clone() };
    access.walls.limits = Limits::default();
    if let Some(wall) = &mut access.walls.files {
        *wall = FileWall { readable: wall.readable.clone(), ..FileWall::default() };
        access.programs.path = access.snapshot.var("PATH").unwrap_or_default().to_owned();
    }
    let started = sandbox.start(&access, launch).await?.await?;

    let mut printed = Vec::new();
    let read = async {
        let mut stdout = started.stdout.take(MAX_BYTES);
        // What the profile leaves running may hold the pipe, so its end cannot be waited for.
        let mut marks = 0;
        while marks < 2
            && let Ok(read @ 1..) = stdout.read_buf(&mut printed).await
        {
            marks += printed[printed.len() - read..].iter().filter(|&&byte| byte == 0).count();
        }
    };
    let drain = async {
        if let Some(mut stderr) = started.stderr {
            let _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
        }
        tokio::time::sleep(TIMEOUT).await;
    };
    let _ = tokio::time::timeout(TIMEOUT, async {
        tokio::select! { () = read => {}, () = drain => {} }
    })
    .await;
    started.tree.kill().await;

    match printed.split(|&byte| byte == 0).collect::<Vec<_>>()[..] {
        [_, declarations, _, ..] => Ok(Arc::new(shell::parse_exports(declarations))),
        _ => {
            tracing::warn!(
                "the login shell exited early or took over {} s; commands run without its variables",
                TIMEOUT.as_secs()
            );
            Ok(Arc::default())
        }
    }
}
