use std::sync::Arc;

use futures_util::FutureExt;
use hermes_config::hosts::HostRule;
use hermes_fuzz::{Target, chooser, scattered};
use hermes_secret::Secret;

use crate::secrets::websocket::{frame, scrub_frames};
use crate::secrets::{Placeholders, Scrubber};
use crate::{Binding, Destination};

/// The second starts with the first, and the third overlaps itself.
const SECRETS: [&str; 3] = ["made-up-value", "made-up-value/longer", "abababababab"];

fn placeholders() -> Arc<Placeholders> {
    static KNOWN: std::sync::LazyLock<Arc<Placeholders>> = std::sync::LazyLock::new(|| {
        let placeholders = Arc::<Placeholders>::default();
        let bind = |value: &str| {
            placeholders.of(value).unwrap();
            Binding {
                name: value.into(),
                value: Secret::new(value),
                hosts: Vec::new(),
                is_from_skill: false,
            }
        };
        placeholders.learn(&SECRETS.map(bind));
        placeholders
    });
    KNOWN.clone()
}

fn scrubbed(text: &[u8]) -> Vec<u8> {
    let clean = Scrubber::new(placeholders()).push(text, true).unwrap();
    let shown = String::from_utf8_lossy(&clean);
    assert!(!shown.contains(SECRETS[0]) && !shown.contains("bWFkZS11cC12YWx1Z"));
    clean
}

const TEXTS: [&str; 2] = [
    "{\"a\": \"made-up-value\\/longer\", \"b\": \"made-up-value%2Flonger made-up-valu\"}",
    "ababababababab made-up-valuemade-up-value/longer bWFkZS11cC12YWx1ZQ==",
];
const WORDS: &str = "made- up-value /longer ab abababab";

#[test]
fn scrubbing() {
    fn check(input: &[u8]) {
        let mut scrubber = Scrubber::new(placeholders());
        let pieces = scattered(input, &mut chooser(input));
        let mut clean: Vec<u8> =
            pieces.iter().flat_map(|piece| scrubber.push(piece, false).unwrap()).collect();
        // Nothing is held back after a line's end.
        clean.extend(scrubber.push(b"\n", false).unwrap());
        assert_eq!(clean, scrubbed(&[input, b"\n"].concat()));
    }
    Target { seeds: &TEXTS, words: WORDS, cases: 300, linear: true, check }.run();
}

#[test]
fn what_is_held_back_does_not_tell_a_right_guess_from_a_wrong_one() {
    let passed = |guess: &[u8]| Scrubber::new(placeholders()).push(guess, false).unwrap().len();
    assert_eq!(passed(b"key: made-u"), passed(b"key: zzzzzz"));
}

#[test]
fn websocket_frames() {
    fn relay(frames: &[u8]) -> std::io::Result<Vec<u8>> {
        let mut sent = Vec::new();
        scrub_frames(placeholders(), frames, &mut sent).now_or_never().unwrap()?;
        Ok(sent)
    }
    fn check(input: &[u8]) {
        let _ = relay(input);
        // The same bytes as one message in fragments, with a ping after each.
        let mut frames = frame(0x02, b"");
        for piece in scattered(input, &mut chooser(input)) {
            frames.extend([frame(0x00, piece), frame(0x89, b"ping")].concat());
        }
        frames.extend(frame(0x80, b""));
        let (sent, mut message) = (relay(&frames).unwrap(), Vec::<u8>::new());
        let mut rest = &sent[..];
        while let [first, length, more @ ..] = rest {
            let (length, more) = match (length, more) {
                (126, [high, low, more @ ..]) => (u16::from_be_bytes([*high, *low]), more),
                _ => (u16::from(*length), more),
            };
            let payload;
            (payload, rest) = more.split_at(length.into());
            if *first == 0x89 { assert_eq!(payload, b"ping") } else { message.extend(payload) }
        }
        assert_eq!(message, scrubbed(input));
    }
    Target { seeds: &TEXTS, words: WORDS, cases: 300, linear: true, check }.run();
}

#[test]
fn destinations() {
    fn check(input: &[u8]) {
        let text = String::from_utf8_lossy(input);
        let _ = HostRule::expand(&text);
        let hello = [b"\x16\x03\x01\x00\x30\x01\x00\x00\x2c\x03\x03", input].concat();
        let _ = crate::proxy::read_hello(&mut &hello[..], &mut Vec::new()).now_or_never().unwrap();
        let Some(to) = Destination::parse(&text, 443).filter(|to| to.port > 0) else { return };
        // The entry that is suggested for a host allows that host, and is never a pattern.
        let rule: HostRule = to.entry().parse().unwrap();
        assert!(rule.covers(&to.host, to.port) && !rule.is_wildcard);
        assert_eq!(Destination::parse(&to.to_string(), 1), Some(to));
    }
    let seeds = ["Jam.test.:8443", "[fd00::1]:80", "0x7f.1", "bücher.test", "*.a.test:*"];
    let words = ". : * [ ] :: %2e xn-- 0x preset: @ 65536";
    Target { seeds: &seeds, words, cases: 1000, linear: true, check }.run();
}
