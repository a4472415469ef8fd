//! Reads a shell command, without running it, into the programs it would start.
//!
//! Quotes are removed, variables that the command sets itself are followed, and wrappers and
//! nested scripts are opened. What only running it could tell stays as a placeholder character.

mod args;
mod escapes;
mod invoke;
mod output;
mod statements;
mod syntax;
mod words;
mod wrappers;

use std::collections::HashMap;
use std::time::{Duration, Instant};

pub(super) use args::Args;
pub(super) use wrappers::SUDO_VALUED;

/// Stands for text that is not known before the command runs.
pub(super) const UNKNOWN: char = '\u{e000}';
/// Stands for text that is downloaded or decoded.
pub(super) const FETCHED: char = '\u{e001}';
/// Stands for the settings that a tool such as `ssh-agent` prints for `eval`.
const SETTINGS: char = '\u{e002}';

/// Deeper nesting than this is not read.
const MAX_DEPTH: usize = 100;
/// Bytes parsed and produced for one command, nested scripts and loops included.
const BUDGET: usize = 4 << 20;
/// For all the scripts in one command.
const PARSE_TIME: Duration = Duration::from_secs(5);

pub(super) fn is_placeholder(letter: char) -> bool {
    (UNKNOWN..=SETTINGS).contains(&letter)
}

/// Where a command starts.
#[derive(Clone, Debug)]
pub struct Place {
    cwd: String,
    pub home: String,
    pub hermes_home: String,
}

impl Place {
    pub fn new(
        home: Option<&str>,
        hermes_home: &str,
        cwd: Option<&str>,
        workdir: Option<&str>,
    ) -> Self {
        let mut scope = Scope { cwd: UNKNOWN.to_string(), in_bulk: false, elsewhere: false };
        let home = scope.resolve(home.filter(|home| home.starts_with('/')).unwrap_or("/root"));
        for directory in cwd.into_iter().chain(workdir) {
            scope.cwd = match directory.strip_prefix('~') {
                Some(below) => scope.resolve(&format!("{home}/{below}")),
                None => scope.resolve(directory),
            };
        }
        Self { cwd: scope.cwd, home, hermes_home: hermes_home.to_owned() }
    }
}

/// What flows through a pipe, or lies in a file that the command wrote.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Stream {
    /// No input, or a file that existed before.
    #[default]
    Nothing,
    Text(String),
    Fetched,
    Settings,
    Unknown,
}

/// One program start. A wrapper and the program that it wraps are one each.
#[derive(Debug)]
pub(super) struct Call {
    /// The file name, without its directory.
    pub program: String,
    /// The program as it was named.
    pub path: String,
    pub args: Vec<String>,
    pub input: Stream,
    pub scope: Scope,
}

/// What a call inherits from the text around it.
#[derive(Clone, Debug)]
pub(super) struct Scope {
    /// Begins with a placeholder when the directory is not known.
    pub cwd: String,
    /// Started for each of many files, by `xargs` or `find`.
    pub in_bulk: bool,
    /// On another machine or in a container.
    pub elsewhere: bool,
}

impl Scope {
    /// `path` from the root, with `.` and `..` resolved as text.
    pub fn resolve(&self, path: &str) -> String {
        let rooted = path.starts_with('/') || path.starts_with(is_placeholder);
        let whole = if rooted { path.to_owned() } else { format!("{}/{path}", self.cwd) };
        let mut parts = whole.split('/');
        let mut kept = vec![parts.next().unwrap_or_default()];
        for part in parts {
            match part {
                ".." if kept.len() > 1 => drop(kept.pop()),
                "" | "." | ".." => {}
                _ => kept.push(part),
            }
        }
        if kept == [""] { "/".to_owned() } else { kept.join("/") }
    }
}

/// Something seen in the command's shape rather than in one call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Sign {
    Unparsed,
    ComputedProgram,
    RunsFetchedText,
    RunsPipedText,
    ForkBomb,
}

#[derive(Debug, Default)]
pub(super) struct Reading {
    pub calls: Vec<Call>,
    /// Targets of output redirections.
    pub writes: Vec<(String, Scope)>,
    pub signs: Vec<Sign>,
    /// One command, with no operator, redirection or substitution.
    pub is_simple: bool,
}

pub(super) fn read(command: &str, place: &Place) -> Reading {
    let mut reader = Reader {
        place,
        scope: Scope { cwd: place.cwd.clone(), in_bulk: false, elsewhere: false },
        variables: HashMap::new(),
        files: HashMap::new(),
        depth: 0,
        budget: BUDGET,
        deadline: Instant::now() + PARSE_TIME,
        reading: Reading::default(),
    };
    reader.script(command, &Stream::Nothing);
    reader.reading
}

struct Reader<'a> {
    place: &'a Place,
    scope: Scope,
    variables: HashMap<String, String>,
    /// What the command has put into files so far, in case it goes on to run one.
    files: HashMap<String, Stream>,
    depth: usize,
    budget: usize,
    deadline: Instant,
    reading: Reading,
}

impl Reader<'_> {
    fn note(&mut self, sign: Sign) {
        if !self.reading.signs.contains(&sign) {
            self.reading.signs.push(sign);
        }
    }

    /// Takes `bytes` from the budget; once that is gone, the command counts as unparsed.
    fn spend(&mut self, bytes: usize) -> bool {
        self.budget = self.budget.saturating_sub(bytes.saturating_add(1));
        if self.budget == 0 {
            self.note(Sign::Unparsed);
        }
        self.budget > 0
    }

    /// Reads one level further in, unless that is too deep or too much.
    fn deeper<T: Default>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth >= MAX_DEPTH || !self.spend(8) {
            self.note(Sign::Unparsed);
            return T::default();
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// Reads what runs in a process of its own, and so cannot move this one.
    fn apart<T: Default>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let scope = self.scope.clone();
        let result = self.deeper(read);
        self.scope = scope;
        result
    }

    /// Branches are not followed, so a variable given two values could hold either.
    fn assign(&mut self, name: &str, value: String) {
        let differs = self.variables.get(name).is_some_and(|old| *old != value);
        self.variables.insert(name.to_owned(), if differs { UNKNOWN.to_string() } else { value });
    }
}
