//! Everything that hermesctl prints goes through here, never through `println!`, which panics
//! on a closed pipe.

mod fold;
mod safe;
mod style;
mod table;
pub mod time;

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

pub use fold::fold;
pub use safe::{one_line, safe};
pub use style::{Tone, has_colour, is_dumb_terminal, is_terminal, paint, paint_stderr, styled};
pub use table::{Table, truncate};

use crate::exit::{self, Exit, Outcome};

/// The width of the labels that [`field`] prints.
const LABEL_WIDTH: usize = 12;

/// `println!` for stdout. Pass others' text through [`safe`] or [`data`] first.
macro_rules! outln {
    () => { $crate::output::bytes(b"\n") };
    ($($argument:tt)*) => { $crate::output::bytes((format!($($argument)*) + "\n").as_bytes()) };
}

/// `eprintln!` that does not panic.
macro_rules! errln {
    () => { $crate::output::stderr("\n") };
    ($($argument:tt)*) => { $crate::output::stderr(&(format!($($argument)*) + "\n")) };
}

/// Writes to stdout and flushes. Exits if it cannot: quietly, when the reader has left.
pub fn bytes(bytes: &[u8]) {
    if let Err(cause) = try_bytes(bytes) {
        let exit = if cause.kind() == io::ErrorKind::BrokenPipe {
            Exit::CLOSED_PIPE
        } else {
            error(format_args!("cannot write to stdout: {cause}"));
            Exit::FAILURE
        };
        std::process::exit(exit.0.into());
    }
}

pub fn try_bytes(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes)?;
    stdout.flush()
}

/// Others' text as the payload of stdout: exact in a pipe or file, and [`safe`] on a terminal.
pub fn data(text: &str) -> std::borrow::Cow<'_, str> {
    if is_terminal() { safe(text) } else { text.into() }
}

/// Prints a value as indented JSON. Every generated message can be passed.
pub fn json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    outln!("{}", safe::json(&serde_json::to_string_pretty(value)?));
    Ok(())
}

/// Ends a command that has `--json`: prints `value` if that was given, and else calls `for_people`.
pub fn json_or(wanted: bool, value: &impl serde::Serialize, for_people: impl FnOnce()) -> Outcome {
    if wanted {
        json(value)?;
    } else {
        for_people();
    }
    Ok(Exit::SUCCESS)
}

/// A value as one line of JSON, with its line feed.
pub fn json_line(value: &serde_json::Value) -> String {
    format!("{}\n", safe::json(&value.to_string()))
}

/// Prints `✓ MESSAGE` on stdout.
pub fn success(message: impl Display) {
    outln!("{} {}", paint(Tone::Good, "✓"), safe(&message.to_string()));
}

/// Prints one row of a list of labelled values. `value` is printed as it is, so it may be painted.
pub fn field(label: &str, value: impl Display) {
    let value = value.to_string().replace('\n', &format!("\n{:LABEL_WIDTH$}", ""));
    outln!("{}{value}", paint(Tone::Bold, format!("{label:LABEL_WIDTH$}")));
}

/// A sentence as the value of a [`field`], folded to fit the terminal.
pub fn field_text(tone: Tone, text: &str) -> String {
    let width = columns().map_or(usize::MAX, |columns| columns.saturating_sub(LABEL_WIDTH));
    paint(tone, fold(text, width, 0))
}

/// Such as `1 run` or `2 runs`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Prints `Warning: MESSAGE` on stderr.
pub fn warning(message: impl Display) {
    diagnostic(Tone::Warning, "Warning:", &message.to_string());
}

/// Prints `Error: MESSAGE` on stderr.
pub fn error(message: impl Display) {
    diagnostic(Tone::Bad, "Error:", &message.to_string());
}

/// Prints `error`, and returns the code to exit with.
pub fn report(error: &anyhow::Error) -> Exit {
    self::error(exit::describe(error));
    exit::code(error)
}

fn diagnostic(tone: Tone, label: &str, message: &str) {
    let size = console::Term::stderr().size_checked().filter(|_| io::stderr().is_terminal());
    let width = size.map_or(usize::MAX, |(_, columns)| columns.into());
    errln!("{} {}", paint_stderr(tone, label), fold(&safe(message), width, label.len() + 1));
}

pub fn stderr(text: &str) {
    // There is nowhere left to report a failure.
    let _ = io::stderr().write_all(text.as_bytes());
}

/// The height of the terminal on stdout, if there is one.
pub fn rows() -> Option<usize> {
    console::Term::stdout().size_checked().map(|(rows, _)| rows.into())
}

/// The width of the terminal on stdout, if there is one.
pub fn columns() -> Option<usize> {
    console::Term::stdout().size_checked().map(|(_, columns)| columns.into())
}
