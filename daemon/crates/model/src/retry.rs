//! How often one call may ask one model again, and how long it waits first.

use std::time::Duration;

use crate::error::ModelError;
use crate::failure::Failure;
use crate::remedy::Remedy;

const FIRST_BACKOFF: Duration = Duration::from_secs(1);
/// A provider that asks for a longer wait has failed.
const MAX_WAIT: Duration = Duration::from_secs(60);
/// Most rate limits are counted by the minute.
const RATE_LIMIT_WINDOW: Duration = Duration::from_secs(60);
const MAX_REMEDIES: u32 = 6;
const MAX_DROPPED_ITEMS: u32 = 16;
/// For a reply that is empty, or whose tool call the provider could not read.
const MAX_CORRECTIONS: u32 = 2;
/// Each one has already cost minutes.
const MAX_TIMEOUT_RETRIES: u32 = 1;

#[derive(Clone, Copy, Default)]
pub(crate) struct RetryPolicy {
    pub max_retries: u32,
    /// The shortest wait after a rate limit that names none.
    pub rate_limit_delay: Option<Duration>,
    /// Another model is next, so a rate limit is not worth waiting out.
    pub has_fallback: bool,
}

#[derive(Default)]
pub(crate) struct Retries {
    policy: RetryPolicy,
    waits: u32,
    timeouts: u32,
    corrections: u32,
    remedies: u32,
    dropped_items: u32,
}

impl Retries {
    pub fn new(policy: RetryPolicy) -> Self {
        Self { policy, ..Self::default() }
    }

    pub fn allows(&self, remedy: &Remedy) -> bool {
        match remedy.drops_one_item() {
            true => self.dropped_items < MAX_DROPPED_ITEMS,
            false => self.remedies < MAX_REMEDIES,
        }
    }

    pub fn count(&mut self, remedy: &Remedy) {
        *if remedy.drops_one_item() { &mut self.dropped_items } else { &mut self.remedies } += 1;
    }

    /// How long to wait before trying again, or the error to give up with. `jitter`, from 0 to 1,
    /// keeps runs that failed together from coming back together.
    pub fn wait(&mut self, failure: &Failure, jitter: f64) -> Result<Duration, ModelError> {
        let mut error = failure.error.clone();
        if failure.correction().is_some() {
            let allowed = spend(&mut self.corrections, MAX_CORRECTIONS);
            return allowed.then_some(Duration::ZERO).ok_or(error);
        }
        let backoff = FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(self.waits)).min(MAX_WAIT);
        let backoff = backoff.mul_f64(0.5 + jitter / 2.0);
        let usual = match error {
            ModelError::Timeout(_) if spend(&mut self.timeouts, MAX_TIMEOUT_RETRIES) => backoff,
            ModelError::Unavailable(_) => backoff,
            ModelError::RateLimited(_) if !failure.exceeds_rate_limit() => {
                let least = self.policy.rate_limit_delay.unwrap_or_default();
                backoff.max(self.share_of_window(jitter)).max(least)
            }
            _ => return Err(error),
        };
        if !spend(&mut self.waits, self.policy.max_retries) {
            return Err(error);
        }
        match failure.retry_after {
            Some(asked) if asked > MAX_WAIT => {
                if let Some(text) = error.text_mut() {
                    text.push_str(&format!("; it asks for a wait of {} s", asked.as_secs()));
                }
                Err(error)
            }
            asked => Ok(asked.unwrap_or(usual)),
        }
    }

    /// Waits that double, and together outlast the window: 9, 17 and 34 s for three retries.
    fn share_of_window(&self, jitter: f64) -> Duration {
        if self.policy.has_fallback {
            return Duration::ZERO;
        }
        let share =
            f64::from(self.waits).exp2() / (f64::from(self.policy.max_retries).exp2() - 1.0);
        RATE_LIMIT_WINDOW.mul_f64((share * (1.0 + jitter / 10.0)).min(1.0))
    }
}

fn spend(used: &mut u32, limit: u32) -> bool {
    *used = used.saturating_add(1);
    *used <= limit
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waits(policy: RetryPolicy, failure: &Failure, jitter: f64) -> Vec<f64> {
        let mut retries = Retries::new(policy);
        let waits = std::iter::from_fn(|| retries.wait(failure, jitter).ok());
        waits.map(|wait| wait.as_secs_f64()).collect()
    }

    #[test]
    fn retries_of_a_rate_limit_outlast_a_minute_unless_a_fallback_is_ready() {
        let limited = Failure::from(ModelError::RateLimited(String::new()));
        for (max_retries, jitter) in [(1, 1.0), (2, 0.0), (3, 0.0), (3, 1.0), (5, 0.5)] {
            let waits = waits(RetryPolicy { max_retries, ..<_>::default() }, &limited, jitter);
            assert_eq!(waits.len(), max_retries as usize);
            assert!((59.99..=66.01).contains(&waits.iter().sum::<f64>()), "{waits:?}");
        }
        let policy = RetryPolicy { max_retries: 3, has_fallback: true, rate_limit_delay: None };
        assert_eq!(waits(policy, &limited, 1.0), [1.0, 2.0, 4.0]);
        let rate_limit_delay = Some(Duration::from_secs(3));
        assert_eq!(waits(RetryPolicy { rate_limit_delay, ..policy }, &limited, 1.0), [3., 3., 4.]);
    }

    #[test]
    fn other_failures_back_off_from_a_second_or_wait_as_asked() {
        let policy = RetryPolicy { max_retries: 3, ..<_>::default() };
        let failing = Failure::from(ModelError::Unavailable(String::new()));
        assert_eq!(waits(policy, &failing, 0.0), [0.5, 1.0, 2.0]);
        assert_eq!(waits(policy, &ModelError::Timeout(String::new()).into(), 1.0), [1.0]);
        let asking = Failure { retry_after: Some(Duration::from_secs(17)), ..failing };
        assert_eq!(waits(policy, &asking, 0.3), [17.0; 3]);
    }
}
