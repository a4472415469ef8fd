//! Looking for secrets in what may not be text.

use hermes_secret::Masker;

pub(crate) fn in_text(masker: &Masker, text: &str) -> bool {
    masker.mask(text) != text
}

pub(crate) fn in_bytes(masker: &Masker, bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    in_text(masker, &text)
        // Programs hold their strings as UTF-16 or UTF-32, with no mark.
        || in_text(masker, &text.replace('\0', ""))
        || in_text(masker, &hermes_text::decode(bytes, None).text)
}

/// `bytes`, if they are plain UTF-8.
pub(crate) fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
}
