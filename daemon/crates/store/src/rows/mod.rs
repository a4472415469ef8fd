//! What both stores keep in their rows, and how it is read back.

pub(crate) mod events;
pub(crate) mod live;
pub(crate) mod run;
pub(crate) mod session;
