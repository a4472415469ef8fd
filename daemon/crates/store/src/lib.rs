//! One profile's sessions, messages, runs, events and stored responses.
//!
//! [`Store`] is the interface. Each of its operations is whole: it happens once, or not at all.
//! [`Sqlite`] is the store in a profile's home.

mod counts;
mod error;
mod format;
mod interface;
mod response;
mod run;
mod run_file;
mod session;
mod sqlite;

pub use counts::{Counts, Limits, Phase};
pub use error::{Refusal, Result, StoreError};
pub use interface::{DiskSpace, IdleSessions, RunStore, SessionStore, Store, Upkeep};
pub use response::{Bookmark, NewBookmark, Response, ResponseName};
pub use run::{
    Admission, Claim, ClaimRequest, Claims, Commit, Committed, Finish, Finished, HistoryChange,
    IdempotencyKey, KeyedRun, Lease, Loaded, Origin, RunFilter, RunSet, Signalled,
};
pub use run_file::{FilePiece, RunFile};
pub use session::{
    Digests, Fork, MessagePage, MessageRange, SearchHit, SearchOrder, SearchQuery, SearchScope,
    Session, SessionChange, SessionFilter, SessionName, SessionTotals,
};
pub use sqlite::{FILE_NAME, JournalMode, Sqlite};
