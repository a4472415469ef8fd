//! A parser's invariants, and the inputs that are made for it.

use fastrand::Rng;

/// Characters that trouble every parser.
const AWKWARD: &str = " \n\r\t\0\\\"'é😀\u{85}\u{a0}\u{2028}\u{feff}\u{10ffff}";

pub struct Target<'a> {
    /// Sound inputs to start from. Each is also checked as it is.
    pub seeds: &'a [&'a str],
    /// Words of the format, separated by spaces.
    pub words: &'a str,
    /// How many inputs `cargo test` tries.
    pub cases: usize,
    /// Whether time must grow in step with the input. Otherwise it must only end.
    pub linear: bool,
    /// Panics if an invariant does not hold.
    pub check: fn(&[u8]),
}

impl Target<'_> {
    pub(super) fn pieces(&self) -> Vec<&str> {
        self.words.split(' ').chain(AWKWARD.split_inclusive(|_| true)).collect()
    }

    /// A word, an awkward character or a part of a seed.
    pub(super) fn piece(&self, random: &mut Rng) -> &[u8] {
        if random.u8(..4) > 0 {
            return random.choice(self.pieces()).unwrap_or_default().as_bytes();
        }
        let seed = self.seeds[random.usize(..self.seeds.len())].as_bytes();
        let start = random.usize(..=seed.len());
        &seed[start..seed.len().min(start + random.usize(..40))]
    }

    /// A seed with a few changes.
    pub(super) fn variant(&self, random: &mut Rng) -> Vec<u8> {
        let mut input = self.seeds[random.usize(..self.seeds.len())].as_bytes().to_vec();
        for _ in 0..random.usize(1..5) {
            let start = random.usize(..=input.len());
            let end = input.len().min(start + if random.bool() { 0 } else { random.usize(..8) });
            input.splice(start..end, self.piece(random).iter().copied());
        }
        input
    }
}
