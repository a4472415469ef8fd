//! Runs a parser's invariants on generated input: briefly and seeded under `cargo test`, and for
//! minutes, guided by coverage, under `.ci/fuzz`.

#[cfg(feature = "libfuzzer")]
mod long;
mod target;

use fastrand::Rng;

pub use self::target::Target;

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
