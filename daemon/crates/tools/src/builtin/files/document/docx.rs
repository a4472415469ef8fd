//! A Word file as text: headings, lists and tables, with tracked changes accepted.

use std::io::Read;

use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use super::error::{Result, check_size, damaged};
use super::office;

/// The parts after the body, by the start of their names, each with its title.
const EXTRAS: [(&str, &str); 5] = [
    ("word/footnotes", "Footnotes"),
    ("word/endnotes", "Endnotes"),
    ("word/comments", "Comments"),
    ("word/header", "Header"),
    ("word/footer", "Footer"),
];

pub(super) fn text(bytes: &[u8]) -> Result<String> {
    let mut archive = office::open(bytes)?;
    let names = office::names(&archive);
    let parts = |start: &'static str| {
        names.iter().filter(move |name| name.starts_with(start) && name.ends_with(".xml"))
    };
    let mut read = |name: &str| {
        let mut xml = Vec::new();
        archive.by_name(name).map_err(damaged)?.read_to_end(&mut xml).map_err(damaged)?;
        part_text(&hermes_text::decode(&xml, Some(hermes_text::UTF_8)).text)
    };
    let body = parts("word/document").next().ok_or_else(|| damaged("it holds no Word document"))?;
    let mut text = read(body)?;
    for (start, title) in EXTRAS {
        for name in parts(start) {
            let extra = read(name)?;
            if !extra.trim().is_empty() {
                text += &format!("--- {title} ---\n{extra}");
            }
        }
    }
    Ok(text)
}

fn part_text(xml: &str) -> Result<String> {
    let (mut reader, mut writer) = (Reader::from_str(xml), Writer::default());
    reader.config_mut().expand_empty_elements = true;
    loop {
        match reader.read_event().map_err(damaged)? {
            Event::Start(element) if is_left_out(&element) => {
                reader.read_to_end(element.name()).map_err(damaged)?;
            }
            Event::Start(element) => writer.start(&element),
            Event::End(element) => writer.end(element.local_name().into_inner()),
            Event::Text(text) if writer.in_text => writer.write(&text),
            Event::CData(text) if writer.in_text => writer.write(&text.into_inner()),
            Event::GeneralRef(name) if writer.in_text => {
                writer.write(&unescape(&format!("&{};", &*name)).map_err(damaged)?);
            }
            Event::Eof => return Ok(writer.text),
            _ => {}
        }
        check_size(&writer.text)?;
    }
}

/// Deleted text, old formatting, tab stops, and the second copy of a text box.
fn is_left_out(element: &BytesStart<'_>) -> bool {
    let name = element.local_name().into_inner();
    matches!(name, "del" | "moveFrom" | "pPrChange" | "tabs" | "Fallback")
}

fn attribute(element: &BytesStart<'_>, name: &str) -> String {
    let mut all = element.attributes().flatten();
    let found = all.find(|attribute| attribute.key.local_name().into_inner() == name);
    found.map(|attribute| attribute.value.into_owned()).unwrap_or_default()
}

#[derive(Default)]
struct Writer {
    text: String,
    /// Goes before the paragraph's first text, if it has any.
    marker: String,
    /// The same for a footnote's number.
    label: String,
    in_text: bool,
    open_cells: usize,
}

impl Writer {
    fn write(&mut self, text: &str) {
        self.text.extend([
            &std::mem::take(&mut self.label),
            &std::mem::take(&mut self.marker),
            text,
        ]);
    }

    fn start(&mut self, element: &BytesStart<'_>) {
        match element.local_name().into_inner() {
            "t" => self.in_text = true,
            "tab" => self.write("\t"),
            "br" | "cr" => self.write(self.line_end()),
            "noBreakHyphen" => self.write("-"),
            "pStyle" => self.marker = marker(&attribute(element, "val")),
            "numId" if self.marker.is_empty() && attribute(element, "val") != "0" => {
                self.marker = "- ".to_owned();
            }
            "footnoteReference" | "endnoteReference" => {
                self.write(&format!("[^{}]", attribute(element, "id")));
            }
            "footnote" | "endnote" => self.label = format!("[^{}]: ", attribute(element, "id")),
            "tr" => self.text += "| ",
            "tc" => self.open_cells += 1,
            _ => {}
        }
    }

    fn end(&mut self, name: &str) {
        match name {
            "t" => self.in_text = false,
            "p" => {
                self.marker.clear();
                if !self.text.is_empty() && !self.text.ends_with(self.line_end()) {
                    self.text += self.line_end();
                }
            }
            "tc" => {
                self.open_cells = self.open_cells.saturating_sub(1);
                self.text += "| ";
            }
            "tr" if self.open_cells == 0 => {
                self.text.pop();
                self.text.push('\n');
            }
            _ => {}
        }
    }

    /// A table's row stays on one line.
    fn line_end(&self) -> &'static str {
        if self.open_cells > 0 { " " } else { "\n" }
    }
}

fn marker(style: &str) -> String {
    match style.strip_prefix("Heading").and_then(|level| level.parse::<usize>().ok()) {
        Some(level @ 1..=9) => format!("{} ", "#".repeat(level)),
        _ if style == "Title" => "# ".to_owned(),
        _ if style.starts_with("ListBullet") || style.starts_with("ListNumber") => "- ".to_owned(),
        _ => String::new(),
    }
}
