//! Decodes a page with the charset that its header or its markup declares.

use hermes_text::Charset;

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
        found.map(Charset::output_encoding)
    };
    hermes_text::decode(bytes, named_after(content_type, "charset").or_else(declared)).text
}

fn named_after(text: &str, attribute: &str) -> Option<&'static Charset> {
    let value = text.split_once(attribute)?.1.trim_start_matches([' ', '=', '"', '\'']);
    Charset::for_label(value.split([' ', ';', '"', '\'', '/']).next()?.as_bytes())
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
