//! A PDF as text, page by page, in the order in which it is drawn.

mod content;
mod font;
mod lines;

use lopdf::{DecompressError, Document, Error, LoadOptions, ObjectId, decode_text_string};

use super::error::{DocumentError, MAX_UNPACKED_BYTES, Result, check_size, damaged};
use content::PageReader;

pub(super) const SIGNATURE: &[u8] = b"%PDF-";

impl From<Error> for DocumentError {
    fn from(error: Error) -> Self {
        match error {
            Error::Decompress(DecompressError::MemoryLimitExceeded { .. }) => Self::UnpacksTooLarge,
            Error::InvalidPassword | Error::Decryption(_) => Self::Encrypted,
            other => damaged(other),
        }
    }
}

pub(super) fn text(bytes: &[u8]) -> Result<String> {
    let options = LoadOptions::with_max_decompressed_size(MAX_UNPACKED_BYTES);
    // One that opens with no password, and only restricts printing or copying, is decrypted here.
    let document = Document::load_mem_with_options(bytes, options)?;
    if document.is_encrypted() {
        return Err(DocumentError::Encrypted);
    }
    let mut reader = PageReader::new(&document);
    let (mut text, mut has_text, mut damage) = (String::new(), false, None);
    for (page, number) in document.page_iter().zip(1..) {
        text += &format!("--- Page {number} ---\n");
        match reader.page(page).map(|drawn| drawn + &form_fields(&document, page)) {
            Ok(words) if is_readable(&words) => {
                has_text = true;
                text += &words;
            }
            Ok(_) => text += "[No text can be read on this page; it may be a scan.]\n",
            Err(error @ DocumentError::Damaged(_)) => {
                damage = Some(error);
                text += "[This page is damaged.]\n";
            }
            Err(error) => return Err(error),
        }
        check_size(&text)?;
    }
    match damage {
        _ if has_text && is_cut_short(bytes) => {
            Ok(format!("[This file is cut short, so text may be missing.]\n{text}"))
        }
        _ if has_text => Ok(text),
        _ if is_cut_short(bytes) => Err(damaged("it is cut short")),
        _ if text.is_empty() => Err(damaged("it has no pages")),
        damage => Err(damage.unwrap_or(DocumentError::NoText)),
    }
}

/// lopdf reads what it can of a download that broke off.
fn is_cut_short(bytes: &[u8]) -> bool {
    !bytes.windows(5).rev().take(1024).any(|end| end == b"%%EOF")
}

fn is_readable(text: &str) -> bool {
    text.chars().any(|c| !c.is_whitespace() && c != char::REPLACEMENT_CHARACTER)
}

/// What was filled in. It is not part of the page's own content.
fn form_fields(document: &Document, page: ObjectId) -> String {
    let widgets = document.get_page_annotations(page).unwrap_or_default();
    let fields = widgets.into_iter().filter_map(|widget| {
        let parent = document.get_dict_in_dict(widget, b"Parent").ok();
        let get = |key| {
            [widget].into_iter().chain(parent).find_map(|it| it.get_deref(key, document).ok())
        };
        let (name, value) = (decode_text_string(get(b"T")?).ok()?, get(b"V")?);
        let ticked = value.as_name().map(|name| String::from_utf8_lossy(name).into_owned());
        let value = ticked.or_else(|_| decode_text_string(value)).ok()?;
        (!value.is_empty()).then(|| format!("[Field {name}: {value}]\n"))
    });
    fields.collect()
}
