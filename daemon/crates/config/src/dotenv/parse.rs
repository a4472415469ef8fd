use std::ops::Range;

use super::{DotEnv, Entry, Part, is_name};
use crate::finding::Flaw;

const LINE_ENDS: [char; 2] = ['\n', '\r'];
const MAX_WARNINGS: usize = 100;

fn is_blank(next: char) -> bool {
    next.is_whitespace() && !LINE_ENDS.contains(&next)
}

impl DotEnv {
    pub fn parse(text: &str) -> Self {
        let mut file = Self::default();
        let mut reader = Reader { text, unclosed: Vec::new() };
        let (mut start, mut line) = (0, 1);
        while start < text.len() {
            let mut end = reader.next_line(start);
            match reader.entry(start, line) {
                Ok(Some(entry)) => {
                    end = entry.span.end;
                    file.entries.push(entry);
                }
                Err(cause) if file.warnings.len() < MAX_WARNINGS => {
                    file.warnings.push(Flaw::new(line, format!("this line is skipped: {cause}")));
                }
                Ok(None) | Err(_) => {}
            }
            line += text[start..end].matches('\n').count().max(1);
            start = end;
        }
        file
    }
}

struct Reader<'t> {
    text: &'t str,
    /// Quotes that are known not to close before the end of the file.
    unclosed: Vec<char>,
}

impl Reader<'_> {
    fn line_end(&self, from: usize) -> usize {
        self.text[from..].find(LINE_ENDS).map_or(self.text.len(), |offset| from + offset)
    }

    fn next_line(&self, from: usize) -> usize {
        let end = self.line_end(from);
        let ending = if self.text[end..].starts_with("\r\n") { 2 } else { 1 };
        self.text.len().min(end + ending)
    }

    fn entry(&mut self, start: usize, line: usize) -> Result<Option<Entry>, &'static str> {
        let end = self.line_end(start);
        let content =
            self.text[start..end].trim_start_matches(|next| is_blank(next) || next == '\u{feff}');
        if content.is_empty() || content.starts_with('#') {
            return Ok(None);
        }
        let (left, right) = content.split_once('=').unwrap_or((content, ""));
        let exported =
            left.trim_end().strip_prefix("export").filter(|name| name.starts_with(is_blank));
        let name = exported.unwrap_or(left).trim();
        match (content.contains('='), is_name(name)) {
            (false, true) => return Ok(None),
            (false, false) => return Err("it is not of the form NAME=value"),
            (true, false) => return Err("a name has only letters, digits and underscores"),
            (true, true) => {}
        }
        let right = right.trim_start();
        let value_start = end - right.len();
        let (parts, value_end) = match right.chars().next() {
            Some(quote @ ('"' | '\'')) => self.quoted(value_start, quote)?,
            _ => {
                let comment =
                    right.match_indices('#').find(|(at, _)| right[..*at].ends_with(is_blank));
                let value = comment.map_or(right, |(at, _)| &right[..at]).trim_end();
                (expandable(value, false), value_start + value.len())
            }
        };
        let span = start..self.next_line(value_end);
        Ok(Some(Entry {
            name: name.to_owned(),
            line,
            parts,
            value_span: value_start..value_end,
            span,
        }))
    }

    fn quoted(&mut self, start: usize, quote: char) -> Result<(Vec<Part>, usize), &'static str> {
        // A shell ends `'C:\dir\'` at the second quote, so take that when the line ends there.
        let line_end = self.line_end(start);
        let first = self.text[start + 1..line_end].find('\'').map(|offset| start + 1 + offset);
        let shell_end =
            first.filter(|&close| quote == '\'' && self.only_comment_follows(close + 1));
        let close = shell_end
            .or_else(|| self.closing(start + 1, quote))
            .ok_or("its quote is never closed")?;
        if !self.only_comment_follows(close + 1) {
            return Err("text follows the closing quote");
        }
        let inner = self.lines(start + 1..close);
        let parts = match quote {
            '"' => expandable(&inner, true),
            _ => vec![Part::Text(single_quoted(&inner))],
        };
        Ok((parts, close + 1))
    }

    fn lines(&self, span: Range<usize>) -> String {
        self.text[span].replace("\r\n", "\n").replace('\r', "\n")
    }

    fn only_comment_follows(&self, from: usize) -> bool {
        let rest = self.text[from..].trim_start_matches(is_blank);
        rest.is_empty() || rest.starts_with(['#', '\n', '\r'])
    }

    fn closing(&mut self, from: usize, quote: char) -> Option<usize> {
        if self.unclosed.contains(&quote) {
            return None;
        }
        let mut chars = self.text[from..].char_indices();
        while let Some((offset, next)) = chars.next() {
            if next == quote {
                return Some(from + offset);
            } else if next == '\\' {
                chars.next();
            }
        }
        self.unclosed.push(quote);
        None
    }
}

