//! What a font's codes say, and how wide they are.

use std::collections::HashMap;

use lopdf::{Dictionary, Document, Encoding, Object};

/// For the standard fonts, which need not list their widths. In ems.
const USUAL_WIDTH: f32 = 0.5;

/// The default stands in for a font that is missing.
#[derive(Default)]
pub(super) struct Font<'a> {
    encoding: Option<Encoding<'a>>,
    /// Its codes have two bytes, not one.
    is_composite: bool,
    /// In ems, by code.
    widths: HashMap<u32, f32>,
    default_width: Option<f32>,
}

pub(super) struct Glyph {
    pub text: String,
    /// In ems.
    pub width: f32,
    /// Word spacing applies to it.
    pub is_space: bool,
}

impl<'a> Font<'a> {
    pub fn new(document: &'a Document, font: &'a Dictionary) -> Self {
        let list = |of: &'a Dictionary, key: &[u8]| items(document, of.get(key).ok());
        let number =
            |of: &Dictionary, key: &[u8]| of.get_deref(key, document).ok()?.as_float().ok();
        let encoding = font.get_font_encoding(document).ok();
        if let Some(inner) = list(font, b"DescendantFonts").first().and_then(|it| it.as_dict().ok())
        {
            return Self {
                // lopdf falls back on a one-byte encoding, which would turn these codes into noise.
                encoding: encoding.filter(|it| !matches!(it, Encoding::OneByteEncoding(_))),
                is_composite: true,
                widths: composite_widths(document, &list(inner, b"W")),
                default_width: Some(number(inner, b"DW").map_or(1.0, |width| width / 1000.0)),
            };
        }
        let unit = list(font, b"FontMatrix").first().and_then(|it| it.as_float().ok());
        let first = number(font, b"FirstChar").unwrap_or_default() as u32;
        let widths = (first..256).zip(list(font, b"Widths"));
        let widths = widths.filter_map(|(code, width)| {
            Some((code, width.as_float().ok()? * unit.unwrap_or(0.001)))
        });
        Self { encoding, is_composite: false, widths: widths.collect(), default_width: None }
    }

    pub fn has_widths(&self) -> bool {
        !self.widths.is_empty() || self.default_width.is_some()
    }

    pub fn glyphs(&self, bytes: &[u8]) -> impl Iterator<Item = Glyph> {
        bytes.chunks(if self.is_composite { 2 } else { 1 }).map(|bytes| {
            let code = bytes.iter().fold(0, |code, &byte| code << 8 | u32::from(byte));
            let text = self.encoding.as_ref().and_then(|it| it.bytes_to_string(bytes).ok());
            let text = text.filter(|text| !text.is_empty());
            let width = self.widths.get(&code).copied().or(self.default_width);
            Glyph {
                text: text.unwrap_or_else(|| char::REPLACEMENT_CHARACTER.into()),
                width: width.unwrap_or(USUAL_WIDTH),
                is_space: bytes == b" ",
            }
        })
    }
}

/// An array's items, with references followed.
fn items<'a>(document: &'a Document, array: Option<&'a Object>) -> Vec<&'a Object> {
    let direct = |object| Some(document.dereference(object).ok()?.1);
    let array = array.and_then(direct).and_then(|array| array.as_array().ok());
    array.into_iter().flatten().filter_map(direct).collect()
}

/// From a series of `first [width ...]` and `first last width`.
fn composite_widths(document: &Document, mut rest: &[&Object]) -> HashMap<u32, f32> {
    const CODES: u32 = 1 << 16;
    let code = |object: &Object| object.as_float().unwrap_or_default() as u32;
    let ems = |object: &Object| object.as_float().unwrap_or_default() / 1000.0;
    let mut widths = HashMap::new();
    loop {
        rest = match rest {
            [first, each @ Object::Array(_), rest @ ..] => {
                let each = items(document, Some(each));
                widths.extend((code(first)..CODES).zip(each.into_iter().map(ems)));
                rest
            }
            [first, last, all, rest @ ..] => {
                widths.extend((code(first)..=code(last).min(CODES)).map(|code| (code, ems(all))));
                rest
            }
            _ => return widths,
        };
    }
}
