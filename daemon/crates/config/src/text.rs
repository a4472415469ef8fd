//! A file's bytes as text, and back in the encoding they came in.

use hermes_text::{UTF_8, UTF_16BE, UTF_16LE};

use crate::finding::Flaw;

pub(crate) const MAX_BYTES: usize = 4 << 20;
const BOM: char = '\u{feff}';

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Encoding {
    /// Bytes in a code unit: 1, 2 or 4.
    width: usize,
    big_endian: bool,
    bom: bool,
}

impl Default for Encoding {
    fn default() -> Self {
        Self { width: 1, big_endian: false, bom: false }
    }
}

impl Encoding {
    pub fn is_plain_utf8(self) -> bool {
        self == Self::default()
    }

    pub fn encode(self, text: &str) -> Vec<u8> {
        let text = if self.bom { format!("{BOM}{text}") } else { text.to_owned() };
        match (self.width, self.big_endian) {
            (2, false) => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            (2, true) => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            (4, false) => text.chars().map(u32::from).flat_map(u32::to_le_bytes).collect(),
            (4, true) => text.chars().map(u32::from).flat_map(u32::to_be_bytes).collect(),
            _ => text.into_bytes(),
        }
    }
}

/// Nothing is guessed, since a wrong guess would change a secret.
pub(crate) fn decode(bytes: &[u8]) -> Result<(String, Encoding), Flaw> {
    if bytes.len() > MAX_BYTES {
        return Err(Flaw::new(None, "the file is larger than the limit of 4 MiB"));
    }
    // YAML 1.2, section 5.2, adds UTF-32 and unmarked UTF-16 to what the shared decoder reads.
    let (text, encoding) = match bytes {
        [0, 0, 0xfe, 0xff, ..] | [0, 0, 0, _, ..] => utf32(bytes, true)?,
        [0xff, 0xfe, 0, 0, ..] | [_, 0, 0, 0, ..] => utf32(bytes, false)?,
        [0, _, ..] => shared(bytes, UTF_16BE)?,
        [_, 0, ..] => shared(bytes, UTF_16LE)?,
        _ => shared(bytes, UTF_8)?,
    };
    if let Some((before, _)) = text.split_once('\0') {
        return Err(Flaw::new(before.split('\n').count(), "this line holds a NUL byte; remove it"));
    }
    Ok((text, encoding))
}

fn shared(
    bytes: &[u8],
    unmarked: &'static hermes_text::Charset,
) -> Result<(String, Encoding), Flaw> {
    let hermes_text::Decoded { text, encoding, lossy } = hermes_text::decode(bytes, Some(unmarked));
    let (charset, bom) = (encoding.charset, encoding.bom);
    let width = if charset == UTF_8 { 1 } else { 2 };
    match (lossy, width) {
        (false, _) => Ok((text, Encoding { width, big_endian: charset == UTF_16BE, bom })),
        (true, 1) => {
            let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
            let cause = "this line is not valid UTF-8; save the file as UTF-8";
            Err(Flaw::new(valid.split('\n').count(), cause))
        }
        (true, _) => Err(Flaw::new(None, "the file is not valid UTF-16; save it as UTF-8")),
    }
}

fn utf32(bytes: &[u8], big_endian: bool) -> Result<(String, Encoding), Flaw> {
    let unit = if big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
    let chars = bytes.chunks(4).map(|bytes| char::from_u32(unit(bytes.try_into().ok()?)));
    let text: String = chars
        .collect::<Option<_>>()
        .ok_or_else(|| Flaw::new(None, "the file is not valid UTF-32; save it as UTF-8"))?;
    let body = text.strip_prefix(BOM);
    Ok((body.unwrap_or(&text).to_owned(), Encoding { width: 4, big_endian, bom: body.is_some() }))
}

/// The line ending that `text` uses.
pub(crate) fn newline(text: &str) -> &'static str {
    match text.find(['\r', '\n']).map(|at| &text[at..]) {
        Some(rest) if rest.starts_with("\r\n") => "\r\n",
        Some(rest) if rest.starts_with('\r') => "\r",
        _ => "\n",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_comes_back_as_it_went_in() {
        for (width, big_endian) in [(1, false), (2, false), (2, true), (4, false), (4, true)] {
            for bom in [false, true] {
                let encoding = Encoding { width, big_endian, bom };
                assert_eq!(decode(&encoding.encode("a: é😀\n")), Ok(("a: é😀\n".into(), encoding)));
            }
        }
    }

    #[test]
    fn invalid_utf8_is_refused_with_its_line() {
        assert_eq!(decode(b"A=1\nB=caf\xe9\n").unwrap_err().line, Some(2));
    }
}
