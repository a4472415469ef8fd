//! Looks, from inside the real sandbox, for what was granted, and tries its walls. No value is ever
//! read out.

mod files;
mod network;
mod probe;
mod resources;
mod walls;

use std::path::PathBuf;
use std::sync::Arc;

use hermes_config::Live;
use tokio::io::AsyncReadExt;
use tokio_util::sync::CancellationToken;

use self::probe::unexpected;
pub use self::walls::{Outcome, WallCheck};
use crate::grants::locate;
use crate::{
    Command, Context, Declared, Error, Program, Sandboxes, Session, SessionSpec, Verdict, Walls,
    backends, judge_file, judge_variable, shell,
};

/// Each probe prints this and then one letter for each name, variables first.
const MARK: &str = "seen:";

/// Arguments are `$NAME` for a variable and `/PATH` for a file.
const SHELL_PROBE: &str = r#"printf 'seen:'; for item; do
    name=${item:1} file=${HERMES_HOME:-$HOME/.hermes}$item
    if [[ $item == \$* ]]; then [[ ${!name} ]] && printf P || printf M
    elif [[ ! -f $file || ! -r $file ]]; then printf M
    elif [[ -w $file ]]; then printf W
    else printf R; fi
done"#;

const PYTHON_PROBE: &str = r#"import os, sys
home = os.environ.get("HERMES_HOME") or os.path.expanduser("~/.hermes")
def look(item: str) -> str:
    if item[0] == "$":
        return "P" if os.environ.get(item[1:]) else "M"
    if not (os.path.isfile(home + item) and os.access(home + item, os.R_OK)):
        return "M"
    return "W" if os.access(home + item, os.W_OK) else "R"
print("seen:" + "".join(map(look, sys.argv[1:])))"#;

/// What one tool found of one variable or file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seen {
    Missing,
    Variable,
    ReadOnlyFile,
    WritableFile,
}

#[derive(Clone, Debug)]
pub struct CheckedGrant {
    pub name: String,
    pub is_file: bool,
    /// As judged on the daemon's machine. A refused one is not looked for.
    pub verdict: Verdict,
    pub terminal: Seen,
    /// None where Python cannot run.
    pub execute_code: Option<Seen>,
}

#[derive(Clone, Debug)]
pub struct Check {
    pub grants: Vec<CheckedGrant>,
    /// Why `execute_code` cannot run, if it cannot.
    pub python_problem: Option<String>,
    pub walls: Vec<WallCheck>,
}

impl Sandboxes {
    /// Starts the configured backend for a session of its own, with the settings' grants and
    /// `declared`.
    pub async fn check(&self, live: Live, declared: Declared) -> Result<Check, Error> {
        let (id, session) = self.check_session(None);
        let cx = Context {
            linked_skills: Vec::new(),
            live,
            run_id: id.as_str().into(),
            grants: declared,
            cancel: CancellationToken::new(),
        };
        let check = async {
            let mut check = look(&session, &cx).await?;
            check.walls.extend(self.try_files(&session, &cx).await?);
            check.walls.extend(network::try_all(&session, &cx).await?);
            if backends::configured(&cx.live.now())?.checks_limits {
                check.walls.extend(resources::try_all(&session, &cx).await?);
            }
            Ok(check)
        };
        let check = check.await;
        self.end_session(&id).await;
        check
    }

    fn check_session(&self, cwd: Option<PathBuf>) -> (String, Arc<Session>) {
        let id = format!("check_{:012x}", fastrand::u64(..1 << 48));
        let spec = SessionSpec { id: id.as_str().into(), cwd, ..SessionSpec::default() };
        (id, self.session(spec))
    }

