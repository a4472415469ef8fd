//! Streamed text on stdout and notes on stderr, above one line that is redrawn in place.

use std::io::{self, IsTerminal};

use console::measure_text_width;

use crate::output;

pub struct Screen {
    /// Both streams are a terminal, so there can be a live line.
    is_live: bool,
    /// The streamed text has an unfinished line.
    mid_line: bool,
    /// The width of the live line, if one is drawn.
    drawn: Option<usize>,
}

impl Screen {
    pub fn new() -> Self {
        let is_live = output::is_terminal() && io::stderr().is_terminal();
        Self { is_live, mid_line: false, drawn: None }
    }

    pub fn is_live(&self) -> bool {
        self.is_live
    }

    /// The room on the live line. The last column stays free, so that it never wraps.
    pub fn width(&self) -> usize {
        output::columns().unwrap_or(80).saturating_sub(1)
    }

    /// Streams a model's or a command's text.
    pub fn text(&mut self, text: &str) {
        if !text.is_empty() {
            self.erase();
            output::bytes(output::data(text).as_bytes());
            self.mid_line = !text.ends_with('\n');
        }
    }

    /// Prints a line of our own, which is already safe and painted.
    pub fn note(&mut self, line: &str) {
        self.end_line();
        errln!("{line}");
    }

    /// Leaves the cursor at the start of an empty line.
    pub fn end_line(&mut self) {
        self.erase();
        if std::mem::take(&mut self.mid_line) {
            outln!();
        }
    }

    /// Replaces the live line with `line`, which is already safe, painted and cut to fit.
    pub fn draw(&mut self, line: &str) {
        if self.is_live {
            if self.mid_line {
                self.end_line();
            }
            output::stderr(&(self.blank() + line));
            self.drawn = Some(measure_text_width(line));
        }
    }

    pub fn erase(&mut self) {
        if self.drawn.is_some() {
            output::stderr(&self.blank());
        }
    }

    /// Spaces work on every terminal, `dumb` included.
    fn blank(&mut self) -> String {
        let width = self.drawn.take().map(|width| width.min(self.width()));
        width.map(|width| format!("\r{:width$}\r", "")).unwrap_or_default()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.erase();
    }
}
