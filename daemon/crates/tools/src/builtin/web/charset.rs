//! Finds a page's encoding: its byte-order mark, the header, a declaration in it, or a guess.

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

const DECLARATION_BYTES: usize = 4096;

pub(super) fn decode(bytes: &[u8], content_type: &str) -> String {
    let declared = || {
        let start = String::from_utf8_lossy(&bytes[..bytes.len().min(DECLARATION_BYTES)]);
        let start = start.to_ascii_lowercase();
        let mut tags = start.split('<').filter_map(|tag| tag.split('>').next());
        let found = tags.find_map(|tag| match tag.split_whitespace().next()? {
            "meta" => named_after(tag, "charset"),
            "?xml" => named_after(tag, "encoding"),
            _ => None,
        });
        // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
        found.map(Encoding::output_encoding)
    };
    let guessed = || match str::from_utf8(bytes) {
        Err(error) if error.error_len().is_some() => WINDOWS_1252,
        _ => UTF_8,
    };
    let encoding = named_after(content_type, "charset").or_else(declared).unwrap_or_else(guessed);
    encoding.decode(bytes).0.into_owned()
}

fn named_after(text: &str, attribute: &str) -> Option<&'static Encoding> {
    let value = text.split_once(attribute)?.1.trim_start_matches([' ', '=', '"', '\'']);
    Encoding::for_label(value.split([' ', ';', '"', '\'', '/']).next()?.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_source_of_an_encoding_is_used_in_order() {
        assert_eq!(decode(b"\xef\xbb\xbf\xc3\xa9", "text/html; charset=latin1"), "é");
        assert!(
            decode(b"<meta charset=utf-8>\xc4", "text/html; charset=\"koi8-r\"").ends_with('д')
        );
        assert!(decode(b"<META Charset='Shift_JIS'>\x93\xfa", "text/html").ends_with('日'));
        assert!(decode(b"<meta charset=utf-16>\xc3\xa9", "text/html").ends_with('é'));
        assert_eq!(decode(b"caf\xe9 noir", "text/plain"), "café noir");
        assert_eq!(decode(b"\xc3\xa9\xc3", ""), "é\u{fffd}");
    }
}
