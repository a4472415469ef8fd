//! SQLite storage for one profile: sessions, messages, runs, events and stored responses.
//!
//! [`Store`] is the async handle. Queries are methods of [`Db`], which a caller borrows inside
//! [`Store::read`] or [`Store::write`], so that several of them make one transaction.

mod bookmarks;
mod error;
mod file;
mod handle;
mod messages;
mod responses;
mod runs;
mod search;
mod sessions;
mod writer;

pub use bookmarks::BookmarkRecord;
pub use error::{Result, StoreError};
pub use file::{DiskSpace, FILE_NAME, JournalMode};
pub use handle::{Db, Store};
pub use messages::{MessagePage, NewMessage, StoredMessage};
pub use responses::ResponseRecord;
pub use runs::{EventRecord, RunFilter, RunRecord};
pub use search::{SearchHit, SearchOrder, SearchQuery, SearchScope};
pub use sessions::{Session, SessionFilter, SessionTotals};

/// The current time in Unix seconds, as every stored time is written.
pub fn now() -> f64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0.0, |elapsed| elapsed.as_secs_f64())
}

/// The start of a text on one line, for lists.
pub fn preview(text: &str) -> String {
    const CHARACTERS: usize = 120;
    let words = text.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars()));
    words.skip(1).take(CHARACTERS).collect()
}