fn single_quoted(inner: &str) -> String {
    let mut value = String::new();
    let mut chars = inner.chars().peekable();
    while let Some(next) = chars.next() {
        value.push(
            chars.next_if(|escaped| next == '\\' && matches!(escaped, '\\' | '\'')).unwrap_or(next),
        );
    }
    value
}

/// Splits a bare or double-quoted value at its references, decoding escapes.
fn expandable(mut rest: &str, quoted: bool) -> Vec<Part> {
    let mut parts = Vec::new();
    let mut text = String::new();
    while let Some(next) = rest.chars().next() {
        if let Some((reference, after)) = reference(rest) {
            parts.extend([Part::Text(std::mem::take(&mut text)), reference]);
            rest = after;
            continue;
        }
        rest = &rest[next.len_utf8()..];
        let escaped = match rest.chars().next().filter(|_| next == '\\') {
            Some('$') => Some('$'),
            Some(same @ ('"' | '\\' | '`')) if quoted => Some(same),
            Some('n') if quoted => Some('\n'),
            Some('r') if quoted => Some('\r'),
            Some('t') if quoted => Some('\t'),
            _ => None,
        };
        if escaped.is_some() {
            rest = &rest[1..];
        }
        text.push(escaped.unwrap_or(next));
    }
    parts.push(Part::Text(text));
    parts
}

/// `${NAME}` or `${NAME:-fallback}` at the start of `text`, and what follows it.
fn reference(text: &str) -> Option<(Part, &str)> {
    let rest = text.strip_prefix("${")?;
    let (inside, after) = rest.split_at(rest.find(['}', '{'])?);
    let (name, fallback) = inside.split_once(":-").unwrap_or((inside, ""));
    let after = after.strip_prefix('}').filter(|_| is_name(name))?;
    Some((Part::Reference { name: name.to_owned(), fallback: fallback.to_owned() }, after))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Option<String> {
        DotEnv::parse(text).last("A")?.value(|name| (name == "B").then_some("b"))
    }

    #[test]
    fn every_spelling_of_a_value_is_read() {
        for (text, value) in [
            ("export A=1", "1"),
            ("  A = 1 \r\n", "1"),
            ("A=", ""),
            ("A=1\nA=2", "2"),
            ("A=x # c", "x"),
            ("A=\"x\" # c", "x"),
            ("A=x#c", "x#c"),
            ("A= # c", "# c"),
            (r#"A="\n\t\"\\\q""#, "\n\t\"\\\\q"),
            (r"A='it\'s \\ ${B}'", r"it's \ ${B}"),
            ("A='C:\\dir\\'\nB='x'", r"C:\dir\"),
            (r"A=a\b", r"a\b"),
            ("A=\"one\r\n two\"\r\n", "one\n two"),
            ("A=${B}${C}${C:-d} $B ${env:B}", "bd $B ${env:B}"),
            (r#"A="\${B}""#, "${B}"),
        ] {
            assert_eq!(read(text).as_deref(), Some(value), "{text}");
        }
    }

    #[test]
    fn a_bad_line_is_skipped_with_a_warning_and_later_ones_load() {
        for bad in ["X=\"open", "X=\"x\"y", "X: 1", "my-x=1"] {
            let file = DotEnv::parse(&format!("# c\nBARE\n{bad}\nA=\"1\"\n"));
            assert_eq!(
                file.entries.iter().map(|e| (&*e.name, e.line)).collect::<Vec<_>>(),
                [("A", 4)]
            );
            assert_eq!(file.warnings.iter().map(|w| w.line).collect::<Vec<_>>(), [Some(3)]);
        }
    }
}
