//! Several keys of one provider: whose turn it is, and which are resting.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use hermes_config::keys::model::PoolStrategy;

use super::key::Key;

#[derive(Clone)]
pub(crate) struct Pool {
    /// At least two, all different.
    pub keys: Vec<Key>,
    pub strategy: PoolStrategy,
}

/// What calls have shown about a pool's keys, by their positions.
#[derive(Default)]
pub(crate) struct PoolUse {
    resting_until: HashMap<usize, Instant>,
    attempts: HashMap<usize, u64>,
    after_last: usize,
}

impl PoolUse {
    fn left_to_rest(&self, position: usize, now: Instant) -> Duration {
        let until = self.resting_until.get(&position);
        until.map_or(Duration::ZERO, |until| until.saturating_duration_since(now))
    }

    /// The first key that is not resting, or else the one whose rest ends first.
    pub fn first(&self, pool: &Pool) -> usize {
        let now = Instant::now();
        (0..pool.keys.len()).min_by_key(|&position| self.left_to_rest(position, now)).unwrap_or(0)
    }

    /// The key whose turn it is among those not `tried`. A resting one is the last resort.
    pub fn take(&mut self, pool: &Pool, tried: &[usize]) -> usize {
        let (count, now) = (pool.keys.len(), Instant::now());
        let rank = |position: usize| match pool.strategy {
            PoolStrategy::FillFirst => 0,
            PoolStrategy::RoundRobin => u64::from(position < self.after_last),
            PoolStrategy::Random => fastrand::u64(..),
            PoolStrategy::LeastUsed => self.attempts.get(&position).copied().unwrap_or(0),
        };
        let untried = (0..count).filter(|position| !tried.contains(position));
        let best =
            untried.min_by_key(|&position| (self.left_to_rest(position, now), rank(position)));
        let position = best.unwrap_or(0);
        *self.attempts.entry(position).or_default() += 1;
        self.after_last = position + 1;
        position
    }

    pub fn rest(&mut self, position: usize, time: Duration) {
        self.resting_until.insert(position, Instant::now() + time);
    }
}
