//! Separates the launch script's reports from the program's own output on one stream.

use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::sync::watch;

use crate::backend::Output;

const MAX_REPORT_BYTES: usize = 4096;

/// What has been reported on a stream so far.
#[derive(Clone, Default)]
pub(super) struct Progress {
    /// What came before the script started: a login banner, or the transport's complaint.
    pub noise: String,
    pub ready: bool,
    /// The command's process group, where its processes cannot be tagged.
    pub group: Option<u32>,
    pub start: Option<Start>,
    pub exit: Option<i32>,
    /// The directory of copied files was missing when the command ended.
    pub scratch_lost: bool,
    pub emptied: bool,
    /// Nothing more will come.
    pub closed: bool,
}

#[derive(Clone)]
pub(super) enum Start {
    Started(Option<u32>),
    NoDirectory,
    Missing(String),
}

impl Progress {
    fn note(&mut self, report: &str) {
        let (word, rest) = report.split_once(' ').unwrap_or((report, ""));
        match word {
            "ready" => {
                (self.ready, self.group) = (true, rest.parse().ok().filter(|group| *group > 1))
            }
            "started" => self.start = Some(Start::Started(rest.parse().ok())),
            "directory" => self.start = Some(Start::NoDirectory),
            "missing" => self.start = Some(Start::Missing(rest.to_owned())),
            "scratch-lost" => self.scratch_lost = true,
            "exit" => self.exit = rest.parse().ok(),
            "emptied" => (self.emptied, self.closed) = (self.group.is_none(), true),
            _ => self.closed = true,
        }
    }
}

enum Piece {
    Output(Vec<u8>),
    Report(String),
}

struct Splitter {
    mark: Vec<u8>,
    held: Vec<u8>,
}

impl Splitter {
    /// The next whole piece. What may be the start of a report stays held.
    fn next(&mut self) -> Option<Piece> {
        let is_mark = |rest: &[u8]| rest.starts_with(&self.mark) || self.mark.starts_with(rest);
        let mut candidates =
            self.held.iter().enumerate().filter(|(_, byte)| **byte == self.mark[0]);
        let at = candidates
            .find(|(at, _)| is_mark(&self.held[*at..]))
            .map_or(self.held.len(), |(at, _)| at);
        if at > 0 {
            let rest = self.held.split_off(at);
            return Some(Piece::Output(std::mem::replace(&mut self.held, rest)));
        }
        match self.held.iter().position(|byte| *byte == b'\n') {
            Some(end) => {
                let line: Vec<u8> = self.held.drain(..=end).collect();
                Some(Piece::Report(
                    String::from_utf8_lossy(&line[self.mark.len()..end]).into_owned(),
                ))
            }
            None if self.held.len() > MAX_REPORT_BYTES => {
                Some(Piece::Output(std::mem::take(&mut self.held)))
            }
            None => None,
        }
    }
}

/// Passes the program's output to `sink`, and the reports to `progress`, until the stream closes.
/// A report is published only after the output that came before it. Returns whether the
/// program left nothing running.
pub(super) async fn pump(
    source: &mut Output,
    mark: String,
    mut sink: DuplexStream,
    progress: watch::Sender<Progress>,
) -> bool {
    let mut splitter = Splitter { mark: mark.into_bytes(), held: Vec::new() };
    let mut buffer = vec![0; 32 * 1024];
    while !progress.borrow().closed
        && let Ok(count @ 1..) = source.read(&mut buffer).await
    {
        splitter.held.extend_from_slice(&buffer[..count]);
        while let Some(piece) = splitter.next() {
            let ready = progress.borrow().ready;
            match piece {
                Piece::Report(report) => progress.send_modify(|progress| progress.note(&report)),
                // If nobody reads any more, the reports are still wanted.
                Piece::Output(bytes) if ready => drop(sink.write_all(&bytes).await),
                Piece::Output(bytes) => progress.send_modify(|progress| {
                    if progress.noise.len() < MAX_REPORT_BYTES {
                        progress.noise += &String::from_utf8_lossy(&bytes);
                    }
                }),
            }
        }
    }
    progress.send_modify(|progress| progress.closed = true);
    progress.borrow().emptied
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_split_gives_the_same_output_and_reports() {
        let stream = b"a\x1eM1ready \nb\x1e\n\x1eM\x1eM1exit 3\nc";
        for size in 1..=stream.len() {
            let mut splitter = Splitter { mark: b"\x1eM1".to_vec(), held: Vec::new() };
            let mut seen = Vec::new();
            for chunk in stream.chunks(size) {
                splitter.held.extend_from_slice(chunk);
                while let Some(piece) = splitter.next() {
                    match piece {
                        Piece::Output(bytes) => seen.extend(bytes),
                        Piece::Report(report) => seen.extend(format!("<{report}>").bytes()),
                    }
                }
            }
            assert_eq!(seen, b"a<ready >b\x1e\n\x1eM<exit 3>c", "{size}");
        }
    }
}
