//! A command's output, from raw bytes to text that is safe to keep.

mod capture;
mod files;

use std::sync::LazyLock;
use std::time::Duration;

use hermes_secret::{Masker, StreamMasker};
use tokio::io::AsyncReadExt;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub use self::capture::{Capture, Captured, SavedOutput};
pub(crate) use self::capture::{OutputDirectory, OutputFile, Spool};
pub(crate) use self::files::{DIRECTORY, OutputFiles, PublishedOutput, session_directory};
use crate::backend::Output;

const READ_BYTES: usize = 32 << 10;
/// After the shell has exited, what it left may hold its output open. This is how long that is
/// waited for, and how much more is read.
const LINGER: Duration = Duration::from_millis(400);
const LINGER_BYTES: usize = 4 << 20;

/// A stream that ends when it closes, or soon after its command has exited.
pub struct Lingering {
    stream: Option<Output>,
    exited: CancellationToken,
    buffer: Vec<u8>,
    time_left: Duration,
    bytes_left: usize,
}

impl Lingering {
    pub fn new(stream: Option<Output>, exited: CancellationToken) -> Self {
        let buffer = Vec::with_capacity(READ_BYTES);
        Self { stream, exited, buffer, time_left: LINGER, bytes_left: LINGER_BYTES }
    }

    pub async fn next(&mut self) -> Option<&[u8]> {
        // Reading a flood never has to wait, and must not keep other tasks from running.
        tokio::task::consume_budget().await;
        self.buffer.clear();
        let stream = self.stream.as_mut().filter(|_| self.bytes_left > 0)?;
        let read = match self.exited.run_until_cancelled(stream.read_buf(&mut self.buffer)).await {
            Some(read) => read,
            None => {
                // Only time spent waiting counts, so a slow consumer loses nothing.
                let since = Instant::now();
                let read = tokio::time::timeout(self.time_left, stream.read_buf(&mut self.buffer));
                let read = read.await.ok()?;
                self.time_left = self.time_left.saturating_sub(since.elapsed());
                self.bytes_left = self.bytes_left.saturating_sub(self.buffer.len());
                read
            }
        };
        if !matches!(read, Ok(1..)) {
            self.stream = None;
            return None;
        }
        Some(&self.buffer)
    }

    /// Goes on reading and discarding, so that what the command left does not die of SIGPIPE.
    pub fn discard_rest(self) {
        let Self { stream: Some(mut stream), mut buffer, .. } = self else { return };
        tokio::spawn(async move {
            while let Ok(1..) = stream.read_buf(&mut buffer).await {
                buffer.clear();
                // A flood that nobody reads is not worth a core.
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        });
    }
}

/// Runs `work` where it holds up no timer or request. Floods take turns, a core each at most.
/// None if the runtime is shutting down.
pub(crate) async fn off_runtime<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    static TURNS: LazyLock<Semaphore> =
        LazyLock::new(|| Semaphore::new(tokio::runtime::Handle::current().metrics().num_workers()));
    let _turn = TURNS.acquire().await.ok()?;
    tokio::task::spawn_blocking(work).await.ok()
}

/// Turns raw bytes into masked text without terminal escapes. Those go first, as colour can split
/// a secret.
pub struct Sanitizer(Option<(Escapes, StreamMasker)>);

impl Sanitizer {
    pub fn new(masker: &Masker, pty: bool) -> Self {
        Self(Some((Escapes { pty, ..Escapes::default() }, masker.stream())))
    }

    pub async fn push(&mut self, bytes: Vec<u8>) -> String {
        let Some((mut escapes, mut masker)) = self.0.take() else { return String::new() };
        let work = move || (masker.push(escapes.strip(&bytes)), Some((escapes, masker)));
        let text;
        (text, self.0) = off_runtime(work).await.unwrap_or_default();
        text
    }

    /// What was held back.
    pub async fn finish(&mut self) -> String {
        match self.0.take() {
            Some((_, mut masker)) if !masker.is_empty() => {
                off_runtime(move || masker.finish()).await.unwrap_or_default()
            }
            _ => String::new(),
        }
    }
}

/// A stream's sanitized text.
pub struct Text {
    pub source: Lingering,
    sanitizer: Sanitizer,
}

impl Text {
    pub fn new(source: Lingering, masker: &Masker, pty: bool) -> Self {
        Self { source, sanitizer: Sanitizer::new(masker, pty) }
    }

