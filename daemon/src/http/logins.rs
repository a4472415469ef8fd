//! Slows down the guessing of keys.
//!
//! Many people can share an address, so one that has failed too often is not shut out. Instead each
//! of its connections has one key checked a second. The wait comes before the check, so a guesser
//! learns nothing by giving up early. A key that has passed once is not held up again.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::time::Duration;

use http::{HeaderMap, header};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::connection::Client;

/// How many failures an address may have in a row.
const BURST: u32 = 100;
/// One failure is forgiven in this time.
const FORGIVE: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_secs(1);
/// Addresses share this many counters, so memory is bounded.
const COUNTERS: u64 = 4096;
const MOST_PASSED: usize = 16_384;

pub(super) const TOO_MANY: &str =
    "This key is not valid, and too many logins have failed from your address. Check the key.";

#[derive(Default)]
pub(super) struct Logins {
    hasher: RandomState,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// For each counter, when all its failures will have been forgiven.
    forgiven_at: HashMap<u64, Instant>,
    /// Keyed hashes of the keys that were right.
    passed: HashSet<u64>,
}

/// A key that is about to be checked.
pub(super) struct Attempt<'a> {
    logins: &'a Logins,
    address: IpAddr,
    counter: u64,
    key: u64,
    is_limited: bool,
}

impl Logins {
    /// Waits until the request's key may be checked. `None` if it has none.
    pub async fn attempt(
        &self,
        client: &Client,
        profile: &str,
        headers: &HeaderMap,
    ) -> Option<Attempt<'_>> {
        let key = self.hasher.hash_one((profile, headers.get(header::AUTHORIZATION)?));
        let counter = self.hasher.hash_one(network(client.address)) % COUNTERS;
        let (is_limited, has_passed) = {
            let state = self.state.lock();
            (state.is_limited(counter), state.passed.contains(&key))
        };
        if is_limited && !has_passed {
            let _turn = client.login.lock().await;
            tokio::time::sleep(PAUSE).await;
        }
        Some(Attempt { logins: self, address: client.address, counter, key, is_limited })
    }
}

impl State {
    fn is_limited(&self, counter: u64) -> bool {
        let owed = self.forgiven_at.get(&counter).map(|at| at.duration_since(Instant::now()));
        owed.is_some_and(|owed| owed > FORGIVE * BURST)
    }
}

impl Attempt<'_> {
    pub fn passed(self) {
        let passed = &mut self.logins.state.lock().passed;
        if passed.len() >= MOST_PASSED {
            passed.clear();
        }
        passed.insert(self.key);
    }

    /// Returns whether the address was over its limit already.
    pub fn failed(self) -> bool {
        let (mut state, now) = (self.logins.state.lock(), Instant::now());
        state.passed.remove(&self.key);
        let was_limited = state.is_limited(self.counter);
        let at = state.forgiven_at.entry(self.counter).or_insert(now);
        // At most twice the burst, so that the limit lifts soon after the guessing ends.
        *at = ((*at).max(now) + FORGIVE).min(now + FORGIVE * BURST * 2);
        if !was_limited && state.is_limited(self.counter) {
            tracing::warn!("too many failed logins from {}; slowing it down", self.address);
        }
        self.is_limited
    }
}

/// One IPv6 customer has a whole /64.
fn network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => IpAddr::V6((address.to_bits() >> 64 << 64).into()),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    /// `None` if the attempt has to wait.
    fn at_once<'a>(logins: &'a Logins, address: IpAddr, key: &str) -> Option<Attempt<'a>> {
        let headers = HeaderMap::from_iter([(header::AUTHORIZATION, key.parse().unwrap())]);
        logins.attempt(&Client::new(address), "default", &headers).now_or_never().flatten()
    }

    #[tokio::test]
    async fn a_guessing_network_waits_and_a_key_that_passed_does_not() {
        let (logins, address) = (Logins::default(), |text: &str| text.parse().unwrap());
        at_once(&logins, address("2001:db8::1"), "right").unwrap().passed();
        let guesses = (0..BURST * 3).map_while(|guess| {
            at_once(&logins, address(&format!("2001:db8::{guess:x}")), &guess.to_string())
        });
        let checked = guesses.map(Attempt::failed).take_while(|is_limited| !is_limited).count();
        assert!((BURST..BURST * 2).contains(&(checked as u32)), "{checked}");
        assert!(at_once(&logins, address("2001:db8::1"), "right").is_some());
    }

    #[tokio::test]
    async fn memory_is_bounded() {
        let logins = Logins::default();
        for number in 0..20_000_u32 {
            let address = IpAddr::V4(number.into());
            at_once(&logins, address, "wrong").unwrap().failed();
            at_once(&logins, address, &number.to_string()).unwrap().passed();
        }
        let state = logins.state.lock();
        assert!(state.forgiven_at.len() as u64 <= COUNTERS && state.passed.len() <= MOST_PASSED);
    }
}
