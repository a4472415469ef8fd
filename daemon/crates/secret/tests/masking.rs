#![cfg(test)]

use hermes_secret::{MASK, Masker, abbreviate};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn vendor_key() -> String {
    format!("sk-{}", "madeUp0".repeat(5))
}

fn private_key() -> String {
    let (kind, line) = ("EC PRIVATE KEY", "bWFkZSB1cA".repeat(6));
    format!("-----BEGIN {kind}-----\n{line}\n{line}\n-----END {kind}-----")
}

#[test]
fn masks_known_values_but_not_short_ones() {
    let masker = Masker::new(["plain-made-up", "short", "redis://app:url-password@db"]);
    assert_eq!(masker.mask("a plain-made-up b short"), format!("a {MASK} b short"));
    assert_eq!(masker.mask("pw=url-password"), format!("pw={MASK}"));
    assert!(masker.knows("plain-made-up"));
}

#[test]
fn overlapping_values_leave_no_part_visible() {
    assert_eq!(
        Masker::new(["abcdefghij", "ghijklmnop"]).mask("<abcdefghijklmnop>"),
        format!("<{MASK}>")
    );
}

#[test]
fn masks_well_known_shapes() {
    let jwt = format!("eyJ{0}.eyJ{0}.{0}", "madeUp0madeUp0");
    for key in [vendor_key(), jwt, private_key()] {
        assert_eq!(Masker::default().mask(&format!("a=\"{key}\".")), format!("a=\"{MASK}\"."));
    }
}

#[test]
fn masking_by_line_keeps_line_numbers() {
    let text = format!("a\n{}\nb", private_key());
    assert_eq!(
        Masker::default().mask_lines(&text),
        format!("a\n{MASK}\n{MASK}\n{MASK}\n{MASK}\nb")
    );
}

#[test]
fn leaves_source_code_alone() {
    let code = "api_key=api_key\nMAX_TOKENS=100\n.sk-fading-circle-2-animation-delay {}\n\
        hf_hub_download_with_a_rather_long_name_v2()\ntask-0123456789abcdef0123456789\n\
        if pem.startswith(\"-----BEGIN PRIVATE KEY-----\"): pass";
    assert_eq!(Masker::default().mask(code), code);
}

#[test]
fn a_stream_holds_back_nothing_after_a_line_end() {
    assert_eq!(Masker::new(["plain-made-up"]).stream().push("ready\n"), "ready\n");
}

#[test]
fn a_key_without_an_end_is_masked_up_to_the_next_block() {
    let cut = private_key().lines().take(2).collect::<Vec<_>>().join("\n");
    let next = "-----BEGIN CERTIFICATE-----";
    assert_eq!(Masker::default().mask(&format!("{cut}\n{next}")), format!("{MASK}\n{next}"));
}

#[test]
fn escaped_forms_are_masked() {
    let masker = Masker::new(["a$b'c\"d /é<&+", "redis://app:made%40up-pw@db"]);
    for form in [
        r#"a\$b'c\"d /é<&+"#,
        r#"a$b'\''c"d /é<&+"#,
        r#"a$b\'c"d /\303\251<&+"#,
        r#"a\$b\'c\"d\ /é\<\&+"#,
        r#"a$b'c\"d /\u00e9<&+"#,
        r#"a$b'c\"d /é\u003c\u0026+"#,
        "a%24b%27c%22d%20%2F%C3%A9%3C%26%2B",
        "a%24b%27c%22d+%2F%C3%A9%3C%26%2B",
        "made@up-pw",
    ] {
        assert_eq!(masker.mask(form), MASK);
    }
}

/// As the `base64` program prints it.
fn wrapped_base64(text: &str) -> String {
    let encoded = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, text);
    encoded
        .as_bytes()
        .chunks(76)
        .map(|line| str::from_utf8(line).unwrap().to_owned() + "\n")
        .collect()
}

#[test]
fn base64_is_masked_at_any_offset_and_across_lines() {
    let masker = Masker::new(["plain-made-up"]);
    for offset in 0..120 {
        let encoded = wrapped_base64(&format!("{}plain-made-up\n", "u".repeat(offset)));
        let masked = masker.mask(&encoded);
        assert!(masked.len() - MASK.len() <= encoded.len() - 16, "{masked}");
        let mut stream = masker.stream();
        let pieces: String = encoded.bytes().map(|byte| stream.push([byte])).collect();
        assert_eq!(pieces + &stream.finish(), masked);
    }
}

/// A scan that read each candidate to the end of its 16 KiB would not get through these.
#[test]
fn floods_of_near_misses_pass_through_whole_and_in_a_trickle() {
    let masker = Masker::new(["plain-made-up"]);
    let endless_token = format!(" sk-{}", "a".repeat(16_000));
    for unit in ["-----BEGIN RSA PRIVATE KEY-----\n", "eyJ.", "plain-made-u ", &endless_token] {
        let flood = unit.repeat(100_000 / unit.len());
        assert!(masker.mask(&flood) == flood);
        let mut stream = masker.stream();
        let pieces: String = flood.as_bytes().chunks(8).map(|piece| stream.push(piece)).collect();
        assert!(pieces + &stream.finish() == flood);
    }
}

#[test]
fn abbreviation_counts_characters() {
    assert_eq!(abbreviate("sk-live-demosecret"), "sk-l...cret");
    assert_eq!(abbreviate("ééééééééééé"), "***");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_split_gives_the_same_text(
        words in prop::collection::vec(prop::sample::select(vec![
            b"plain-made-up".to_vec(), "pässwörd-ü".into(), b"aaaaaaa".to_vec(), vendor_key().into(),
            private_key().into(), b" ".to_vec(), b"\n".to_vec(), b"sk".to_vec(), "€".into(), vec![0xe2, 0x82],
        ]), 0..12),
        size in 1usize..40,
    ) {
        let masker = Masker::new(["plain-made-up", "pässwörd-ü", "aaaaaaaa"]);
        let bytes = words.concat();
        let mut stream = masker.stream();
        let pieces: String = bytes.chunks(size).map(|piece| stream.push(piece)).collect();
        let whole = String::from_utf8_lossy(&bytes);
        prop_assert_eq!(pieces + &stream.finish(), masker.mask(&whole));
    }
}
