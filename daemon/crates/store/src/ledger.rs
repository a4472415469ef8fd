//! The ledger: what has been spent, and whether more may be.
//!
//! It is charged with each step, by the difference between the run's new [`Spend`] and the stored
//! one. So it adds up to the receipts, and a write that is repeated charges nothing twice.

use std::fmt;

use async_trait::async_trait;
use hermes_core::{Budget, Cost, Day, Principal, Runtime, Spend, Tally};

use crate::{Lease, Result};

#[async_trait]
pub trait Ledger: Send + Sync {
    /// Stores a run's spending between two steps. Its reservation is kept only if all of `limits`
    /// have room.
    async fn reserve(&self, lease: &Lease, spend: Spend, limits: Vec<Limit>) -> Result<Verdict>;

    /// In the order of `limits`, each for its current period.
    async fn balances(&self, limits: Vec<Limit>) -> Result<Vec<Balance>>;

    /// In the order of what they are grouped by.
    async fn usage(&self, query: UsageQuery) -> Result<Vec<UsageRow>>;
}

/// Every model call is charged to one of each.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Account {
    Profile,
    User(String),
    Key(String),
}

impl fmt::Display for Account {
    /// Also its name in the store.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Profile => f.write_str("profile"),
            Self::User(name) => write!(f, "user {name}"),
            Self::Key(name) => write!(f, "key {name}"),
        }
    }
}

/// An account's budget.
#[derive(Clone, Debug, PartialEq)]
pub struct Limit {
    pub account: Account,
    pub budget: Budget,
}

impl Limit {
    /// The name that API replies give a spent budget.
    pub const CODE: &str = "budget_exceeded";

    /// The day on which the next period begins.
    pub fn renewal(&self) -> Day {
        self.budget.per.next(Day::today())
    }

    /// What someone is told once it is spent.
    pub fn refusal(&self) -> String {
        let (Self { account, budget }, renewal) = (self, self.renewal());
        let article = if *account == Account::Profile { "the " } else { "" };
        format!(
            "the budget of {article}{account}, {budget}, is spent; wait until {renewal} (UTC), or \
             have the operator raise it"
        )
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Amount {
    pub cost: Cost,
    pub tokens: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Balance {
    pub limit: Limit,
    /// With the reservations that crashes have left.
    pub spent: Amount,
    /// For the model calls that are under way.
    pub reserved: Amount,
}

impl Balance {
    pub fn is_spent(&self) -> bool {
        self.is_reached_by(self.spent)
    }

    fn has_room(&self) -> bool {
        let tokens = self.spent.tokens.saturating_add(self.reserved.tokens);
        !self.is_reached_by(Amount { cost: self.spent.cost + self.reserved.cost, tokens })
    }

    fn is_reached_by(&self, amount: Amount) -> bool {
        let Budget { cost, tokens, .. } = self.limit.budget;
        cost.is_some_and(|limit| amount.cost >= limit)
            || tokens.is_some_and(|limit| amount.tokens >= limit)
    }
}

/// Whether a model call may start.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Granted,
    /// What is left of this account's budget is reserved for other calls.
    Wait(Account),
    Spent(Limit),
}

impl Verdict {
    pub(crate) fn of(balances: &[Balance]) -> Self {
        let spent = balances.iter().find(|balance| balance.is_spent());
        match (spent, balances.iter().find(|balance| !balance.has_room())) {
            (Some(spent), _) => Self::Spent(spent.limit.clone()),
            (None, Some(full)) => Self::Wait(full.limit.account.clone()),
            (None, None) => Self::Granted,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    Day,
    User,
    Key,
    Model,
}

impl Grouping {
    pub const ALL: [Self; 4] = [Self::Day, Self::User, Self::Key, Self::Model];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Day => "day",
            Self::User => "user",
            Self::Key => "key",
            Self::Model => "model",
        }
    }
}

#[derive(Clone, Debug)]
pub struct UsageQuery {
    /// `None` is everyone.
    pub user: Option<Principal>,
    pub key: Option<String>,
    pub model: Option<String>,
    /// Both days count.
    pub since: Day,
    pub until: Day,
    /// With none, there is one row at most.
    pub by: Vec<Grouping>,
    pub limit: u32,
}

/// It has the names that the query groups by.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct UsageRow {
    pub day: Option<Day>,
    pub user: Option<String>,
    pub key: Option<String>,
    pub runtime: Option<Runtime>,
    pub tally: Tally,
}
