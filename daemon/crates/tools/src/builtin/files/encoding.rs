//! Text files as the model sees them, and the way back to the very same bytes.

use std::borrow::Cow;

use encoding_rs::WINDOWS_1252;

const UTF8_BOM: &[u8] = b"\xEF\xBB\xBF";
/// Git's rule: a NUL this near the start means binary.
const BINARY_PROBE_BYTES: usize = 8000;
/// The last 256 private-use characters stand for bytes that are not UTF-8.
const STRAY_BASE: u32 = 0x10_FF00;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    Utf8 {
        bom: bool,
    },
    /// UTF-8 but for some stray bytes, which are kept.
    Damaged {
        bom: bool,
    },
    Utf16 {
        big_endian: bool,
    },
    /// Anything else. It maps every byte, so untouched text in another code page survives too.
    Windows1252,
}

pub(super) const PLAIN: Encoding = Encoding::Utf8 { bom: false };

/// The text of a file, or `None` if it is binary.
pub(crate) fn decode(bytes: &[u8]) -> Option<(String, Encoding)> {
    if let [0xFF, 0xFE, rest @ ..] | [0xFE, 0xFF, rest @ ..] = bytes {
        let big_endian = bytes[0] == 0xFE;
        let (units, []) = rest.as_chunks::<2>() else { return None };
        let unit = if big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
        let text = String::from_utf16(&units.iter().copied().map(unit).collect::<Vec<_>>()).ok()?;
        return (!text.contains('\0')).then_some((text, Encoding::Utf16 { big_endian }));
    }
    if bytes.iter().take(BINARY_PROBE_BYTES).any(|&byte| byte == 0) {
        return None;
    }
    Some(decode_narrow(bytes))
}

/// The text of a file or a part of one, in any encoding that extends ASCII.
pub(super) fn decode_narrow(bytes: &[u8]) -> (String, Encoding) {
    let bom = bytes.starts_with(UTF8_BOM);
    let bytes = bytes.strip_prefix(UTF8_BOM).unwrap_or(bytes);
    if let Ok(text) = str::from_utf8(bytes) {
        return (text.to_owned(), Encoding::Utf8 { bom });
    }
    if !bom && bytes.utf8_chunks().all(|chunk| chunk.valid().is_ascii()) {
        return (WINDOWS_1252.decode_without_bom_handling(bytes).0.into(), Encoding::Windows1252);
    }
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
    (text, Encoding::Damaged { bom })
}

fn stray_byte(c: char) -> Option<u8> {
    u32::from(c).checked_sub(STRAY_BASE).and_then(|byte| u8::try_from(byte).ok())
}

impl Encoding {
    /// The bytes of `text`, or the first character that this encoding lacks.
    pub(super) fn encode(self, text: &str) -> Result<Vec<u8>, char> {
        let start = |bom| if bom { UTF8_BOM.to_vec() } else { Vec::new() };
        match self {
            Self::Utf8 { bom } => Ok([&start(bom), text.as_bytes()].concat()),
            Self::Damaged { bom } => Ok(text.chars().fold(start(bom), |mut bytes, c| {
                match stray_byte(c) {
                    Some(byte) => bytes.push(byte),
                    None => bytes.extend(c.encode_utf8(&mut [0; 4]).bytes()),
                }
                bytes
            })),
            Self::Utf16 { big_endian } => {
                let bytes = if big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
                Ok([0xFEFF].into_iter().chain(text.encode_utf16()).flat_map(bytes).collect())
            }
            Self::Windows1252 => match WINDOWS_1252.encode(text) {
                (bytes, _, false) => Ok(bytes.into()),
                _ => {
                    let lacks = |c: &char| WINDOWS_1252.encode(c.encode_utf8(&mut [0; 4])).2;
                    Err(text.chars().find(lacks).unwrap_or(char::REPLACEMENT_CHARACTER))
                }
            },
        }
    }

    /// Decoded text as it is shown: a stray byte is U+FFFD.
    pub(crate) fn shown(self, text: &str) -> Cow<'_, str> {
        match self {
            Self::Damaged { .. } => text.replace(|c| stray_byte(c).is_some(), "\u{FFFD}").into(),
            _ => text.into(),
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
        assert_eq!(Encoding::Windows1252.encode("é→"), Err('→'));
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
            if let Some((text, encoding)) = decode(&bytes) {
                assert_eq!(encoding.encode(&text), Ok(bytes));
            }
        }
    }
}
