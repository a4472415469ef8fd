//! The ledger's rows, and what a step adds to them.

use hermes_core::{Cost, Day, Principal, RunState, Runtime, Spend, Tally, Usage};
use serde::Deserialize;

use crate::format::decode;
use crate::{Account, Amount, Balance, Grouping, Limit, Result, UsageQuery};

/// The columns of `ledger` that hold [`Figures`].
const FIGURES: [&str; 10] = [
    "calls",
    "input",
    "output",
    "cache_read",
    "cache_write",
    "reasoning",
    "estimated_tokens",
    "cost",
    "unpriced_calls",
    "estimated_calls",
];
/// The most that one run counts for in any figure, so that absurd counts overflow no sum.
const MOST: u64 = 1_000_000_000_000;
/// A request can name any model, and an index takes only so much.
const MAX_NAME_BYTES: usize = 256;

pub type Figures = [i64; FIGURES.len()];

fn figures(tally: &Tally) -> Figures {
    let Usage { input, output, cache_read, cache_write, reasoning } = tally.usage;
    let Tally { calls, estimated_tokens: estimated, unpriced_calls, estimated_calls, .. } = *tally;
    let cost = tally.cost.micros();
    [
        calls,
        input,
        output,
        cache_read,
        cache_write,
        reasoning,
        estimated,
        cost,
        unpriced_calls,
        estimated_calls,
    ]
    .map(|figure| figure.min(MOST) as i64)
}

pub fn tally(figures: Figures) -> Tally {
    let [calls, input, output, cache_read, cache_write, reasoning, rest @ ..] =
        figures.map(|figure| figure as u64);
    let [estimated_tokens, cost, unpriced_calls, estimated_calls] = rest;
    let (usage, cost) =
        (Usage { input, output, cache_read, cache_write, reasoning }, Cost::from_micros(cost));
    Tally { calls, usage, estimated_tokens, cost, unpriced_calls, estimated_calls }
}

/// What one model's row gains.
pub struct Posting<'a> {
    pub provider: &'a str,
    pub model: &'a str,
    pub figures: Figures,
}

impl Posting<'_> {
    /// What its accounts gain, as cost and tokens.
    pub fn amount(&self) -> (i64, i64) {
        let tally = tally(self.figures);
        (tally.cost.micros() as i64, tally.tokens() as i64)
    }
}

/// What storing a run's new spending must write.
#[derive(Default)]
pub struct Change<'a> {
    pub postings: Vec<Posting<'a>>,
    /// The new reservation's cost and tokens, if it is not the stored one.
    pub reservation: Option<Option<(i64, i64)>>,
}

/// `stored` is the run's state as the store has it. One that cannot be read has spent nothing.
pub fn change<'a>(stored: Option<&str>, spend: &'a Spend) -> Change<'a> {
    #[derive(Deserialize)]
    struct Stored {
        spend: Spend,
    }
    let stored = stored.and_then(|text| decode::<Stored>(text, String::new).ok());
    let stored = stored.map(|state| state.spend).unwrap_or_default();
    let clip = |name: &'a str| &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
    let postings = spend.charges.iter().filter_map(|charge| {
        let before = stored.charges.iter().find(|it| it.runtime == charge.runtime);
        let before = before.map(|it| figures(&it.tally)).unwrap_or_default();
        let now = figures(&charge.tally);
        let figures: Figures = std::array::from_fn(|at| (now[at] - before[at]).max(0));
        let Runtime { provider, model } = &charge.runtime;
        let posting = Posting { provider: clip(provider), model: clip(model), figures };
        (figures != Figures::default()).then_some(posting)
    });
    let reserved = spend.reserved.as_ref().map(|reserved| {
        Posting { provider: "", model: "", figures: figures(&reserved.tally) }.amount()
    });
    Change {
        postings: postings.collect(),
        reservation: (stored.reserved != spend.reserved).then_some(reserved),
    }
}

/// The stored state with new spending in it.
pub fn state_with(stored: Option<&str>, spend: Spend, run: &str) -> Result<RunState> {
    let state = stored.map(|text| decode(text, || format!("state of run {run}"))).transpose()?;
    let mut state: RunState = state.unwrap_or_default();
    state.set_spend(spend);
    Ok(state)
}

/// The names of the accounts that a run is charged to.
pub fn accounts(owner: &Principal, spend: &Spend) -> [String; 3] {
    [Account::Profile, Account::User(owner.as_str().to_owned()), Account::Key(spend.key.clone())]
        .map(|account| account.to_string())
}

/// The account's name, and the first day that counts.
pub fn period(limit: &Limit) -> (String, i64) {
    (limit.account.to_string(), limit.budget.per.start(Day::today()).0)
}

/// From the cost and tokens that are spent, and then those that are reserved.
pub fn balance(limit: &Limit, [cost, tokens, held_cost, held_tokens]: [i64; 4]) -> Balance {
    let amount = |cost: i64, tokens: i64| Amount {
        cost: Cost::from_micros(cost as u64),
        tokens: tokens as u64,
    };
    let (spent, reserved) = (amount(cost, tokens), amount(held_cost, held_tokens));
    Balance { limit: limit.clone(), spent, reserved }
}

/// A statement with the parameters since, until, user, key, model and limit, each after `mark`.
/// Its columns are day, user, key, provider and model, NULL unless grouped by, and then the figures.
pub fn usage_sql(query: &UsageQuery, table: &str, mark: char) -> String {
    let columns = |grouping| match grouping {
        Grouping::Day => ("day", "CAST(NULL AS bigint)"),
        Grouping::User => ("principal", "NULL"),
        Grouping::Key => ("key", "NULL"),
        Grouping::Model => ("provider, model", "NULL, NULL"),
    };
    let names = Grouping::ALL.map(|grouping| match columns(grouping) {
        (column, _) if query.by.contains(&grouping) => column,
        (_, blank) => blank,
    });
    let sums = FIGURES.map(|figure| format!("CAST(sum({figure}) AS bigint)"));
    let groups = query.by.iter().map(|by| columns(*by).0).collect::<Vec<_>>().join(", ");
    let groups = match groups.as_str() {
        "" => "HAVING count(*) > 0".to_owned(),
        groups => format!("GROUP BY {groups} ORDER BY {groups}"),
    };
    // Spelled out, so that one user's rows are found by their index.
    let user = if query.user.is_some() { "principal = $3" } else { "$3 IS NULL" };
    let sql = format!(
        "SELECT {}, {} FROM {table} WHERE day BETWEEN $1 AND $2 AND {user}
           AND ($4 IS NULL OR key = $4) AND ($5 IS NULL OR model = $5) {groups} LIMIT $6",
        names.join(", "),
        sums.join(", "),
    );
    sql.replace('$', &mark.to_string())
}
