use std::io::{Cursor, Write};

use hermes_fuzz::{Target, chooser, scattered};
use lopdf::{Document, Object, Stream, dictionary};
use serde_json::{Value, json};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::{Format, notebook};

fn archive(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, xml) in parts {
        zip.start_file(*name, SimpleFileOptions::default()).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

#[test]
fn word_files() {
    let seeds = [
        "<w:p><w:pStyle w:val='Heading2'/><w:t>A &amp; &#66;</w:t><w:br/><w:del><w:t>x</w:t></w:del></w:p>",
        "<tr><tc><p><numId val='1'/><t><![CDATA[a]]></t></p></tc><tc><footnoteReference id='1'/></tc></tr>",
    ];
    let words = "<p> </p> <t> </t> <tr> </tr> <tr/> <tc> </tc> <tc/> <del> <tab/> & &#0; ; < >";
    Target { seeds: &seeds, words, cases: 300, linear: true, check: check_word }.run();
}

fn check_word(input: &[u8]) {
    let read = |body: &str| {
        let xml = format!("<document><p><t>first</t></p>{body}</document>");
        Format::Docx.extract(&archive(&[("word/document.xml", xml.as_str())]))
    };
    let body = String::from_utf8_lossy(input);
    // No markup takes away the text before it.
    if let Ok(text) = read(&body) {
        assert!(text.starts_with("first\n"));
    }
    // Text comes back as it was written, unless it was deleted.
    let words = body.replace(char::is_control, "");
    let run = format!("<t>({})</t>", escaped(&words));
    let text = read(&format!("<p><del>{run}</del>{run}</p>")).unwrap();
    assert_eq!(text, format!("first\n({words})\n"));
}

#[test]
fn excel_files() {
    let seeds = ["name\0price\0a & b\0<1>", "one\0two\0three\0four\0five\0six\0seven"];
    Target { seeds: &seeds, words: "& < > 1", cases: 200, linear: true, check: check_excel }.run();
}

/// Each value is shown under its column's letters and beside its row's number.
fn check_excel(input: &[u8]) {
    let (mut random, mut cells, mut rows) = (chooser(input), Vec::new(), String::new());
    let mut row = 0;
    // `_x0041_` is Excel's escape.
    let text = String::from_utf8_lossy(input).replace('_', "");
    for value in text.split('\0').take(50) {
        row += random.u32(1..1000);
        let column = ["A", "B", "Z", "AA", "AZ", "ZZ", "AAA", "XFD"][random.usize(..8)];
        let value =
            format!("({})", value.replace(|c: char| c.is_control() || c.is_whitespace(), ""));
        let cell = format!("<is><t>{}</t></is>", escaped(&value));
        rows += &format!(r#"<row r="{row}"><c r="{column}{row}" t="inlineStr">{cell}</c></row>"#);
        cells.push((row.to_string(), column, value));
    }
    let sheet = format!("<worksheet><sheetData>{rows}</sheetData></worksheet>");
    let relation = |kind: &str, target: &str| {
        let kind =
            format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
        format!(
            "<Relationships><Relationship Id='r' Type='{kind}' Target='{target}'/></Relationships>"
        )
    };
    let sheets =
        "<workbook xmlns:r='r'><sheets><sheet name='S' sheetId='1' r:id='r'/></sheets></workbook>";
    let book = archive(&[
        ("_rels/.rels", &relation("officeDocument", "xl/workbook.xml")),
        ("xl/workbook.xml", sheets),
        ("xl/_rels/workbook.xml.rels", &relation("worksheet", "worksheets/sheet1.xml")),
        ("xl/worksheets/sheet1.xml", &sheet),
    ]);
    let text = Format::Xlsx.extract(&book).unwrap();
    let table: Vec<Vec<&str>> =
        text.lines().skip(1).map(|line| line.split('\t').collect()).collect();
    assert_eq!(table.len(), cells.len() + 1);
    for (line, (row, column, value)) in table[1..].iter().zip(&cells) {
        let last = line.len() - 1;
        assert_eq!((line[0], table[0][last], line[last]), (row.as_str(), *column, value.as_str()));
    }
}

#[test]
fn pdf_pages() {
    let seeds = [
        "q 2 0 0 2 9 9 cm BT /F 10 Tf 12 TL (one) Tj T* [(t) -900 <776f>] TJ 1 2 (\\001x) \" ET Q",
        "BT 1 0 0 1 5 5 Tm 50 Tz /Span <</ActualText (a\\033b)>> BDC (x) Tj EMC 0 -9 TD ET /X Do",
    ];
    let words = "q Q BT ET Tj TJ Tf Td cm Do /F /X ( ) [ ] < > << >> 0 -1 99999999999999999999.9";
    Target { seeds: &seeds, words, cases: 300, linear: false, check: check_pdf }.run();
}

/// One page, with a font `F` and a form `X`.
fn pdf(operators: Vec<u8>) -> Vec<u8> {
    let mut pdf = Document::with_version("1.5");
    let (tree, widths) = (pdf.new_object_id(), vec![Object::from(500); 256]);
    let font = dictionary! {"Type" => "Font", "Encoding" => "WinAnsiEncoding", "Widths" => widths};
    let form =
        pdf.add_object(Stream::new(dictionary! {"Subtype" => "Form"}, b"(form) Tj".to_vec()));
    let resources =
        dictionary! {"Font" => dictionary! {"F" => font}, "XObject" => dictionary! {"X" => form}};
    let content = pdf.add_object(Stream::new(dictionary! {}, operators));
    let page =
        pdf.add_object(dictionary! {"Type" => "Page", "Parent" => tree, "Contents" => content});
    let kids = vec![Object::from(page)];
    pdf.set_object(tree, dictionary! {"Type" => "Pages", "Kids" => kids, "Resources" => resources});
    let root = pdf.add_object(dictionary! {"Type" => "Catalog", "Pages" => tree});
    pdf.trailer.set("Root", root);
    let mut bytes = Vec::new();
    pdf.save_to(&mut bytes).unwrap();
    bytes
}

fn check_pdf(input: &[u8]) {
    const FIRST: &str = "BT /F 10 Tf (first) Tj\n";
    // No operator takes away the text before it, or draws a control character.
    if let Ok(text) = Format::Pdf.extract(&pdf([FIRST.as_bytes(), input].concat())) {
        assert!(text.starts_with("--- Page 1 ---\nfirst"));
        assert!(!text.contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
    }
    // A word stays one word, in however many pieces it is drawn.
    let word: Vec<u8> = input.iter().copied().filter(u8::is_ascii_alphanumeric).take(200).collect();
    let mut operators = FIRST.as_bytes().to_vec();
    for piece in scattered(&word, &mut chooser(input)) {
        operators.extend(format!("<{}> Tj\n", hex::encode(piece)).bytes());
    }
    let text = Format::Pdf.extract(&pdf(operators)).unwrap();
    assert_eq!(text, format!("--- Page 1 ---\nfirst{}\n", word.escape_ascii()));
}

#[test]
fn notebooks() {
    let seeds = [
        r#"{"cells": [{"cell_type": "markdown", "source": "Title"}], "nbformat": 4}"#,
        r#"{"cells": [{"cell_type": "code", "source": ["x\n", "y"], "outputs": [{"text": ["1"]},
            {"data": {"image/png": "AA", "text/plain": "2"}}, {"ename": "E", "traceback": ["\u001b[0mE"]}]}]}"#,
    ];
    let words = r#"{ } [ ] , : null 1 "source" "outputs" \u001b["#;
    Target { seeds: &seeds, words, cases: 300, linear: true, check: check_notebook }.run();
}

fn check_notebook(input: &[u8]) {
    // What can be read can also be written back.
    if let Ok(text) = Format::Notebook.extract(input) {
        assert!(notebook::validate(input).is_ok());
        assert!(text.is_empty() || (text.starts_with("--- Cell 1 (") && text.ends_with('\n')));
    }
    // A source is shown unchanged, whether it is one string or a list of lines.
    let source = format!("{}\n", String::from_utf8_lossy(input));
    let lines: Vec<&str> = source.split_inclusive('\n').collect();
    for stored in [Value::from(source.as_str()), Value::from(lines)] {
        let file = json!({"cells": [{"cell_type": "code", "source": stored}]}).to_string();
        let text = Format::Notebook.extract(file.as_bytes()).unwrap();
        assert_eq!(text, format!("--- Cell 1 (code) ---\n{source}"));
    }
}
