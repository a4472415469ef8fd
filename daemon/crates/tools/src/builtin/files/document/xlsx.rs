//! An Excel file as text: each sheet as rows of tab-separated cells.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Cursor;

use calamine::{Data, DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};

use super::error::{DocumentError, MAX_TEXT_BYTES, Result, check_size, damaged};
use super::office;

/// The cells that hold something, by row and column.
type Rows = BTreeMap<u32, Vec<(u32, String)>>;

pub(super) fn text(bytes: &[u8]) -> Result<String> {
    office::open(bytes)?;
    let mut book = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
    let mut sheets = book.sheets_metadata().to_vec();
    if sheets.is_empty() {
        return Err(damaged("it holds no sheets"));
    }
    sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet);
    let mut text = String::new();
    for sheet in sheets {
        let hidden = if sheet.visible == SheetVisible::Visible { "" } else { " (hidden)" };
        text += &format!("--- Sheet {}{hidden} ---\n", sheet.name);
        write(rows(&mut book, &sheet.name)?, &mut text)?;
    }
    Ok(text)
}

/// Cell by cell: a whole range would take memory for every empty cell up to the farthest one.
fn rows(book: &mut Xlsx<Cursor<&[u8]>>, sheet: &str) -> Result<Rows> {
    let mut cells = book.worksheet_cells_reader(sheet).map_err(damaged)?;
    let (mut rows, mut size) = (Rows::new(), 0);
    while let Some(cell) = cells.next_cell_with_formula().map_err(damaged)? {
        let value = match (shown(cell.value), cell.formula) {
            // Libraries that write formulas do not calculate them, so there may be no value.
            (value, Some(formula)) if value.is_empty() => format!("={formula}"),
            (value, Some(formula)) => format!("{value} (={formula})"),
            (value, None) if value.is_empty() => continue,
            (value, None) => value,
        };
        size += value.len() + 1;
        if size > MAX_TEXT_BYTES {
            return Err(DocumentError::TooMuchText);
        }
        rows.entry(cell.pos.0).or_default().push((cell.pos.1, value));
    }
    Ok(rows)
}

/// Empty rows and columns are left out, so the others are labelled.
fn write(rows: Rows, text: &mut String) -> Result<()> {
    let columns: BTreeSet<_> = rows.values().flatten().map(|(column, _)| *column).collect();
    if !columns.is_empty() {
        text.push_str("row");
        text.extend(columns.iter().map(|&column| format!("\t{}", letters(column))));
        text.push('\n');
    }
    for (row, cells) in rows {
        let cells = BTreeMap::from_iter(cells);
        let last = cells.keys().next_back().copied().unwrap_or_default();
        *text += &(u64::from(row) + 1).to_string();
        for column in columns.range(..=last) {
            text.push('\t');
            match cells.get(column) {
                Some(value) if value.contains(['\t', '\n']) => text.extend(["\"", value, "\""]),
                Some(value) => text.push_str(value),
                None => {}
            }
        }
        text.push('\n');
        check_size(text)?;
    }
    Ok(())
}

fn letters(column: u32) -> String {
    let before = if column < 26 { String::new() } else { letters(column / 26 - 1) };
    format!("{before}{}", char::from(b'A' + (column % 26) as u8))
}

fn shown(value: DataRef<'_>) -> String {
    match value {
        DataRef::DateTime(time) => date_or_time(time),
        other => Data::from(other).to_string(),
    }
}

fn date_or_time(time: ExcelDateTime) -> String {
    if time.is_duration() || time.as_f64() < 1.0 {
        let sign = if time.as_f64() < 0.0 { "-" } else { "" };
        let seconds = (time.as_f64().abs() * 86_400.0).round() as u64;
        return format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    match (hour, minute, second) {
        (0, 0, 0) => date,
        _ => format!("{date} {hour:02}:{minute:02}:{second:02}"),
    }
}
