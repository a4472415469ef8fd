//! Where a target's keys come from: a setting, a pool, or a command that prints a token.

mod command;
mod key;
mod pool;

pub(crate) use command::{KeyCommand, TokenSlot};
pub(crate) use key::Key;
pub(crate) use pool::{Pool, PoolUse};

#[derive(Clone)]
pub(crate) enum Keys {
    /// The target's own key, or none.
    One,
    Pool(Pool),
    Command(KeyCommand),
}
