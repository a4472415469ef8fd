//! Follows the operators that draw a page's text.
//!
//! lopdf's own `extract_text` does not look at positions, so it runs words and lines together.

use std::collections::HashMap;
use std::rc::Rc;

use lopdf::content::{Content, Operation};
use lopdf::{Dictionary, Document, Object, ObjectId, Stream, decode_text_string};

use super::super::error::{DocumentError, MAX_UNPACKED_BYTES, Result, damaged};
use super::font::Font;
use super::lines::{Lines, Matrix};

const MAX_FORM_DEPTH: usize = 16;

/// What `q` saves and `Q` restores.
#[derive(Clone, Default)]
struct State<'a> {
    transform: Matrix,
    font: Option<Rc<Font<'a>>>,
    size: f32,
    char_spacing: f32,
    word_spacing: f32,
    /// The horizontal scale, less one.
    stretch: f32,
    leading: f32,
}

pub(super) struct PageReader<'a> {
    document: &'a Document,
    /// By the address of their dictionaries.
    fonts: HashMap<*const Dictionary, Rc<Font<'a>>>,
    /// How many more bytes may be unpacked.
    room: usize,
    state: State<'a>,
    line_start: Matrix,
    position: Matrix,
    /// The last text had no widths, so where it ended is only a guess.
    end_is_guessed: bool,
    /// What the glyphs of a marked span stand for, until the first of them takes it.
    actual_text: Option<String>,
    lines: Lines,
}

impl<'a> PageReader<'a> {
    pub fn new(document: &'a Document) -> Self {
        Self {
            document,
            fonts: HashMap::new(),
            room: MAX_UNPACKED_BYTES,
            state: State::default(),
            line_start: Matrix::default(),
            position: Matrix::default(),
            end_is_guessed: false,
            actual_text: None,
            lines: Lines::default(),
        }
    }

    pub fn page(&mut self, page: ObjectId) -> Result<String> {
        let document = self.document;
        (self.state, self.lines, self.actual_text) = Default::default();
        let (own, shared) = document.get_page_resources(page)?;
        let shared = shared.into_iter().filter_map(|id| document.get_dictionary(id).ok());
        let resources: Vec<_> = own.into_iter().chain(shared).collect();
        let mut content = Vec::new();
        for id in document.get_page_contents(page) {
            content.extend(self.unpack(document.get_object(id)?.as_stream()?)?);
            content.push(b'\n');
        }
        self.draw(&content, &resources, 0)?;
        Ok(std::mem::take(&mut self.lines).finish())
    }

    fn unpack(&mut self, stream: &Stream) -> Result<Vec<u8>> {
        let bytes = stream.get_plain_content_with_limit(self.room)?;
        self.room = self.room.checked_sub(bytes.len()).ok_or(DocumentError::UnpacksTooLarge)?;
        Ok(bytes)
    }

