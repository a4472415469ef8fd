//! A file's bytes as text, and back in the encoding they came in.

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

/// Decodes UTF-8, UTF-16 or UTF-32, told apart as YAML does: by a BOM or the zeros of ASCII.
pub(crate) fn decode(bytes: &[u8]) -> Result<(String, Encoding), Flaw> {
    if bytes.len() > MAX_BYTES {
        return Err(Flaw::new(None, "the file is larger than the limit of 4 MiB"));
    }
    let (width, big_endian) = match bytes {
        [0, 0, 0xfe, 0xff, ..] | [0, 0, 0, _, ..] => (4, true),
        [0xff, 0xfe, 0, 0, ..] | [_, 0, 0, 0, ..] => (4, false),
        [0xfe, 0xff, ..] | [0, _, ..] => (2, true),
        [0xff, 0xfe, ..] | [_, 0, ..] => (2, false),
        _ => (1, false),
    };
    let text = match width {
        1 => std::str::from_utf8(bytes).map(str::to_owned).map_err(|error| {
            let line = bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
            Flaw::new(line, "this line is not valid UTF-8; save the file as UTF-8")
        })?,
        _ => decode_wide(bytes, width, big_endian).ok_or_else(|| {
            Flaw::new(None, format!("the file is not valid UTF-{}; save it as UTF-8", width * 8))
        })?,
    };
    if let Some((before, _)) = text.split_once('\0') {
        return Err(Flaw::new(before.split('\n').count(), "this line holds a NUL byte; remove it"));
    }
    Ok(match text.strip_prefix(BOM) {
        Some(rest) => (rest.to_owned(), Encoding { width, big_endian, bom: true }),
        None => (text, Encoding { width, big_endian, bom: false }),
    })
}

fn decode_wide(bytes: &[u8], width: usize, big_endian: bool) -> Option<String> {
    if !bytes.len().is_multiple_of(width) {
        return None;
    }
    let push = |unit: u32, byte: &u8| unit << 8 | u32::from(*byte);
    let units = bytes.chunks(width).map(|unit| match big_endian {
        true => unit.iter().fold(0, push),
        false => unit.iter().rev().fold(0, push),
    });
    match width {
        2 => char::decode_utf16(units.map(|unit| unit as u16)).map(Result::ok).collect(),
        _ => units.map(char::from_u32).collect(),
    }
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
