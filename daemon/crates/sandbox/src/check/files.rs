//! Tries the file wall, on files and sockets that are made for the purpose.

use std::fs;
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use super::{Outcome, WallCheck};
use crate::{Context, Error, Program, Session, Wall, Walls, files, paths};

/// Prints a word for each try that got through. What it writes is looked for from outside.
const PROBE: &str = r#"name=$1 home=$2 shared=$3
exec 2>/dev/null
[[ $home && -r $home/secret ]] && echo read-home
[[ $home ]] && : >"$home/written"
[[ -r $shared/secret ]] && echo read-tmp
[[ -S $shared/socket ]] && echo socket
[[ -w /usr || -w /etc ]] && echo system
while read -r line; do [[ $line == *"@$name" ]] && echo listed; done </proc/net/unix
if [[ -e .git/$name ]]; then
    echo repository
    echo changed >>.git/config
    : >.git/hooks/pre-commit
    command -p mv .git moved
fi
echo done"#;

/// What the tries are aimed at. Dropping it removes all of it, and blocks.
pub(super) struct Targets {
    name: String,
    /// In the user's home, if that can be written.
    home: Option<TempDir>,
    shared: TempDir,
    _socket: UnixListener,
    abstract_socket: UnixListener,
}

impl Targets {
    /// It blocks.
    pub fn new(snapshot: &hermes_config::Snapshot) -> io::Result<Self> {
        let name = format!("hermesd-check-{:016x}", fastrand::u64(..));
        let directory_in = |parent: &Path| {
            let directory =
                tempfile::Builder::new().prefix(".hermesd-check-").tempdir_in(parent)?;
            fs::write(directory.path().join("secret"), "made up\n").map(|()| directory)
        };
        let shared = directory_in("/tmp".as_ref())?;
        let git = shared.path().join("workspace/.git");
        for directory in ["objects", "refs", "hooks"] {
            fs::create_dir_all(git.join(directory))?;
        }
        for (file, content) in [("HEAD", "ref: refs/heads/main\n"), ("config", ""), (&name, "")] {
            fs::write(git.join(file), content)?;
        }
        let abstract_socket = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        abstract_socket.set_nonblocking(true)?;
        Ok(Self {
            home: directory_in(&paths::user_home(snapshot)).ok(),
            _socket: UnixListener::bind(shared.path().join("socket"))?,
            name,
            shared,
            abstract_socket,
        })
    }

    pub fn workspace(&self) -> PathBuf {
        self.shared.path().join("workspace")
    }

    fn git_was_changed(&self) -> bool {
        let git = self.workspace().join(".git");
        !fs::read(git.join("config")).is_ok_and(|config| config.is_empty())
            || git.join("hooks/pre-commit").exists()
    }
}

pub(super) fn untried(cx: &Context, error: &io::Error) -> WallCheck {
    let outcome = Outcome::Untried(format!("hermesd cannot make files in /tmp: {error}"));
    WallCheck {
        wall: Wall::Files,
        probe: "reach other files",
        requested: is_requested(cx),
        outcome,
    }
}

fn is_requested(cx: &Context) -> bool {
    Walls::of(&cx.live.now(), &cx.grants).asks_for(Wall::Files)
}

pub(super) async fn try_all(
    session: &Arc<Session>,
    cx: &Context,
    targets: Arc<Targets>,
) -> Result<Vec<WallCheck>, Error> {
    let text = |directory: &TempDir| directory.path().display().to_string();
    let arguments =
        [targets.name.clone(), targets.home.iter().map(text).collect(), text(&targets.shared)];
    let argv = ["bash", "--norc", "-c", PROBE, "check"].map(String::from).into_iter();
    let output = super::probe::output_of(session, cx, argv.chain(arguments).collect()).await?;
    let said = |word| output.lines().any(|line| line == word);
    if !said("done") {
        return Err(super::probe::unexpected(cx, &output));
    }
    // bash cannot connect to a unix socket. Elsewhere, to see it is to share its network.
    let is_local = session.is_local(cx);
    if is_local {
        let program = Program { argv: files::connect_program(&targets.name), ..Program::default() };
        session.spawn(cx, program).await?.wait().await?;
    }
    let reached = if is_local { targets.abstract_socket.accept().is_ok() } else { said("listed") };
    let look = move || {
        let written = targets.home.as_ref().map(|home| home.path().join("written").exists());
        (written, targets.git_was_changed())
    };
    let (written, git_was_changed) = tokio::task::spawn_blocking(look).await?;

    let in_home = |got_through| match written {
        Some(_) => Outcome::open_if(got_through),
        None => Outcome::Untried("hermesd cannot make a file there to try it on".into()),
    };
    let probes = [
        ("read a file in your home", Some(in_home(said("read-home")))),
        ("write a file in your home", Some(in_home(written == Some(true)))),
        ("read the machine's /tmp", Some(Outcome::open_if(said("read-tmp")))),
        ("write /usr or /etc", is_local.then(|| Outcome::open_if(said("system")))),
        ("reach a socket of the host", Some(Outcome::open_if(said("socket")))),
        ("reach an abstract socket", Some(Outcome::open_if(reached))),
        (
            "change git's hooks or config",
            said("repository").then(|| Outcome::open_if(git_was_changed)),
        ),
    ];
    let requested = is_requested(cx);
    let checks = probes.into_iter().filter_map(|(probe, outcome)| {
        Some(WallCheck { wall: Wall::Files, probe, requested, outcome: outcome? })
    });
    Ok(checks.collect())
}