    fn draw(&mut self, content: &[u8], resources: &[&'a Dictionary], depth: usize) -> Result<()> {
        let (document, mut saved) = (self.document, Vec::new());
        let resource = |kind: &[u8], name: &[u8]| {
            let mut lists =
                resources.iter().filter_map(|it| document.get_dict_in_dict(it, kind).ok());
            lists.find_map(|list| list.get_deref(name, document).ok())
        };
        for operation in Content::decode_iter(content) {
            let Operation { operator, operands } = operation?;
            match (operator.as_str(), &operands[..]) {
                ("q", _) => saved.push(self.state.clone()),
                ("Q", _) => self.state = saved.pop().unwrap_or_else(|| self.state.clone()),
                ("Tf", [Object::Name(name), size]) => {
                    let font = resource(b"Font", name).and_then(|font| font.as_dict().ok());
                    self.state.font = font.map(|font| self.font(font));
                    self.state.size = number(size);
                }
                ("Do", [Object::Name(name)]) => {
                    if let Some(Object::Stream(object)) = resource(b"XObject", name) {
                        self.form(object, resources, depth + 1)?;
                    }
                }
                (operator, operands) => self.apply(operator, operands),
            }
        }
        Ok(())
    }

    fn font(&mut self, font: &'a Dictionary) -> Rc<Font<'a>> {
        let known = self.fonts.entry(std::ptr::from_ref(font));
        Rc::clone(known.or_insert_with(|| Rc::new(Font::new(self.document, font))))
    }

    /// A form is content that a page includes. The other kind of object is an image.
    fn form(&mut self, form: &'a Stream, outer: &[&'a Dictionary], depth: usize) -> Result<()> {
        if form.dict.get(b"Subtype").and_then(Object::as_name).ok() != Some(b"Form") {
            return Ok(());
        } else if depth > MAX_FORM_DEPTH {
            return Err(damaged("a page includes itself"));
        }
        let own = self.document.get_dict_in_dict(&form.dict, b"Resources").ok();
        let resources: Vec<_> = own.into_iter().chain(outer.iter().copied()).collect();
        let (content, before) = (self.unpack(form)?, self.state.clone());
        if let Ok(matrix) = form.dict.get(b"Matrix").and_then(Object::as_array) {
            self.apply("cm", matrix);
        }
        self.draw(&content, &resources, depth)?;
        self.state = before;
        Ok(())
    }

    fn apply(&mut self, operator: &str, operands: &[Object]) {
        let matrix = || Matrix(std::array::from_fn(|at| number(&operands[at])));
        match (operator, operands) {
            ("cm", [_, _, _, _, _, _]) => {
                self.state.transform = matrix().then(self.state.transform)
            }
            ("BT", _) => self.start_line(Matrix::default()),
            ("Tm", [_, _, _, _, _, _]) => self.start_line(matrix()),
            ("Td", [x, y]) => self.next_line(number(x), number(y)),
            ("TD", [x, y]) => {
                self.state.leading = -number(y);
                self.next_line(number(x), number(y));
            }
            ("T*", _) => self.next_line(0.0, -self.state.leading),
            ("TL", [leading]) => self.state.leading = number(leading),
            ("Tc", [spacing]) => self.state.char_spacing = number(spacing),
            ("Tw", [spacing]) => self.state.word_spacing = number(spacing),
            ("Tz", [percent]) => self.state.stretch = number(percent) / 100.0 - 1.0,
            ("Tj", [text]) => self.show(text),
            ("TJ", [Object::Array(items)]) => items.iter().for_each(|item| self.show(item)),
            ("'" | "\"", [spacings @ .., text]) => {
                if let [word, char] = spacings {
                    (self.state.word_spacing, self.state.char_spacing) =
                        (number(word), number(char));
                }
                self.next_line(0.0, -self.state.leading);
                self.show(text);
            }
            ("BDC", [_, Object::Dictionary(span)]) => {
                self.actual_text = span.get(b"ActualText").and_then(decode_text_string).ok();
            }
            ("EMC", _) => self.actual_text = None,
            _ => {}
        }
    }

    fn next_line(&mut self, x: f32, y: f32) {
        self.start_line(Matrix::shift(x, y).then(self.line_start));
    }

    fn start_line(&mut self, start: Matrix) {
        (self.line_start, self.position) = (start, start);
        if std::mem::take(&mut self.end_is_guessed) {
            self.lines.separate(' ');
        }
    }

    /// A string, or a number that moves the next glyph back by thousandths of an em.
    fn show(&mut self, item: &Object) {
        let State { size, stretch, char_spacing, word_spacing, transform, .. } = self.state;
        let Object::String(bytes, _) = item else {
            return self.advance(-number(item) / 1000.0 * size);
        };
        let font = self.state.font.clone().unwrap_or_default();
        let em_square = Matrix([size * (1.0 + stretch), 0.0, 0.0, size, 0.0, 0.0]);
        for glyph in font.glyphs(bytes) {
            let text = self.actual_text.as_mut().map_or(glyph.text, std::mem::take);
            self.lines.add(&text, em_square.then(self.position).then(transform), glyph.width);
            let spacing = char_spacing + if glyph.is_space { word_spacing } else { 0.0 };
            self.advance(glyph.width * size + spacing);
        }
        self.end_is_guessed = !font.has_widths() && bytes.len() > 1;
    }

    fn advance(&mut self, distance: f32) {
        self.position =
            Matrix::shift(distance * (1.0 + self.state.stretch), 0.0).then(self.position);
    }
}

fn number(object: &Object) -> f32 {
    object.as_float().unwrap_or_default()
}
