//! Text files as the model sees them, and the way back to the very same bytes.

use std::borrow::Cow;

use hermes_text::{Charset, Decoded, UTF_8};

const UTF8_BOM: &[u8] = b"\xEF\xBB\xBF";
/// Git's rule: a NUL this near the start means binary.
const BINARY_PROBE_BYTES: usize = 8000;
/// The last 256 private-use characters stand for bytes that are not UTF-8.
const STRAY_BASE: u32 = 0x10_FF00;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Encoding {
    pub stored: hermes_text::Encoding,
    /// Some bytes are not valid. In UTF-8 the text keeps them, as private-use characters.
    pub damaged: bool,
}

pub(super) const PLAIN: Encoding =
    Encoding { stored: hermes_text::Encoding::PLAIN, damaged: false };

/// The text of a file, or `None` if it is binary.
pub(crate) fn decode(bytes: &[u8]) -> Option<(String, Encoding)> {
    decode_as(bytes, None)
}

pub(super) fn decode_as(
    bytes: &[u8],
    known: Option<&'static Charset>,
) -> Option<(String, Encoding)> {
    let is_utf16 = Charset::for_bom(bytes).is_some_and(|(charset, _)| charset != UTF_8);
    if !is_utf16 && bytes.iter().take(BINARY_PROBE_BYTES).any(|&byte| byte == 0) {
        return None;
    }
    let Decoded { mut text, encoding: stored, lossy } = hermes_text::decode(bytes, known);
    if is_utf16 && (lossy || text.contains('\0')) {
        return None;
    }
    let encoding = Encoding { stored, damaged: lossy };
    if encoding.keeps_stray_bytes() {
        text = with_stray_bytes(bytes.strip_prefix(UTF8_BOM).unwrap_or(bytes));
    }
    Some((text, encoding))
}

fn with_stray_bytes(bytes: &[u8]) -> String {
    let escape = |byte: &u8| char::from_u32(STRAY_BASE + u32::from(*byte));
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match stray_byte(c) {
                None => text.push(c),
                Some(_) => text.extend(c.to_string().as_bytes().iter().filter_map(escape)),
            }
        }
        text.extend(chunk.invalid().iter().filter_map(escape));
    }
    text
}

fn stray_byte(c: char) -> Option<u8> {
    u32::from(c).checked_sub(STRAY_BASE).and_then(|byte| u8::try_from(byte).ok())
}

impl Encoding {
    fn keeps_stray_bytes(self) -> bool {
        self.damaged && self.stored.charset == UTF_8
    }

    /// The bytes of `text`, or the first character that this encoding lacks.
    pub(super) fn encode(self, text: &str) -> Result<Vec<u8>, char> {
        if !self.keeps_stray_bytes() {
            return self.stored.encode(text);
        }
        Ok(text.chars().fold(self.stored.encode("")?, |mut bytes, c| {
            match stray_byte(c) {
                Some(byte) => bytes.push(byte),
                None => bytes.extend(c.encode_utf8(&mut [0; 4]).bytes()),
            }
            bytes
        }))
    }

    /// Decoded text as it is shown: a stray byte is U+FFFD.
    pub(crate) fn shown(self, text: &str) -> Cow<'_, str> {
        if self.keeps_stray_bytes() {
            text.replace(|c| stray_byte(c).is_some(), "\u{FFFD}").into()
        } else {
            text.into()
        }
    }

    /// What the model should know of a file that is not clean UTF-8.
    pub(super) fn note(self) -> Option<String> {
        let name = self.stored.charset.name();
        if self.damaged {
            Some(format!("{name}; bytes that are not valid in it are shown as U+FFFD"))
        } else if self.stored.charset == UTF_8 {
            None
        } else if self.stored.bom {
            Some(name.to_owned())
        } else {
            Some(format!("{name} (a guess; if the text looks wrong, read it through iconv)"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_encoding_reads_as_text() {
        let cases: [(&[u8], &str); 6] = [
            ("é\n".as_bytes(), "é\n"),
            (b"\xEF\xBB\xBFhi", "hi"),
            (b"\xFF\xFEh\0\xE9\0", "hé"),
            (b"\xFE\xFF\0h\0\xE9", "hé"),
            (b"caf\xE9 \x80", "café €"),
            (b"\xC3\xA9 \xFF", "é \u{FFFD}"),
        ];
        for (bytes, expected) in cases {
            let (text, encoding) = decode(bytes).unwrap();
            assert_eq!(encoding.shown(&text), expected);
        }
        assert_eq!(decode(b"\x7FELF\0\0"), None);
        assert_eq!(decode(b"caf\xE9 \x80").unwrap().1.encode("é→"), Err('→'));
    }

    #[test]
    fn whatever_decodes_encodes_to_the_same_bytes() {
        let pieces: [&[u8]; 12] = [
            b"a",
            b"\r\n",
            b"\xFF",
            b"\xFE",
            b"\x81",
            b"\xC3",
            b"\xA9",
            b"\0",
            b"\xD8",
            UTF8_BOM,
            "\u{10FF80}".as_bytes(),
            "日".as_bytes(),
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let bytes: Vec<u8> =
                (0..random.usize(..8)).flat_map(|_| pieces[random.usize(..12)]).copied().collect();
            // Other encodings can spell one character in two ways; `Draft::editable_text` checks.
            if let Some((text, encoding)) = decode_as(&bytes, Some(UTF_8)) {
                assert_eq!(encoding.encode(&text), Ok(bytes));
            }
        }
    }
}
