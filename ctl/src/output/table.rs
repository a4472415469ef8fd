//! Aligned tables.

use unicode_width::UnicodeWidthStr;

use super::{Tone, one_line, paint};

const GAP: usize = 2;
const NARROWEST_LAST_COLUMN: usize = 16;

/// Cells are made safe and put on one line. On a terminal the last column is cut to fit.
pub struct Table {
    rows: Vec<Vec<(Tone, String)>>,
}

impl Table {
    pub fn new<const N: usize>(headings: [&str; N]) -> Self {
        Self::headed(headings)
    }

    pub fn headed(headings: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut table = Self { rows: Vec::new() };
        table.toned_row(headings.into_iter().map(|heading| (Tone::Bold, heading)));
        table
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        self.toned_row(cells.into_iter().map(|cell| (Tone::Plain, cell)));
    }

    pub fn toned_row(&mut self, cells: impl IntoIterator<Item = (Tone, impl AsRef<str>)>) {
        let cells = cells.into_iter().map(|(tone, text)| (tone, one_line(text.as_ref())));
        self.rows.push(cells.collect());
    }

    pub fn print(&self) {
        super::bytes(self.render(super::columns(), |tone, text| paint(tone, text)).as_bytes());
    }

    fn render(&self, columns: Option<usize>, paint: impl Fn(Tone, &str) -> String) -> String {
        let mut widths = vec![0; self.rows.iter().map(Vec::len).max().unwrap_or(0)];
        for row in &self.rows {
            for (width, (_, text)) in widths.iter_mut().zip(row) {
                *width = text.width().max(*width);
            }
        }
        widths.pop();
        let used: usize = widths.iter().map(|width| width + GAP).sum();
        let room = columns.map_or(usize::MAX, |columns| columns.saturating_sub(used));

        let mut rendered = String::new();
        for row in &self.rows {
            let mut line = String::new();
            for (index, (tone, text)) in row.iter().enumerate() {
                if let Some(width) = widths.get(index) {
                    line += &paint(*tone, text);
                    line += &" ".repeat(width + GAP - text.width());
                } else {
                    line += &paint(*tone, &truncate(text, room.max(NARROWEST_LAST_COLUMN)));
                }
            }
            rendered += line.trim_end();
            rendered.push('\n');
        }
        rendered
    }
}

/// Cuts `text` to `width` columns, ending in `…` if anything was left out.
pub fn truncate(text: &str, width: usize) -> String {
    console::truncate_str(text, width, "…").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_by_display_width_and_the_last_is_cut() {
        let mut table = Table::new(["NAME", "NOTE"]);
        table.row(["日本語", "two\nlines"]);
        table.row(["a", "\x1b[31m and a tail that is too long"]);
        assert_eq!(
            table.render(Some(26), |_, text| text.to_owned()),
            "NAME    NOTE\n日本語  two lines\na       ␛[31m and a tail …\n"
        );
    }
}
