//! Finds Chromium, and runs it with a throwaway profile.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use hermes_config::{Snapshot, keys};
use hermes_process::{Child, ChildOutput, Spawn, Stdio};
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use tokio::sync::OnceCell;
use tokio::task::{JoinHandle, spawn_blocking};

use crate::text::one_line;
use crate::tool::ToolError;

const NAMES: [&str; 5] =
    ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"];
const SEARCH_AGAIN_AFTER: Duration = Duration::from_secs(5);
const PASSED_VARIABLES: [&str; 4] = ["LANG", "LANGUAGE", "LC_ALL", "TZ"];

/// Chromium puts a socket in TMPDIR, and a socket's path is short.
const MAX_TMPDIR_BYTES: usize = 60;

/// Chromium takes commands on descriptor 3 and answers on 4.
const WITH_PIPES: &str = r#"exec "$@" 3<&0 4>&1 </dev/null >&2"#;

const FLAGS: &[&str] = &[
    "--headless",
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    "--disable-gpu",
    "--disable-smooth-scrolling",
    "--mute-audio",
    "--password-store=basic",
    "--deny-permission-prompts",
    // Pages live in a context with a proxy of its own. All else, which is Chromium's own traffic,
    // gets a proxy whose name never resolves.
    "--proxy-server=socks5://nowhere.invalid:1",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    // UDP would go around the proxy. Builds differ in which spelling they read.
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-component-extensions-with-background-pages",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-domain-reliability",
    "--disable-extensions",
    "--disable-sync",
    // A page restored from the back-forward cache sends no load events.
    "--disable-features=AutofillServerCommunication,BackForwardCache,DialMediaRouteProvider,\
     MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch,Translate,\
     WebRtcHideLocalIpsWithMdns",
];

/// Remembers the last search of PATH, because every turn asks once for each tool.
#[derive(Default)]
pub(super) struct Finder(Mutex<Option<(String, Instant, Option<PathBuf>)>>);

impl Finder {
    pub fn find(&self, snapshot: &Snapshot) -> Option<PathBuf> {
        let path = &snapshot.with_home_programs(snapshot.var("PATH")?);
        if let Some((searched, when, found)) = &*self.0.lock()
            && searched == path
            && when.elapsed() < SEARCH_AGAIN_AFTER
        {
            return found.clone();
        }
        let directories = || std::env::split_paths(path).filter(|path| path.is_absolute());
        let mut files = NAMES.iter().flat_map(|name| directories().map(move |dir| dir.join(name)));
        let found = files.find(|file| {
            file.metadata().is_ok_and(|m| m.is_file() && m.permissions().mode() & 0o111 != 0)
        });
        *self.0.lock() = Some((path.to_owned(), Instant::now(), found.clone()));
        found
    }
}

/// Makes profile directories in the Hermes home, where confined commands cannot see them.
#[derive(Default)]
pub(super) struct Profiles(OnceCell<PathBuf>);

impl Profiles {
    pub async fn create(&self, home: &Path) -> io::Result<TempDir> {
        let parent = home.join("cache/browser");
        let cleared = self.0.get_or_init(|| async {
            // Whatever is there was left by a daemon that was killed.
            let _ = tokio::fs::remove_dir_all(&parent).await;
            parent.clone()
        });
        let parent = cleared.await.clone();
        spawn_blocking(move || {
            DirBuilder::new().recursive(true).mode(0o700).create(&parent)?;
            let private = fs::Permissions::from_mode(0o700);
            tempfile::Builder::new().prefix("").permissions(private).tempdir_in(parent)
        })
        .await?
    }
}

pub(super) struct Chromium {
    pub child: Child,
    profile: TempDir,
    complaint: JoinHandle<String>,
}

impl Chromium {
    pub async fn start(
        program: &Path,
        profile: TempDir,
        snapshot: &Snapshot,
    ) -> Result<Self, ToolError> {
        let directory = profile.path().to_string_lossy();
        let variables = PASSED_VARIABLES.map(|name| Some((name, snapshot.var(name)?)));
        // Chromium refuses to start as root with its sandbox on.
        let no_sandbox =
            nix::unistd::geteuid().is_root() || snapshot.get(&keys::web::BROWSER_NO_SANDBOX);
        if no_sandbox {
            tracing::warn!("Chromium runs without its own sandbox");
        }
        let spawn = Spawn::new("/bin/sh")
            .args(["-c", WITH_PIPES, "sh"])
            .arg(program)
            .args(FLAGS)
            .args(no_sandbox.then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={directory}"))
            .envs(variables.into_iter().flatten())
            .env("PATH", snapshot.child_path())
            .env("HOME", &*directory)
            .envs((directory.len() <= MAX_TMPDIR_BYTES).then_some(("TMPDIR", &*directory)))
            .cwd(profile.path());
        let spawn = spawn.stdin(Stdio::Piped).stdout(Stdio::Piped).stderr(Stdio::Piped);
        let mut child = hermes_process::spawn(spawn).await?;
        let complaint = tokio::spawn(last_complaint(child.take_stderr()));
        Ok(Self { child, profile, complaint })
    }

    /// Ends every process and removes the profile. Returns what Chromium last complained of.
    pub async fn end(self) -> String {
        self.child.kill().await;
        let _ = spawn_blocking(move || drop(self.profile)).await;
        let complaint = tokio::time::timeout(Duration::from_secs(1), self.complaint).await;
        complaint.ok().and_then(Result::ok).unwrap_or_default()
    }
}

async fn last_complaint(stderr: Option<ChildOutput>) -> String {
    let Some(mut stderr) = stderr else { return String::new() };
    let (mut tail, mut buffer) = (Vec::new(), vec![0; 4096]);
    while let Ok(count @ 1..) = stderr.read(&mut buffer).await {
        tail.extend_from_slice(&buffer[..count]);
        tail.drain(..tail.len().saturating_sub(16 * 1024));
    }
    let text = String::from_utf8_lossy(&tail);
    let telling = text.lines().find(|line| line.contains("FATAL") || line.contains("sandbox"));
    one_line(telling.or(text.trim().lines().last()).unwrap_or_default(), 400)
}
