//! One page of numbered lines, as `read_file` returns it.

use serde::Serialize;

use super::document::Format;
use super::workspace::clip;

/// Keeps a page of wide characters within the size of one result.
const MAX_PAGE_BYTES: usize = 200 * 1024;

#[derive(Default, Serialize)]
pub(super) struct Content {
    pub content: String,
    pub total_lines: usize,
    pub truncated: bool,
    pub is_binary: bool,
    pub is_image: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
    /// Set when `content` is text taken from a document, and not the file itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extracted_from: Option<Format>,
    pub file_size: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub directory_instructions: Option<String>,
}

#[derive(Clone, Copy)]
pub(super) struct Page {
    pub first: usize,
    pub lines: usize,
    pub line_chars: usize,
    pub chars: usize,
}

impl Page {
    /// For a document, whose paragraphs are single lines: a long one is wrapped, not cut.
    pub fn render_wrapped(&self, text: &str) -> Content {
        let width = self.line_chars.min(self.chars).max(1);
        let mut wrapped = String::with_capacity(text.len());
        for mut line in text.lines() {
            while let Some((end, _)) = line.char_indices().nth(width) {
                let (head, rest) = line.split_at(line[..end].rfind(' ').map_or(end, |at| at + 1));
                wrapped.extend([head, "\n"]);
                line = rest;
            }
            wrapped.extend([line, "\n"]);
        }
        self.render(&wrapped, 0, wrapped.lines().count())
    }

    /// `text` is a file of `total` lines, less the first `skipped`.
    pub fn render(&self, text: &str, skipped: usize, total: usize) -> Content {
        let (mut content, mut chars, mut next) = (Vec::new(), 0, self.first);
        let mut bytes = 0;
        for line in text.lines().skip(self.first - 1 - skipped).take(self.lines) {
            let line = format!("{next}|{}", clip(line, self.line_chars.min(self.chars)));
            chars += line.chars().count() + 1;
            bytes += line.len() + 1;
            if !content.is_empty() && (chars > self.chars || bytes > MAX_PAGE_BYTES) {
                break;
            }
            content.push(line);
            next += 1;
        }
        Content {
            content: content.join("\n"),
            total_lines: total,
            truncated: next <= total,
            next_offset: (next <= total).then_some(next),
            hint: (self.first > total.max(1))
                .then(|| format!("offset {} is past the last line", self.first)),
            ..Content::default()
        }
    }
}
