//! One set of cases for both implementations of the file operations.

#![expect(clippy::unwrap_used, reason = "a fixture fails its test by panicking")]

use std::fs::{self, Permissions};
use std::ops::ControlFlow;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hermes_config::Config;
use hermes_sandbox::files::{Change, Files, Kind};
use hermes_sandbox::{Context, Sandboxes, Session, SessionSpec};
use tempfile::TempDir;

hermes_process::helper_in_tests!(hermes_sandbox::files::run_if_helper);

struct Fixture {
    _scratch: TempDir,
    _sandboxes: Arc<Sandboxes>,
    home: PathBuf,
    session: Arc<Session>,
    context: Context,
    shell: bool,
}

impl Fixture {
    async fn new(shell: bool) -> Self {
        let scratch = TempDir::new().unwrap();
        let home = scratch.path().canonicalize().unwrap();
        fs::create_dir(home.join(".hermes")).unwrap();
        fs::create_dir(home.join("project")).unwrap();
        let inherited =
            [("HOME", home.to_str().unwrap()), ("PATH", &std::env::var("PATH").unwrap())]
                .map(|(name, value)| (name.to_owned(), value.to_owned()));
        let profile = Config::open(home.join(".hermes"), inherited.into())
            .await
            .unwrap()
            .profile(None)
            .unwrap();
        let sandboxes = Sandboxes::new(profile.clone());
        let session = sandboxes.session(SessionSpec {
            id: "s".into(),
            key: None,
            cwd: Some(home.join("project")),
        });
        let context = Context {
            linked_skills: Vec::new(),
            live: profile.live(None),
            run_id: "r".into(),
            grants: Default::default(),
            cancel: Default::default(),
        };
        Self { _scratch: scratch, _sandboxes: sandboxes, home, session, context, shell }
    }

    fn files(&self) -> Files<'_> {
        let files = Files::new(&self.session, &self.context);
        if self.shell { files.through_shell() } else { files }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.join("project").join(name)
    }

    fn put(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Change {
        Change::Write { path: self.path(name), bytes: content.as_ref().into(), mode: None }
    }

    /// Everything in the project, leftovers included.
    fn tree(&self) -> Vec<String> {
        let walk = walkdir::WalkDir::new(self.path("")).min_depth(1).sort_by_file_name();
        walk.into_iter()
            .map(|e| e.unwrap().path().strip_prefix(self.path("")).unwrap().display().to_string())
            .collect()
    }

    async fn list(&self, path: &str, glob: Option<&str>) -> Vec<String> {
        let listing = self.files().list(path, glob).await.unwrap();
        listing.files.iter().map(|file| file.display().to_string()).collect()
    }

    async fn grep(&self, pattern: &str, context: usize) -> Vec<String> {
        let (listing, mut lines) = (self.files().list(".", None).await.unwrap(), Vec::new());
        let each = |hit: hermes_sandbox::files::Hit| {
            let (mark, text) =
                (if hit.is_match { ':' } else { '-' }, hermes_text::decode(&hit.bytes, None).text);
            lines.push(format!("{}{mark}{}{mark}{text}", hit.file.display(), hit.line));
            ControlFlow::Continue(())
        };
        self.files().grep(&listing, pattern, context, 20, each).await.unwrap();
        lines
    }
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().mode() & 0o7777
}

