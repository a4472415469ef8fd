//! The long run: inputs that are blown up to show how time grows, then libFuzzer.

mod findings;
mod libfuzzer;

use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, fs};

use fastrand::Rng;
use nix::time::ClockId;

use crate::Target;
use findings::{Findings, write};

const SMALL_BYTES: usize = 4 << 10;
const GROWTH: u32 = 8;
/// Shorter times are mostly noise.
const NOTICEABLE: Duration = Duration::from_millis(50);

/// Ends the process, unless `.ci/fuzz` did not start it.
pub(crate) fn run_if_asked(target: &Target) {
    let Some(directory) = env::var_os("FUZZ_DIRECTORY").map(PathBuf::from) else { return };
    let seconds = env::var("FUZZ_SECONDS").ok().and_then(|seconds| seconds.parse().ok());
    let seconds: u64 = seconds.expect("FUZZ_SECONDS is a number");
    let findings = Findings::new(directory.join("findings"), target.check);
    grow(target, &findings, Duration::from_secs(seconds / 5));

    for (number, seed) in target.seeds.iter().enumerate() {
        write(&directory.join(format!("corpus/seed-{number}")), seed);
    }
    let entry = |piece: &&str| {
        let escaped: String = piece.bytes().map(|byte| format!("\\x{byte:02x}")).collect();
        format!("\"{escaped}\"\n")
    };
    write(&directory.join("words"), target.pieces().iter().map(entry).collect::<String>());
    let directory = directory.display();
    let options = [
        format!("-max_total_time={}", seconds - seconds / 5),
        format!("-dict={directory}/words"),
        format!("-artifact_prefix={directory}/findings/"),
        "-max_len=2048".to_owned(),
        "-len_control=20".to_owned(),
        "-timeout=30".to_owned(),
        format!("{directory}/corpus"),
    ];
    libfuzzer::run(&options, findings)
}

/// Repeats a part of an input, as coverage does not lead to quadratic time or deep recursion.
fn grow(target: &Target, findings: &Findings, time: Duration) {
    let (started, mut random, mut count) = (Instant::now(), Rng::new(), 0);
    let clock = || ClockId::CLOCK_THREAD_CPUTIME_ID.now().map(Duration::from).expect("a clock");
    while started.elapsed() < time {
        let input = target.variant(&mut random);
        let (head, tail) = input.split_at(random.usize(..=input.len()));
        let unit: Vec<_> = (0..random.usize(1..4)).map(|_| target.piece(&mut random)).collect();
        let unit = unit.concat();
        let (times, place) = (SMALL_BYTES / unit.len().max(1), findings.directory.join("running"));
        let shown = [head, &unit, tail].map(|part| format!("b\"{}\"", part.escape_ascii()));
        let shown = format!("with the second part repeated: {}\n", shown.join(", "));
        // Stays behind if the process dies.
        write(&place, &shown);
        let [small, large] = [times, times * GROWTH as usize].map(|times| {
            let (input, before) = ([head, &unit.repeat(times), tail].concat(), clock());
            findings.check(&input).then(|| clock() - before)
        });
        if let Some((small, large)) = small.zip(large)
            && target.linear
            && large > NOTICEABLE.max(small * GROWTH * 4)
        {
            let report = format!("{small:?}, then {large:?} at {GROWTH} times the size, {shown}");
            write(&findings.directory.join(format!("slow-{count}")), report);
        }
        fs::remove_file(place).expect("it was just written");
        count += 1;
    }
    eprintln!("Grew {count} inputs");
}
