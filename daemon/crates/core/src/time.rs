//! A moment, which the API and the store write as Unix seconds.

use std::ops::{Add, Sub};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// Arithmetic stops at the ends of the calendar instead of failing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "f64", into = "f64")]
pub struct Time(Timestamp);

impl Time {
    /// In whole microseconds, which come back from JSON and the store unchanged.
    pub fn now() -> Self {
        Self::from_micros(Timestamp::now().as_microsecond())
    }

    pub fn from_micros(micros: i64) -> Self {
        Self::from(micros as f64 / 1e6)
    }

    pub fn micros(self) -> i64 {
        (self.seconds() * 1e6).round() as i64
    }

    pub fn seconds(self) -> f64 {
        self.0.as_duration().as_secs_f64()
    }

    pub fn timestamp(self) -> Timestamp {
        self.0
    }

    /// Zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::try_from_secs_f64(self.seconds() - earlier.seconds()).unwrap_or_default()
    }
}

impl From<f64> for Time {
    fn from(seconds: f64) -> Self {
        let exact = SignedDuration::try_from_secs_f64(seconds).and_then(Timestamp::from_duration);
        Self(exact.unwrap_or(if seconds > 0.0 { Timestamp::MAX } else { Timestamp::MIN }))
    }
}

impl From<Time> for f64 {
    fn from(time: Time) -> Self {
        time.seconds()
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self::from(self.seconds() + duration.as_secs_f64())
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self::from(self.seconds() - duration.as_secs_f64())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_come_back_unchanged_and_far_ones_do_not_fail() {
        for step in 0..2000 {
            let time = Time::from_micros(1_790_000_000_000_000 + step * 7_919_003);
            let json = serde_json::to_string(&time).unwrap();
            assert_eq!(serde_json::from_str::<Time>(&json).unwrap(), time);
            assert_eq!(Time::from_micros(time.micros()), time);
            let finer = 1_790_000_000.0 + step as f64 / 1999.0;
            assert_eq!(Time::from(finer).seconds(), finer);
        }
        assert!(Time::now() + Duration::MAX > Time::now());
        assert!(Time::now() - Duration::MAX < Time::default());
    }
}
