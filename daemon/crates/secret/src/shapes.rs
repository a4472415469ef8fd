//! Well-known key shapes, which are masked even when their value was never configured.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use crate::finder::Found;

const PEM_BEGIN: &str = "-----BEGIN ";
const PEM_END: &str = "PRIVATE KEY-----";
const JWT: &str = "eyJ";

/// Longest key recognised; it bounds what a stream holds back.
const MAX_KEY_BYTES: usize = 16 * 1024;

/// Each prefix, and how many key characters must follow it.
#[rustfmt::skip]
const PREFIXES: &[(&str, usize)] = &[
    ("sk-", 20), ("sk_live_", 16), ("sk_test_", 16), ("rk_live_", 16), ("ghp_", 30), ("gho_", 30),
    ("ghu_", 30), ("ghs_", 30), ("ghr_", 30), ("github_pat_", 30), ("glpat-", 20), ("xoxb-", 20),
    ("xoxp-", 20), ("xoxa-", 20), ("xapp-", 20), ("AIza", 35), ("AKIA", 16), ("ASIA", 16),
    ("hf_", 30), ("gsk_", 30), ("xai-", 30), ("pplx-", 30), ("tvly-", 20), ("nvapi-", 30),
    ("r8_", 30), ("npm_", 36), ("pypi-", 50), ("dop_v1_", 40), ("ya29.", 30), (JWT, 30),
    ("hk_", 64), (PEM_BEGIN, 0),
];

static FINDER: LazyLock<AhoCorasick> = LazyLock::new(|| {
    AhoCorasick::new(PREFIXES.iter().map(|(prefix, _)| prefix)).expect("a few short patterns fit")
});

pub(crate) fn is_key_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_'
}

/// Scans `text`. `after_word` says that the text before it ended in the middle of a word.
///
/// The cost is linear because no candidate is read far past the start of the next one.
pub(crate) fn scan(text: &str, after_word: bool) -> Found {
    let bytes = text.as_bytes();
    let starts_word = |at: usize| at.checked_sub(1).map_or(!after_word, |i| !is_key_byte(bytes[i]));
    let mut found = Found::default();
    for hit in FINDER.find_overlapping_iter(text) {
        let (prefix, min_length) = PREFIXES[hit.pattern()];
        let rest = &text[hit.end()..text.floor_char_boundary(hit.end() + MAX_KEY_BYTES)];
        let (length, open) = match prefix {
            PEM_BEGIN => private_key(rest),
            _ if starts_word(hit.start()) => token(prefix, rest, min_length),
            _ => continue,
        };
        found.secrets.extend(length.map(|length| hit.start()..hit.end() + length));
        if open && text.len() - hit.end() < MAX_KEY_BYTES {
            found.open = found.open.into_iter().chain([hit.start()]).min();
        }
    }
    let cut_prefix = (bytes.len().saturating_sub(PEM_BEGIN.len())..bytes.len()).find(|&at| {
        PREFIXES.iter().any(|&(prefix, _)| {
            prefix.as_bytes().starts_with(&bytes[at..]) && (prefix == PEM_BEGIN || starts_word(at))
        })
    });
    found.open = found.open.into_iter().chain(cut_prefix).min();
    found
}

/// The length of the key that follows a vendor prefix, and whether it runs to the end of `rest`.
fn token(prefix: &str, rest: &str, min_length: usize) -> (Option<usize>, bool) {
    let mut dots_left = if prefix == JWT { 2 } else { 0 };
    let belongs = |&byte: &u8| {
        dots_left -= i32::from(byte == b'.');
        is_key_byte(byte) || (byte == b'.' && dots_left >= 0)
    };
    let length = rest.bytes().take_while(belongs).count();
    let body = rest[..length].trim_end_matches('.');
    // Identifiers such as `sk-fading-circle-2-delay` have no long unbroken run with a digit in it.
    let random = body.split(['-', '_', '.']).any(|run| {
        let mixed_case = run.contains(char::is_uppercase) && run.contains(char::is_lowercase);
        run.len() >= 12 && (mixed_case || run.contains(|c: char| c.is_ascii_digit()))
    });
    let is_key =
        body.len() >= min_length && random && (prefix != JWT || body.matches('.').count() == 2);
    (is_key.then_some(body.len()), length == rest.len())
}

/// The length of the PEM private key that follows `-----BEGIN `, and whether it is unfinished.
fn private_key(rest: &str) -> (Option<usize>, bool) {
    let label = rest.bytes().take_while(|b| b.is_ascii_uppercase() || *b == b' ').count();
    let (kind, after_label) = rest.split_at(label);
    let Some(body) = after_label.strip_prefix("-----").filter(|_| kind.ends_with("PRIVATE KEY"))
    else {
        return (None, "-----".starts_with(after_label));
    };
    let armour = |b: u8| b.is_ascii_alphanumeric() || b" \t\r\n+/=-:,\\".contains(&b);
    let next_block = body.find(PEM_BEGIN);
    // The next block's dashes may be the ones that close this one.
    let body = &body[..next_block.map_or(body.len(), |at| at + "-----".len())];
    let body = &body[..body.bytes().take_while(|&b| armour(b)).count()];
    let header = label + "-----".len();
    let end = body.find(PEM_END).map(|at| at + PEM_END.len());
    let length =
        end.unwrap_or(body[..body.len().min(next_block.unwrap_or(usize::MAX))].trim_end().len());
    // Code that only mentions the header has no line of base64 after it.
    let has_material = body[..length].split([' ', '\r', '\n']).any(|line| line.len() >= 40);
    (has_material.then_some(header + length), end.is_none() && header + body.len() == rest.len())
}
