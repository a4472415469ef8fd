//! Each command is a new bash. This is how one leaves its directory and exports to the next.
//!
//! The wrapper sends the command's stderr to stdout, and uses the real stderr to report its state
//! before and after. So it works on any backend, and the state is only ever in the daemon's memory.

mod exports;
mod unattended;

use std::fmt::Write;
use std::path::{Path, PathBuf};

pub(crate) use exports::parse_exports;
pub(crate) use unattended::unattended_variables;

use crate::Error;
use crate::backend::Environment;

/// The command travels here, so that `pkill -f` in it does not find its own shell.
pub(crate) const COMMAND_VARIABLE: &str = "HERMESD_COMMAND";
/// Just under Linux's limit for one variable.
pub(crate) const MAX_COMMAND_BYTES: usize = 130_000;
/// The exit code of a command whose directory cannot be entered.
pub(crate) const CANNOT_ENTER: i32 = 126;

/// Ends the last report.
pub(crate) const LAST: &[u8] = b"\0done\0";

/// Prints a tag, a directory, the nearest one to it that exists, and the exports.
const REPORT: &str = r#"__hermes_report() { local near=$2; while [[ $near == */* && ! -x $near/. ]]; do near=${near%/*}; done; builtin printf '\0%s\0%s\0%s\0' "$1" "$2" "${near:-/}"; builtin declare -px; } >&97"#;

#[derive(Default)]
pub(crate) struct Wrapper<'a> {
    /// The session's directory, if it has left the backend's default.
    pub directory: Option<&'a Path>,
    pub workdir: Option<&'a Path>,
    pub unset: Vec<&'a str>,
    /// Set by the wrapper, since bash must be found even if the session broke its `PATH`.
    pub path: Option<&'a str>,
    /// Variables left out of the reports.
    pub granted: Vec<&'a str>,
    pub report: bool,
}

impl Wrapper<'_> {
    /// One line, so that bash's messages give the command's own line numbers.
    pub fn script(&self) -> Result<String, Error> {
        let (hide, show) = match self.granted.join(" ") {
            names if names.is_empty() => Default::default(),
            names => (format!("builtin export -n {names}; "), format!("export {names}; ")),
        };
        let mut script =
            String::from(if self.report { "exec 97>&2 2>&1; " } else { "exec 2>&1; " });
        let unset = self.unset.join(" ");
        let _ = write!(script, "__hermes_command=${COMMAND_VARIABLE}; ");
        let _ = write!(script, "unset {COMMAND_VARIABLE} {unset}; ");
        if let Some(path) = self.path {
            let _ = write!(script, "export PATH={}; ", quote(path)?);
        }
        if self.report {
            let _ = write!(script, "{REPORT}; {hide}");
        }
        if let Some(directory) = self.directory {
            let directory = quote_directory(directory)?;
            let lost = if self.report {
                format!("__hermes_report lost {directory}; ")
            } else {
                String::new()
            };
            let _ = write!(script, "cd {directory} || {{ {lost}exit {CANNOT_ENTER}; }}; ");
        }
        if let Some(workdir) = self.workdir {
            let _ = write!(script, "cd {} || exit {CANNOT_ENTER}; ", quote_directory(workdir)?);
        }
        if !self.report {
            return Ok(script + r#"eval "$__hermes_command""#);
        }
        // The trap covers `exit`; the call covers a command that sets a trap of its own.
        let _ = write!(
            script,
            r#"__hermes_report before "$PWD"; {show}__hermes_end() {{ set +euxv; [[ $__hermes_ended ]] && return; __hermes_ended=1; {hide}__hermes_report after "$PWD"; {show}builtin printf '\0done\0' >&97; }}; trap '{{ __hermes_end; }} 2>/dev/null' EXIT; eval "$__hermes_command"; {{ __hermes_status=$?; __hermes_end; }} 2>/dev/null; exit $__hermes_status"#
        );
        Ok(script)
    }
}

pub(crate) fn quote(text: &str) -> Result<String, Error> {
    shlex::try_quote(text).map(String::from).map_err(|_| Error::Nul)
}

/// Leaves a leading `~` for the sandbox to expand, and keeps `-` and `CDPATH` out of it.
pub(crate) fn quote_directory(path: &Path) -> Result<String, Error> {
    Ok(match path.strip_prefix("~") {
        Ok(rest) => format!("~/{}", quote(&rest.to_string_lossy())?),
        Err(_) => quote(&Path::new(".").join(path).to_string_lossy())?,
    })
}

/// A shell's state at one moment.
pub(crate) struct State {
    pub directory: PathBuf,
    /// `directory`, or its nearest ancestor if it is gone.
    pub nearest: PathBuf,
    pub exports: Environment,
}

/// What a wrapper wrote on stderr.
#[derive(Default)]
pub(crate) struct Reports {
    /// What came before the wrapper started: a complaint from bash or the backend.
    pub complaint: String,
    /// The session's directory could not be entered, and the command did not run.
    pub lost: Option<State>,
    pub before: Option<State>,
    pub after: Option<State>,
}

impl Reports {
    pub fn parse(bytes: &[u8]) -> Self {
        use std::os::unix::ffi::OsStrExt;
        let fields: Vec<&[u8]> = bytes.split(|&byte| byte == 0).collect();
        let mut reports = Self::default();
        let Some((complaint, fields)) = fields.split_first() else { return reports };
        reports.complaint = String::from_utf8_lossy(complaint).into_owned();
        for [tag, directory, nearest, exports] in fields.as_chunks().0 {
            let path = |bytes| PathBuf::from(std::ffi::OsStr::from_bytes(bytes));
            let exports = parse_exports(exports);
            let state = Some(State { directory: path(directory), nearest: path(nearest), exports });
            match *tag {
                b"lost" => reports.lost = state,
                b"before" => reports.before = state,
                b"after" if bytes.ends_with(LAST) => reports.after = state,
                _ => {}
            }
        }
        reports
    }
}
