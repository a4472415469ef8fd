//! Looking for secrets in what may not be text.

use hermes_secret::Masker;

pub(crate) fn in_text(masker: &Masker, text: &str) -> bool {
    masker.mask(text) != text
}

pub(crate) fn in_bytes(masker: &Masker, bytes: &[u8]) -> bool {
    in_text(masker, &String::from_utf8_lossy(bytes))
        || in_text(masker, &hermes_text::decode(bytes, None).text)
}

/// `bytes`, if they are plain UTF-8.
pub(crate) fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
}