macro_rules! on_both {
    ($($(#[$attribute:meta])* $case:ident,)*) => {
        mod helper {
            $(#[tokio::test] $(#[$attribute])* async fn $case() { super::$case(super::Fixture::new(false).await).await })*
        }
        mod shell {
            $(#[tokio::test] $(#[$attribute])* async fn $case() { super::$case(super::Fixture::new(true).await).await })*
        }
    };
}

on_both! {
    any_name_and_any_bytes_survive,
    paths_are_described,
    a_large_file_is_read_in_parts,
    a_write_keeps_mode_and_links,
    a_failed_commit_changes_nothing,
    files_are_chosen_by_glob,
    #[ignore = "needs git"]
    ignored_files_are_left_out,
    searches_find_lines_of_text,
    a_search_can_stop_early,
}

async fn any_name_and_any_bytes_survive(f: Fixture) {
    let bytes: Vec<u8> = (0..=255).cycle().take(300_000).collect();
    let names =
        ["-", "-rf", "a b", "$(touch x)", "it's \"q\"", "new\nline\n", "é/日本", "*", "a\\n"];
    assert!(
        f.files().commit(names.iter().map(|name| f.write(name, &bytes)).collect()).await.unwrap()
    );
    for name in names {
        let entry = f.files().open(name, 300_000, &[]).await.unwrap();
        assert_eq!((entry.path, entry.size, entry.whole), (f.path(name), 300_000, true));
        assert!(entry.bytes == bytes, "{name}");
    }
    assert!(
        !f.files().commit(names.iter().map(|name| f.write(name, "hit\n")).collect()).await.unwrap()
    );
    assert_eq!(f.grep("hit", 0).await.len(), names.len());
    assert_eq!(f.tree().len(), names.len() + 1);
}

async fn paths_are_described(f: Fixture) {
    let file = f.put("dir/sub/file", "");
    let guides = [f.put("dir/sub/B.md", ""), f.put("A.md", "")];
    f.put("B.md", "");
    symlink("dir/sub/file", f.path("link")).unwrap();
    nix::unistd::mkfifo(&f.path("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    let open = async |path| f.files().open(path, 10, &["A.md", "B.md"]).await.unwrap();

    let link = open("~/project/dir/../link").await;
    assert_eq!((link.kind, link.path, link.own_path), (Kind::File, file, f.path("link")));
    assert_eq!((link.home.as_ref(), &link.nearby[..2]), (Some(&f.home), &guides[..]));
    let missing = open("dir/sub/flie").await;
    assert_eq!((missing.kind, missing.names), (Kind::Missing, vec!["B.md".into(), "file".into()]));
    assert_eq!(open("no/such/../place").await.path, f.path("no/place"));
    assert_eq!(open("dir/").await.kind, Kind::Directory);
    assert_eq!(open("pipe").await.kind, Kind::Special);
    assert_eq!(open("/dev/zero").await.kind, Kind::Special);
}

async fn a_large_file_is_read_in_parts(f: Fixture) {
    let lines: Vec<_> = (1..=30_000).map(|n| format!("line {n}")).collect();
    let path = f.put("log", lines.join("\n"));
    let entry = f.files().open("log", 100_000, &[]).await.unwrap();
    assert_eq!((entry.whole, entry.bytes.len()), (false, 8192));
    let read = async |window, clip| f.files().lines(&path, window, clip, 1000).await.unwrap();
    assert_eq!(read((9, 2), 6).await, (30_000, b"line 9\nline 1\n".into()));
    assert_eq!(read((30_000, 5), 99).await, (30_000, b"line 30000\n".into()));
    assert_eq!(read((30_001, 5), 99).await, (30_000, vec![]));
}

async fn a_write_keeps_mode_and_links(f: Fixture) {
    let script = f.put("script", "old");
    fs::set_permissions(&script, Permissions::from_mode(0o750)).unwrap();
    symlink("script", f.path("link")).unwrap();
    symlink("script", f.path("spare")).unwrap();
    let mut reader = fs::File::open(&script).unwrap();
    let changes = vec![
        Change::Write {
            path: f.files().open("link", 0, &[]).await.unwrap().path,
            bytes: b"new".into(),
            mode: None,
        },
        Change::Write { path: f.path("private"), bytes: vec![], mode: Some(0o600) },
        Change::Remove { path: f.path("spare") },
        f.write("plain", "x"),
    ];
    f.files().commit(changes).await.unwrap();
    assert_eq!(f.tree(), ["link", "plain", "private", "script"]);
    assert_eq!(fs::read_to_string(f.path("link")).unwrap(), "new");
    assert_eq!(std::io::read_to_string(&mut reader).unwrap(), "old", "replaced, not rewritten");
    assert_eq!((mode(&script), mode(&f.path("private"))), (0o750, 0o600));
    assert_eq!(mode(&f.path("plain")), mode(&f.put("usual", "")));
}

async fn a_failed_commit_changes_nothing(f: Fixture) {
    let (kept, doomed) = (f.put("kept", "old"), f.put("doomed", "old"));
    fs::set_permissions(&doomed, Permissions::from_mode(0o751)).unwrap();
    // The first fails while staging, the second after the others are in place.
    for (last, named) in [
        (f.write("kept/below", "x"), "kept"),
        (Change::Remove { path: f.path("absent") }, "absent"),
    ] {
        let changes = vec![
            f.write("kept", "new"),
            Change::Remove { path: doomed.clone() },
            f.write("a/b/c", "new"),
            last,
        ];
        let error = f.files().commit(changes).await.unwrap_err().to_string();
        assert!(error.contains(named), "{error}");
        assert_eq!(f.tree(), ["doomed", "kept"]);
        assert_eq!((fs::read(&kept).unwrap(), mode(&doomed)), (b"old".into(), 0o751));
    }
}

async fn files_are_chosen_by_glob(f: Fixture) {
    for name in ["a.rs", "b.py", "src/c.rs", "src/deep/d.rs", ".hidden.rs", ".ci/e.rs", ".git/f.rs"]
    {
        f.put(name, "");
    }
    symlink("src", f.path("link.rs")).unwrap();
    assert_eq!(f.list(".", Some("*.rs")).await, ["a.rs", "src/c.rs", "src/deep/d.rs"]);
    assert_eq!(f.list(".", Some("src/*.{rs,py}")).await, ["src/c.rs"]);
    assert_eq!(f.list(".", Some("./*.rs")).await, ["a.rs"]);
    assert_eq!(f.list(".", Some("!*.rs")).await, ["b.py"]);
    assert_eq!(f.list(".", Some(".*/*.rs")).await, [".ci/e.rs"]);
    assert_eq!(f.list(".ci", None).await, ["e.rs"]);
    assert_eq!(f.list("src/c.rs", None).await, ["c.rs"]);
    assert!(f.files().list(".", Some("[")).await.unwrap_err().to_string().contains("not valid"));
}

async fn ignored_files_are_left_out(f: Fixture) {
    for name in ["a", "a.log", "build/b", "inner/c", "inner/c.tmp"] {
        f.put(name, "");
    }
    for (repository, ignored) in [("", "*.log\nbuild/\n"), ("inner", "*.tmp\n")] {
        assert!(
            std::process::Command::new("git")
                .args(["init", "-q"])
                .arg(f.path(repository))
                .status()
                .unwrap()
                .success()
        );
        fs::write(f.path(repository).join(".gitignore"), ignored).unwrap();
    }
    assert_eq!(f.list(".", None).await, ["a", "inner/c"]);
    assert_eq!(f.list("build", None).await, ["b"]);
}

async fn searches_find_lines_of_text(f: Fixture) {
    f.put("a", "one\ntwo 22\nthree\nfour\n-five é");
    f.put("binary", b"two 22\n\0");
    f.put("crlf", "two 22\r\n");
    f.put("latin", b"caf\xE9\ntwo 22 \xE9\n");
    f.put("long", format!("{}needle\n", "x".repeat(200_000)));
    assert_eq!(
        f.grep(r"(?i)^TWO \d+$", 1).await,
        ["a-1-one", "a:2:two 22", "a-3-three", "crlf:1:two 22\r"]
    );
    assert_eq!(f.grep(r"-five \w$", 0).await, ["a:5:-five é"]);
    assert_eq!(f.grep("22 ", 0).await, ["latin:2:two 22 é"]);
    assert_eq!(f.grep("needle", 0).await, [format!("long:1:{}", "x".repeat(20))]);
    assert_eq!(f.grep("absent", 0).await, [""; 0]);
    let listing = f.files().list(".", None).await.unwrap();
    let counts = f.files().count(&listing, "two|one").await.unwrap();
    assert_eq!(counts, [("a".into(), 2), ("crlf".into(), 1), ("latin".into(), 1)]);
    assert!(f.files().count(&listing, "f(").await.unwrap_err().to_string().contains("not valid"));
}

async fn a_search_can_stop_early(f: Fixture) {
    f.put("flood", "x\n".repeat(500_000));
    let (listing, mut seen) = (f.files().list(".", None).await.unwrap(), 0);
    let first = |_| {
        seen += 1;
        ControlFlow::Break(())
    };
    f.files().grep(&listing, "x", 0, 10, first).await.unwrap();
    assert_eq!(seen, 1);
}
