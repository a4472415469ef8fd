//! Money.

use std::fmt;
use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

const MICROS_PER_DOLLAR: f64 = 1e6;

/// US dollars, in whole millionths, so that sums are exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cost(u64);

impl Cost {
    /// To the nearest millionth, but never from something to nothing. `None` if it is negative or
    /// not a number.
    pub fn from_dollars(dollars: f64) -> Option<Self> {
        let micros = ((dollars * MICROS_PER_DOLLAR).round() as u64).max(u64::from(dollars > 0.0));
        (dollars.is_finite() && dollars >= 0.0).then_some(Self(micros))
    }

    pub fn from_micros(micros: u64) -> Self {
        Self(micros)
    }

    pub fn micros(self) -> u64 {
        self.0
    }

    pub fn dollars(self) -> f64 {
        self.0 as f64 / MICROS_PER_DOLLAR
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "${}", self.dollars())
    }
}
