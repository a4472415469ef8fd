//! Bytes as text, and back in the encoding they came in.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
pub use encoding_rs::{Encoding as Charset, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// The detector is slow, and has made up its mind long before this.
const SAMPLE_BYTES: usize = 16 << 10;

/// How a text was stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    pub charset: &'static Charset,
    pub bom: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Decoded {
    /// Without its byte-order mark.
    pub text: String,
    pub encoding: Encoding,
    /// Whether some bytes were not valid, and became U+FFFD.
    pub lossy: bool,
}

/// Decodes by the byte-order mark, else as `declared`, else as UTF-8 or chardetng's guess.
pub fn decode(bytes: &[u8], declared: Option<&'static Charset>) -> Decoded {
    let marked = Charset::for_bom(bytes).map(|(charset, _)| charset);
    let (text, charset, lossy) = marked.or(declared).unwrap_or_else(|| guess(bytes)).decode(bytes);
    Decoded { text: text.into(), encoding: Encoding { charset, bom: marked.is_some() }, lossy }
}

fn guess(bytes: &[u8]) -> &'static Charset {
    let Err(error) = str::from_utf8(bytes) else { return UTF_8 };
    if is_mostly_utf8(bytes) {
        return UTF_8;
    }
    let end = bytes.len().min(error.valid_up_to() + SAMPLE_BYTES);
    let line = bytes[..error.valid_up_to()].iter().rposition(|&byte| byte == b'\n');
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[line.unwrap_or(0)..end], end == bytes.len());
    detector.guess(None, Utf8Detection::Deny)
}

/// chardetng rules UTF-8 out at the first bad byte, which a log or a cut download often has.
fn is_mostly_utf8(bytes: &[u8]) -> bool {
    let (mut good, mut bad) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        good += chunk.valid().bytes().filter(|byte| !byte.is_ascii()).count();
        bad += chunk.invalid().len();
    }
    good >= 2 * bad
}

impl Encoding {
    /// UTF-8 with no mark.
    pub const PLAIN: Self = Self { charset: &encoding_rs::UTF_8_INIT, bom: false };

    /// The bytes of `text`, or the first character that this encoding lacks.
    pub fn encode(self, text: &str) -> Result<Vec<u8>, char> {
        let text = [if self.bom { "\u{feff}" } else { "" }, text].concat();
        // encoding_rs reads UTF-16 but does not write it.
        if self.charset == UTF_16LE {
            return Ok(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
        } else if self.charset == UTF_16BE {
            return Ok(text.encode_utf16().flat_map(u16::to_be_bytes).collect());
        }
        let lacks = |next: &char| self.charset.encode(next.encode_utf8(&mut [0; 4])).2;
        match self.charset.encode(&text) {
            (bytes, _, false) => Ok(bytes.into()),
            _ => Err(text.chars().find(lacks).unwrap_or(char::REPLACEMENT_CHARACTER)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_comes_back_in_the_encoding_it_came_in() {
        for (charset, bom, text) in [
            (UTF_8, false, "é😀\n"),
            (UTF_8, true, "é😀\n"),
            (UTF_16LE, true, "é😀\n"),
            (UTF_16BE, true, "é😀\n"),
            (WINDOWS_1252, false, "café noir, 3 €\n"),
            (encoding_rs::GBK, false, "# notes\n请重启nginx服务，然后检查日志。\n"),
            (encoding_rs::SHIFT_JIS, false, "サーバーを再起動してください。\n"),
        ] {
            let encoding = Encoding { charset, bom };
            let decoded = decode(&encoding.encode(text).unwrap(), None);
            assert_eq!(decoded, Decoded { text: text.into(), encoding, lossy: false });
        }
    }

    #[test]
    fn a_mark_beats_a_declaration_and_a_declaration_beats_a_guess() {
        assert_eq!(decode(b"\xef\xbb\xbf\xc3\xa9", Some(WINDOWS_1252)).text, "é");
        let damaged = decode(b"caf\xe9 noir", Some(UTF_8));
        assert_eq!((damaged.text.as_str(), damaged.lossy), ("caf\u{fffd} noir", true));
    }

    #[test]
    fn a_stray_byte_does_not_garble_the_rest() {
        let decoded = decode(b"caf\xc3\xa9 \xff", None);
        assert_eq!((decoded.text.as_str(), decoded.lossy), ("café \u{fffd}", true));
    }

    #[test]
    fn a_character_that_the_encoding_lacks_is_named() {
        assert_eq!(Encoding { charset: WINDOWS_1252, bom: false }.encode("é→"), Err('→'));
    }
}
