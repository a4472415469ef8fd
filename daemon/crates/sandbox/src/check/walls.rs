//! What a try at a wall found.

use crate::Wall;

#[derive(Clone, Debug)]
pub struct WallCheck {
    pub wall: Wall,
    /// What must not be possible, such as "read a file in your home".
    pub probe: &'static str,
    /// Whether the settings ask for the wall.
    pub requested: bool,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Holds,
    /// The try got through.
    Open,
    /// With the reason.
    Untried(String),
}

impl Outcome {
    pub(super) fn open_if(got_through: bool) -> Self {
        if got_through { Self::Open } else { Self::Holds }
    }
}

impl WallCheck {
    /// A wall that was asked for let something through.
    pub fn has_failed(&self) -> bool {
        self.requested && self.outcome == Outcome::Open
    }
}