    /// In a session that has a repository for its workspace, where that matters.
    async fn try_files(&self, first: &Arc<Session>, cx: &Context) -> Result<Vec<WallCheck>, Error> {
        let snapshot = cx.live.now();
        let needs_own = first.is_local(cx) || Walls::of(&snapshot, &cx.grants).files.is_some();
        let targets = tokio::task::spawn_blocking(move || files::Targets::new(&snapshot)).await?;
        let targets = match targets {
            Ok(targets) => Arc::new(targets),
            Err(error) => return Ok(vec![files::untried(cx, &error)]),
        };
        let own = needs_own.then(|| self.check_session(Some(targets.workspace())));
        let session = own.as_ref().map_or(first, |(_, own)| own);
        let checks = files::try_all(session, cx, targets.clone()).await;
        if let Some((id, _)) = own {
            self.end_session(&id).await;
        }
        tokio::task::spawn_blocking(move || drop(targets)).await?;
        checks
    }
}

async fn look(session: &Arc<Session>, cx: &Context) -> Result<Check, Error> {
    let snapshot = cx.live.now();
    let kind = backends::configured(&snapshot)?;
    let Declared { variables, files, .. } = cx.grants.with_settings(&snapshot, kind);
    let judge = move || {
        let variables = variables
            .into_iter()
            .map(|name| (judge_variable(&snapshot, &name), format!("${name}"), name, false));
        let files = files.into_iter().map(|name| {
            let path = locate(&snapshot, &name).map(|file| file.name).unwrap_or_default();
            (judge_file(&snapshot, &name), format!("/{}", path.display()), name, true)
        });
        variables.chain(files).collect::<Vec<_>>()
    };
    let judged = tokio::task::spawn_blocking(judge).await?;
    let allowed = judged.iter().filter(|(verdict, ..)| !matches!(verdict, Verdict::Refused(_)));
    let items: Vec<String> = allowed.map(|(_, item, ..)| item.clone()).collect();

    let quoted = items.iter().map(|item| shell::quote(item)).collect::<Result<Vec<_>, _>>()?;
    let script = format!("set -- {}; {SHELL_PROBE}", quoted.join(" "));
    let output = session.run(cx, Command::new(script), None).await?.output;
    let in_terminal = letters(&output, items.len()).ok_or_else(|| unexpected(cx, &output))?;
    let in_python = probe_python(session, cx, items).await;

    let python_problem = in_python.as_ref().err().cloned();
    let (mut in_terminal, mut in_python) = (in_terminal.into_iter(), in_python.map(Vec::into_iter));
    let grants = judged.into_iter().map(|(verdict, _, name, is_file)| {
        let next = |seen: &mut std::vec::IntoIter<Seen>| match verdict {
            Verdict::Refused(_) => Seen::Missing,
            _ => seen.next().unwrap_or(Seen::Missing),
        };
        let (terminal, execute_code) = (next(&mut in_terminal), in_python.as_mut().ok().map(next));
        CheckedGrant { name, is_file, verdict, terminal, execute_code }
    });
    Ok(Check { grants: grants.collect(), python_problem, walls: Vec::new() })
}

async fn probe_python(
    session: &Arc<Session>,
    cx: &Context,
    items: Vec<String>,
) -> Result<Vec<Seen>, String> {
    let count = items.len();
    let argv = ["python3", "-I", "-c", PYTHON_PROBE].map(String::from).into_iter().chain(items);
    let program = Program { argv: argv.collect(), ..Program::default() };
    let mut process = session.spawn(cx, program).await.map_err(|error| error.to_string())?;
    let mut output = String::new();
    if let Some(stdout) = process.stdout.take() {
        let _ = stdout.take(1 << 20).read_to_string(&mut output).await;
    }
    let exit = process.wait().await.map_err(|error| error.to_string())?;
    letters(&output, count).ok_or_else(|| format!("python3 did not run (exit code {})", exit.code))
}

fn letters(output: &str, count: usize) -> Option<Vec<Seen>> {
    let letters = output.split_once(MARK)?.1.get(..count)?;
    let seen = letters.chars().map(|letter| match letter {
        'M' => Some(Seen::Missing),
        'P' => Some(Seen::Variable),
        'R' => Some(Seen::ReadOnlyFile),
        'W' => Some(Seen::WritableFile),
        _ => None,
    });
    seen.collect()
}
