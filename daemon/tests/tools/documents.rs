//! Images and documents in `read_file`.

use std::io::{Cursor, Write};

use hermes_test_support::{Home, Step};
use lopdf::{Document, EncryptionState, EncryptionVersion, Object, Stream, dictionary};
use serde_json::{Value, json};
use zip::write::{SimpleFileOptions, ZipWriter};

use super::{Agent, MASK, SECRET, assert_refused};

fn png(width: u32, height: u32) -> Vec<u8> {
    [&b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"[..], &width.to_be_bytes(), &height.to_be_bytes(), &[8; 9]]
        .concat()
}

fn archive(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, xml) in parts {
        zip.start_file(*name, SimpleFileOptions::default()).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn docx(body: &str) -> Vec<u8> {
    let xml = format!("<w:document xmlns:w='w'><w:body>{body}</w:body></w:document>");
    archive(&[("word/document.xml", &xml)])
}

fn paragraph(text: &str) -> String {
    format!("<w:p><w:r><w:t>{text}</w:t></w:r></w:p>")
}

/// Pages with these operators. They have a font `F`, half an em wide, and a form `X`.
fn pdf(pages: &[&str], form: &str, password: Option<&str>) -> Vec<u8> {
    let mut pdf = Document::with_version("1.5");
    let (tree, widths) = (pdf.new_object_id(), vec![Object::from(500); 256]);
    let font = dictionary! {"Type" => "Font", "Encoding" => "WinAnsiEncoding", "Widths" => widths};
    let form = pdf.add_object(Stream::new(dictionary! {"Subtype" => "Form"}, form.into()));
    let resources =
        dictionary! {"Font" => dictionary! {"F" => font}, "XObject" => dictionary! {"X" => form}};
    let kids = pages.iter().map(|page| {
        let content = pdf.add_object(Stream::new(dictionary! {}, page.as_bytes().into()));
        pdf.add_object(dictionary! {"Type" => "Page", "Parent" => tree, "Contents" => content})
            .into()
    });
    let kids: Vec<Object> = kids.collect();
    pdf.set_object(tree, dictionary! {"Type" => "Pages", "Kids" => kids, "Resources" => resources});
    let root = pdf.add_object(dictionary! {"Type" => "Catalog", "Pages" => tree});
    pdf.trailer.set("Root", root);
    pdf.trailer.set("ID", vec![Object::string_literal("id"); 2]);
    if let Some(user_password) = password {
        let (document, owner_password, permissions) = (&pdf, "owner", Default::default());
        let version =
            EncryptionVersion::V1 { document, owner_password, user_password, permissions };
        pdf.encrypt(&EncryptionState::try_from(version).unwrap()).unwrap();
    }
    let mut bytes = Vec::new();
    pdf.save_to(&mut bytes).unwrap();
    bytes
}

const HELLO: &str = "BT /F 10 Tf (Hello) Tj ET";

fn notebook() -> String {
    let outputs = json!([
        {"output_type": "stream", "text": [SECRET, "\n"]},
        {"output_type": "display_data", "data": {"image/png": "AAAA", "text/plain": "<Figure>"}},
        {"output_type": "error", "ename": "Oops", "traceback": ["\u{1b}[0;31mOops\u{1b}[0m: no"]},
    ]);
    let cells = json!([
        {"cell_type": "markdown", "source": "# Title"},
        {"cell_type": "code", "source": ["x = 1\n", "show(x)"], "outputs": outputs},
    ]);
    format!("{:#}\n", json!({"cells": cells, "nbformat": 4}))
}

fn read<const N: usize>(agent: &Agent, files: [(&str, Vec<u8>); N]) -> [Value; N] {
    let arguments = files.map(|(name, bytes)| json!({"path": agent.put(name, bytes)}));
    agent.calls("read_file", arguments)
}

/// Without their numbers.
#[track_caller]
fn lines(result: &Value) -> Vec<&str> {
    let content = result["content"].as_str().unwrap_or_else(|| panic!("{result}"));
    content.lines().map(|line| line.split_once('|').unwrap().1).collect()
}

#[test]
fn an_image_is_shown_to_a_model_that_can_see_and_described_to_one_that_cannot() {
    let agent = Agent::start();
    let heavy = [png(9, 9), vec![0; 4 << 20]].concat();
    let tagged = ("tagged.png", [png(9, 9), SECRET.into()].concat());
    let files = [tagged, ("plot", png(640, 480)), ("wide.png", png(8001, 1)), ("heavy.png", heavy)];
    let [tagged, plot, wide, heavy] = read(&agent, files);
    assert_eq!(tagged["hint"], "This PNG image is not shown: the file holds a secret.");
    assert_eq!(plot["hint"], "This is a PNG image of 640 x 480 pixels.");
    for result in [wide, heavy] {
        assert!(result["hint"].as_str().unwrap().contains("Make a smaller copy"), "{result}");
    }
    let sent = || agent.model.last_request().body.to_string();
    assert_eq!(sent().matches("data:image/png;base64,iVBORw0KGgo").count(), 1);

    agent.home.ctl(["config", "set", "model.supports_vision", "false"]).ok();
    agent.model.push([Step::call("read_file", json!({"path": "plot"})), Step::text("ok")]);
    agent.home.ctl(["chat", "-Q", "-q", "go"]).ok();
    let sent = sent();
    assert!(sent.contains("640 x 480") && sent.contains("An image was left out"), "{sent}");
    assert!(!sent.contains("data:image"));
}

#[test]
fn a_pdfs_words_and_lines_come_from_where_they_are_drawn() {
    let first = format!(
        "BT /F 10 Tf 12 TL 50 700 Td [(Ke) 30 (rned) -300 (caf\\351)] TJ 200 0 Td (right) Tj \
         -200 -12 Td (sp) Tj 10 0 Td (lit) Tj ({SECRET}) ' ET q 1 0 0 1 0 -99 cm /X Do Q"
    );
    let files = [
        ("a.pdf", pdf(&[&first, "0 0 9 9 re f"], HELLO, None)),
        ("restricted", pdf(&[HELLO], "", Some(""))),
    ];
    let [plain, restricted] = read(&Agent::start(), files);
    let scan = "[No text can be read on this page; it may be a scan.]";
    let expected =
        ["--- Page 1 ---", "Kerned café\tright", "split", MASK, "Hello", "--- Page 2 ---", scan];
    assert_eq!(lines(&plain), expected);
    assert_eq!(plain["extracted_from"], "pdf");
    assert_eq!(lines(&restricted), ["--- Page 1 ---", "Hello"]);
}

#[test]
fn text_that_a_damaged_pdf_has_lost_is_marked() {
    let mut bytes = pdf(&[&format!("{HELLO} BT /Lost 10 Tf 0 -20 Td (ab) Tj ET")], "", None);
    bytes.truncate(bytes.len() - 20);
    let [result] = read(&Agent::start(), [("cut.pdf", bytes)]);
    let note = "[This file is cut short, so text may be missing.]";
    assert_eq!(lines(&result), [note, "--- Page 1 ---", "Hello", "\u{FFFD}\u{FFFD}"]);
}

#[test]
fn a_word_file_keeps_its_structure_and_drops_deleted_text() {
    let (start, end) = SECRET.split_at(7);
    let body = format!(
        "<w:p><w:pPr><w:pStyle w:val='Heading2'/><w:tabs><w:tab/></w:tabs></w:pPr>\
         <w:r><w:t>R&amp;D &#233;</w:t></w:r><w:moveFrom><w:r><w:t>gone</w:t></w:r></w:moveFrom></w:p>\
         <w:p><w:pPr><w:numPr><w:numId w:val='1'/></w:numPr></w:pPr>\
         <w:r><w:t>{start}</w:t></w:r><w:r><w:t>{end}</w:t></w:r></w:p>\
         <w:tbl><w:tr><w:tc>{0}{0}</w:tc><w:tc><w:p/></w:tc><w:tc>{0}</w:tc></w:tr></w:tbl>",
        paragraph("a")
    );
    let [result] = read(&Agent::start(), [("A.DOCX", docx(&body))]);
    assert_eq!(lines(&result), ["## R&D é", &format!("- {MASK}"), "| a a | | a |"]);
}

#[test]
fn a_workbook_gives_dates_formulas_and_far_cells() {
    let relation = |kind: &str, target: &str| {
        let kind =
            format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
        format!(
            "<Relationships><Relationship Id='r1' Type='{kind}' Target='{target}'/></Relationships>"
        )
    };
    let sheet = "<worksheet><sheetData><row r='1'><c r='A1' t='s'><v>0</v></c><c r='C1' s='1'><v>45351</v></c></row>\
        <row r='2'><c r='A2'><f>1+1</f><v>2</v></c><c r='C2'><f>A2*2</f></c></row>\
        <row r='1048576'><c r='XFD1048576'><v>0.5</v></c></row></sheetData></worksheet>";
    let book = archive(&[
        ("_rels/.rels", &relation("officeDocument", "xl/workbook.xml")),
        (
            "xl/workbook.xml",
            "<workbook xmlns:r='r'><sheets><sheet name='Sales' sheetId='1' r:id='r1'/></sheets></workbook>",
        ),
        ("xl/_rels/workbook.xml.rels", &relation("worksheet", "worksheets/sheet1.xml")),
        (
            "xl/styles.xml",
            "<styleSheet><cellXfs><xf numFmtId='0'/><xf numFmtId='14'/></cellXfs></styleSheet>",
        ),
        ("xl/sharedStrings.xml", "<sst><si><t>name</t></si></sst>"),
        ("xl/worksheets/sheet1.xml", sheet),
    ]);
    let [result] = read(&Agent::start(), [("a.xlsx", book)]);
    let expected = [
        "--- Sheet Sales ---",
        "row\tA\tC\tXFD",
        "1\tname\t2024-02-29",
        "2\t2 (=1+1)\t=A2*2",
        "1048576\t\t\t0.5",
    ];
    assert_eq!(lines(&result), expected);
}

#[test]
fn a_document_is_paged_and_its_long_lines_are_wrapped_after_masking() {
    let agent = Agent::with(Home::new(), "tool_output: {max_line_length: 20}\n");
    agent.put("a.docx", docx(&paragraph(&format!("one two three four five {SECRET} end"))));
    let pages = [json!({"path": "a.docx", "limit": 1}), json!({"path": "a.docx", "offset": 2})];
    let [first, rest] = agent.calls("read_file", pages);
    assert_eq!((lines(&first), &first["next_offset"]), (vec!["one two three four "], &json!(2)));
    assert_eq!(rest["content"], format!("2|five \n3|{MASK} end"));
}

#[test]
fn a_document_that_cannot_be_read_says_why() {
    let word = docx(&paragraph("text"));
    let comment = format!("%{}\n", "x".repeat(1 << 20));
    let cases = [
        ("cut.docx", word[..word.len() / 2].to_vec(), "is damaged"),
        ("word.xlsx", word.clone(), "is damaged"),
        ("locked.xlsx", b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1\0".to_vec(), "is encrypted"),
        ("cut.pdf", b"%PDF-1.7\n1 0 obj".to_vec(), "is damaged"),
        ("locked.pdf", pdf(&[HELLO], "", Some("made-up")), "is encrypted"),
        ("scan.pdf", pdf(&["0 0 9 9 re f"], "", None), "may be a scan"),
        ("loop.pdf", pdf(&["/X Do"], "/X Do", None), "includes itself"),
        ("bomb.pdf", pdf(&[&"/X Do ".repeat(200)], &comment, None), "unpacks to over 128 MiB"),
        ("bomb.docx", bomb(), "unpacks to over 128 MiB"),
        ("huge.pdf", [&b"%PDF-"[..], &vec![0; 32 << 20]].concat(), "is over 32 MiB"),
    ];
    let reasons = cases.each_ref().map(|(_, _, reason)| *reason);
    let results = read(&Agent::start(), cases.map(|(name, bytes, _)| (name, bytes)));
    results.iter().zip(reasons).for_each(|(result, reason)| assert_refused(result, reason));
}

/// Many parts, each of them small enough.
fn bomb() -> Vec<u8> {
    let mut part = zip::ZipArchive::new(Cursor::new(docx(&" ".repeat(1 << 20)))).unwrap();
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for number in 0..130 {
        let name = format!("word/document{number}.xml");
        zip.raw_copy_file_rename(part.by_index(0).unwrap(), name).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn a_document_too_large_to_patch_is_read_and_text_with_its_name_is_text() {
    let large = pdf(&[HELLO], &" ".repeat(9 << 20), None);
    let files = [("large.pdf", large), ("pointer.docx", b"version 1\n".to_vec())];
    let [large, pointer] = read(&Agent::start(), files);
    assert_eq!(lines(&large)[1], "Hello");
    assert_eq!((lines(&pointer), pointer.get("extracted_from")), (vec!["version 1"], None));
}

#[test]
fn a_link_with_a_documents_name_does_not_open_a_refused_file() {
    let agent = Agent::start();
    std::os::unix::fs::symlink(agent.put(".env", notebook()), agent.path("a.ipynb")).unwrap();
    assert_refused(&agent.call("read_file", json!({"path": "a.ipynb"})), "will not read");
}

#[test]
fn a_notebook_is_read_as_cells_and_edited_as_json() {
    let agent = Agent::start();
    agent.put("a.ipynb", notebook());
    agent.put("merged.ipynb", "<<<<<<< ours\n");
    let edit =
        |old, new| ("patch", json!({"path": "a.ipynb", "old_string": old, "new_string": new}));
    let [cells, raw, edited, broken, merged, mended] = agent.chat(
        &[],
        [
            ("read_file", json!({"path": "a.ipynb"})),
            ("read_file", json!({"path": "a.ipynb", "raw": true, "limit": 2})),
            edit("x = 1", "x = 2"),
            edit("show(x)", "show(\"x\")"),
            ("read_file", json!({"path": "merged.ipynb"})),
            ("write_file", json!({"path": "merged.ipynb", "content": "{"})),
        ],
    );
    let expected = format!(
        "--- Cell 1 (markdown) ---\n# Title\n--- Cell 2 (code) ---\nx = 1\nshow(x)\n--- Output ---\n\
         {MASK}\n<Figure>\n[image/png not shown]\nOops: no"
    );
    assert_eq!(lines(&cells).join("\n"), expected);
    assert_eq!(lines(&raw), ["{", "  \"cells\": ["]);
    assert_eq!(edited["success"], true);
    assert_refused(&broken, "would no longer be a notebook");
    assert_eq!(agent.text("a.ipynb"), notebook().replace("x = 1", "x = 2"));
    assert_eq!(lines(&merged), ["<<<<<<< ours"]);
    assert!(merged["hint"].as_str().unwrap().contains("is damaged"), "{merged}");
    assert_eq!(mended["bytes_written"], 1);
}

#[test]
fn a_documents_text_is_not_written_over_it() {
    let agent = Agent::start();
    let files = [
        ("a.pdf", pdf(&[HELLO], "", None)),
        ("a.docx", docx(&paragraph("Hello"))),
        ("a.ipynb", notebook().into_bytes()),
    ];
    let writes = files
        .each_ref()
        .map(|(name, bytes)| json!({"path": agent.put(name, bytes), "content": "Hello"}));
    for (result, (name, bytes)) in agent.calls("write_file", writes).iter().zip(&files) {
        assert_refused(result, "nothing was changed");
        assert_eq!(&agent.bytes(name), bytes);
    }
    agent.call("write_file", json!({"path": "a.ipynb", "content": "{\"cells\": []}"}));
    assert_eq!(agent.text("a.ipynb"), "{\"cells\": []}");
}