    pub async fn next(&mut self) -> Option<String> {
        while self.sanitizer.0.is_some() {
            let text = match self.source.next().await {
                Some(bytes) => self.sanitizer.push(bytes.to_vec()).await,
                None => self.sanitizer.finish().await,
            };
            if !text.is_empty() {
                return Some(text);
            }
        }
        None
    }
}

/// Removes escape sequences. Unlike a terminal's parser it gives up at the end of a line, so a
/// stray escape byte in binary output cannot swallow all that follows.
#[derive(Default)]
struct Escapes {
    state: EscapeState,
    /// A terminal ends lines with CR LF.
    pty: bool,
    held_return: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum EscapeState {
    #[default]
    Text,
    Escape,
    Parameters,
    Title,
}

impl Escapes {
    fn strip<'a>(&mut self, bytes: &'a [u8]) -> std::borrow::Cow<'a, [u8]> {
        const ESC: u8 = 0x1b;
        if self.state == EscapeState::Text && !self.pty && !bytes.contains(&ESC) {
            return bytes.into();
        }
        let mut text = Vec::with_capacity(bytes.len());
        for &byte in bytes {
            self.state = match (self.state, byte) {
                (_, ESC) => EscapeState::Escape,
                (EscapeState::Escape, b'[') => EscapeState::Parameters,
                (EscapeState::Escape, b']' | b'P' | b'X' | b'^' | b'_') => EscapeState::Title,
                (EscapeState::Escape, 0x20..=0x2f) | (EscapeState::Parameters, 0x20..=0x3f) => {
                    self.state
                }
                (EscapeState::Escape | EscapeState::Parameters, 0x30..=0x7e)
                | (EscapeState::Title, 0x07) => EscapeState::Text,
                (EscapeState::Title, _) if byte != b'\n' => EscapeState::Title,
                _ => {
                    if self.held_return && byte != b'\n' {
                        text.push(b'\r');
                    }
                    self.held_return = self.pty && byte == b'\r';
                    text.extend((!self.held_return).then_some(byte));
                    EscapeState::Text
                }
            };
        }
        text.into()
    }
}

/// The first 40% and last 60% of a text of any length.
struct HeadAndTail {
    limit: usize,
    head: String,
    tail: String,
    total: u64,
}

impl HeadAndTail {
    pub fn new(limit: usize) -> Self {
        Self { limit, head: String::new(), tail: String::new(), total: 0 }
    }

    pub fn push(&mut self, mut text: &str) {
        self.total += text.len() as u64;
        if self.tail.is_empty() {
            let (head, rest) =
                text.split_at(text.floor_char_boundary(self.limit / 5 * 2 - self.head.len()));
            self.head.push_str(head);
            text = rest;
        }
        self.tail.push_str(text);
        if self.tail.len() / 2 > self.limit {
            self.trim();
        }
    }

    fn trim(&mut self) {
        let excess = (self.head.len() + self.tail.len()).saturating_sub(self.limit);
        self.tail.drain(..self.tail.ceil_char_boundary(excess));
    }

    /// The text, and whether any was left out.
    pub fn finish(mut self) -> (String, bool) {
        self.trim();
        let Self { head, tail, total, .. } = self;
        match total - (head.len() + tail.len()) as u64 {
            0 => (head + &tail, false),
            omitted => (format!("{head}\n[{omitted} of {total} bytes omitted]\n{tail}"), true),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_go_however_the_bytes_are_split() {
        let raw =
            "\x1b[1;31mred\x1b[0m \x1b]0;title\x07é\x1b(B\r\n\x1b]stray\nkept\r50%".as_bytes();
        for size in 1..raw.len() {
            let mut escapes = Escapes { pty: true, ..Escapes::default() };
            let text: Vec<u8> = raw.chunks(size).flat_map(|c| escapes.strip(c).to_vec()).collect();
            assert_eq!(String::from_utf8(text).unwrap(), "red é\n\nkept\r50%");
        }
    }

    #[test]
    fn no_limit_cuts_a_character_or_miscounts() {
        let whole = "aé€😀".repeat(20);
        for limit in 1..whole.len() + 2 {
            let mut kept = HeadAndTail::new(limit);
            whole.split_inclusive('€').for_each(|piece| kept.push(piece));
            let (text, cut) = kept.finish();
            assert_eq!(cut, limit < whole.len());
            let parts: Vec<_> = text.split('\n').collect();
            let [head, notice, tail] = parts[..] else {
                assert_eq!(text, whole);
                continue;
            };
            assert!(whole.starts_with(head) && whole.ends_with(tail));
            assert!(head.len() + tail.len() <= limit);
            assert!(notice.starts_with(&format!("[{} of", whole.len() - head.len() - tail.len())));
        }
    }
}
