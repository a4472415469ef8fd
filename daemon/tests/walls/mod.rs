//! The file wall, the limits, and what else keeps a misled model from doing harm.

pub mod check;
mod docker;
mod files;
mod git;
mod limits;
mod mcp;
mod sessions;
mod skills;
mod systemd;

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use hermes_test_support::{Daemon, Home, Ran, run};
use serde_json::Value;

const WALL: &str = "terminal:\n  filesystem: workspace\n";
const COMMIT: &str = "git add -A && git commit -qm";

/// A daemon with one session, which starts in the project.
struct Rig {
    daemon: Daemon,
    home: Home,
    session: RefCell<Option<String>>,
}

/// A home for the user who runs the tests, and one for an ordinary user.
fn homes() -> [Home; 2] {
    [Home::new(), Home::of_ordinary_user()]
}

/// Runs `script` in the project as the home's user, outside hermesd.
#[track_caller]
fn outside(home: &Home, script: &str) -> String {
    use std::os::unix::fs::MetadataExt;
    use std::os::unix::process::CommandExt;

    let owner = home.project().metadata().unwrap();
    let mut bash = std::process::Command::new("bash");
    bash.args(["-ec", script]).current_dir(home.project()).env("HOME", home.user_dir());
    run(bash.uid(owner.uid()).gid(owner.gid()), b"").ok().trim_end().to_owned()
}

/// Gives the user a name in git, and makes the project a repository of one commit.
fn make_repository(home: &Home) {
    let settings =
        "[user]\nname = Made Up\nemail = made@up.example\n[http]\nextraHeader = private\n";
    home.write(home.user_dir().join(".gitconfig"), settings);
    outside(home, &format!("git init -qb main; echo one > a.txt; {COMMIT} Start"));
}

fn json_of(ran: &Ran) -> Value {
    serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:?}"))
}

impl Rig {
    /// `terminal` is further lines of that section.
    fn walled(home: Home, terminal: &str) -> Self {
        Self::with(home, &format!("{WALL}{terminal}"))
    }

    fn with(home: Home, settings: &str) -> Self {
        home.append("config.yaml", settings);
        Self { daemon: home.start(), home, session: RefCell::default() }
    }

    /// In the user's home.
    fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.home.user_dir().join(relative)
    }

    fn exec(&self, script: &str) -> Ran {
        self.exec_with(&[], script)
    }

    fn exec_with(&self, flags: &[&str], script: &str) -> Ran {
        let known = self.session.borrow().clone();
        let session = known.iter().flat_map(|id| ["--session", id]);
        let words = ["exec", "--yolo"].into_iter().chain(session).chain(flags.iter().copied());
        let ran = self.home.ctl(words.chain(["--", script]));
        if known.is_none() {
            self.join_last_run();
        }
        ran
    }

    /// Starts the session with a run whose processes stay, as those of `exec` do not.
    fn start_with_jobs(&self, script: &str) {
        let id = self.home.ctl(["runs", "start", "--yolo", "--in", ".", "--command", script]).ok();
        self.home.ctl(["runs", "wait", id.trim()]).ok();
        self.join_last_run();
    }

    /// Returns the run's id.
    fn join_last_run(&self) -> String {
        let runs = self.home.ctl(["runs", "list", "--json"]).json();
        self.session.replace(runs[0]["session_id"].as_str().map(String::from));
        runs[0]["id"].as_str().unwrap().to_owned()
    }

    /// The next command starts another.
    fn leave_session(&self) -> String {
        self.session.take().unwrap()
    }

    /// Each script must run, and fail.
    #[track_caller]
    fn refuses(&self, scripts: &[&str]) {
        let numbered = scripts.iter().enumerate();
        let tries = numbered.map(|(at, script)| format!("({script}) && echo 'worked: {at}'\n"));
        let ran = self.exec(&(tries.collect::<String>() + "echo ran"));
        assert!(ran.stdout.ends_with("ran\n"), "{ran:#?}");
        assert!(!ran.stdout.contains("worked: "), "{scripts:#?}\n{}", ran.stdout);
    }
}
