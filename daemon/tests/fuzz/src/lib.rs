//! Runs a parser's invariants on generated input: briefly and seeded under `cargo test`, and for
//! minutes, guided by coverage, under `.ci/fuzz`.

#[cfg(feature = "libfuzzer")]
mod long;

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
    pub fn run(&self) {
        #[cfg(feature = "libfuzzer")]
        long::run_if_asked(self);
        let mut random = Rng::with_seed(1);
        let seeds = self.seeds.iter().map(|seed| seed.as_bytes().to_vec());
        for input in seeds.chain((0..self.cases).map(|_| self.variant(&mut random))) {
            let held = std::panic::catch_unwind(|| (self.check)(&input)).is_ok();
            assert!(held, "the input was b\"{}\"", input.escape_ascii());
        }
    }

    fn pieces(&self) -> Vec<&str> {
        self.words.split(' ').chain(AWKWARD.split_inclusive(|_| true)).collect()
    }

    /// A word, an awkward character or a part of a seed.
    fn piece(&self, random: &mut Rng) -> &[u8] {
        if random.u8(..4) > 0 {
            return random.choice(self.pieces()).unwrap_or_default().as_bytes();
        }
        let seed = self.seeds[random.usize(..self.seeds.len())].as_bytes();
        let start = random.usize(..=seed.len());
        &seed[start..seed.len().min(start + random.usize(..40))]
    }

    /// A seed with a few changes.
    fn variant(&self, random: &mut Rng) -> Vec<u8> {
        let mut input = self.seeds[random.usize(..self.seeds.len())].as_bytes().to_vec();
        for _ in 0..random.usize(1..5) {
            let start = random.usize(..=input.len());
            let end = input.len().min(start + if random.bool() { 0 } else { random.usize(..8) });
            input.splice(start..end, self.piece(random).iter().copied());
        }
        input
    }
}

/// The texts that NUL bytes separate in `input`. Missing ones are empty.
pub fn fields<const N: usize>(input: &[u8]) -> [String; N] {
    let mut fields = input.split(|&byte| byte == 0).map(String::from_utf8_lossy);
    std::array::from_fn(|_| fields.next().unwrap_or_default().into_owned())
}

/// Chooses by `input`, so that a failure can be repeated.
pub fn chooser(input: &[u8]) -> Rng {
    Rng::with_seed(input.iter().fold(0, |seed: u64, &byte| seed.wrapping_mul(31) ^ u64::from(byte)))
}

/// `items` in short runs of uneven length.
pub fn scattered<'a, T>(mut items: &'a [T], random: &mut Rng) -> Vec<&'a [T]> {
    let next = || {
        let length = random.usize(1..12).min(items.len());
        items.split_off(..length).filter(|run| !run.is_empty())
    };
    std::iter::from_fn(next).collect()
}
