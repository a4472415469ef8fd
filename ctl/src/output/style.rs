//! Colour: only on a terminal, and never under `NO_COLOR`.

use std::env;
use std::io::{self, IsTerminal};
use std::sync::LazyLock;

use anstyle::{AnsiColor, Style};

use super::safe;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Good,
    Warning,
    Bad,
    Accent,
    Dim,
    Bold,
}

static COLOUR_WANTED: LazyLock<bool> = LazyLock::new(|| {
    env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) && !is_dumb_terminal()
});

/// It takes no escape sequences.
pub fn is_dumb_terminal() -> bool {
    env::var_os("TERM").is_some_and(|name| name == "dumb")
}

pub fn has_colour() -> bool {
    is_terminal() && *COLOUR_WANTED
}

/// As [`paint`], in any style.
pub fn styled(style: Style, text: &str) -> String {
    let style = if has_colour() { style } else { Style::new() };
    format!("{style}{}{style:#}", safe(text))
}

/// `text`, made [`safe`] and coloured for stdout.
pub fn paint(tone: Tone, text: impl AsRef<str>) -> String {
    tone.apply(text.as_ref(), is_terminal())
}

/// `text`, made [`safe`] and coloured for stderr.
pub fn paint_stderr(tone: Tone, text: impl AsRef<str>) -> String {
    tone.apply(text.as_ref(), io::stderr().is_terminal())
}

impl Tone {
    fn apply(self, text: &str, on_terminal: bool) -> String {
        let style = match self {
            _ if !on_terminal || !*COLOUR_WANTED => Style::new(),
            Self::Plain => Style::new(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Warning => AnsiColor::Yellow.on_default(),
            Self::Bad => AnsiColor::Red.on_default(),
            Self::Accent => AnsiColor::Cyan.on_default(),
            Self::Dim => Style::new().dimmed(),
            Self::Bold => Style::new().bold(),
        };
        format!("{style}{}{style:#}", safe(text))
    }
}

pub fn is_terminal() -> bool {
    static IS_TERMINAL: LazyLock<bool> = LazyLock::new(|| io::stdout().is_terminal());
    *IS_TERMINAL
}
