//! Limits on what may be spent in a day or a month.

use std::fmt;

use jiff::ToSpan;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::{Cost, Time};

/// A calendar day or month in UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Period {
    Day,
    #[default]
    Month,
}

impl Period {
    pub fn parse(text: &str) -> Option<Self> {
        [Self::Day, Self::Month].into_iter().find(|period| period.as_str() == text)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Day => "day",
            Self::Month => "month",
        }
    }

    /// The first day of the period that holds `day`.
    pub fn start(self, day: Day) -> Day {
        match self {
            Self::Day => day,
            Self::Month => day.date().first_of_month().into(),
        }
    }

    /// The first day of the period after the one that holds `day`.
    pub fn next(self, day: Day) -> Day {
        match self {
            Self::Day => Day(day.0 + 1),
            Self::Month => Day(Day::from(day.date().last_of_month()).0 + 1),
        }
    }
}

/// It is spent when either limit is reached.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Budget {
    pub cost: Option<Cost>,
    /// Input and output together.
    pub tokens: Option<u64>,
    pub per: Period,
}

impl Budget {
    /// `None` if it would limit nothing.
    pub fn new(cost: Option<Cost>, tokens: Option<u64>, per: Period) -> Option<Self> {
        (cost.is_some() || tokens.is_some()).then_some(Self { cost, tokens, per })
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (cost, tokens) = (self.cost.map(|it| it.to_string()), self.tokens);
        let limits: Vec<_> =
            cost.into_iter().chain(tokens.map(|count| format!("{count} tokens"))).collect();
        write!(f, "{} a {}", limits.join(" or "), self.per.as_str())
    }
}

/// A day in UTC, counted from 1970-01-01.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Day(pub i64);

impl Day {
    const SECONDS: i64 = 86_400;
    const FIRST: Date = Date::constant(1970, 1, 1);

    pub fn today() -> Self {
        Self(Time::now().timestamp().as_second().div_euclid(Self::SECONDS))
    }

    /// Reads `YYYY-MM-DD`.
    pub fn parse(text: &str) -> Option<Self> {
        Date::strptime("%F", text).ok().map(Self::from)
    }

    pub fn midnight(self) -> Time {
        Time::from(self.0.saturating_mul(Self::SECONDS) as f64)
    }

    fn date(self) -> Date {
        Self::FIRST.saturating_add(self.0.clamp(-7_000_000, 7_000_000).days())
    }
}

impl From<Date> for Day {
    fn from(date: Date) -> Self {
        Self(date.duration_since(Self::FIRST).as_secs() / Self::SECONDS)
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.date().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_follow_the_calendar() {
        for (day, start, next) in [
            ("2028-02-29", "2028-02-01", "2028-03-01"),
            ("2026-12-31", "2026-12-01", "2027-01-01"),
            ("2027-01-01", "2027-01-01", "2027-02-01"),
        ] {
            let day = Day::parse(day).unwrap();
            assert_eq!(Period::Month.start(day).to_string(), start);
            assert_eq!(Period::Month.next(day).to_string(), next);
            assert_eq!((Period::Day.start(day), Period::Day.next(day)), (day, Day(day.0 + 1)));
        }
        assert_eq!(Day::parse("1970-01-02").map(Day::midnight), Some(Time::from(86_400.0)));
        assert_eq!(["2027-02-29", "soon", "2027-01-01T10:00"].map(Day::parse), [None; 3]);
    }
}
