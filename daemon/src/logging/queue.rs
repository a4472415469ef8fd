//! Hands log events to a thread of their own, so that a reader that is stuck holds nobody up.
//!
//! The journal's layer writes to its socket itself and takes no writer. So it is the event that is
//! queued, not its text: the thread emits it again, and only then do the other layers see it.

use std::cell::Cell;
use std::collections::VecDeque;
use std::fmt::Debug;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::{Condvar, Mutex};
use tracing::field::{self, DisplayValue, Field, Value, Visit};
use tracing::{Event, Metadata, Span, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::Context;

const MAX_BYTES: usize = 4 * 1024 * 1024;
/// What a line costs beside its text, its span included.
const LINE_BYTES: usize = 512;
/// How long [`flush`] waits for a destination that takes nothing.
const STUCK: Duration = Duration::from_secs(2);

static QUEUE: Mutex<Queue> =
    Mutex::new(Queue { lines: VecDeque::new(), bytes: 0, unreported: 0, given_up: false });
static ADDED: Condvar = Condvar::new();
static WRITTEN: Condvar = Condvar::new();
static DROPPED: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// When the line that is being written was logged. Only the log's thread has one.
    static LOGGED_AT: Cell<Option<Timestamp>> = const { Cell::new(None) };
}

struct Queue {
    lines: VecDeque<Line>,
    /// Of those lines, and of the one that is being written.
    bytes: usize,
    /// Lines dropped since the log last said so.
    unreported: u64,
    /// A flush found the destination stuck, and it has taken nothing since.
    given_up: bool,
}

struct Line {
    metadata: &'static Metadata<'static>,
    span: Span,
    at: Timestamp,
    values: Vec<Option<Recorded>>,
    bytes: usize,
}

enum Recorded {
    Text(String),
    Formatted(DisplayValue<String>),
}

impl Visit for Line {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.bytes += value.len();
        self.values[field.index()] = Some(Recorded::Text(value.to_owned()));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        let text = format!("{value:?}");
        self.bytes += text.len();
        self.values[field.index()] = Some(Recorded::Formatted(field::display(text)));
    }
}

impl Line {
    fn emit(self) {
        let values = self.values.iter().map(|value| match value.as_ref()? {
            Recorded::Text(text) => Some(text as &dyn Value),
            Recorded::Formatted(text) => Some(text as &dyn Value),
        });
        let values: Vec<_> = values.collect();
        let _entered = self.span.enter();
        LOGGED_AT.set(Some(self.at));
        Event::dispatch(self.metadata, &self.metadata.fields().value_set_all(&values));
    }
}

/// The layer that takes events away from the thread that logs them.
pub struct Enqueue(());

impl Enqueue {
    pub fn start() -> std::io::Result<Self> {
        std::thread::Builder::new().name("log".into()).spawn(write_lines)?;
        Ok(Self(()))
    }
}

impl<S: Subscriber> Layer<S> for Enqueue {
    fn event_enabled(&self, event: &Event<'_>, _: Context<'_, S>) -> bool {
        if LOGGED_AT.get().is_some() {
            return true;
        }
        let metadata = event.metadata();
        let values = metadata.fields().iter().map(|_| None).collect();
        let (span, at) = (Span::current(), Timestamp::now());
        let mut line = Line { metadata, span, at, values, bytes: LINE_BYTES };
        event.record(&mut line);
        let mut queue = QUEUE.lock();
        if queue.bytes < MAX_BYTES {
            queue.bytes += line.bytes;
            queue.lines.push_back(line);
            ADDED.notify_one();
        } else {
            queue.unreported += 1;
            DROPPED.fetch_add(1, Relaxed);
        }
        false
    }
}

fn write_lines() {
    loop {
        let mut queue = QUEUE.lock();
        ADDED.wait_while(&mut queue, |queue| queue.lines.is_empty());
        let Some(line) = queue.lines.pop_front() else { continue };
        let (bytes, dropped) = (line.bytes, std::mem::take(&mut queue.unreported));
        drop(queue);
        // A destination that panics must not end the log.
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            line.emit();
            if dropped > 0 {
                LOGGED_AT.set(Some(Timestamp::now()));
                tracing::error!("{dropped} log lines were dropped, as the log was not being read");
            }
        }));
        let mut queue = QUEUE.lock();
        (queue.bytes, queue.given_up) = (queue.bytes - bytes, false);
        WRITTEN.notify_all();
    }
}

/// Waits until every line is written, for as long as the destination keeps taking them.
pub fn flush() {
    let mut queue = QUEUE.lock();
    while queue.bytes > 0 && !queue.given_up {
        queue.given_up = WRITTEN.wait_for(&mut queue, STUCK).timed_out();
    }
}

/// How many lines have been dropped since the daemon started.
pub fn dropped_lines() -> u64 {
    DROPPED.load(Relaxed)
}

/// When the line that is being written was logged.
pub fn logged_at() -> Timestamp {
    LOGGED_AT.get().unwrap_or_else(Timestamp::now)
}
