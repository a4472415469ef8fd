//! Listing and searching, with ripgrep's engine.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, Cursor, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};

use super::fields::field;
use super::read::describe;
use crate::files::Kind;
use crate::files::pattern::matcher;

/// A file with a longer line is searched only up to that line.
const MAX_LINE_BYTES: usize = 64 * 1024 * 1024;
const PROBE_BYTES: u64 = 8000;
/// Of a larger file in a legacy encoding, only ASCII text is found.
const MAX_DECODED_BYTES: u64 = 8 * 1024 * 1024;

pub(super) fn list(given: &Path, hidden: bool, out: &mut impl Write) -> io::Result<()> {
    let (kind, _, root) = describe(given, out)?;
    field(out, "")?;
    if kind != Kind::Directory {
        return Ok(());
    }
    let walk = ignore::WalkBuilder::new(&root)
        .hidden(!hidden)
        .filter_entry(|entry| entry.file_name() != ".git")
        .build();
    walk.flatten()
        .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()))
        .try_for_each(|entry| field(out, entry.path().strip_prefix(&root).unwrap_or(entry.path())))
}

/// Searches the files named on stdin. Without `context`, only counts.
pub(super) fn grep(
    root: &Path,
    pattern: &str,
    context: Option<usize>,
    out: &mut impl Write,
) -> io::Result<()> {
    let matcher = matcher(pattern).map_err(io::Error::other)?;
    let mut searcher = SearcherBuilder::new()
        .binary_detection(BinaryDetection::quit(0))
        .heap_limit(Some(MAX_LINE_BYTES))
        .before_context(context.unwrap_or(0))
        .after_context(context.unwrap_or(0))
        .build();
    for name in io::stdin().lock().split(0) {
        let name = name?;
        let mut printer = Printer { out, name: &name, quiet: context.is_none(), matches: 0 };
        let text = as_utf8(&root.join(OsStr::from_bytes(&name)));
        match text.and_then(|text| searcher.search_reader(&matcher, text, &mut printer)) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Err(error),
            // One file that cannot be read does not spoil the search.
            Err(_) | Ok(()) => {}
        }
        if let (None, matches @ 1..) = (context, printer.matches) {
            out.write_all(&name)?;
            writeln!(out, "\0{matches}")?;
        }
    }
    Ok(())
}

/// A file's content, decoded if it is in a legacy encoding. The searcher itself decodes UTF-16.
fn as_utf8(path: &Path) -> io::Result<impl Read + use<>> {
    let (mut file, mut start) = (File::open(path)?, Vec::new());
    (&mut file).take(PROBE_BYTES).read_to_end(&mut start)?;
    if !start.contains(&0) && file.metadata()?.len() <= MAX_DECODED_BYTES {
        (&mut file).take(MAX_DECODED_BYTES).read_to_end(&mut start)?;
        if str::from_utf8(&start).is_err() {
            start = hermes_text::decode(&start, None).text.into_bytes();
        }
    }
    Ok(Cursor::new(start).chain(file))
}

struct Printer<'a, W> {
    out: &'a mut W,
    name: &'a [u8],
    quiet: bool,
    matches: u64,
}

impl<W: Write> Printer<'_, W> {
    fn print(&mut self, number: Option<u64>, mark: char, line: &[u8]) -> io::Result<bool> {
        if !self.quiet {
            self.out.write_all(self.name)?;
            write!(self.out, "\0{}{mark}", number.unwrap_or(0))?;
            self.out.write_all(line.strip_suffix(b"\n").unwrap_or(line))?;
            self.out.write_all(b"\n")?;
        }
        Ok(true)
    }
}

impl<W: Write> Sink for Printer<'_, W> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch<'_>) -> io::Result<bool> {
        self.matches += 1;
        self.print(line.line_number(), ':', line.bytes())
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext<'_>) -> io::Result<bool> {
        self.print(line.line_number(), '-', line.bytes())
    }
}
